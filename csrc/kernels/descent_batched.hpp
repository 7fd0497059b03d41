// One step per batch of dense rows, along the sum of their gradients.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

// The step along a pending sum too large for step_on_sphere(). Entries that overflowed saturate.
template <class T>
void turn_along_pending(const Lanes<T>& s, Index lane) {
  const auto pending = [&](Index h, Index j) {
    return saturate(s.pending[(lane * s.heads + h) * s.layout.group_stride + j], kLargest<T>);
  };
  double size = 1;
  for_weights(s, lane, [&](Index h, Index j, Index) {
    if (magnitude(pending(h, j)) > size) size = magnitude(pending(h, j));
  });
  settle(s, lane);
  turn(s, lane, s.gain[lane] * size, [&](Index h, Index j) { return pending(h, j) / size; });
}

// Steps lanes [first, first + G). The sum of a batch acts as a single row, with all of a lane's
// heads end to end.
template <int G, class T>
HALFSPACES_INLINE void step_along_pending(const Lanes<T>& s, Index first, Lookahead& ahead) {
  using V = Vec<T>;
  using Q = Quad<T>;
  const Index stride = s.heads * s.layout.group_stride;
  const Index length = stride - s.layout.group_stride + s.features;
  const Strided<T> u{s.direction + first * stride, stride};
  const Strided<T> lag{s.lag + first * stride, stride};
  const Strided<T> x{s.pending + first * stride, stride};
  V product[G] = {};
  V norm2[G] = {};
  for (Index j = 0; j < length; j += kWidth<T>) {
    for (int g = 0; g < G; ++g) {
      const V value = in_register(load<V>(x[g] + j));
      product[g] = fma(load<V>(u[g] + j), value, product[g]);
      norm2[g] = fma(value, value, norm2[g]);
    }
    ahead.turn();
  }
  const Q scale = load<Q>(s.scale + first);
  const Q gain = load<Q>(s.gain + first);
  const Step<Q> step = step_on_sphere<Q>({gain, splat<Q>(1)}, gain * (scale * sums(product)),
                                         sums(norm2), scale, kDenseLimits);
  for (Index g = 0, k = first; g < G; ++g, ++k) {
    if (!step.safe[g]) {
      turn_along_pending(s, k);
      continue;
    }
    const V along = splat<V>(step.along[g]);
    const V lag_along = along * s.scale_sum[k];
#pragma GCC unroll 2
    for (Index j = 0; j < length; j += kWidth<T>) {
      const V value = in_register(load<V>(x[g] + j));
      const V next = fma(along, value, load<V>(u[g] + j));
      store(lag[g] + j, fma(lag_along, value, load<V>(lag[g] + j)));
      store(u[g] + j, next);
    }
    s.scale_sum[k] += s.scale[k] = step.scale[g];
  }
}

template <class T>
void finish_batch(const Lanes<T>& s, Lookahead ahead) {
  in_fours(s.lanes, [&](auto group, Index k) { step_along_pending<group.value>(s, k, ahead); });
  for (Index k = 0; s.free_bias && k < s.lanes; ++k) {
    step_bias(s, k, 1, s.pending_bias + k * s.heads);
  }
  for (Index c = 0; c < s.columns; c += kWidth<T>) {
    if (!s.free_bias) {
      store(s.bias_sum + c, load<Vec<T>>(s.bias_sum + c) + load<Vec<T>>(s.bias + c));
    }
    store(s.pending_bias + c, Vec<T>{});
  }
}

// Turns the rows' products with the directions into scores. Returns the number of rows done, which
// stops short at one that is not finite.
template <class T>
Index score_tile(const Lanes<T>& s, DenseRows<T> rows, const T* column_scale, Strided<T> score) {
  using V = Vec<T>;
  MaskOf<V> ordinary = V{} == 0;
  for (Index c = 0; c < s.columns; c += kWidth<T>) {
    const V scale = load<V>(column_scale + c);
    const V bias = load<V>(s.bias + c);
    for (Index r = 0; r < rows.count; ++r) {
      const V value = fma(load<V>(score[r] + c), scale, bias);
      store(score[r] + c, value);
      ordinary &= abs(value) <= T(kScoreLimit<T>);
    }
  }
  if (all(ordinary)) return rows.count;
  for (Index r = 0; r < rows.count; ++r) {
    Index c = 0;
    while (c < s.columns && magnitude(score[r][c]) <= kScoreLimit<T>) ++c;
    if (c == s.columns) continue;
    const double size = widen(s, rows.values + r * rows.stride);
    if (!(size <= kLargest<double>)) return r;
    for (Index k = 0; k < s.lanes; ++k) wide_scores(s, k, size, score[r]);
  }
  return rows.count;
}

// Sets the rows' weighted residuals, and adds them to the pending biases.
template <class T>
void residual_on_tile(const Lanes<T>& s, Loss loss, DenseRows<T> rows, const T* column_scale,
                      Strided<T> score, Strided<T> residual) {
  using V = Vec<T>;
  for (Index r = 0; s.heads > 1 && r < rows.count; ++r) {
    residuals(s, loss, score[r], rows.labels[r], residual[r]);
  }
  for (Index c = 0; c < s.columns; c += kWidth<T>) {
    const V sharpness = load<V>(s.sharpness + c);
    const auto not_padding = load<V>(column_scale + c) > 0;
    V total = load<V>(s.pending_bias + c);
    for (Index r = 0; r < rows.count; ++r) {
      V value = s.heads > 1
                    ? load<V>(residual[r] + c)
                    : binary_residual(loss, sharpness, load<V>(score[r] + c), rows.labels[r]);
      value = not_padding ? weight_of(rows, r) * value : V{};
      store(residual[r] + c, value);
      total += value;
    }
    store(s.pending_bias + c, total);
  }
}

template <class T>
Index descend_batched(const Lanes<T>& s, Loss loss, const DenseRows<T>& rows, Batch batch) {
  const Strided<T> score{s.scratch, s.padded_columns};
  const Strided<T> residual{score[kTileRows], s.padded_columns};
  T* column_scale = residual[kTileRows];
  for (Index first = 0; first < rows.count;) {
    Index count = batch.size - batch.filled;
    if (count > kTileRows) count = kTileRows;
    if (count > rows.count - first) count = rows.count - first;
    for (Index k = 0, c = 0; k < s.lanes; ++k) {
      for (Index h = 0; h < s.heads; ++h) column_scale[c++] = s.scale[k];
    }
    const DenseRows<T> part = some_rows(rows, first, count);
    const Tile<T> tile = tile_of(s, part);
    Lookahead ahead(tile, 2 * s.columns);
    if (s.columns > 2) {
      dots<T>(tile, {s.direction, s.layout.group_stride}, s.columns, score, ahead);
    } else {  // Too few turns to fetch a tile in.
      dots<T>(tile, {s.direction, s.layout.group_stride}, s.columns, score);
    }
    const Index good = score_tile(s, part, column_scale, score);
    if (good < count) return first + good;
    residual_on_tile(s, loss, part, column_scale, score, residual);
    accumulate<kTileRows, T>(tile, {residual[0], residual.stride},
                             {s.pending, s.layout.group_stride}, s.columns,
                             batch.filled > 0 ? Start::from_columns : Start::from_zero, ahead);

    first += count;
    batch.filled += count;
    if (batch.filled == batch.size) {
      finish_batch(s, ahead);
      batch.filled = 0;
    }
  }
  return rows.count;
}

}  // namespace
}  // namespace halfspaces
