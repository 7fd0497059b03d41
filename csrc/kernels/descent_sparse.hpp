// One step per sparse row, in time proportional to its entries.
#pragma once

#include "kernels/lane_steps.hpp"
#include "kernels/sparse_rescale.hpp"

namespace halfspaces {
namespace {

template <class T, class I>
struct SparseRow {
  const T* values;
  const I* indices;
  Index count;
  Index readable;  // Entries from `indices` to the end of the array.
  RowFacts<T> facts;
};

template <class T>
constexpr int kSparseWidth =
    kWidth<T> < int{kSparseBytes / sizeof(T)} ? kWidth<T> : kSparseBytes / sizeof(T);

// Weights are read at random, so each is fetched this many entries before it is needed.
constexpr Index kEntriesAhead = 64;

// Rescaling and large steps cost far more than a sparse row, so these give up some precision of the
// average to put them off.
constexpr Limits kSparseLimits{0x1p13f, 2};

// The products of the row with a vector of columns, or with one if V is T.
template <class V, class T, class I>
HALFSPACES_INLINE V sparse_dot(const T* direction, Index stride, const SparseRow<T, I>& row) {
  const I* ahead = row.indices + (row.count + kEntriesAhead <= row.readable ? kEntriesAhead : 0);
  const auto term = [&](Index e) __attribute__((always_inline)) {
    prefetch(direction, static_cast<Index>(std::uint64_t(ahead[e]) * stride * sizeof(T)));
    if constexpr (sizeof(V) == sizeof(T)) {
      return direction[row.indices[e] * stride] * row.values[e];
    } else {
      return load<V>(direction + row.indices[e] * stride) * row.values[e];
    }
  };
  V even{}, odd{};
  Index e = 0;
  for (; e + 4 <= row.count; e += 4)
    even += term(e) + term(e + 1), odd += term(e + 2) + term(e + 3);
  for (; e < row.count; ++e) even += term(e);
  return even + odd;
}

// The vector at `first` of each feature in the row gains along * value.
template <class V, class T, class I>
HALFSPACES_INLINE void sparse_add(T* first, Index stride, V along, const SparseRow<T, I>& row) {
  if (all(along == 0)) return;
#pragma GCC unroll 4
  for (Index e = 0; e < row.count; ++e) {
    T* at = first + row.indices[e] * stride;
    store(at, load<V>(at) + along * row.values[e]);
  }
}

// Row i, with the memory that later rows will need on its way.
template <class T, class I>
HALFSPACES_INLINE SparseRow<T, I> sparse_row(const SparseRows<T, I>& rows, Index i) {
  const Index start = rows.indptr[i], count = rows.indptr[i + 1] - start;
  for (Index e = start; e < start + count; e += 8) {
    prefetch(rows.values + e, 2048), prefetch(rows.indices + e, 2048);
  }
  const T* values = rows.values + start;
  const RowFacts<T> facts{dot(values, values, count), rows.labels[i],
                          rows.weights ? rows.weights[i] : 1};
  return {values, rows.indices + start, count, rows.capacity - start, facts};
}

// For a step too large to take lazily. It costs as much as a dense one.
template <class T, class I>
void step_left_out(const Lanes<T>& s, Loss loss, Index lane, const SparseRow<T, I>& row) {
  for (Index j = 0; j < s.features; ++j) s.wide_row[j] = 0;
  for (Index e = 0; e < row.count; ++e) s.wide_row[row.indices[e]] = row.values[e];
  step_on_wide_row<T>(s, loss, lane, {shrink_wide_row(s), row.facts.label, row.facts.weight});
}

template <class T>
HALFSPACES_INLINE void keep_scales_in_range(const Lanes<T>& s) {
  for (Index k = 0; k < s.lanes; ++k) {
    if (!(s.scale[k] > 1 / kSparseLimits.scale && s.scale[k] < kLargestScale)) rescale(s, k);
  }
}

template <class T, class I>
HALFSPACES_INLINE void step_one_column(const Lanes<T>& s, Loss loss, const SparseRow<T, I>& row) {
  T left_out[4];
  LaneSteps<Quad<T>> steps(s, 0);
  const Quad<T> product = splat<Quad<T>>(sparse_dot<T>(s.direction, 2, row));
  const bool safe = steps.step(loss, product, row.facts, kSparseLimits, left_out);
  steps.save(s, 0);
  // The weight and its lag are neighbours.
  sparse_add(s.direction, 2, Pack<T, 2>{steps.along[0], steps.lag_along[0]}, row);
  if (!safe && left_out[0] != 0) step_left_out(s, loss, 0, row);
}

template <class T, class I>
HALFSPACES_INLINE void step_single_heads(const Lanes<T>& s, Loss loss, const SparseRow<T, I>& row) {
  using V = Pack<T, kSparseWidth<T>>;
  for (Index k = 0; k < s.lanes; k += kLanes<V>) {
    T left_out[kLanes<V>];
    LaneSteps<V> steps(s, k);
    const V product = sparse_dot<V>(s.direction + k, s.feature_stride, row);
    const bool safe = steps.step(loss, product, row.facts, kSparseLimits, left_out);
    steps.save(s, k);
    sparse_add(s.direction + k, s.feature_stride, steps.along, row);
    sparse_add(s.lag + k, s.feature_stride, steps.lag_along, row);
    for (Index g = 0; !safe && g < kLanes<V> && k + g < s.lanes; ++g) {
      if (left_out[g] != 0) step_left_out(s, loss, k + g, row);
    }
  }
}

// A lane with several heads steps along the row (pull[0] x, pull[1] x, ...).
template <class T, class I>
void step_many_heads(const Lanes<T>& s, Loss loss, const SparseRow<T, I>& row) {
  using Q = Quad<T>;
  using V = Pack<T, kSparseWidth<T>>;
  const Strided<T> scratch{s.scratch, s.padded_columns};
  T *product = scratch[0], *score = scratch[1], *pull = scratch[2];
  T *along = scratch[3], *lag_along = scratch[4];
  for (Index c = 0; c < s.columns; c += kLanes<V>) {
    store(product + c, sparse_dot<V>(s.direction + c, s.feature_stride, row));
    store(along + c, V{}), store(lag_along + c, V{});
  }
  for (Index k = 0, c = 0; k < s.lanes; ++k) {
    for (Index h = 0; h < s.heads; ++h, ++c) {
      score[c] = T(saturate(s.scale[k] * product[c] + s.bias[c], kScoreLimit<T>));
    }
  }
  pulls(s, loss, score, row.facts.label, pull);

  for (Index k = 0, first = 0; k < s.lanes; ++k, first += s.heads) {
    T m = 0, pull2 = 0;
    for (Index c = first; c < first + s.heads; ++c) {
      m += pull[c] * product[c];
      pull2 += pull[c] * pull[c];
    }
    const Step<Q> step = step_on_sphere<Q>(
        {splat<Q>(s.gain[k] * row.facts.weight), splat<Q>(1)}, splat<Q>(s.scale[k] * m),
        splat<Q>(pull2 * row.facts.norm2), splat<Q>(s.scale[k]), kSparseLimits);
    if (!step.safe[0]) {
      step_left_out(s, loss, k, row);
      continue;
    }
    for (Index c = first; c < first + s.heads; ++c) {
      along[c] = step.along[0] * pull[c];
      lag_along[c] = along[c] * s.scale_sum[k];
    }
    s.scale_sum[k] += s.scale[k] = step.scale[0];
    step_bias(s, k, row.facts.weight, pull + first);
  }
  for (Index c = 0; c < s.columns; c += kLanes<V>) {
    sparse_add(s.direction + c, s.feature_stride, load<V>(along + c), row);
    sparse_add(s.lag + c, s.feature_stride, load<V>(lag_along + c), row);
  }
}

template <class T, class I>
void descend_sparse(const Lanes<T>& s, Loss loss, const SparseRows<T, I>& rows) {
  for (Index i = 0; i < rows.count; ++i) {
    keep_scales_in_range(s);
    const SparseRow<T, I> row = sparse_row(rows, i);
    for (Index k = 0; k < s.lanes; ++k) LiveGroups(s, k).mark(row.indices, row.count);
    if (s.columns == 1) {
      step_one_column(s, loss, row);
    } else if (s.heads == 1) {
      step_single_heads(s, loss, row);
    } else {
      step_many_heads(s, loss, row);
    }
  }
}

}  // namespace
}  // namespace halfspaces
