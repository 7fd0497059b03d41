#include <cmath>

#include "fit/train/candidates.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {

Vector solve_ridge(const RidgeProblem& problem, Weights& models) {
  const Index heads = models.heads, size = (models.features + 1) * heads;
  std::vector<Vector> points, units(models.count, Vector(size));
  for (Index m = 0; m < models.count; ++m) {
    points.push_back(models.point(m));
    for (Index j = 0; j <= models.features; ++j) {
      const double root = std::sqrt(problem.curvatures[j] + problem.penalties[m][j]);
      for (Index at = j * heads; at < (j + 1) * heads; ++at) {
        units[m][at] = problem.curvatures[j] > 0 ? 1 / root : 0, points[m][at] *= root;
      }
    }
  }
  const auto objective = [&](const Indices& running, std::vector<Vector>& trials) {
    Weights slopes(models.features, size_of(running), heads);
    for (Index r = 0; r < slopes.count; ++r) {
      for (Index at = 0; at < size; ++at) trials[r][at] *= units[running[r]][at];
      slopes.set_point(r, trials[r]);
    }
    Vector values = problem.gradients(slopes, running);
    for (Index r = 0; r < slopes.count; ++r) {
      const Vector &penalty = problem.penalties[running[r]], &unit = units[running[r]];
      for (Index j = 0, at = 0; j <= models.features; ++j) {
        for (Index h = 0; h < heads; ++h, ++at) {
          const double pull = penalty[j] * trials[r][at];
          values[r] += pull * trials[r][at] / 2;
          trials[r][at] = (slopes.at(j, r, h) + pull) * unit[at];
        }
      }
    }
    return values;
  };
  const Vector least =
      minimise(points, {8, problem.tolerance, 1}, Index(kTuning.rounds), objective);
  for (Index m = 0; m < models.count; ++m) {
    for (Index at = 0; at < size; ++at) points[m][at] *= units[m][at];
    models.set_point(m, points[m]);
  }
  return least;
}

bool ridge_is_affordable(const Training& training) {
  const Census& census = training.census;
  const double width = std::min<double>(census.values_per_row, training.features());
  const double size = census.rows * width + kTuning.weight_cost * training.features();
  return size * census.heads() <= kTuning.small_work;
}

// The penalties give the log-odds prior standard deviations from 1 up, each `narrowing` times the
// one before.
Family ridge_regressions(Training& training, const Weights& start) {
  constexpr Index kCount = Tuning::ridge_count;
  const Whitener& by = training.whitener();
  const Census& census = training.census;
  // Copies of a row do not weaken the penalty. Uneven weights do not strengthen it, or a few heavy
  // rows would leave the light ones no say.
  const double n = census.rows * training.folds.worth / census.effective_rows;
  RidgeProblem problem{{}, by.variances, 10 * kTuning.tolerance / n, {}};
  double impurity = 1;
  for (double share : census.shares) impurity -= share * share;
  problem.curvatures.push_back(training.options.fit_intercept);
  for (double& curvature : problem.curvatures) curvature *= impurity / 2 / census.n_classes();

  Losses losses;
  Indices starts;
  for (Index m = 0; m < kCount * start.count; ++m) {
    const double prior = std::pow(kTuning.narrowing, m % kCount);
    Vector penalty = by.penalties;
    for (double& each : penalty) each *= by.plain_squared_norm / (prior * prior * n);
    penalty.push_back(1e-6 / n);
    problem.penalties.push_back(std::move(penalty));
    starts.push_back(m / kCount);
    losses.rates.push_back(kLogistic), losses.held_out.push_back(training.copies[m / kCount]);
  }
  problem.gradients = [&](Weights& models, const Indices& which) {
    return training.gradients(models, losses.picked(which));
  };
  Family family{std::vector<std::string>(kCount, "logistic"), Vector(kCount, NAN),
                start.picked(starts)};
  solve_ridge(problem, family.models);
  return family;
}

}  // namespace halfspaces::fitting
