#include "fit/train/ridge.hpp"

#include <cmath>

namespace halfspaces::fitting {
namespace {

// L-BFGS remembers so many steps, each of which takes twice the memory of the models.
constexpr Index kRememberedSteps = 8;
// In nats on all rows: a descent whose steps promise less has converged.
constexpr double kConvergedNats = 0.05;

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

// Calls visit(at, j) for each value of the models, with its feature; the last one is the bias.
template <class Visit>
void each_weight(const Weights& models, Visit visit) {
  const Index width = models.width();
  for (Index j = 0; j <= models.features; ++j) {
    for (Index at = j * width; at < (j + 1) * width; ++at) visit(at, j);
  }
}

// The start is calibrated on held-out rows, so the right penalty neither steepens nor flattens it:
// it cancels the loss's slope along the weights. Then strength * |w|^2 * rows is the effective
// number of parameters, which cannot be much more than the real number.
double calibrated_strength(const Whitener& by, double rows, const Weights& start,
                           const Weights& gradient) {
  double slope = 0;
  double squared_norm = 0;
  each_weight(start, [&](Index at, Index j) {
    if (j == start.features) return;
    slope += double{gradient.values[at]} * start.values[at];
    squared_norm += by.penalties[j] * start.values[at] * start.values[at];
  });
  const double parameters = std::clamp(-slope * rows / start.count, kLeastParameters,
                                       kLeastParameters + start.features * start.heads);
  const double calibrated = parameters * start.count / (squared_norm + 1e-30);
  // At the strongest, the prior still lets the log-odds have a standard deviation of 1.
  const double shrunk = kPenaltyShare * std::min(calibrated, by.plain_squared_norm);
  return std::min(shrunk, kStrongestPenalty) / rows;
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

// The minimiser's variables are the moves from the start, in units that make the curvature about 1.
// A weight moves its bias with it, as if its feature were centred.
Index solve_ridge(const RidgeProblem& problem, Index most, Weights& models) {
  const Weights start = models;
  double loss = problem.gradients(models);
  const double strength = problem.strength(start, models);
  std::vector<float> penalties, units;
  for (Index j = 0; j <= start.features; ++j) {
    const double penalty = j < start.features ? strength * problem.penalties[j] : 0;
    const double curvature = problem.curvatures[j];
    penalties.push_back(static_cast<float>(penalty));
    units.push_back(curvature > 0 ? static_cast<float>(1 / std::sqrt(curvature + penalty)) : 0);
  }
  const std::vector<float> means(problem.means.begin(), problem.means.end());
  const Index width = start.width();
  const auto move_to = [&](const std::vector<float>& moves) {
    each_weight(start, [&](Index at, Index j) {
      models.values[at] = start.values[at] + moves[at] * units[j];
    });
    for (Index j = 0; j < size_of(means); ++j) {
      for (Index c = 0; c < width; ++c) {
        models.bias()[c] -= means[j] * units[j] * moves[j * width + c];
      }
    }
  };

  Minimiser<float> minimiser(std::vector<float>(start.values.size()),
                             {kRememberedSteps, problem.tolerance, 1});
  Index passes = 1;
  for (;; ++passes) {
    const std::vector<float>& moves = minimiser.trial();
    for (Index j = 0; j < size_of(means); ++j) {
      for (Index c = 0; c < width; ++c) models.values[j * width + c] -= means[j] * models.bias()[c];
    }
    for (Index j = 0; j <= start.features; ++j) {
      float squares = 0;
      for (Index at = j * width; at < (j + 1) * width; ++at) {
        const float weight = start.values[at] + moves[at] * units[j];
        squares += weight * weight;
        models.values[at] = (models.values[at] + penalties[j] * weight) * units[j];
      }
      loss += double{penalties[j]} * squares / 2;
    }
    if (loss > minimiser.least()) most = std::max(most, problem.passes_after_overshoot);
    if (!minimiser.step(loss, models.values.data())) break;
    if (passes >= most) {
      // The step that it would try next is as a rule an improvement, and costs no pass.
      move_to(minimiser.trial());
      return passes;
    }
    move_to(minimiser.trial());
    loss = problem.gradients(models);
  }
  move_to(minimiser.best());
  return passes;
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
  problem.tolerance = kConvergedNats * start.count / rows;
  if (reach == Reach::sample) problem.tolerance *= double(census.rows) / training.sample.size();
  double impurity = 1;
  for (double share : census.shares) impurity -= share * share;
  problem.curvatures = by.variances;
  if (by.is_sparse && training.options.fit_intercept) problem.means = feature_means(training.batch);
  problem.curvatures.push_back(training.options.fit_intercept);
  for (double& curvature : problem.curvatures) curvature *= impurity / 2 / census.n_classes();
  problem.gradients = [&](Weights& models) {
    double total = 0;
    for (double loss : training.gradients(models, losses, LongRows::as_they_are, reach)) {
      total += loss;
    }
    return total;
  };
  problem.strength = [&](const Weights& models, const Weights& gradient) {
    return calibrated_strength(by, rows, models, gradient);
  };
  passes = solve_ridge(problem, passes, start);
  const bool is_plain = noise.matrix.empty() && noise.rate == 0;
  return {{{is_plain ? "logistic" : "noisy", NAN, 1, Role::regression}}, std::move(start)};
}

}  // namespace halfspaces::fitting
