// One step per sparse row, in time proportional to its entries.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

template <class T, class I>
struct SparseRow {
  const T* values;
  const I* indices;
  Index count;
  Index readable;  // Entries from `indices` to the end of all the rows.
};

template <class T>
constexpr int kSparseWidth =
    kWidth<T> < int{kSparseBytes / sizeof(T)} ? kWidth<T> : kSparseBytes / sizeof(T);

// Weights are read at random, so each is fetched this many entries before it is needed.
constexpr Index kEntriesAhead = 64;

// Settling touches every weight, so sparse rows give up some precision of the average to put it
// off.
constexpr float kSparseScaleRange = 0x1p13f;

// product[c] = <direction of column c, row>
template <class T, class I>
HALFSPACES_INLINE void sparse_dots(const Lanes<T>& s, const SparseRow<T, I>& row, T* product) {
  using V = Pack<T, kSparseWidth<T>>;
  const I* ahead = row.indices + (row.count + kEntriesAhead <= row.readable ? kEntriesAhead : 0);
  const auto weights = [&](Index e, Index stride, Index c) __attribute__((always_inline)) {
    prefetch(s.direction + ahead[e] * stride + c);
    return s.direction + row.indices[e] * stride + c;
  };
  // Four partial sums, so that no addition waits for the one before.
  const auto add_up = [&](auto weight_of) __attribute__((always_inline)) {
    decltype(weight_of(0)) part[4] = {};
    Index e = 0;
    for (; e + 4 <= row.count; e += 4) {
      for (int i = 0; i < 4; ++i) part[i] += weight_of(e + i) * row.values[e + i];
    }
    for (; e < row.count; ++e) part[0] += weight_of(e) * row.values[e];
    return (part[0] + part[1]) + (part[2] + part[3]);
  };
  if (s.columns == 1) {
    product[0] = add_up([&](Index e) { return *weights(e, 2, 0); });
    return;
  }
  for (Index c = 0; c < s.columns; c += kSparseWidth<T>) {
    store(product + c, add_up([&](Index e) { return load<V>(weights(e, s.feature_stride, c)); }));
  }
}

// direction of column c += along[c] * row, and likewise the lag.
template <class T, class I>
HALFSPACES_INLINE void sparse_move(const Lanes<T>& s, const SparseRow<T, I>& row, const T* along,
                                   const T* lag_along) {
  using V = Pack<T, kSparseWidth<T>>;
  if (s.columns == 1) {
    const Pack<T, 2> both{along[0], lag_along[0]};
    if (along[0] == 0) return;
    for (Index e = 0; e < row.count; ++e) {
      T* pair = s.direction + 2 * Index{row.indices[e]};
      store(pair, load<Pack<T, 2>>(pair) + both * row.values[e]);
    }
    return;
  }
  for (Index c = 0; c < s.columns; c += kSparseWidth<T>) {
    const V of_u = load<V>(along + c), of_lag = load<V>(lag_along + c);
    if (all(of_u == 0)) continue;
    for (Index e = 0; e < row.count; ++e) {
      const Index at = row.indices[e] * s.feature_stride + c;
      store(s.direction + at, load<V>(s.direction + at) + of_u * row.values[e]);
      store(s.lag + at, load<V>(s.lag + at) + of_lag * row.values[e]);
    }
  }
}

template <class T, class I>
void descend_sparse(const Lanes<T>& s, Loss loss, const SparseRows<T, I>& rows) {
  using Q = Quad<T>;
  const Strided<T> scratch{s.scratch, s.padded_columns};
  T *product = scratch[0], *score = scratch[1], *pull = scratch[2];
  T *along = scratch[3], *lag_along = scratch[4];
  for (Index c = s.columns; c < s.padded_columns; ++c) along[c] = lag_along[c] = 0;

  for (Index i = 0; i < rows.count; ++i) {
    const Index start = rows.indptr[i];
    const SparseRow<T, I> row{rows.values + start, rows.indices + start, rows.indptr[i + 1] - start,
                              rows.indptr[rows.count] - start};
    for (Index k = 0; k < s.lanes; ++k) {
      if (!(s.scale[k] > 1 / kSparseScaleRange && s.scale[k] < kSparseScaleRange)) settle(s, k);
    }
    const T label = rows.labels[i], weight = rows.weights ? rows.weights[i] : 1;
    const T norm2 = dot(row.values, row.values, row.count);
    sparse_dots(s, row, product);
    for (Index k = 0, c = 0; k < s.lanes; ++k) {
      for (Index h = 0; h < s.heads; ++h, ++c) {
        score[c] = T(saturate(s.scale[k] * product[c] + s.bias[c], kScoreLimit<T>));
      }
    }
    pulls(s, loss, score, label, pull);

    double size = 0;
    for (Index k = 0, first = 0; k < s.lanes; ++k, first += s.heads) {
      // The lane steps along the row (pull[0] x, pull[1] x, ...).
      T m = 0, pull2 = 0;
      for (Index c = first; c < first + s.heads; ++c) {
        m += pull[c] * product[c];
        pull2 += pull[c] * pull[c];
      }
      const Step<Q> step =
          step_on_sphere<Q>({splat<Q>(s.gain[k] * weight), splat<Q>(1)}, splat<Q>(s.scale[k] * m),
                            splat<Q>(pull2 * norm2), splat<Q>(s.scale[k]), kSparseScaleRange);
      for (Index c = first; c < first + s.heads; ++c) {
        along[c] = step.safe[0] ? step.along[0] * pull[c] : 0;
        lag_along[c] = along[c] * s.scale_sum[k];
      }
      if (step.safe[0]) {
        s.scale_sum[k] += s.scale[k] = step.scale[0];
        step_bias(s, k, weight, pull + first);
        continue;
      }
      if (size == 0) {
        for (Index j = 0; j < s.features; ++j) s.wide_row[j] = 0;
        for (Index e = 0; e < row.count; ++e) s.wide_row[row.indices[e]] = row.values[e];
        size = shrink_wide_row(s);
      }
      step_on_wide_row<T>(s, loss, k, {size, label, weight});
    }
    sparse_move(s, row, along, lag_along);
  }
}

}  // namespace
}  // namespace halfspaces
