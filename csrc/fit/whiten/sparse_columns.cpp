// The scales of the columns of sparse rows.
#include "fit/whiten/columns.hpp"

#include <cmath>
#include <cstring>

#include "fit/whiten/location.hpp"
#include "fit/whiten/rounding.hpp"

namespace halfspaces::fitting {
namespace {

// A sparse column counts as set in so many more rows, or rare words would be as strong as common.
constexpr double kExtraRows = 20;
// Sparse columns whose entries differ in size by less than this keep their ratio, as TF-IDF
// intends. Beyond its square the ratio comes from their units, and none of it is kept.
constexpr double kMeantRatio = 3;
// The size of a sparse column's entries is their geometric mean, but at least their root mean
// square over this. Otherwise a few large entries would throw the training.
constexpr double kUnevenSizes = 2;

double meant_part(double ratio) {
  if (ratio < 1) return 1 / meant_part(1 / ratio);
  return std::clamp(kMeantRatio * kMeantRatio / ratio, 1.0, ratio);
}

// The root mean square of each column's entries in the sample, as a multiple of its typical size.
Vector root_mean_squares(const Sample& sample, const Indices& columns, const Vector& sizes) {
  // By the caller's columns, so that an entry waits for one read from memory and not for two.
  struct Sums {
    double unit, count, squares;
  };
  std::vector<Sums> sums = zeros<Sums>(sample.table.X.cols());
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

Vector column_sizes(const Table& table, const Execution& how) {
  // The leading bits of a double are a piecewise linear logarithm, within 0.03. Sums of those are
  // exact, so they do not depend on how the rows are shared out.
  const Index d = table.X.cols();
  const Index step = 1 << 12;
  const Index tasks = (table.size() + step - 1) / step;
  std::vector<Vector> sums(worker_count(tasks, how));
  parallel_for(tasks, how, [&](Index task, int worker) {
    sums[worker].resize(2 * d);
    const auto add = [own = sums[worker].data()](Index, Index j, double value) {
      std::uint64_t bits;
      std::memcpy(&bits, &value, sizeof bits);
      own[2 * j] += 1;
      own[2 * j + 1] += static_cast<std::int32_t>(bits << 1 >> 45);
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
  Vector cutoffs(columns.size(), HUGE_VAL);
  Vector scratch;
  for (Index k = 0; k < size_of(entries); ++k) {
    Vector& own = entries[k];
    if (own.empty()) continue;
    const double deviation = entry_sizes[k] * roots[k];
    entry_sizes[k] = deviation / kUnevenSizes;
    std::sort(own.begin(), own.end());
    Location found = locate({own.data(), size_of(own), 1}, sample.size() / 2, 0, scratch);
    found.cutoff = cutoff_of(found, deviation / found.spread);
    if (found.cutoff == HUGE_VAL) continue;
    out.far_places.push_back(out.filled() + k);
    if (treatment == FarValues::taken_in) continue;
    cutoffs[k] = found.cutoff;
    entry_sizes[k] = found.spread;
  }

  Vector sorted(entry_sizes);
  Vector factors;
  std::nth_element(sorted.begin(), sorted.begin() + sorted.size() / 2, sorted.end());
  const double typical = sorted[sorted.size() / 2];
  out.unseen_factor /= typical;
  for (Index k = 0; k < size_of(columns); ++k) {
    const double density = sizes[2 * columns[k]] / n_rows;
    const double ordinary = meant_part(typical / entry_sizes[k]);
    const double entry = 1 / std::sqrt(density + extra * ordinary * ordinary);
    factors.push_back(entry / entry_sizes[k]);
    out.variances.push_back(density * entry * entry);
    if (treatment == FarValues::taken_in) continue;
    out.limit.push_back(std::min(cutoffs[k] * factors[k], out.unseen_limit));
  }
  // Beside dense columns, a sparse one is tiny only if it is so beside 1.
  if (out.filled() > 0) entry_sizes.push_back(1);
  ignore_rounding_errors(sample, columns, entry_sizes, factors);
  out.factor.insert(out.factor.end(), factors.begin(), factors.end());
}

}  // namespace halfspaces::fitting
