#include "fit/whiten/columns.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "core/dispatch.hpp"
#include "fit/tuning.hpp"
#include "fit/whiten/rounding.hpp"
#include "kernels/fit.hpp"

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
// In squared spreads. It keeps a column that is rarely set from being blown up.
constexpr double kLeastVariance = 0.1;
// A long tail inflates a column's deviation, and the ridge would then starve its ordinary values.
// So its scale is at most this many spreads, unless that is under the deviation over the second
// number.
constexpr double kWidestScale = 0.7;
constexpr double kMostShrunk = 4;
// A sparse column counts as set in so many more rows, or rare words would be as strong as common.
constexpr double kExtraRows = 20;
// Sparse columns whose entries differ in size by less than this keep their ratio, as TF-IDF
// intends.
constexpr double kMeantRatio = 3;
// The size of a sparse column's entries is their geometric mean, but at least their root mean
// square over this. Otherwise a few large entries would throw the training.
constexpr double kUnevenSizes = 2;
// A scaled entry as large as this counts as missing in training, which keeps sums of squares within
// float32. Only a row outside the sample can have one, unless far values are left out.
constexpr double kLargestEntry = 1e4;

constexpr double kLargestHalf = 8e307;

// Halves cannot overflow, and a distance within rounding error counts as none.
double distance(double value, double centre) {
  const double half = std::min(std::fabs(value / 2 - centre / 2), kLargestHalf);
  return half > 1e-15 * std::fabs(centre) ? 2 * half : 0;
}

double inverse_or_zero(double size) { return size > 1e-290 ? 1 / size : 0; }

struct Location {
  double centre = 0;
  double spread = 0;        // Of the values that are not far; 0 if those are all equal.
  double reach = HUGE_VAL;  // Values are far from this distance on.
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

// Whether some value occurs twice among the first or the last `reach` values.
bool has_ties(const SortedColumn& sorted, Index reach) {
  bool found = false;
  for (Index i = 1; i < reach; ++i) {
    found |=
        (sorted[i] == sorted[i - 1]) | (sorted[sorted.count - i] == sorted[sorted.count - i - 1]);
  }
  return found;
}

// Under `most_far` of the values can be far. `distances` is scratch space.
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
    found.reach = std::min(std::sqrt(widest_gap), kSwampingSpreads) * distances[far];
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
      if (rest.reach < distance(median, centre)) return rest;
    }
  }
  return locate(sorted, n / 2, median, distances);
}

// Values count as far only if they make the column's deviation, here in spreads, large.
double reach_of(const Location& location, double deviation) {
  if (location.reach < HUGE_VAL) return deviation > 1 ? location.reach : HUGE_VAL;
  return deviation > kSwampingSpreads ? kSwampingSpreads * location.spread : HUGE_VAL;
}

std::vector<Location> locate_columns(const DenseColumns& columns, const Sample& sample,
                                     bool centred) {
  const FitKernels& kernels = HALFSPACES_KERNELS(fit_kernels);
  const Index d = columns.size();
  const Index lanes = kernels.width / 2;
  const Index groups = (d + lanes - 1) / lanes;
  // One less than a power of two, which the sorting network needs, has a median.
  Index size = 32;
  while (size < kTuning.pilot_rows && 8 * size * d <= kTuning.pilot_values) size *= 2;
  const Indices rows = sample.rows_at(sample.some(size - 1));
  const Index n = size_of(rows);
  while (size / 2 >= n) size /= 2;
  const Buffer pilot(groups * size * lanes * Index{sizeof(double)});
  std::vector<Location> found(d);
  columns.each_list(selection_of(rows), [&](Index first, auto list) {
    for (Index j = 0; j < d; j += lanes) {
      for (Index r = 0; r < list.count; ++r) {
        double* to = pilot.at<double>() + j * size + (first + r) * lanes;
        std::copy_n(list.starts[r] + j, std::min(lanes, d - j), to);
      }
    }
  });
  Vector scratch;
  for (Index j = 0; j < d; ++j) {
    double* group = pilot.at<double>() + j / lanes * size * lanes;
    if (j % lanes == 0) {
      std::fill(group + n * lanes, group + size * lanes, HUGE_VAL);
      kernels.sort_columns(group, size);
    }
    const SortedColumn column{group + j % lanes, n, lanes};
    found[j] = centred ? locate_centred(column, scratch) : locate(column, n / 2, 0, scratch);
  }
  return found;
}

// Over the sample's rows, for each column: the mean of its z, that of z squared, and the largest
// half distance from its centre.
struct Moments {
  Vector means, squares, peaks;
};

