#include "fit/whiten/origin.hpp"

#include <cmath>
#include <numeric>

namespace halfspaces::fitting {
namespace {

// The origin stays so many deviations from the mean. Spreading the intercept changes a score by
// about the mean score over this, and float32 covariances must resolve its square.
constexpr double kOriginDistance = 100;
// So many rows show that deviation.
constexpr double kDeviationRows = 64;

double length_of(const Vector& vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

// The deviation of the scaled rows along a unit vector. A few rows show it if the columns are
// correlated, but may miss a column that seldom varies.
double deviation_along(const Vector& direction, const Dense& rows, const Vector& variances) {
  double measured = 0;
  for (Index i = 0; i < rows.rows; ++i) {
    const double along = std::inner_product(direction.begin(), direction.end(), rows[i], 0.0);
    measured += along * along / rows.rows;
  }
  double if_uncorrelated = 0;
  for (Index j = 0; j < rows.cols; ++j) {
    if_uncorrelated += direction[j] * direction[j] * variances[j];
  }
  return std::sqrt(std::max(measured, if_uncorrelated));
}

}  // namespace

Vector place_origin(Whitener& by, const DenseColumns& columns, const Sample& sample,
                    const Execution& how) {
  Vector direction = by.scaled_centre();
  const double distance = length_of(direction);
  double kept = 1;  // The share of that distance which the fit will see.
  if (distance > kOriginDistance) {
    for (double& entry : direction) entry /= distance;
    const Dense rows = ScaledRows(columns, sample, kDeviationRows, by, how).all();
    const double wanted = kOriginDistance * deviation_along(direction, rows, by.variances);
    kept = std::min(std::max(wanted, 1.0) / distance, 1.0);
  }
  by.origin_shift = 1 - kept;
  Vector mean = by.scaled_centre();
  for (Index j = 0; j < by.filled(); ++j) {
    mean[j] *= kept;
    by.centre[j] *= by.origin_shift;
    by.limit[j] += std::fabs(mean[j]);
    by.variances[j] += mean[j] * mean[j];
  }
  return mean;
}

void shorten_mean(Whitener& by, const Vector& mean) {
  const double length = length_of(mean);
  if (2 * length * length <= std::max(by.squared_norm, 2.0)) return;
  by.rotation = {Dense(1, by.filled()), {static_cast<float>(1 / length)}, false, nullptr};
  by.squared_norm = std::max(by.squared_norm - length * length, 0.0) + 1;
  for (Index j = 0; j < by.filled(); ++j) {
    const double entry = mean[j] / length;
    by.rotation.basis[0][j] = static_cast<float>(entry);
    by.variances[j] += entry * entry - mean[j] * mean[j];
  }
}

}  // namespace halfspaces::fitting
