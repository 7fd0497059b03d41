// Polynomials and the exponential, lane by lane.
#pragma once

#include "kernels/simd.hpp"

namespace halfspaces {
namespace {

constexpr double inverse_factorial(int n) { return n < 2 ? 1.0 : inverse_factorial(n - 1) / n; }

// The sum of Series::term(First + i) * x^i over i < Count, a power of two. Estrin's scheme has
// depth log2(Count), which matters where the result is waited for.
template <class Series, int Count, int First = 0, class V>
HALFSPACES_INLINE V polynomial(V x) {
  if constexpr (Count == 1) {
    constexpr double term = Series::term(First);
    return splat<V>(term);
  } else {
    V power = x;
    for (int degree = 1; degree < Count / 2; degree *= 2) power *= power;
    return fma(polynomial<Series, Count / 2, First + Count / 2>(x), power,
               polynomial<Series, Count / 2, First>(x));
  }
}

struct ExpSeries {
  static constexpr double term(int i) { return inverse_factorial(i); }
};

// exp(x) to a few units in the last place. x is first clamped to the range in which the result
// is a normal number: +-87 in float, +-708 in double.
template <class V>
HALFSPACES_INLINE V exp(V x) {
  constexpr bool single = sizeof(x[0]) == 4;
  const V limit = splat<V>(single ? 87.0 : 708.0);
  x = min(max(x, -limit), limit);
  // Adding 1.5 * 2^mantissa rounds to an integer n, and leaves n + exponent bias in the low bits.
  const V shift = splat<V>(single ? 0x1.8p23 + 127 : 0x1.8p52 + 1023);
  const V shifted = fma(x, splat<V>(1.4426950408889634), shift);
  const V n = shifted - shift;
  // ln 2 in two parts; the first is short enough for its product with n to be exact.
  const V r = fma(n, splat<V>(2.1219444005469058e-4), fma(n, splat<V>(-0.693359375), x));
  if constexpr (single) {
    return polynomial<ExpSeries, 8>(r) * (V)((Pack<std::uint32_t, kLanes<V>>)shifted << 23);
  } else {
    return polynomial<ExpSeries, 16>(r) * (V)((Pack<std::uint64_t, kLanes<V>>)shifted << 52);
  }
}

}  // namespace
}  // namespace halfspaces
