#include "fit/train/ridge.hpp"

#include <cmath>

#include "fit/train/ridge_solver.hpp"

namespace halfspaces::fitting {
namespace {

// A descent has converged if its steps promise less than this share of the loss. But that is at
// most so many nats for each weight, whose estimate is off by half a nat anyway, and at least so
// many.
constexpr double kConvergedShare = 3e-4;
constexpr double kConvergedNatsPerWeight = 0.01;
constexpr double kConvergedNats = 0.05;
// It is also at most this share of what the start has gained over a constant, beyond chance. One
// that has gained little may yet find a direction of small variance, where first steps promise
// little.
constexpr double kConvergedShareOfGain = 3e-3;

// In multiplications of a dense pass: an entry of a sparse row, a score's loss, and a weight in the
// minimiser.
constexpr double kSparseCost = 4;
constexpr double kLossCost = 16;
constexpr double kWeightCost = 128;
// The penalty is this share of the one that would calibrate the regression. The blend can flatten a
// model that is too steep, but cannot restore what a penalty has shrunk away.
constexpr double kPenaltyShare = 0.1;
// Nor is it stronger than this, which is that of scikit-learn's LogisticRegression on standardised
// columns. The other candidates already supply strongly shrunk models.
constexpr double kStrongestPenalty = 1;
// A step that raises the loss shows that a few long rows dominate the curvature. Such a descent
// gains next to nothing at first, so it may take this many passes whatever it was allowed.
constexpr Index kPassesAfterOvershoot = 24;

// On separable rows the loss has no slope to cancel, and without a floor there would be no penalty.
constexpr double kLeastParameters = 4;

// The start is calibrated on held-out rows, so the right penalty neither steepens nor flattens it:
// it cancels the loss's slope along the weights. Then strength * |w|^2 * rows is the effective
// number of parameters, which cannot be much more than the real number.
double calibrated_strength(const Whitener& by, double rows, const Weights& start,
                           const Weights& gradient) {
  double slope = 0;
  double squared_norm = 0;
  for (Index j = 0; j < start.features; ++j) {
    for (Index at = j * start.width(); at < (j + 1) * start.width(); ++at) {
      slope += double{gradient.values[at]} * start.values[at];
      squared_norm += by.penalties[j] * start.values[at] * start.values[at];
    }
  }
  const double parameters = std::clamp(-slope * rows / start.count, kLeastParameters,
                                       kLeastParameters + start.features * start.heads);
  const double calibrated = parameters * start.count / (squared_norm + 1e-30);
  // At the strongest, the prior still lets the log-odds have a standard deviation of 1.
  const double shrunk = kPenaltyShare * std::min(calibrated, by.plain_squared_norm);
  return std::min(shrunk, kStrongestPenalty) / rows;
}

// About the summed loss of the copies if they gave every row the classes' shares.
double constant_loss(const Training& training) {
  const double held = std::min(training.folds.held_share, 1.0 / 3);  // A fold is a third at most.
  double seen = 0;
  for (std::int32_t fold : training.copies) seen += fold < 0 ? 1 : 1 - held;
  return loss_of_shares(training.census.shares, 1) * seen;
}

// `nat` is one nat for each model, in the units of the loss.
double tolerance_of(const Training& training, const Weights& start, double loss, double nat) {
  const double n_weights = start.features * start.heads;
  const double gain = constant_loss(training) - loss - n_weights * nat / 2;
  const double most = kConvergedNatsPerWeight * n_weights * nat;
  const double wanted = std::min({kConvergedShare * loss, kConvergedShareOfGain * gain, most});
  return std::max(kConvergedNats * nat, wanted);
}

Vector feature_means(const LabelledBlock& sparse) {
  const Block& block = sparse.rows.block;
  Vector means(block.cols);
  for (Index i = 0; i < block.rows; ++i) {
    const double share = sparse.labels.weights[i] / double(block.rows);
    for (Index e = block.offsets[i]; e < block.offsets[i + 1]; ++e) {
      means[block.columns[e]] += share * block.values[e];
    }
  }
  return means;
}

}  // namespace

double ridge_pass_cost(const Training& training) {
  const Census& census = training.census;
  const double width =
      census.is_sparse() ? kSparseCost * census.values_per_row : training.features();
  const double per_score =
      training.sample.size() * (width + kLossCost) + kWeightCost * training.features();
  return per_score * census.heads() * size_of(training.copies);
}

CandidateGroup ridge_regression(Training& training, Weights start, const Noise& noise, Reach reach,
                                Index& passes) {
  const Whitener& by = training.whitener();
  const Census& census = training.census;
  // Copies of a row do not weaken the penalty. Uneven weights do not strengthen it, or a few heavy
  // rows would leave the light ones no say.
  const double rows = census.rows * training.folds.effective_size / census.effective_rows;
  Losses losses;
  losses.rates.assign(start.count, static_cast<float>(noise.rate));
  losses.held_out = training.copies;
  losses.matrix = noise.matrix;

  RidgeProblem problem;
  problem.penalties = by.penalties;
  if (reach == Reach::sample || training.rows.at_hand())
    problem.passes_after_overshoot = kPassesAfterOvershoot;
  double impurity = 1;
  for (double share : census.shares) impurity -= share * share;
  problem.curvatures = by.variances;
  if (by.is_sparse && training.has_bias()) problem.means = feature_means(training.batch);
  problem.curvatures.push_back(training.has_bias());
  for (double& curvature : problem.curvatures) curvature *= impurity / 2 / census.n_classes();
  problem.gradients = [&](Weights& models) {
    double total = 0;
    for (double loss : training.gradients(models, losses, LongRows::as_they_are, reach)) {
      total += loss;
    }
    return total;
  };
  const double share_read =
      reach == Reach::sample ? double(training.sample.size()) / census.rows : 1;
  const double nat = start.count / (rows * share_read);
  problem.terms = [&](const Weights& models, const Weights& gradient, double loss) {
    return RidgeTerms{calibrated_strength(by, rows, models, gradient),
                      tolerance_of(training, models, loss, nat)};
  };
  passes = solve_ridge(problem, passes, start);
  const bool is_plain = noise.matrix.empty() && noise.rate == 0;
  return {{{is_plain ? "logistic" : "noisy", NAN, 1, Role::regression}}, std::move(start)};
}

}  // namespace halfspaces::fitting
