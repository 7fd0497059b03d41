// The principal directions of scaled rows, by the cheapest route that their shape allows.
#include <cmath>
#include <numeric>

#include "fit/whiten/whiten.hpp"

namespace halfspaces::fitting {
namespace {

// The shrinkage is this times columns / rows. Without it, whitening lifts directions that are mere
// noise.
constexpr double kShrinkage = 6;
// Below this the shrinkage falls as its square, or many rows could not use nearly collinear
// columns.
constexpr double kSlightShrinkage = 0.03;
// Columns count as correlated if their squared eigenvalues have this mean.
constexpr double kCorrelated = 1.15;

// An orthonormal basis of the span of some rows, with their sum of squares along each direction.
// Each direction is given as a combination of the rows.
Eigenpairs mixtures_of(const Dense& rows, const Eigensolver& solver, const Execution& how) {
  const Eigenpairs inner = eigenpairs(gram(rows, how), solver, how.poll);
  Index first = 0;  // Those before are rounding errors.
  while (first < rows.rows && !(inner.values[first] > 1e-6 * inner.values.back())) ++first;
  Dense mixing(rows.rows - first, rows.rows);
  for (Index k = 0; k < mixing.rows; ++k) {
    const float length = static_cast<float>(std::sqrt(inner.values[first + k]));
    for (Index i = 0; i < rows.rows; ++i) mixing[k][i] = inner.vectors[first + k][i] / length;
  }
  return {{inner.values.begin() + first, inner.values.end()}, std::move(mixing)};
}

// The same, with the directions written out.
Eigenpairs span_of(const Dense& rows, const Eigensolver& solver, const Execution& how) {
  Eigenpairs found = mixtures_of(rows, solver, how);
  found.vectors = product(found.vectors, rows, how);
  return found;
}

// With Z Z' = U L U', the coordinates of the rows are U sqrt(L), and the mixtures U / sqrt(L).
std::shared_ptr<const Span> span_with_coordinates(Dense rows, const Rotation& rotation,
                                                  const Vector& variances) {
  Dense rotated(rows.rows, rotation.basis.rows);
  for (Index k = 0; k < rotated.cols; ++k) {
    const float factor = static_cast<float>(variances[k] * rows.rows * rotation.scales[k]);
    for (Index i = 0; i < rotated.rows; ++i) rotated[i][k] = rotation.basis[k][i] * factor;
  }
  return std::make_shared<const Span>(Span{std::move(rows), std::move(rotated)});
}

// Subspace iteration from some of the rows, which forms no square matrix of all columns.
Eigenpairs strongest(const Dense& Z, const Eigensolver& solver, const Execution& how) {
  Dense start(std::min(Index(kLowRank), Z.rows), Z.cols);
  for (Index i = 0; i < Z.rows; ++i) {
    const std::uint64_t key = mix(i, 0);
    float* sum = start[i % start.rows];
    for (Index j = 0; j < Z.cols; ++j) sum[j] += key & 1 ? Z[i][j] : -Z[i][j];
  }
  Eigenpairs found = span_of(start, solver, how);
  for (int round = 0; round < 2; ++round) {
    const Dense left = span_of(product(found.vectors, Z.transposed(), how), solver, how).vectors;
    found = span_of(product(left, Z, how), solver, how);
  }
  return found;
}

// The rows that make up a column's variance may be absent from these few, and the column would then
// be lifted without bound. So it keeps at least half of the variance that it has in the sample.
Dense second_moments(const ScaledRows& rows, const Vector& variances, const Execution& how) {
  const Index d = size_of(variances);
  const Index step = std::max<Index>(2 * d, rows_holding(1 << 18, d));
  Dense sums(d, d);
  for (Index first = 0; first < rows.size(); first += step) {
    const Dense part = gram(rows.read(first, step).transposed(), how);
    for (Index at = 0; at < d * d; ++at) sums.values[at] += part.values[at];
  }
  for (Index j = 0; j < d; ++j) {
    sums[j][j] = std::max(sums[j][j], static_cast<float>(rows.size() * variances[j] / 2));
  }
  return sums;
}

}  // namespace

// The mean square of the product of two rows is the sum of the squared eigenvalues.
bool are_correlated(const Dense& Z, const Vector& variances) {
  const Dense products = gram(Z);
  double pairs = 0;
  double sum = 0;
  double squares = 0;
  double trace = 0;
  for (Index i = 0; i < Z.rows; ++i) {
    trace += products[i][i];
    for (Index k = 0; k < i; ++k) {
      const double value = products[i][k];
      if (std::fabs(value - products[i][i]) <= 1e-5 * products[i][i]) continue;  // A copy.
      ++pairs;
      sum += value;
      squares += value * value;
    }
  }
  if (pairs < Z.rows) return true;
  // Centring a few rows makes their products negative, whatever the columns are like.
  if (sum < 0) squares -= sum * sum / pairs;
  const double shrunk = trace / Z.rows / std::accumulate(variances.begin(), variances.end(), 0.0);
  const double alone =
      std::inner_product(variances.begin(), variances.end(), variances.begin(), 0.0);
  return squares > pairs * kCorrelated * alone * shrunk * shrunk;
}

// The direction of eigenvalue e is scaled by sqrt((1 + l) / (e + l)). The shrinkage l keeps weak
// directions, which few rows cannot pin down, weak. It vanishes fast once rows are many, so that
// those can use nearly collinear columns.
void add_rotation(Whitener& whitener, const ScaledRows& rows, bool in_span,
                  const WhitenOptions& options, const Execution& how) {
  const Index d = whitener.filled();
  const bool complete = in_span || d <= kMostFullRank;
  Dense Z = in_span || !complete ? rows.all() : Dense{};
  Eigenpairs found = in_span    ? mixtures_of(Z, options.eigensolver, how)
                     : complete ? eigenpairs(second_moments(rows, whitener.variances, how),
                                             options.eigensolver, how.poll)
                                : strongest(Z, options.eigensolver, how);
  const Index rank = found.vectors.rows;
  if (rank == 0) return;
  // The directions outside an incomplete basis share what is left of the trace.
  Vector& variances = whitener.variances;
  double left = std::accumulate(variances.begin(), variances.end(), 0.0);
  double trace = 0;
  for (double& value : found.values) {
    value /= rows.size();
    left -= value;
  }
  left = complete ? 0 : std::max(left, 0.0);

  // With many columns, a few strong factors can hold most of the trace. Those are well estimated,
  // so the shrinkage goes by the weak directions alone, or it would leave the factors strong.
  const double weak = in_span    ? found.values[rank / 2] * rank
                      : complete ? d
                                 : std::max(left, found.values[0]);
  const double scarcity = kShrinkage * weak / options.rows * (rank == d ? options.scores : 1);
  // The floor lies above the rounding of float32 covariances.
  const double shrinkage = std::max(scarcity * std::min(1.0, scarcity / kSlightShrinkage), 1e-4);
  const auto scale_of = [&](double value) {
    return std::sqrt((1 + shrinkage) / (value + shrinkage));
  };

  const double other = complete ? 1 : scale_of(left / (d - rank));
  whitener.rotation = {std::move(found.vectors), {}, complete, nullptr};
  if (complete) {
    variances.resize(rank);
    whitener.penalties.resize(rank);
  }
  for (Index k = 0; k < rank; ++k) {
    const double scale = scale_of(found.values[k]);
    whitener.rotation.scales.push_back(static_cast<float>(scale / other));
    trace += found.values[k] * scale * scale;
    if (!complete) continue;
    whitener.penalties[k] = scale * scale;
    variances[k] = found.values[k] * whitener.penalties[k];
  }
  trace += left * other * other;
  whitener.squared_norm = std::max(trace, 1.0);
  if (in_span) {
    whitener.rotation.span = span_with_coordinates(std::move(Z), whitener.rotation, found.values);
  }
  if (complete) return;
  for (Index j = 0; j < d; ++j) {
    whitener.factor[j] *= other;
    whitener.limit[j] *= other;
  }
  whitener.plain_squared_norm *= other * other;
  variances.assign(d, trace / d);
}

}  // namespace halfspaces::fitting
