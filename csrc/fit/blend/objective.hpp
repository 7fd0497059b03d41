// What the fit of a blend minimises: minus the logarithm of the likelihood times the priors.
//
// With a the slopes on standardised scores, s their sum, k the prior weights and n the effective
// sample size, minus the log prior is
//
//   kSteepPower / 2 * log(1 + s^2 / min(kSteep^2, n))
//   + f / 2 * log(1 + kFaint^2 / (n s^2))
//   - kEvenness * sum_c k[c] log(a[c] / k[c] * sum(k) / s) + offset_precision / 2 * |offsets|^2,
//
// and for the noise that of Dirichlet counts on each row of its matrix.
#pragma once

#include "fit/blend/curvature.hpp"

namespace halfspaces::fitting {

// These keep the slopes finite on separable rows.
constexpr double kSteep = 10;
constexpr double kSteepPower = 3.5;
// A slope under kFaint / sqrt(n) is within a few standard errors of 0. Held-out rows can miss such
// a signal, the more easily the more weights the copies had to learn. So the prior keeps the slope
// from vanishing, where the classes' shares would decide every row. Its power f grows with the
// weights, of which at most one for two rows counts. Without a signal it costs up to 3 nats in all.
constexpr double kFaint = 8;
constexpr double kFaintPowerPerWeight = 0.1;
constexpr double kLeastFaintPower = 0.5;
constexpr double kMostFaintPower = 8;
// It spreads the blend over candidates that the rows cannot tell apart, which steadies it.
constexpr double kEvenness = 0.3;

// The variables are free of bounds: the logarithms of the standardised slopes, the offsets of
// centred scores, and the logits of the noise. A point is a move from the start, in units that make
// the curvature there about 1. The slopes are rescaled so that the logarithm of their sum is linear
// in the move, since the likelihood has a narrow valley along which that sum is constant.
class BlendObjective {
 public:
  // `counts` are as in fit_blend(). They and the judge must outlive the objective.
  BlendObjective(const Judge& judge, const Blend& start, const Vector& counts);

  Index size() const { return size_of(units_); }

  // The blend at a point, which is overwritten.
  const Blend& read(Vector& point);
  // Returns the value at a point, and replaces the point by the gradient.
  double evaluate(Vector& point);

 private:
  void add_variable(double value, double information);
  void add_noise_variables(const Noise& noise);

  double variable(const Vector& point, Index at) const {
    return start_[at] + point[at] * units_[at];
  }
  double exponential(const Vector& point, Index at) const;
  void read_slopes(const Vector& point);
  void read_noise(const Vector& point);
  // The mean of the blend's score h, without its offset.
  double mean_score(Index h) const;

  // These return minus the log prior. They add its derivatives to those in the blend's numbers, and
  // turn the sums into derivatives in the variables.
  double add_slope_prior();
  double add_rate_prior(double by_rate, double* gradient) const;
  double add_matrix_prior(double* gradient) const;

  const Judge& judge_;
  const Vector& counts_;
  const Curvature curvature_;
  Blend blend_;
  const double steepness_;  // At the start.
  const Index n_slopes_, n_heads_, n_classes_;
  Vector first_shares_;   // Of each candidate in that steepness.
  Vector free_shares_;    // Of each row of the matrix: the sum of its entries that may change.
  Vector start_, units_;  // Of each variable. One with a unit of 0 is fixed.
  Vector gradient_;
};

}  // namespace halfspaces::fitting
