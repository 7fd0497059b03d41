// Where a column's values lie, and which of them are far from the rest.
#pragma once

#include <cmath>

#include "math/arrays.hpp"

namespace halfspaces::fitting {

// Twice this is still a finite double.
constexpr double kLargestHalf = 8e307;

struct Location {
  double centre = 0;
  double spread = 0;         // Of the values that are not far; 0 if those are all equal.
  double cutoff = HUGE_VAL;  // Values are far from this distance on.
};

// A column's values in increasing order, `stride` apart.
struct SortedColumn {
  const double* values;
  Index count, stride;

  double operator[](Index i) const { return values[i * stride]; }

  // The number of values at the start for which `holds` is true.
  template <class Holds>
  Index leading(Holds holds) const {
    Index low = 0;
    for (Index left = count; left > 0;) {
      const Index half = left / 2;
      const bool is_further = holds((*this)[low + half]);
      low += is_further * (half + 1);
      left = is_further ? left - half - 1 : half;
    }
    return low;
  }
};

// About a given centre. Fewer than `most_far` of the values can be far. `distances` is scratch
// space.
Location locate(const SortedColumn& sorted, Index most_far, double centre, Vector& distances);
// About the median of the values that are not far.
Location locate_centred(const SortedColumn& sorted, Vector& distances);

// The distance from which values count as far, given the standard deviation of the whole column in
// spreads. They count only if they make that large; otherwise the result is infinite.
double cutoff_of(const Location& location, double deviation);

}  // namespace halfspaces::fitting
