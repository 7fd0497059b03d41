// One step per batch of dense rows, along the sum of their gradients.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

// The step along a pending sum too large for step_on_sphere(). Entries that overflowed saturate.
template <class T>
void turn_along_pending(const Lanes<T>& s, Index lane) {
  const auto pending = [&](Index h, Index j) {
    return saturate(s.pending[(lane * s.heads + h) * s.column_stride + j], kLargest<T>);
  };
  double size = 1;
  for_weights(s, lane, [&](Index h, Index j, Index) {
    if (magnitude(pending(h, j)) > size) size = magnitude(pending(h, j));
  });
  settle(s, lane);
  turn(s, lane, s.gain[lane] * size, [&](Index h, Index j) { return pending(h, j) / size; });
}

// The sum of a batch acts as a single row, with all of a lane's heads end to end.
template <class T>
void finish_batch(const Lanes<T>& s) {
  using V = Vec<T>;
  using Q = Quad<T>;
  const Index length = s.heads * s.column_stride;
  for (Index k = 0; k < s.lanes; ++k) {
    T *u = s.direction + k * length, *lag = s.lag + k * length, *x = s.pending + k * length;
    const Step<Q> step = step_on_sphere<Q>(
        {splat<Q>(s.gain[k]), splat<Q>(1)}, splat<Q>(s.scale[k] * dot<T>(u, x, length)),
        splat<Q>(dot<T>(x, x, length)), splat<Q>(s.scale[k]), kScaleRange);
    if (step.safe[0]) {
      const V along = splat<V>(step.along[0]), lag_along = along * s.scale_sum[k];
      for (Index j = 0; j < length; j += kWidth<T>) {
        const V value = load<V>(x + j);
        store(u + j, fma(along, value, load<V>(u + j)));
        store(lag + j, fma(lag_along, value, load<V>(lag + j)));
        store(x + j, V{});
      }
      s.scale_sum[k] += s.scale[k] = step.scale[0];
    } else {
      turn_along_pending(s, k);
      for (Index j = 0; j < length; ++j) x[j] = 0;
    }
    step_bias(s, k, 1, s.pending_bias + k * s.heads);
  }
  for (Index c = 0; c < s.columns; ++c) s.pending_bias[c] = 0;
}

template <class T>
Index descend_batched(const Lanes<T>& s, Loss loss, const DenseRows<T>& rows, Batch batch) {
  using V = Vec<T>;
  const Strided<T> score{s.scratch, s.padded_columns}, pull{score[kTileRows], s.padded_columns};
  T* column_scale = pull[kTileRows];
  for (Index first = 0; first < rows.count;) {
    Index count = batch.size - batch.filled;
    if (count > kTileRows) count = kTileRows;
    if (count > rows.count - first) count = rows.count - first;
    const Tile<T> tile{{rows.values + first * rows.stride, rows.stride}, count, s.features};
    dots<T>(tile, {s.direction, s.column_stride}, s.columns, score);
    for (Index k = 0, c = 0; k < s.lanes; ++k) {
      for (Index h = 0; h < s.heads; ++h) column_scale[c++] = s.scale[k];
    }

    for (Index r = 0; r < count; ++r) {
      bool ordinary = true;
      for (Index c = 0; c < s.columns; c += kWidth<T>) {
        const V value = fma(load<V>(score[r] + c), load<V>(column_scale + c), load<V>(s.bias + c));
        store(score[r] + c, value);
        ordinary &= all(abs(value) <= T(kScoreLimit<T>));
      }
      if (__builtin_expect(!ordinary, 0)) {
        const double size = widen(s, tile.rows[r]);
        if (!(size <= kLargest<double>)) return first + r;
        for (Index k = 0; k < s.lanes; ++k) wide_scores(s, k, size, score[r]);
      }
      pulls(s, loss, score[r], rows.labels[first + r], pull[r]);
      const T weight = rows.weights ? rows.weights[first + r] : 1;
      for (Index c = 0; c < s.columns; c += kWidth<T>) {
        const V value = weight * load<V>(pull[r] + c) * one_where<V>(load<V>(column_scale + c) > 0);
        store(pull[r] + c, value);
        store(s.pending_bias + c, load<V>(s.pending_bias + c) + value);
      }
    }
    accumulate<kTileRows, T>(tile, {pull[0], pull.stride}, {s.pending, s.column_stride}, s.columns);

    first += count;
    batch.filled += count;
    if (batch.filled == batch.size) {
      finish_batch(s);
      batch.filled = 0;
    }
  }
  return rows.count;
}

}  // namespace
}  // namespace halfspaces
