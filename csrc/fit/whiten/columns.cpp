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

// Halves cannot overflow, and a distance within rounding error counts as none.
double distance(double value, double centre) {
  const double half = std::min(std::fabs(value / 2 - centre / 2), 8e307);
  return half > 1e-15 * std::fabs(centre) ? 2 * half : 0;
}

double inverse_or_zero(double size) { return size > 1e-290 ? 1 / size : 0; }

struct Location {
  double centre = 0;
  double spread = 0;        // Of the values that are not far; 0 if those are all equal.
  double reach = HUGE_VAL;  // Values are far from this distance on.
};

// From a column's sorted values. Under `most_far` of them can be far. `distances` is scratch space.
Location locate(const double* sorted, Index n, Index most_far, double centre, Vector& distances) {
  Location found;
  found.centre = centre;
  distances.clear();  // Those that are not 0, from the largest down.
  for (Index low = 0, high = n - 1; low <= high;) {
    const double below = distance(sorted[low], found.centre);
    const double above = distance(sorted[high], found.centre);
    if (below == 0 && above == 0) break;
    distances.push_back(std::max(below, above));
    low += below > above;
    high -= below <= above;
  }
  const Index count = size_of(distances);
  if (count == 0) return found;
  const auto spread_without = [&](Index far) {
    return distances[far + Index((1 - kSpreadLevel) * (count - far))];
  };
  found.spread = spread_without(0);
  double widest_gap = kCodeGap;
  for (Index far = 2; far < std::min(count, most_far); ++far) {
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
Location locate_centred(const double* sorted, Index n, Vector& distances) {
  const double median = sorted[(n - 1) / 2];
  const auto [first, end] = std::equal_range(sorted, sorted + n, median);
  const Index others = n - (end - first);
  if ((first == sorted || end == sorted + n) && others >= kLeastOrdinary) {
    const double centre = (first == sorted ? end : sorted)[(others - 1) / 2];
    const Location rest = locate(sorted, n, n - others / 2, centre, distances);
    if (rest.reach < distance(median, centre)) return rest;
  }
  return locate(sorted, n, n / 2, median, distances);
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
  Vector pilot(groups * size * lanes, HUGE_VAL);
  columns.each_row(selection_of(rows), [&](Index i, const auto* row) {
    for (Index g = 0; g < groups; ++g) {
      for (Index k = 0; k < std::min(lanes, d - g * lanes); ++k) {
        pilot[(g * size + i) * lanes + k] = row[g * lanes + k];
      }
    }
  });
  std::vector<Location> found;
  Vector column(n), scratch;
  for (Index j = 0; j < d; ++j) {
    double* group = &pilot[j / lanes * size * lanes];
    if (j % lanes == 0) kernels.sort_columns(group, size);
    for (Index i = 0; i < n; ++i) column[i] = group[i * lanes + j % lanes];
    found.push_back(centred ? locate_centred(column.data(), n, scratch)
                            : locate(column.data(), n, n / 2, 0, scratch));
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
  const auto& kernels = HALFSPACES_KERNELS(row_kernels);
  const ColumnMap map{by.centre.data(), by.factor.data(), by.limit.data()};
  // Each part has sums of its own, so the totals do not depend on the threads.
  const Index step = std::max<Index>(rows_holding(1 << 19, d), 64);
  std::vector<Vector> parts((sample.size() + step - 1) / step);
  parallel_for(size_of(parts), how, [&](Index p, int) {
    parts[p].resize(3 * d);
    const Selection rows{&sample.rows[p * step], std::min(step, sample.size() - p * step)};
    columns.each_row(rows, [&](Index, const auto* row) {
      in_precision<std::decay_t<decltype(*row)>>(kernels).add_moments(row, d, map, parts[p].data());
    });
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
// `places` maps the caller's columns to those of `sizes`.
Vector root_mean_squares(const Sample& sample, const std::vector<std::int32_t>& places,
                         const Vector& sizes) {
  struct Sums {
    double unit, count, squares;
  };
  std::vector<Sums> sums;
  for (double size : sizes) sums.push_back({1 / size, 0, 0});
  const auto add = [&](Index, Index j, double value) {
    if (places[j] < 0) return;
    Sums& own = sums[places[j]];
    const double z = std::min(std::fabs(value * own.unit), 1e150);
    own.count += 1;
    own.squares += z * z;
  };
  sample.table.X.each_entry(selection_of(sample.rows), add, [](Index) {});
  Vector roots;
  for (const Sums& own : sums) roots.push_back(own.count ? std::sqrt(own.squares / own.count) : 1);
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
    const double peak = 2 * std::min(moments.peaks[j], 8e307);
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
  const Vector roots = root_mean_squares(sample, places, entry_sizes);

  std::vector<Vector> entries = uneven_entries(sample, places, roots);
  Vector reaches(columns.size(), HUGE_VAL), scratch;
  for (Index k = 0; k < size_of(entries); ++k) {
    Vector& own = entries[k];
    if (own.empty()) continue;
    const double deviation = entry_sizes[k] * roots[k];
    entry_sizes[k] = deviation / kUnevenSizes;
    std::sort(own.begin(), own.end());
    Location found = locate(own.data(), size_of(own), sample.size() / 2, 0, scratch);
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
