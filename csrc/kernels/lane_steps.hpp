// The scalar part of a step, for a vector of single-head lanes side by side.
#pragma once

#include "kernels/sphere.hpp"

namespace halfspaces {
namespace {

// All that a step needs to know of its row, besides the products with the directions.
template <class T>
struct RowFacts {
  T norm2, label, weight;
};

// Holds the lanes' numbers in registers until save(). Lanes past the last are inert padding.
template <class V>
struct LaneSteps {
  using T = ElementOf<V>;

  HALFSPACES_INLINE LaneSteps(const Lanes<T>& s, Index k)
      : sharpness(load<V>(s.sharpness + k)),
        gain(load<V>(s.gain + k)),
        bias_gain(load<V>(s.bias_gain + k)),
        scale(load<V>(s.scale + k)),
        scale_sum(load<V>(s.scale_sum + k)),
        bias(load<V>(s.bias + k)),
        bias_sum(load<V>(s.bias_sum + k)),
        free_bias(s.free_bias) {}

  // Sets `along` and `lag_along` from product = <direction, row>. Returns false if some lane's
  // step is unsafe; such lanes stay put, and are marked for step_on_wide_row() in `left_out`.
  HALFSPACES_INLINE bool step(Loss loss, V product, RowFacts<T> row, Limits limits, T* left_out) {
    const V signed_sharpness = row.label * sharpness;
    const Slope<V> slope =
        slope_of(loss, fma(product, scale * signed_sharpness, bias * signed_sharpness));
    const T weight = row.label * row.weight;
    Step<V> next = step_on_sphere<V>({slope.top * (weight * gain), slope.bottom}, product * scale,
                                     splat<V>(row.norm2), scale, limits);
    V next_bias = bias, counted = splat<V>(1);
    if (free_bias) {
      next_bias += slope.top * (weight * bias_gain) / slope.bottom;
      next.safe &= abs(next_bias) <= T(kScoreLimit<T>);
    }
    const bool safe = all(next.safe);
    if (__builtin_expect(!safe, 0)) {
      counted = one_where<V>(next.safe);
      store(left_out, 1 - counted);
      next.along = next.safe ? next.along : V{};
      next.scale = next.safe ? next.scale : scale;
      next_bias = next.safe ? next_bias : bias;
    }
    along = next.along, lag_along = along * scale_sum;
    scale = next.scale, scale_sum = fma(counted, scale, scale_sum);
    bias = next_bias, bias_sum = fma(counted, bias, bias_sum);
    return safe;
  }

  HALFSPACES_INLINE void save(const Lanes<T>& s, Index k) const {
    store(s.scale + k, scale), store(s.scale_sum + k, scale_sum);
    store(s.bias + k, bias), store(s.bias_sum + k, bias_sum);
  }

  const V sharpness, gain, bias_gain;
  V scale, scale_sum, bias, bias_sum;
  V along{}, lag_along{};  // direction += along * row, and lag += lag_along * row.
  const bool free_bias;
};

}  // namespace
}  // namespace halfspaces
