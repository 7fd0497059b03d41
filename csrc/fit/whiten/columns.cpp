#include "fit/whiten/columns.hpp"

#include <cmath>
#include <numeric>

#include "core/dispatch.hpp"
#include "fit/whiten/location.hpp"
#include "fit/whiten/rounding.hpp"
#include "kernels/fit.hpp"

namespace halfspaces::fitting {
namespace {

// Columns are located from at most so many rows, and about so many values.
constexpr double kPilotRows = 511;
constexpr double kPilotValues = 1 << 18;

// In squared spreads. It keeps a column that is rarely set from being blown up.
constexpr double kLeastVariance = 0.1;
// A long tail inflates a column's deviation, and the ridge would then starve its ordinary values.
// So its scale is at most this many spreads, unless that is under the deviation over the second
// number.
constexpr double kWidestScale = 0.7;
constexpr double kMostShrunk = 4;
// An intercept over a smaller constant could overflow float32.
constexpr double kLeastConstant = 1e-30;

double inverse_or_zero(double size) { return size > 1e-290 ? 1 / size : 0; }

std::vector<Location> locate_columns(const DenseColumns& columns, const Sample& sample) {
  const FitKernels& kernels = HALFSPACES_KERNELS(fit_kernels);
  const Index d = columns.size();
  const Index lanes = kernels.width / 2;
  const Index groups = (d + lanes - 1) / lanes;
  // One less than a power of two, which the sorting network needs, has a median.
  Index size = 32;
  while (size < kPilotRows && 8 * size * d <= kPilotValues) size *= 2;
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
    found[j] = locate_centred(column, scratch);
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

// A column of ones is the likeliest to stay constant in other rows. Returns -1 if there is none.
Index constant_nearest_one(const Vector& centres, const Vector& spreads) {
  Index found = -1;
  double least = HUGE_VAL;
  for (Index j = 0; j < size_of(centres); ++j) {
    if (spreads[j] > 0 || std::fabs(centres[j]) < kLeastConstant) continue;
    const double distance = std::fabs(std::log(std::fabs(centres[j])));
    if (distance >= least) continue;
    found = j;
    least = distance;
  }
  return found;
}

}  // namespace

Whitener scale_dense_columns(const DenseColumns& columns, const Sample& sample, bool seek_constant,
                             FarValues treatment, const Execution& how) {
  const Index d = columns.size();
  std::vector<Location> locations = locate_columns(columns, sample);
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
    has_code[j] = own.cutoff < HUGE_VAL;
    own.cutoff = cutoff_of(own, std::sqrt(moments.squares[j]));
    if (own.cutoff < HUGE_VAL) out.far_places.push_back(j);
    const double peak = 2 * std::min(moments.peaks[j], kLargestHalf);
    spreads[j] = own.spread;
    if (own.cutoff < HUGE_VAL && treatment == FarValues::left_out) {
      out.limit[j] = own.cutoff * out.factor[j];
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
    const double mean = moments.means[j];
    const double variance = is_used ? std::max(moments.squares[j] - mean * mean, 0.0) : 0;
    const double deviation = std::sqrt(std::max(variance, kLeastVariance));
    const double scale =
        has_code[j] ? deviation : std::clamp(kWidestScale, deviation / kMostShrunk, deviation);
    if (is_used) out.centre[j] += mean / out.factor[j];
    out.factor[j] /= scale;
    out.limit[j] = std::min(out.limit[j] / scale, kLargestEntry);
    out.variances.push_back(variance / (scale * scale));
  }
  if (seek_constant) out.constant_place = constant_nearest_one(out.centre, spreads);
  return out;
}

}  // namespace halfspaces::fitting
