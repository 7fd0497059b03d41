// Random variates, and the labels of random rows.
#pragma once

#include <cstdint>

#include "halfspaces/matrix.hpp"
#include "kernels/table.hpp"

namespace halfspaces {

// Eight xoshiro256++ generators (Blackman and Vigna). A step of all eight makes sixteen 32-bit
// words. The number of lanes is the same at every vector width, so the words are too.
struct Generator {
  static constexpr int kLanes = 8;
  static constexpr int kWords = 2 * kLanes;
  std::uint64_t state[4][kLanes];
};

// A float variate takes one word of `coarse`. A double takes the same word and refines it with
// one of `fine`, so that both precisions draw the same values.
struct BitSource {
  Generator coarse, fine;
};

// A line through the origin of the (w_star, u) plane, by its unit normal.
template <class T>
struct Normal {
  T a, b;
};

// A FlipRegion, ready to be tested.
template <class T>
struct RegionTest {
  T keep;  // 1 - probability
  T radius2;
  bool has_wedge;
  Normal<T> wedge_start, wedge_end, band;
  T band_low, band_high;
};

// Arrays of one number per row have room for a multiple of this many.
constexpr Index kPadding = 16;

template <class T>
struct SamplingKernels {
  using Fill = void (*)(BitSource&, T* out, Index count);
  Fill uniform;  // In (0, 1).
  Fill normal;
  Fill laplace;  // Of variance 1.
  // Multiplies row i by factors[i]; with `normalise`, gives it that length.
  void (*scale_rows)(T* rows, Index count, Index features, const double* factors, bool normalise);
  // Multiplies keep[i] by region.keep where (a[i], b[i]) is inside.
  void (*mark)(const RegionTest<T>& region, const T* a, const T* b, T* keep, Index count);
  // Overwrites a[i] with its sign, negated where draw[i] > keep[i].
  void (*label)(T* a, const T* keep, const T* draw, Index count);
};

// One number per row, in double at either precision: a rejection must not depend on rounding.
struct RadialKernels {
  // sqrt(numerator / chi2(dof)) if `inverse`, else sqrt(chi2(dof) / numerator); dof >= 2.
  void (*chi)(BitSource&, double dof, double numerator, bool inverse, double* out, Index count);
  // radius * U^(1 / dimension)
  void (*ball)(BitSource&, double radius, double dimension, double* out, Index count);
  // The generator's own words; count is a multiple of Generator::kWords.
  void (*words)(Generator&, std::int32_t* out, Index count);
};

HALFSPACES_DECLARE_KERNELS(BothPrecisions<SamplingKernels>, sampling_kernels)
HALFSPACES_DECLARE_KERNELS(RadialKernels, radial_kernels)

}  // namespace halfspaces
