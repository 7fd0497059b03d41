// One step per dense row.
//
// Each step waits for the one before, so lanes go in groups of four whose steps overlap, and one
// sweep over a group's directions both applies the last row's step and scores the next row.
// The lags, which nothing waits for, are brought up to date once per tile.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

// directions[g] += along[g] * last if `Move`; returns <directions[g], x>.
template <int G, bool Move, class T>
HALFSPACES_INLINE Quad<T> sweep(Strided<T> directions, Index features, Quad<T> along, const T* last,
                                const T* x) {
  using V = Vec<T>;
  constexpr int W = kWidth<T>;
  V factor[G], even[G] = {}, odd[G] = {};
  for (int g = 0; g < G; ++g) factor[g] = splat<V>(along[g]);
  const auto visit = [&](auto whole, Index j, V(&part)[G]) __attribute__((always_inline)) {
    const V old_x = load_features<whole.value != 0>(last + j, features - j);
    const V new_x = load_features<whole.value != 0>(x + j, features - j);
    for (int g = 0; g < G; ++g) {
      V u = load<V>(directions[g] + j);
      if constexpr (Move) store(directions[g] + j, u = fma(factor[g], old_x, u));
      part[g] = fma(u, new_x, part[g]);
    }
  };
  const Index ahead = 2048 + features * Index{sizeof(T)};
  Index j = 0;
  for (; j + 2 * W <= features; j += 2 * W) {
    for (int line = 0; line < 2 * int{sizeof(V)}; line += 64) prefetch(x + j, ahead + line);
    visit(Count<1>{}, j, even);
    visit(Count<1>{}, j + W, odd);
  }
  if (j < features) {
    prefetch(x + j, ahead);
    if (j + W <= features) visit(Count<1>{}, j, even), j += W;
    if (j < features) visit(Count<0>{}, j, odd);
  }
  for (int g = 0; g < G; ++g) even[g] += odd[g];
  return sums(even);
}

template <class T>
struct OnlineRow {
  const T *last, *x;
  T norm2, label, weight;
};

// Per lane, where step_group() leaves its results.
template <class T>
struct OnlineScratch {
  T* along;     // The step yet to be applied to the direction.
  T* lag;       // What this row adds to the lag.
  T* deferred;  // 1 where the step was unsafe and is left to step_on_wide_row().
};

// Steps lanes [k, k + G). Returns false if any was deferred.
template <class L, int G, class T>
HALFSPACES_INLINE bool step_group(const Lanes<T>& s, Index k, const OnlineRow<T>& row,
                                  const OnlineScratch<T>& out) {
  using Q = Quad<T>;
  const Strided<T> directions{s.direction + k * s.column_stride, s.column_stride};
  const Q along = load<Q>(out.along + k);
  // On short rows a mispredicted branch costs more than the stores that it saves.
  const Q product = s.features >= 32 * kWidth<T> && all(along == 0)
                        ? sweep<G, false>(directions, s.features, along, row.last, row.x)
                        : sweep<G, true>(directions, s.features, along, row.last, row.x);

  const Q scale = load<Q>(s.scale + k), bias = load<Q>(s.bias + k);
  const Q sharpness = row.label * load<Q>(s.sharpness + k);
  const Slope<Q> slope = L::slope(fma(product, scale * sharpness, bias * sharpness));
  const Q top = slope.top * (row.label * row.weight);
  Step<Q> step = step_on_sphere<Q>({top * load<Q>(s.gain + k), slope.bottom}, product * scale,
                                   splat<Q>(row.norm2), scale);
  Q next_bias = bias;
  if (s.free_bias) {
    next_bias += top * load<Q>(s.bias_gain + k) / slope.bottom;
    step.safe &= abs(next_bias) <= T(kScoreLimit<T>);
  }

  const Q scale_sum = load<Q>(s.scale_sum + k);
  Q counted_scale = step.scale, counted_bias = next_bias;
  const bool safe = all(step.safe);
  if (__builtin_expect(!safe, 0)) {
    store(out.deferred + k, one_where<Q>(~step.safe));
    step.along = step.safe ? step.along : Q{};
    step.scale = step.safe ? step.scale : scale;
    next_bias = step.safe ? next_bias : bias;
    counted_scale = step.safe ? counted_scale : Q{};
    counted_bias = step.safe ? counted_bias : Q{};
  }
  store(out.along + k, step.along);
  store(out.lag + k, step.along * scale_sum);
  store(s.scale + k, step.scale);
  store(s.scale_sum + k, scale_sum + counted_scale);
  store(s.bias + k, next_bias);
  store(s.bias_sum + k, load<Q>(s.bias_sum + k) + counted_bias);
  return safe;
}

template <class L, class T>
Index descend_online(const Lanes<T>& lanes, Loss loss, const DenseRows<T>& rows) {
  const Lanes<T> s = lanes;  // A local copy stays in registers.
  const Strided<const T> x{rows.values, rows.stride};
  const Strided<T> scratch{s.scratch, s.padded_columns};
  T *along = scratch[kTileRows], *deferred = scratch[kTileRows + 1];
  for (Index k = 0; k < s.lanes; k += 4)
    store(along + k, Quad<T>{}), store(deferred + k, Quad<T>{});

  OnlineRow<T> row{x[0], x[0], 0, 0, 1};
  for (Index i = 0; i < rows.count;) {
    const Index first = i, end = i + kTileRows < rows.count ? i + kTileRows : rows.count;
    bool safe = true;
    for (; i < end && safe; ++i) {
      row = {row.x, x[i], dot(x[i], x[i], s.features), rows.labels[i],
             rows.weights ? rows.weights[i] : 1};
      const OnlineScratch<T> out{along, scratch[i - first], deferred};
      in_fours(s.lanes, [&](auto group, Index k) __attribute__((always_inline)) {
        safe &= step_group<L, group.value>(s, k, row, out);
      });
    }
    if (i - first == 1) {
      add_row<T>(row.x, s.features, scratch[0], {s.lag, s.column_stride}, s.lanes);
    } else {
      accumulate<kTileRows, T>({{x[first], x.stride}, i - first, s.features},
                               {scratch[0], scratch.stride}, {s.lag, s.column_stride}, s.lanes);
    }
    if (safe && i < rows.count) continue;

    add_row<T>(row.x, s.features, along, {s.direction, s.column_stride}, s.lanes);
    if (safe) break;
    for (Index j = 0; j < s.features; ++j) s.wide_row[j] = row.x[j];
    const double size = shrink_wide_row(lanes);
    if (!(size <= kLargest<double>)) return i - 1;
    for (Index k = 0; k < s.lanes; ++k) {
      if (deferred[k] != 0) step_on_wide_row<L, T>(lanes, loss, k, {size, row.label, row.weight});
      along[k] = deferred[k] = 0;
    }
  }
  return rows.count;
}

}  // namespace
}  // namespace halfspaces
