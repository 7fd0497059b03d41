// The scalar part of a step, for a vector of single-head lanes side by side.
//
// Each step waits for the one before. So a step also works out the next row's margin, from numbers
// that do not wait for it. With m and x for this row, and m' and x' for the next,
//
//   m' after the step = ((1 - c m) m' + c <x, x'>) / sqrt(1 + c^2 (q - m^2)).
//
// The sigmoid's slope needs only the square of that, which spares the wait for the root.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

// All that a step needs to know of its row, besides its margin.
template <class T>
struct RowFacts {
  T norm2, label, weight;
};

template <class V>
struct NextRow {
  V product;             // With the directions, as they are before the step.
  ElementOf<V> overlap;  // Its product with this row.
};

// Holds the lanes' numbers in registers until save(). Lanes past the last are inert padding.
template <class V>
struct LaneSteps {
  using T = ElementOf<V>;

  HALFSPACES_INLINE LaneSteps(const Lanes<T>& s, Loss of, Index k)
      : size(load<V>(s.step + k)),
        sharpness(load<V>(s.sharpness + k)),
        gain(load<V>(s.gain + k)),
        bias_gain(load<V>(s.bias_gain + k)),
        scale(load<V>(s.scale + k)),
        scale_sum(load<V>(s.scale_sum + k)),
        bias(load<V>(s.bias + k)),
        bias_sum(load<V>(s.bias_sum + k)),
        loss(of),
        free_bias(s.free_bias),
        is_plain(of == Loss::sigmoid && !s.free_bias && all(bias == 0)) {}

  // For a row that no step has looked ahead to, from its product with the directions.
  HALFSPACES_INLINE void start(V product) {
    margin = product * (scale * sharpness);
    squared_margin = margin * margin;
  }

  // Sets `along` and `lag_along`. Returns false if some lane's step is unsafe. Such lanes stay put,
  // and are marked in `left_out`; the next row then needs start().
  HALFSPACES_INLINE bool step(RowFacts<T> row, NextRow<V> next, Limits limits, T* left_out) {
    const Slope<V> slope =
        __builtin_expect(is_plain, 1)
            ? Sigmoid::slope_at_square(squared_margin)
            : slope_of(loss, fma(margin, splat<V>(row.label), row.label * sharpness * bias));
    const V residual = slope.top * (row.label * row.weight);
    const V top = residual * gain;
    const V radial = residual * size * margin;
    Step<V> found =
        step_on_sphere<V>({top, slope.bottom}, radial, splat<V>(row.norm2), scale, limits);
    const V ahead = scale * (sharpness * next.product);
    const V numerator =
        fma(slope.bottom, ahead, fma(-radial, ahead, top * (sharpness * next.overlap)));
    squared_margin = numerator * numerator / found.squared_norm;
    margin = numerator / found.norm;

    V next_bias = bias;
    if (__builtin_expect(free_bias, 0)) {
      next_bias += residual * bias_gain / slope.bottom;
      found.safe &= abs(next_bias) <= T(kScoreLimit<T>);
    }
    const bool safe = all(found.safe);
    if (__builtin_expect(safe, 1)) {
      advance(found, next_bias, ~MaskOf<V>{});
    } else {
      store(left_out, one_where<V>(~found.safe));
      advance(found, next_bias, found.safe);
    }
    return safe;
  }

  HALFSPACES_INLINE void save(const Lanes<T>& s, Index k) const {
    store(s.scale + k, scale);
    store(s.scale_sum + k, scale_sum);
    store(s.bias + k, bias);
    store(s.bias_sum + k, bias_sum);
  }

  const V size, sharpness, gain, bias_gain;
  V scale, scale_sum, bias, bias_sum;
  V margin{}, squared_margin{};  // <w, row> / sigma, for the row whose step comes next.
  V along{}, lag_along{};        // direction += along * row, and lag += lag_along * row.
  const Loss loss;
  const bool free_bias, is_plain;

 private:
  HALFSPACES_INLINE void advance(const Step<V>& found, V next_bias, MaskOf<V> moves) {
    along = only_where(moves, found.along);
    lag_along = along * scale_sum;
    scale = moves ? found.scale : scale;
    scale_sum += only_where(moves, scale);
    if (__builtin_expect(is_plain, 1)) return;
    bias = moves ? next_bias : bias;
    bias_sum += only_where(moves, bias);
  }
};

}  // namespace
}  // namespace halfspaces
