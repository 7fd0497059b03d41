#include "fit/whiten/location.hpp"

#include <algorithm>

namespace halfspaces::fitting {
namespace {

// A column's spread is this quantile of its nonzero distances from the median.
constexpr double kSpreadLevel = 0.9;
// Values are far if the nearest of them repeats, and lies this many times further out than the
// rest. The bar is low, because held-out rows decide whether such values matter.
constexpr double kCodeGap = 2;
// Beside a code that fills most of a column, it takes so many other values to show where they lie.
constexpr Index kLeastOrdinary = 16;
// Far are also values beyond this many spreads, if they make the column's deviation as large.
constexpr double kSwampingSpreads = 10;

// Halves cannot overflow, and a distance within rounding error counts as none.
double distance(double value, double centre) {
  const double half = std::min(std::fabs(value / 2 - centre / 2), kLargestHalf);
  return half > 1e-15 * std::fabs(centre) ? 2 * half : 0;
}

// Writes the `wanted` largest distances from the centre, from the largest down.
void largest_distances(const SortedColumn& sorted, double centre, Index wanted, Vector& distances) {
  distances.resize(wanted);
  Index low = 0;
  Index high = sorted.count - 1;
  for (double& next : distances) {
    const double below = centre / 2 - sorted[low] / 2;
    const double above = sorted[high] / 2 - centre / 2;
    next = 2 * std::min(std::max(below, above), kLargestHalf);
    low += below > above;
    high -= below <= above;
  }
}

// Whether some value occurs twice among the first or the last `count` values.
bool has_ties(const SortedColumn& sorted, Index count) {
  bool found = false;
  for (Index i = 1; i < count; ++i) {
    found |= sorted[i] == sorted[i - 1];
    found |= sorted[sorted.count - i] == sorted[sorted.count - i - 1];
  }
  return found;
}

}  // namespace

Location locate(const SortedColumn& sorted, Index most_far, double centre, Vector& distances) {
  Location found;
  found.centre = centre;
  const Index below =
      sorted.leading([&](double x) { return x < centre && distance(x, centre) > 0; });
  const Index not_above =
      sorted.leading([&](double x) { return x < centre || distance(x, centre) == 0; });
  const Index count = below + sorted.count - not_above;  // Of the distances that are not 0.
  if (count == 0) return found;
  // A code repeats, so a column without ties has none.
  most_far = std::min(count, most_far);
  if (!has_ties(sorted, most_far)) most_far = 0;
  const Index wanted = most_far + Index((1 - kSpreadLevel) * (count - most_far)) + 2;
  largest_distances(sorted, centre, std::min(wanted, count), distances);
  const auto spread_without = [&](Index far) {
    return distances[far + Index((1 - kSpreadLevel) * (count - far))];
  };
  found.spread = spread_without(0);
  double widest_gap = kCodeGap;
  for (Index far = 2; far < most_far; ++far) {
    const double nearest = distances[far - 1];
    if (nearest != distances[far - 2] || nearest <= widest_gap * distances[far]) continue;
    widest_gap = nearest / distances[far];
    found.spread = spread_without(far);
    found.cutoff = std::min(std::sqrt(widest_gap), kSwampingSpreads) * distances[far];
  }
  return found;
}

// A code can fill most of a column. It is then the median and one of its ends, and is far from the
// median of the rest.
Location locate_centred(const SortedColumn& sorted, Vector& distances) {
  const Index n = sorted.count;
  const double median = sorted[(n - 1) / 2];
  if (sorted[0] == median || sorted[n - 1] == median) {
    const Index first = sorted.leading([&](double x) { return x < median; });
    const Index end = sorted.leading([&](double x) { return x <= median; });
    const Index others = n - (end - first);
    if (others >= kLeastOrdinary) {
      const double centre = sorted[(first == 0 ? end : 0) + (others - 1) / 2];
      const Location rest = locate(sorted, n - others / 2, centre, distances);
      if (rest.cutoff < distance(median, centre)) return rest;
    }
  }
  return locate(sorted, n / 2, median, distances);
}

double cutoff_of(const Location& location, double deviation) {
  if (location.cutoff < HUGE_VAL) return deviation > 1 ? location.cutoff : HUGE_VAL;
  return deviation > kSwampingSpreads ? kSwampingSpreads * location.spread : HUGE_VAL;
}

}  // namespace halfspaces::fitting
