#include "fit/train/tied_ridge.hpp"

#include "fit/train/ridge_solver.hpp"

namespace halfspaces::fitting {
namespace {

// In nats for each model: a descent whose steps promise less has converged.
constexpr double kTiedTolerance = 0.01;
constexpr Index kMostTiedPasses = 200;
// The curvature of a row's loss, summed over its heads, is about this near the minimum.
constexpr double kTypicalDoubt = 0.25;

Vector column_squares(const Block& rows) {
  Vector squares(rows.cols);
  const Index entries = rows.offsets ? rows.offsets[rows.rows] : rows.rows * rows.cols;
  for (Index e = 0; e < entries; ++e) {
    squares[rows.offsets ? rows.columns[e] : e % rows.cols] += rows.values[e] * rows.values[e];
  }
  return squares;
}

}  // namespace

// The variables are laid out as weights of one feature for each term, and then the real ones. A
// term's first head holds its slope less the prior mean, and its other heads stay 0.
Weights fit_tied_ridge(const Block& rows, const Labels& labels, const TiedPrior& prior,
                       const std::vector<std::int32_t>& held_out, const Execution& how) {
  const Index heads = scores_per_model(labels.n_classes);
  const Index terms = size_of(prior.slope_means);
  const Index features = size_of(prior.variances);
  const Index count = size_of(held_out);
  const Index width = count * heads;
  const auto weights_of = [&](const Weights& variables) {
    Weights weights(rows.cols, count, heads);
    for (Index t = 0; t < terms; ++t) {
      for (Index m = 0; m < count; ++m) {
        const float slope = static_cast<float>(prior.slope_means[t]) + variables.at(t, m, 0);
        for (Index h = 0; h < heads; ++h) weights.at(t * heads + h, m, h) = slope;
      }
    }
    std::copy_n(&variables.values[terms * width], features * width,
                &weights.values[terms * heads * width]);
    return weights;
  };

  RidgeProblem problem;
  const Vector squares = column_squares(rows);
  for (Index t = 0; t < terms; ++t) {
    double sum = 0;
    for (Index h = 0; h < heads; ++h) sum += squares[t * heads + h];
    problem.penalties.push_back(1 / prior.slope_variances[t]);
    problem.curvatures.push_back(kTypicalDoubt * sum / heads);
  }
  for (Index j = 0; j < features; ++j) {
    problem.penalties.push_back(1 / prior.variances[j]);
    problem.curvatures.push_back(kTypicalDoubt * squares[terms * heads + j] / heads);
  }
  problem.curvatures.push_back(0);
  problem.terms = [&](const Weights&, const Weights&, double) {
    return RidgeTerms{1, kTiedTolerance * count};
  };
  Losses losses;
  losses.held_out = held_out;
  problem.gradients = [&](Weights& variables) {
    if (how.poll) how.poll();
    Weights slopes = weights_of(variables);
    Vector sums(count);
    halfspaces::sum_gradients(rows, labels, losses.of(slopes),
                              {sums.data(), slopes.values.data(), slopes.bias()}, how);
    std::fill(variables.values.begin(), variables.values.end(), 0);
    double total = 0;
    for (Index m = 0; m < count; ++m) {
      total += sums[m];
      for (Index t = 0; t < terms; ++t) {
        for (Index h = 0; h < heads; ++h) variables.at(t, m, 0) += slopes.at(t * heads + h, m, h);
      }
    }
    std::copy_n(&slopes.values[terms * heads * width], features * width,
                &variables.values[terms * width]);
    return total;
  };
  Weights variables(terms + features, count, heads);
  solve_ridge(problem, kMostTiedPasses, variables);
  return weights_of(variables);
}

}  // namespace halfspaces::fitting
