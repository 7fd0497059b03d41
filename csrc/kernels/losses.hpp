// The losses, as functions of t = y * score / sigma. To add one, write a type with slope() and
// list it in halfspaces/loss.hpp.
#pragma once

#include "halfspaces/loss.hpp"
#include "kernels/exp.hpp"

namespace halfspaces {
namespace {

// -loss'(t) = top / bottom. The step needs a division anyway, and absorbs this one.
template <class V>
struct Slope {
  V top, bottom;
};

template <class V>
HALFSPACES_INLINE V one_where(MaskOf<V> condition) {
  return only_where(condition, splat<V>(1));
}

// Beyond this t, exp(-t) is below rounding, and the slope is taken as zero.
template <class V>
constexpr double kSaturation = sizeof(ElementOf<V>) == 4 ? 18 : 45;

struct Sigmoid {
  // 2 cosh(t / 2) in powers of t^2.
  struct Series {
    static constexpr double term(int i) { return 2 * inverse_factorial(2 * i) / (1LL << (2 * i)); }
  };

  // The slope is 1 / (2 cosh(t / 2))^2. Where the series falls short the slope is tiny: the error
  // is under 4e-8 of the peak with 8 terms, 1e-15 with 16. It has half the latency of exp.
  template <class V>
  static HALFSPACES_INLINE Slope<V> slope_at_square(V square) {
    const V limit = splat<V>(kSaturation<V> * kSaturation<V>);
    const V root = polynomial<Series, 2 * sizeof(square[0])>(min(square, limit));
    return {one_where<V>(square < limit), root * root};
  }

  template <class V>
  static HALFSPACES_INLINE Slope<V> slope(V t) {
    return slope_at_square(t * t);
  }
};

struct Ramp {
  template <class V>
  static HALFSPACES_INLINE Slope<V> slope(V t) {
    return {one_where<V>((t > 0) & (t < 1)), splat<V>(1)};
  }
};

struct Logistic {
  template <class V>
  static HALFSPACES_INLINE Slope<V> slope(V t) {
    const V limit = splat<V>(kSaturation<V>);
    return {one_where<V>(t < limit), 1 + exp(min(t, limit))};
  }
};

struct Hinge {
  template <class V>
  static HALFSPACES_INLINE Slope<V> slope(V t) {
    return {one_where<V>(t < 1), splat<V>(1)};
  }
};

// A branch that always goes the same way costs next to nothing, and saves compiling every kernel
// once per loss.
template <class V>
HALFSPACES_INLINE Slope<V> slope_of(Loss loss, V t) {
  if (__builtin_expect(loss == Loss::sigmoid, 1)) return Sigmoid::slope(t);
#define HALFSPACES_SLOPE(name, Type) \
  if (loss == Loss::name) return Type::slope(t);
  HALFSPACES_LOSSES(HALFSPACES_SLOPE)
#undef HALFSPACES_SLOPE
  __builtin_trap();  // The core refuses a number that is not in the list.
}

}  // namespace
}  // namespace halfspaces
