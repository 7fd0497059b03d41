#include "fit/whiten/whiten.hpp"

#include <cmath>
#include <numeric>

#include "fit/whiten/origin.hpp"

namespace halfspaces::fitting {
namespace {

// Up to this many columns are rotated without asking whether they are correlated.
constexpr double kAlwaysRotated = 64;
// For more, the answer comes from a few rows with about so many values.
constexpr double kProbeValues = 1 << 18;
constexpr double kLeastProbeRows = 32;
constexpr double kMostProbeRows = 256;
// A rotation is estimated from so many rows for each direction, up to so many values. A row costs
// the square of the directions, so those beyond kLowRank bring fewer, unless many classes share it.
constexpr double kRowsPerDirection = 30;
constexpr double kRowsPerScore = 6;
constexpr double kMostRotationValues = 1 << 24;

double total_variance(const Whitener& by) {
  return std::accumulate(by.variances.begin(), by.variances.end(), 0.0);
}

bool is_worth_rotating(const Whitener& by, const DenseColumns& columns, const Sample& sample,
                       Decorrelate wanted, const Execution& how) {
  if (wanted == Decorrelate::never || total_variance(by) == 0) return false;
  if (wanted == Decorrelate::always || columns.size() <= kAlwaysRotated) return true;
  const double few = std::clamp(kProbeValues / columns.size(), kLeastProbeRows, kMostProbeRows);
  return are_correlated(ScaledRows(columns, sample, few, by, how).all(), by.variances);
}

Whitener whiten_dense(const DenseColumns& columns, const Sample& sample,
                      const WhitenOptions& options, const Execution& how) {
  const Index d = columns.size();
  Whitener out = scale_dense_columns(columns, sample, !options.centred, options.far_values, how);
  const bool is_centred = options.centred || out.constant_place >= 0;
  const Vector mean = is_centred ? Vector{} : place_origin(out, columns, sample, how);
  out.n_columns = d;
  out.squared_norm = out.plain_squared_norm = std::max(total_variance(out), 1.0);
  out.penalties.assign(d, 1);

  if (!is_worth_rotating(out, columns, sample, options.decorrelate, how)) {
    shorten_mean(out, mean);
    return out;
  }
  const bool in_span = options.may_use_span && sample.size() < d && sample.size() <= kMostFullRank;
  const double rank = d <= kMostFullRank ? std::max<double>(d, kAlwaysRotated) : kLowRank;
  const double further = std::min(kRowsPerDirection, kRowsPerScore * options.scores);
  const double enough =
      kRowsPerDirection * std::min(rank, kLowRank) + further * std::max(rank - kLowRank, 0.0);
  const double wanted = std::min(enough, kMostRotationValues / d);
  const double count = in_span ? d : std::max(wanted, 2 * kLowRank);
  add_rotation(out, ScaledRows(columns, sample, count, out, how), in_span, options, how);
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

Whitener whiten_sparse(const Sample& sample, const Vector& sizes, Index n_rows,
                       WhitenOptions options, const Execution& how) {
  Index filled;
  Indices columns = columns_by_use(sizes, n_rows, filled);
  if (columns.empty()) columns.push_back(0);
  Whitener out;
  if (filled > 0) {
    options.may_use_span = false;
    const DenseColumns head{sample.table.X, {columns.begin(), columns.begin() + filled}};
    out = whiten_dense(head, sample, options, how);
  }
  const Indices rest(columns.begin() + filled, columns.end());
  scale_sparse_columns(rest, sample, sizes, n_rows, options.far_values, out);
  out.squared_norm = out.plain_squared_norm = std::max(total_variance(out), 1.0);
  out.penalties.resize(columns.size(), 1);
  out.n_columns = sample.table.X.cols();
  out.is_sparse = true;
  out.columns = std::move(columns);
  out.index_columns();
  return out;
}

}  // namespace

Whitener whiten(const Sample& sample, const Vector& sizes, Index n_rows,
                const WhitenOptions& options, const Execution& how) {
  if (!sizes.empty()) return whiten_sparse(sample, sizes, n_rows, options, how);
  return whiten_dense({sample.table.X, {}}, sample, options, how);
}

}  // namespace halfspaces::fitting
