#include "fit/whiten/whiten.hpp"

#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

#include "core/dispatch.hpp"
#include "fit/tuning.hpp"
#include "kernels/fit.hpp"

namespace halfspaces::fitting {
namespace {

// Halves cannot overflow, and a distance within rounding error counts as none.
double distance(double value, double centre) {
  const double half = std::min(std::fabs(value / 2 - centre / 2), 8e307);
  return half > 1e-15 * std::fabs(centre) ? 2 * half : 0;
}

struct Location {
  double centre, spread, limit;
  double wide_spread = 0;  // If some values are beyond the limit: a spread that takes them in.
};

// From a column's sorted values: its median, and a high quantile of the nonzero distances from it.
// A repeated value far beyond all others is a sentinel, such as 999999 for "unknown", and lies
// beyond the limit. Other far values may be a real tail, so the limit is then far out.
Location locate(const double* sorted, Index n, bool centred, Vector& far_first) {
  const double centre = centred ? sorted[(n - 1) / 2] : 0;
  const auto is_near = [&](double value) { return distance(value, centre) == 0; };
  const double* middle = std::lower_bound(sorted, sorted + n, centre);
  const Index count = (std::partition_point(sorted, middle, std::not_fn(is_near)) - sorted) +
                      (sorted + n - std::partition_point(middle, sorted + n, is_near));
  Index low = 0, high = n - 1, sentinels = 0;
  far_first.clear();
  const auto furthest = [&](Index rank) {
    while (size_of(far_first) <= rank) {
      const double below = distance(sorted[low], centre), above = distance(sorted[high], centre);
      low += below > above, high -= below <= above, far_first.push_back(std::max(below, above));
    }
    return far_first[rank];
  };
  // Up to a quarter of the values can be sentinels, and mostly none is far enough out.
  const double inner =
      std::max(distance(sorted[n / 4], centre), distance(sorted[n - 1 - n / 4], centre));
  for (Index at = 2; at < std::min(count, n / 4) && furthest(at - 2) > kTuning.sentinel_gap * inner;
       ++at) {
    const double last = furthest(at - 1);
    if (last == furthest(at - 2) && last > kTuning.sentinel_gap * furthest(at)) sentinels = at;
  }
  if (count == 0) return {centre, 0, kTuning.largest_entry};
  const double spread =
      furthest(sentinels + Index((1 - kTuning.spread_level) * (count - sentinels)));
  const double edge = sentinels ? far_first[sentinels - 1] / spread / 2 : HUGE_VAL;
  Location found{centre, spread, std::min(edge, kTuning.largest_entry)};
  // A repeated value that would drown all others is a sentinel whatever the labels say.
  if (far_first[0] >= found.limit * spread && (sentinels == 0 || edge < kTuning.largest_entry)) {
    const double plain = furthest(Index((1 - kTuning.spread_level) * count));
    found.wide_spread = std::max(plain, far_first[0] / std::sqrt(kTuning.largest_entry));
  }
  return found;
}

// Whether the classes' means of some quantity differ by far more than chance would make them.
bool classes_differ(const double* sums, double squares, const Vector& counts) {
  double n = 0, total = 0, between = 0;
  for (Index k = 0; k < size_of(counts); ++k) {
    n += counts[k], total += sums[k], between += sums[k] * sums[k] / std::max(counts[k], 1.0);
  }
  const double chi_square = n * (between - total * total / n) / (squares - total * total / n);
  const double freedom = size_of(counts) - 1.0;
  return chi_square > freedom + kTuning.significance * std::sqrt(2 * freedom);
}

// Rows of a table in a random order, with the classes of the first ones.
struct Shuffled {
  const Features& X;
  Indices rows, classes;
  Index n_classes;
};

// `rows` of X stand for the first so many of the sample's shuffled rows.
Shuffled shuffled(const Sample& sample, const Features& X, Indices rows) {
  Indices classes(std::min(size_of(rows), Index(kTuning.many_rows)));
  for (Index i = 0; i < size_of(classes); ++i)
    classes[i] = sample.labels.classes[sample.shuffled[i]];
  return {X, std::move(rows), std::move(classes), sample.labels.n_classes};
}

// Far values are real, and are taken in, if they go with other labels than the rest, as a price
// tier does, or if supposed sentinels are too many different values to be codes.
void widen_informative_columns(const Shuffled& data, const Indices& columns,
                               const Vector& wide_spreads, Whitener& out) {
  const Index width = size_of(columns), n = size_of(data.classes);
  Vector far(width * data.n_classes), counts(data.n_classes);
  std::vector<std::set<double>> codes(width);
  data.X.each_row({data.rows.data(), n}, [&](Index i, const auto* row) {
    ++counts[data.classes[i]];
    for (Index k = 0; k < width; ++k) {
      const Index j = columns[k];
      if (distance(row[j], out.centre[j]) < out.limit[j] * out.factor[j]) continue;
      ++far[k * data.n_classes + data.classes[i]];
      if (out.limit[j] < kTuning.largest_entry) codes[k].insert(row[j]);
    }
  });
  for (Index k = 0; k < width; ++k) {
    const double* own = &far[k * data.n_classes];
    if (size_of(codes[k]) <= kTuning.most_codes &&
        !classes_differ(own, std::accumulate(own, own + data.n_classes, 0.0), counts))
      continue;
    out.factor[columns[k]] = wide_spreads[k], out.limit[columns[k]] = kTuning.largest_entry;
  }
}

// The factors hold the spreads until the last line.
void locate_columns(const Shuffled& data, bool centred, Whitener& out, const Execution& how) {
  const Features& X = data.X;
  const Indices& rows = data.rows;
  const Index d = X.cols(), lanes = HALFSPACES_KERNELS(fit_kernels).width / 2;
  // One less than a power of two, which the sorting network needs, has a median.
  Index size = 32;
  while (size < kTuning.pilot_rows && 8 * size * d <= kTuning.pilot_values) size *= 2;
  const Index n = std::min(size - 1, size_of(rows)), groups = (d + lanes - 1) / lanes;
  while (size / 2 >= n) size /= 2;
  Vector pilot(groups * size * lanes, HUGE_VAL), column(n), scratch;
  X.each_row({rows.data(), n}, [&](Index i, const auto* row) {
    for (Index g = 0; g < groups; ++g) {
      for (Index k = 0; k < std::min(lanes, d - g * lanes); ++k) {
        pilot[(g * size + i) * lanes + k] = row[g * lanes + k];
      }
    }
  });
  Indices flat, limited;
  Vector wide_spreads;
  out.centre.resize(d), out.factor.resize(d), out.limit.resize(d);
  for (Index j = 0; j < d; ++j) {
    double* group = &pilot[j / lanes * size * lanes];
    if (j % lanes == 0) HALFSPACES_KERNELS(fit_kernels).sort_columns(group, size);
    for (Index i = 0; i < n; ++i) column[i] = group[i * lanes + j % lanes];
    const Location found = locate(column.data(), n, centred, scratch);
    out.centre[j] = found.centre, out.factor[j] = found.spread, out.limit[j] = found.limit;
    if (found.wide_spread > 0) limited.push_back(j), wide_spreads.push_back(found.wide_spread);
    if (found.spread == 0) flat.push_back(j);
    // A column of two values has no shape.
    out.skew.push_back(*std::upper_bound(column.begin(), column.end() - 1, column[0]) <
                       column.back());
  }
  if (!limited.empty()) widen_informative_columns(data, limited, wide_spreads, out);
  // Flat columns may yet vary in the other rows.
  if (!flat.empty() && n < size_of(rows)) {
    Indices all(rows);
    std::sort(all.begin(), all.end());
    in_parts(selection_of(all), d, {1, how.poll}, [&](Index, Selection part) {
      X.each_row(part, [&](Index, const auto* row) {
        for (Index j : flat)
          out.factor[j] = std::max(out.factor[j], distance(row[j], out.centre[j]));
      });
    });
  }
  for (double& factor : out.factor) factor = factor > 1e-290 ? 1 / factor : 0;
}

// A row counts less if an entry lies more than `bulk` spreads from its column's centre. The
// scaling then suits the bulk of the rows, whether the rest are sentinels or a heavy tail.
BulkRows bulk_rows(const Features& X, const Indices& rows, double count, const Whitener& by,
                   const std::vector<float>& spreads, Vector* sums = nullptr) {
  Indices chosen(rows.begin(), rows.begin() + std::min(size_of(rows), Index(count)));
  std::sort(chosen.begin(), chosen.end());
  const Index d = X.cols();
  BulkRows found{Dense(sums ? 1 : size_of(chosen), d), 0};
  const auto& kernels = HALFSPACES_KERNELS(row_kernels);
  std::vector<float> reach(spreads), moments(sums ? 3 * d : 0);
  for (float& each : reach) each *= static_cast<float>(kTuning.bulk);
  X.each_row(selection_of(chosen), [&](Index i, const auto* row) {
    float* z = found.Z[sums ? 0 : i];
    in_precision<std::decay_t<decltype(*row)>>(kernels).standardise_or_drop(
        row, d, {by.centre.data(), by.factor.data(), by.limit.data()}, z);
    int is_far = 0;
    for (Index j = 0; j < d; ++j) is_far |= std::fabs(z[j]) > reach[j];
    float peak = 1;
    for (Index j = 0; is_far && j < d; ++j) peak = std::max(peak, std::fabs(z[j]) / reach[j]);
    const float root = 1 / (peak * peak);
    found.weight += root * root;
    for (Index j = 0; is_far && j < d; ++j) z[j] *= root;
    if (!sums) return;
    float *first = moments.data(), *second = first + d, *third = second + d;
    for (Index j = 0; j < d; ++j) first[j] += root * z[j], second[j] += z[j] * z[j];
    for (Index j = 0; j < d; ++j) third[j] += z[j] * z[j] * z[j] * (peak * peak);
  });
  if (sums) sums->assign(moments.begin(), moments.end());
  return found;
}

// What is left of a sum that should cancel, such as (a + b) - a - b, is tiny and often exactly 0.
// Scaled up, it would get a huge coefficient. Such a column is used only if the classes' means in
// it differ significantly. `factors` are those of the caller's `columns`, or of all if none.
void ignore_rounding_errors(const Sample& sample, const Indices& columns, const Vector& sizes,
                            Vector& factors) {
  const double tiny =
      kTuning.rounding_size * std::min(1.0, *std::max_element(sizes.begin(), sizes.end()));
  Indices suspects;
  for (Index k = 0; k < size_of(sizes); ++k) {
    if (sizes[k] > 0 && sizes[k] < tiny) suspects.push_back(k);
  }
  if (suspects.empty()) return;
  const Index n = sample.size(), classes = sample.labels.n_classes;
  std::vector<std::int32_t> places(sample.table.X.cols(), -1);
  for (Index s = 0; s < size_of(suspects); ++s) {
    places[columns.empty() ? suspects[s] : columns[suspects[s]]] = static_cast<std::int32_t>(s);
  }
  Vector sums(size_of(suspects) * classes), squares(suspects.size()), nonzeros(squares),
      counts(classes);
  const auto add = [&](Index i, Index j, double value) {
    if (places[j] < 0) return;
    const double z = std::clamp(value / sizes[suspects[places[j]]], -kTuning.bulk, kTuning.bulk);
    sums[places[j] * classes + sample.labels.classes[i]] += z;
    squares[places[j]] += z * z, ++nonzeros[places[j]];
  };
  sample.table.X.each_entry(selection_of(sample.rows), add,
                            [&](Index i) { ++counts[sample.labels.classes[i]]; });
  for (Index s = 0; s < size_of(suspects); ++s) {
    if (nonzeros[s] < n && !classes_differ(&sums[s * classes], squares[s], counts))
      factors[suspects[s]] = 0;
  }
}

// `data` holds rows of the sample: all their columns, or else the given ones.
Whitener whiten_dense(const Sample& sample, const Shuffled& data, const Indices& columns,
                      const WhitenOptions& options, const Execution& how) {
  const Features& X = data.X;
  const Indices& rows = data.rows;
  const Index d = X.cols();
  Whitener out;
  out.n_columns = d;
  locate_columns(data, options.centred, out, how);
  Vector sums(d);
  for (Index j = 0; j < d; ++j) sums[j] = out.factor[j] > 0 ? 1 / out.factor[j] : 0;
  ignore_rounding_errors(sample, columns, sums, out.factor);

  std::vector<float> spreads(d, 1);
  const double count =
      std::clamp(4 * kTuning.pilot_values / d, kTuning.few_rows, 2 * kTuning.pilot_rows);
  const double weight = bulk_rows(X, rows, count, out, spreads, &sums).weight;
  for (Index j = 0; j < d; ++j) {
    const double mean = options.centred ? sums[j] / weight : 0;
    const double variance = std::max(sums[d + j] / weight - mean * mean, 0.0);
    const double deviation = std::sqrt(std::max(variance, kTuning.least_variance));
    if (out.factor[j] > 0) out.centre[j] += mean / out.factor[j];
    out.factor[j] /= deviation, out.limit[j] /= deviation;
    spreads[j] = static_cast<float>(1 / deviation);
    out.variances.push_back(variance / (deviation * deviation));
    const double first = sums[j] / weight, second = sums[d + j] / weight;
    const double third = sums[2 * d + j] / weight - 3 * first * second + 2 * first * first * first;
    out.skew[j] *= std::fabs(third) / (deviation * deviation * deviation);
  }
  const double trace = std::accumulate(out.variances.begin(), out.variances.end(), 0.0);
  out.squared_norm = out.plain_squared_norm = std::max(trace, 1.0);
  out.penalties.assign(d, 1);

  if (options.decorrelate == Decorrelate::never || trace == 0) return out;
  if (options.decorrelate == Decorrelate::automatic && d > kTuning.always_rotated) {
    const double few =
        std::clamp(kTuning.pilot_values / d, kTuning.few_rows / 4, 2 * kTuning.few_rows);
    if (!are_correlated(bulk_rows(X, rows, few, out, spreads).Z, out.variances)) return out;
  }
  const bool in_span =
      options.may_use_span && sample.size() < d && sample.size() <= kTuning.full_rank;
  const double rank =
      d <= kTuning.full_rank ? std::max<double>(d, kTuning.always_rotated) : kTuning.low_rank;
  const double wanted = std::min(kTuning.rows_per_direction * rank, kTuning.resident_values / d);
  add_rotation(
      out, bulk_rows(X, rows, in_span ? d : std::max(wanted, 2 * kTuning.low_rank), out, spreads),
      in_span, options, how);
  return out;
}

// Common columns come first, so that their weights lie together in memory.
Indices columns_by_use(const Vector& sizes, Index n_rows, Index& filled) {
  std::vector<Indices> bands(65);
  for (Index j = 0; j < size_of(sizes) / 2; ++j) {
    const double count = sizes[2 * j];
    if (count > 0) bands[count > n_rows / 2.0 ? 0 : 64 - std::ilogb(count)].push_back(j);
  }
  filled = size_of(bands[0]);
  Indices columns;
  for (const Indices& band : bands) columns.insert(columns.end(), band.begin(), band.end());
  return columns;
}

// A sparse column counts as filled a little more often than it is, with entries of ordinary size,
// so that rare columns stay weak. This is the rotation's shrinkage, for a diagonal covariance.
Whitener whiten_sparse(const Sample& sample, const Vector& sizes, Index n_rows,
                       WhitenOptions options, const Execution& how) {
  Index filled;
  Indices columns = columns_by_use(sizes, n_rows, filled);
  if (columns.empty()) columns.push_back(0);
  Whitener out;
  if (filled > 0) {
    const Indices head(columns.begin(), columns.begin() + filled);
    Indices positions = sample.shuffled;
    positions.resize(std::min(sample.size(),
                              Index(std::max(kTuning.pilot_values / filled, kTuning.pilot_rows))));
    const Vector values = sample.table.X.columns(selection_of(sample.rows_at(positions)), head);
    const Features dense(row_major(values.data(), size_of(positions), filled));
    Indices rows(positions.size());
    std::iota(rows.begin(), rows.end(), 0);
    options.may_use_span = false;
    out = whiten_dense(sample, shuffled(sample, dense, rows), head, options, how);
  }
  const Indices rest(columns.begin() + filled, columns.end());
  Vector logs, typical_sizes, factors;
  for (Index j : rest)
    logs.push_back(std::max(sizes[2 * j + 1] / std::max(sizes[2 * j], 1.0), -660.0));
  Vector sorted(logs);
  std::nth_element(sorted.begin(), sorted.begin() + sorted.size() / 2, sorted.end());
  const double typical = std::exp(sorted.empty() ? 0 : sorted[sorted.size() / 2]);
  const double extra = kTuning.extra_rows / n_rows;
  for (Index k = 0; k < size_of(rest); ++k) {
    const double size = std::exp(logs[k]), density = sizes[2 * rest[k]] / n_rows;
    const double ordinary =
        std::clamp(typical / size, 1 / kTuning.meant_ratio, kTuning.meant_ratio);
    const double entry = 1 / std::sqrt(density + extra * ordinary * ordinary);
    typical_sizes.push_back(size), factors.push_back(entry / size);
    out.variances.push_back(density * entry * entry);
  }
  for (Index k = 0; k < filled; ++k) typical_sizes.push_back(0);
  if (!rest.empty()) {
    if (filled > 0) typical_sizes.back() = 1;
    ignore_rounding_errors(sample, rest, typical_sizes, factors);
  }
  out.factor.insert(out.factor.end(), factors.begin(), factors.end());
  out.unseen_factor = 1 / std::sqrt(extra) / typical;
  out.unseen_limit = kTuning.largest_entry / std::sqrt(extra);
  const double trace = std::accumulate(out.variances.begin(), out.variances.end(), 0.0);
  out.squared_norm = out.plain_squared_norm = std::max(trace, 1.0);
  out.penalties.assign(columns.size(), 1);
  out.n_columns = sample.table.X.cols(), out.is_sparse = true, out.columns = std::move(columns);
  out.index_columns();
  return out;
}

}  // namespace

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

Whitener whiten(const Sample& sample, const Vector& sizes, Index n_rows,
                const WhitenOptions& options, const Execution& how) {
  if (!sizes.empty()) return whiten_sparse(sample, sizes, n_rows, options, how);
  return whiten_dense(sample, shuffled(sample, sample.table.X, sample.rows_at(sample.shuffled)), {},
                      options, how);
}

}  // namespace halfspaces::fitting