Moments measure(const DenseColumns& columns, const Sample& sample, const Whitener& by,
                const Execution& how) {
  const Index d = columns.size();
  const ColumnMap map{by.centre.data(), by.factor.data(), by.limit.data()};
  // Each part has sums of its own, so the totals do not depend on the threads.
  const Index step = std::max<Index>(rows_holding(1 << 19, d), 64);
  std::vector<Vector> parts((sample.size() + step - 1) / step);
  parallel_for(size_of(parts), how, [&](Index p, int) {
    parts[p].resize(3 * d);
    const Selection rows{&sample.rows[p * step], std::min(step, sample.size() - p * step)};
    columns.each_list(
        rows, [&](Index, auto list) { kernels_for(list).add_moments(list, map, parts[p].data()); });
  });
  Moments all{Vector(d), Vector(d), Vector(d)};
  for (const Vector& part : parts) {
    for (Index j = 0; j < d; ++j) {
      all.means[j] += part[j] / sample.size();
      all.squares[j] += part[d + j] / sample.size();
      all.peaks[j] = std::max(all.peaks[j], part[2 * d + j]);
    }
  }
  return all;
}

// The root mean square of each column's entries in the sample, as a multiple of its typical size.
Vector root_mean_squares(const Sample& sample, const Indices& columns, const Vector& sizes) {
  // By the caller's columns, so that an entry waits for one read from memory and not for two.
  struct Sums {
    double unit, count, squares;
  };
  std::vector<Sums> sums(sample.table.X.cols());
  for (Index k = 0; k < size_of(sizes); ++k) sums[columns[k]].unit = 1 / sizes[k];
  const auto add = [by_column = sums.data()](Index, Index j, double value) {
    Sums& own = by_column[j];
    const double z = std::min(std::fabs(value * own.unit), 1e150);
    own.count += 1;
    own.squares += z * z;
  };
  sample.table.X.each_entry(selection_of(sample.rows), add, [](Index) {});
  Vector roots;
  for (Index j : columns) {
    roots.push_back(sums[j].count ? std::sqrt(sums[j].squares / sums[j].count) : 1);
  }
  return roots;
}

// The sample's entries in each column whose root mean square is far above its typical size.
std::vector<Vector> uneven_entries(const Sample& sample, const std::vector<std::int32_t>& places,
                                   const Vector& roots) {
  std::vector<Vector> entries;
  if (*std::max_element(roots.begin(), roots.end()) <= kUnevenSizes) return entries;
  entries.resize(roots.size());
  const auto add = [&](Index, Index j, double value) {
    if (places[j] >= 0 && roots[places[j]] > kUnevenSizes) entries[places[j]].push_back(value);
  };
  sample.table.X.each_entry(selection_of(sample.rows), add, [](Index) {});
  return entries;
}

}  // namespace

Whitener scale_dense_columns(const DenseColumns& columns, const Sample& sample, bool centred,
                             FarValues treatment, const Execution& how) {
  const Index d = columns.size();
  std::vector<Location> locations = locate_columns(columns, sample, centred);
  Whitener out;
  for (const Location& own : locations) {
    out.centre.push_back(own.centre);
    out.factor.push_back(inverse_or_zero(own.spread));
    out.limit.push_back(HUGE_VAL);
  }
  Moments moments = measure(columns, sample, out, how);

  bool has_changed = false;
  Vector spreads(d);
  std::vector<bool> has_code(d);
  for (Index j = 0; j < d; ++j) {
    Location& own = locations[j];
    has_code[j] = own.reach < HUGE_VAL;
    own.reach = reach_of(own, std::sqrt(moments.squares[j]));
    if (own.reach < HUGE_VAL) out.far_places.push_back(j);
    const double peak = 2 * std::min(moments.peaks[j], kLargestHalf);
    spreads[j] = own.spread;
    if (own.reach < HUGE_VAL && treatment == FarValues::left_out) {
      out.limit[j] = own.reach * out.factor[j];
    } else if (own.spread == 0 ? peak > 1e-15 * std::fabs(own.centre) : peak > 1e100 * own.spread) {
      // The column varies only outside the rows that located it, or its squares overflow.
      spreads[j] = peak;
      out.factor[j] = inverse_or_zero(peak);
    } else {
      continue;
    }
    has_changed = true;
  }
  if (has_changed) moments = measure(columns, sample, out, how);
  ignore_rounding_errors(sample, columns.which, spreads, out.factor);

  for (Index j = 0; j < d; ++j) {
    const bool is_used = out.factor[j] > 0;
    const double mean = centred ? moments.means[j] : 0;
    const double variance = is_used ? std::max(moments.squares[j] - mean * mean, 0.0) : 0;
    const double deviation = std::sqrt(std::max(variance, kLeastVariance));
    const double scale =
        has_code[j] ? deviation : std::clamp(kWidestScale, deviation / kMostShrunk, deviation);
    if (is_used) out.centre[j] += mean / out.factor[j];
    out.factor[j] /= scale;
    out.limit[j] = std::min(out.limit[j] / scale, kLargestEntry);
    out.variances.push_back(variance / (scale * scale));
  }
  return out;
}

