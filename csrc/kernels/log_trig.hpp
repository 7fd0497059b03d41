// The logarithm, sine and cosine, lane by lane, on the ranges that the samplers need.
#pragma once

#include <type_traits>

#include "kernels/exp.hpp"

namespace halfspaces {
namespace {

// The sum of Series::term(First + i * Stride) * x^i over the terms below Count.
template <class Series, int Count, int First, int Stride, class V>
HALFSPACES_INLINE V horner(V x) {
  constexpr double term = Series::term(First);
  if constexpr (First + Stride >= Count) {
    return splat<V>(term);
  } else {
    return fma(horner<Series, Count, First + Stride, Stride>(x), x, splat<V>(term));
  }
}

// The first Single terms in float, or Double in double. Even and odd terms form two chains.
template <class Series, int Single, int Double, class V>
HALFSPACES_INLINE V series(V x) {
  constexpr int count = sizeof(x[0]) == 4 ? Single : Double;
  return fma(horner<Series, count, 1, 2>(x * x), x, horner<Series, count, 0, 2>(x * x));
}

struct AtanhSeries {
  static constexpr double term(int i) { return 2.0 / (2 * i + 1); }
};
template <int Parity>
struct TrigSeries {
  static constexpr double term(int i) {
    return (i % 2 ? -1 : 1) * inverse_factorial(2 * i + Parity);
  }
};

// For positive normal x. With x = 2^n m and m within sqrt(2) of 1,
// log x = n log 2 + 2 atanh((m - 1) / (m + 1)).
template <class V>
HALFSPACES_INLINE V log(V x) {
  constexpr bool single = sizeof(x[0]) == 4;
  constexpr int mantissa = single ? 23 : 52;
  using Bits = Pack<std::conditional_t<single, std::uint32_t, std::uint64_t>, kLanes<V>>;
  const V one = splat<V>(1);
  const V integers = splat<V>(single ? 0x1p23 : 0x1p52);
  const Bits biased = ((Bits)x + ((Bits)one - (Bits)splat<V>(0.7071067811865476))) >> mantissa;
  const V m = (V)((Bits)x - (biased << mantissa) + (Bits)one);
  const V n = (V)(biased | (Bits)integers) - (integers + splat<V>(single ? 127 : 1023));
  const V s = (m - one) / (m + one);
  return fma(s, series<AtanhSeries, 4, 10>(s * s), n * splat<V>(0.6931471805599453));
}

// Both for |x| <= pi / 2.
template <class V>
HALFSPACES_INLINE V sin(V x) {
  return x * series<TrigSeries<1>, 6, 10>(x * x);
}
template <class V>
HALFSPACES_INLINE V cos(V x) {
  return series<TrigSeries<0>, 7, 11>(x * x);
}

}  // namespace
}  // namespace halfspaces
