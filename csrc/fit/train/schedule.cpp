#include <cmath>
#include <numeric>

#include "fit/train/candidates.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {

Weights Family::member(Index number) const {
  Indices copies;
  for (Index m = number; m < models.count; m += size()) copies.push_back(m);
  return models.picked(copies);
}

Schedule::Schedule(Training& training, double spread) : unit(spread), training_(training) {
  const Census& census = training.census;
  const double n = census.rows, norm = training.whitener().squared_norm;
  const double least =
      std::max(1.0, std::min(kTuning.visits, kTuning.small_work / census.values_per_row));
  warm_up_visits = Index(std::max(least / 2 + 1, std::min(n, kTuning.plenty / 5 * norm)));
  second_visits = Index(std::max(least, n));
  // Far more rows than it takes to tell the losses apart are left for the second round.
  const double enough = std::max(least, 2 * kTuning.plenty * norm * (census.n_classes() - 1));
  first_visits = n <= 2 * enough ? second_visits : Index(enough);
}

double Schedule::sigmoid_width(double n_rows) const {
  const double enough =
      std::max(kTuning.many_rows, kTuning.plenty * training_.whitener().squared_norm);
  return kTuning.width * std::min(1.0, std::cbrt(enough / std::min(n_rows, training_.folds.worth)));
}

double Schedule::width_of(const Weights& calibrated) const {
  const Vector norms = calibrated.norms();
  return 1 /
         std::max(unit * std::accumulate(norms.begin(), norms.end(), 0.0) / size_of(norms), 1.0);
}

Family Schedule::warm_up(Rung rung) {
  Stage stage;
  stage.visits = warm_up_visits;
  stage.losses.matrix = training_.belief.noise.matrix;
  const Vector& shares = training_.census.shares;
  for (double share : shares) stage.losses.class_factors.push_back(1 / share / size_of(shares));
  return train({rung}, stage, false);
}

Family Schedule::first_round(const std::vector<Rung>& rungs) {
  Stage stage;
  stage.visits = first_visits;
  stage.losses.matrix = training_.belief.noise.matrix;
  return train(rungs, stage, false);
}

Family Schedule::second_round(const std::vector<Rung>& rungs, const Noise& noise) {
  Stage stage;
  stage.visits = second_visits, stage.losses.matrix = noise.matrix;
  return train(rungs, stage, true);
}

// A descent that stops short regularises. With plenty of rows that no longer helps, and a narrow
// loss would not get far enough, so steps then grow until a model can cross the sphere.
Family Schedule::train(const std::vector<Rung>& rungs, Stage stage, bool thorough) {
  const Census& census = training_.census;
  const double pace = census.is_sparse()   ? kTuning.sparse_pace
                      : census.heads() > 1 ? kTuning.multiclass_pace
                                           : kTuning.pace;
  const double plenty =
      thorough ? 1
               : std::min(1.0, std::pow(training_.rows_per_parameter() / kTuning.plenty / 2, 2));
  const double least = plenty * kTuning.least_travel / stage.visits;
  const double most = kTuning.most_travel / std::min(stage.visits, census.rows);
  const Index copies = size_of(training_.copies);
  for (Index m = 0; m < copies * size_of(rungs); ++m) {
    const Index copy = m / size_of(rungs), number = m % size_of(rungs);
    const Rung rung = rungs[number];
    stage.losses.rates.push_back(rung.rate),
        stage.losses.held_out.push_back(training_.copies[copy]);
    stage.sigma.push_back(unit * rung.width);
    // The logistic loss is twice as steep.
    const double step = pace * stage.sigma[m] * stage.sigma[m] / training_.whitener().squared_norm /
                        (rung.rate == kSigmoid ? 1 : 2);
    stage.step.push_back(std::min(std::max(least, step), most * stage.sigma[m]));
  }
  stage.fit_intercept = training_.options.fit_intercept,
  stage.seed = mix(training_.options.seed, ++stages_);
  Family family{{}, {}, Weights(training_.features(), copies * size_of(rungs), census.heads())};
  float* to = family.models.values.data();
  for (Index at = 0, heads = census.heads(); at < size_of(rungs[0].start->values); at += heads) {
    for (const Rung& rung : rungs) {
      for (Index h = 0; h < heads; ++h) *to++ = rung.start->values[at + h];
    }
  }
  for (const Rung& rung : rungs) {
    const bool is_noisy = rung.rate > 0 || !stage.losses.matrix.empty();
    family.losses.push_back(rung.rate == kSigmoid ? "sigmoid" : is_noisy ? "noisy" : "logistic");
    family.sigma.push_back(rung.width);
    family.slopes.push_back(1 / (unit * rung.width));
  }
  training_.descend(stage, family.models);
  return family;
}

}  // namespace halfspaces::fitting
