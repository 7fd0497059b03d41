#include "fit/train/schedule.hpp"

#include <cmath>
#include <numeric>

namespace halfspaces::fitting {
namespace {

// A round visits at least this many rows, unless they would have more than so many values.
constexpr double kLeastVisits = 8000;
constexpr double kLeastVisitedValues = 1 << 22;
// Many classes and sparse rows learn too slowly at kPace.
constexpr double kMulticlassPace = 4;
constexpr double kSparsePace = 8;
// In a thorough round, steps grow until a model can travel this far, or narrow ones would stall.
constexpr double kLeastTravel = 4;
// In standard deviations of the score. A loss this wide resists an adversary.
constexpr double kSigmoidWidth = 1.0 / 3;
// The width shrinks as the cube root of the rows, once there are this many in all, and this many
// for each dimension.
constexpr double kRowsToNarrow = 4000;
constexpr double kRowsPerDimensionToNarrow = 50;
// The warm-up needs only a rough direction, which so many rows for each dimension give.
constexpr double kWarmUpRowsPerDimension = 10;
// So many rows for each parameter tell the losses apart.
constexpr double kRowsToCompareLosses = 100;
// With so many rows for each parameter, a descent gains nothing by stopping short.
constexpr double kRowsToBeThorough = 100;

// Each plan's start for the first copy, then each plan's for the second, and so on.
Weights starts_of(const std::vector<DescentPlan>& plans) {
  const Weights& first = *plans[0].start;
  Weights all(first.features, first.count * size_of(plans), first.heads);
  float* to = all.values.data();
  for (Index at = 0; at < size_of(first.values); at += first.heads) {
    for (const DescentPlan& plan : plans) {
      for (Index h = 0; h < first.heads; ++h) *to++ = plan.start->values[at + h];
    }
  }
  return all;
}

const char* name_of_loss(float rate, const Losses& losses) {
  if (rate == kSigmoid) return "sigmoid";
  return rate > 0 || !losses.matrix.empty() ? "noisy" : "logistic";
}

}  // namespace

Schedule::Schedule(Training& training, double spread)
    : unit(spread), training_(training), trainer_(training) {
  const Census& census = training.census;
  const double n = census.rows;
  const double dimensions = training.whitener().squared_norm;
  const double least = std::clamp(kLeastVisitedValues / census.values_per_row, 1.0, kLeastVisits);
  const double for_direction = std::min(n, kWarmUpRowsPerDimension * dimensions);
  warm_up_visits_ = Index(std::max(least / 2 + 1, for_direction));
  second_visits_ = Index(std::max(least, n));
  // Far more rows than it takes to tell the losses apart are left for the second round.
  const double enough =
      std::max(least, kRowsToCompareLosses * dimensions * (census.n_classes() - 1));
  first_visits_ = n <= 2 * enough ? second_visits_ : Index(enough);
}

void Schedule::expect(Rounds rounds) {
  const Index first = rounds == Rounds::second_only ? 0 : first_visits_;
  const Index second = rounds == Rounds::first_only ? 0 : second_visits_;
  trainer_.plan(warm_up_visits_ + first + second);
}

double Schedule::sigmoid_width(double n_rows) const {
  const double dimensions = training_.whitener().squared_norm;
  const double enough = std::max(kRowsToNarrow, kRowsPerDimensionToNarrow * dimensions);
  return kSigmoidWidth *
         std::min(1.0, std::cbrt(enough / std::min(n_rows, training_.folds.effective_size)));
}

double Schedule::width_of(const Weights& calibrated) const {
  const Vector norms = calibrated.norms();
  const double steepness = unit * std::accumulate(norms.begin(), norms.end(), 0.0) / size_of(norms);
  return 1 / std::max(steepness, 1.0);
}

CandidateGroup Schedule::warm_up(const DescentPlan& plan) {
  Stage stage;
  stage.visits = warm_up_visits_;
  stage.losses.matrix = training_.belief.noise.matrix;
  const Vector& shares = training_.census.shares;
  for (double share : shares) stage.losses.class_factors.push_back(1 / share / size_of(shares));
  return train({plan}, stage, early_thoroughness());
}

CandidateGroup Schedule::first_round(const std::vector<DescentPlan>& plans) {
  Stage stage;
  stage.visits = first_visits_;
  stage.losses.matrix = training_.belief.noise.matrix;
  return train(plans, stage, early_thoroughness());
}

CandidateGroup Schedule::second_round(const std::vector<DescentPlan>& plans, const Noise& noise) {
  Stage stage;
  stage.visits = second_visits_;
  stage.losses.matrix = noise.matrix;
  return train(plans, stage, 1);
}

// A descent that stops short regularises. With plenty of rows that no longer helps, so this rises
// from 0 to 1.
double Schedule::early_thoroughness() const {
  return std::min(1.0, std::pow(training_.rows_per_parameter() / kRowsToBeThorough, 2));
}

double Schedule::step_of(const DescentPlan& plan, Index visits, double thoroughness) const {
  const Census& census = training_.census;
  const double dense_pace = census.heads() > 1 ? kMulticlassPace : kPace;
  const double pace = census.is_sparse() ? kSparsePace : dense_pace;
  const double sigma = unit * plan.width;
  const double steepness = plan.noise_rate == kSigmoid ? 1 : 2;  // Of the loss.
  const double step = pace * sigma * sigma / training_.whitener().squared_norm / steepness;
  const double least = thoroughness * kLeastTravel / visits;
  const double most = kMostTravel / std::min(visits, census.rows) * sigma;
  return std::min(std::max(least, step), most);
}

CandidateGroup Schedule::train(const std::vector<DescentPlan>& plans, Stage stage,
                               double thoroughness) {
  for (std::int32_t fold : training_.copies) {
    for (const DescentPlan& plan : plans) {
      stage.losses.rates.push_back(plan.noise_rate);
      stage.losses.held_out.push_back(fold);
      stage.sigma.push_back(unit * plan.width);
      stage.step.push_back(step_of(plan, stage.visits, thoroughness));
    }
  }
  stage.fit_intercept = training_.has_bias();
  stage.seed = mix(training_.options.seed, ++n_stages_);
  CandidateGroup group{{}, starts_of(plans)};
  for (const DescentPlan& plan : plans) {
    group.members.push_back({name_of_loss(plan.noise_rate, stage.losses), plan.width,
                             1 / (unit * plan.width), plan.role});
  }
  trainer_.descend(stage, group.models);
  return group;
}

}  // namespace halfspaces::fitting