Vector column_sizes(const Table& table, const Execution& how) {
  // The leading bits of a double are a piecewise linear logarithm, within 0.03. Sums of those are
  // exact, so they do not depend on how the rows are shared out.
  const Index d = table.X.cols(), step = 1 << 12, tasks = (table.size() + step - 1) / step;
  std::vector<Vector> sums(worker_count(tasks, how));
  parallel_for(tasks, how, [&](Index task, int worker) {
    sums[worker].resize(2 * d);
    const auto add = [own = sums[worker].data()](Index, Index j, double value) {
      std::uint64_t bits;
      std::memcpy(&bits, &value, sizeof bits);
      own[2 * j] += 1, own[2 * j + 1] += static_cast<std::int32_t>(bits << 1 >> 45);
    };
    table.X.each_entry(selection_of(table.rows(task * step, step)), add, [](Index) {});
  });
  Vector total = std::move(sums[0]);
  total.resize(2 * d);
  for (const Vector& own : sums) {
    for (Index at = 0; at < size_of(own); ++at) total[at] += own[at];
  }
  for (Index j = 0; j < d; ++j) {
    total[2 * j + 1] = (total[2 * j + 1] / 256 - 1022.955 * total[2 * j]) * std::log(2.0);
  }
  return total;
}

// A sparse column counts as filled a little more often than it is, with entries of ordinary size,
// so that rare columns stay weak. This is the rotation's shrinkage, for a diagonal covariance.
void scale_sparse_columns(const Indices& columns, const Sample& sample, const Vector& sizes,
                          Index n_rows, FarValues treatment, Whitener& out) {
  const double extra = kExtraRows / n_rows;
  out.unseen_factor = 1 / std::sqrt(extra);
  out.unseen_limit = kLargestEntry / std::sqrt(extra);
  if (columns.empty()) return;

  std::vector<std::int32_t> places(sample.table.X.cols(), -1);
  Vector entry_sizes;
  for (Index j : columns) {
    places[j] = static_cast<std::int32_t>(entry_sizes.size());
    const double mean_log = sizes[2 * j + 1] / std::max(sizes[2 * j], 1.0);
    entry_sizes.push_back(std::exp(std::max(mean_log, -660.0)));
  }
  const Vector roots = root_mean_squares(sample, columns, entry_sizes);

  std::vector<Vector> entries = uneven_entries(sample, places, roots);
  Vector reaches(columns.size(), HUGE_VAL), scratch;
  for (Index k = 0; k < size_of(entries); ++k) {
    Vector& own = entries[k];
    if (own.empty()) continue;
    const double deviation = entry_sizes[k] * roots[k];
    entry_sizes[k] = deviation / kUnevenSizes;
    std::sort(own.begin(), own.end());
    Location found = locate({own.data(), size_of(own), 1}, sample.size() / 2, 0, scratch);
    found.reach = reach_of(found, deviation / found.spread);
    if (found.reach == HUGE_VAL) continue;
    out.far_places.push_back(out.filled() + k);
    if (treatment == FarValues::taken_in) continue;
    reaches[k] = found.reach;
    entry_sizes[k] = found.spread;
  }

  Vector sorted(entry_sizes), factors;
  std::nth_element(sorted.begin(), sorted.begin() + sorted.size() / 2, sorted.end());
  const double typical = sorted[sorted.size() / 2];
  out.unseen_factor /= typical;
  for (Index k = 0; k < size_of(columns); ++k) {
    const double density = sizes[2 * columns[k]] / n_rows;
    const double ordinary = std::clamp(typical / entry_sizes[k], 1 / kMeantRatio, kMeantRatio);
    const double entry = 1 / std::sqrt(density + extra * ordinary * ordinary);
    factors.push_back(entry / entry_sizes[k]);
    out.variances.push_back(density * entry * entry);
    if (treatment == FarValues::taken_in) continue;
    out.limit.push_back(std::min(reaches[k] * factors[k], out.unseen_limit));
  }
  // Beside dense columns, a sparse one is tiny only if it is so beside 1.
  if (out.filled() > 0) entry_sizes.push_back(1);
  ignore_rounding_errors(sample, columns, entry_sizes, factors);
  out.factor.insert(out.factor.end(), factors.begin(), factors.end());
}

}  // namespace halfspaces::fitting
