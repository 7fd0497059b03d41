#include "fit/search.hpp"

#include <cmath>

#include "fit/train/ridge.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

// A ridge regression gets at least so many passes, and more as long as they cost under so many
// multiplications together, which is a few milliseconds. One that helps earns the next several
// times its own passes.
constexpr Index kLeastPasses = 2;
constexpr double kFreeWork = 1e8;
constexpr Index kGrowth = 4;
constexpr Index kMostEarnedPasses = 32;
// If the descents gained nothing, one is tried only if it can have the passes to converge.
constexpr Index kUsualPasses = 16;
// A held-out loss is still falling if it has lost this share in each run of so many passes, and so
// many nats besides.
constexpr double kFallenShare = 0.002;
constexpr Index kPassesToFall = 6;
constexpr double kFallenNats = 1;

bool has_fallen(double before, double after, Index passes) {
  const double share = kFallenShare * std::max(1.0, double(passes) / kPassesToFall);
  return before - after > share * after + kFallenNats;
}

// Among many classes the sigmoid loss can lose one, so those warm up with the logistic loss.
Family warm_up(const Training& training, Schedule& schedule, const Weights& means) {
  const float rate = training.census.n_classes() == 2 ? kSigmoid : kLogistic;
  return schedule.warm_up({rate, std::max(kTuning.warm_up_width, training.options.sigma), &means});
}

// Returns the number of the wide sigmoid candidate, if it is fit to guide the choice.
std::optional<Index> first_round(Training& training, Schedule& schedule, Pool& pool) {
  const Weights means = pool.last().member(0);
  const Family warm = warm_up(training, schedule, means);
  const Weights* start = &warm.models;
  const double wide = schedule.sigmoid_width(schedule.first_visits);
  const double narrow = wide / kTuning.narrowing;
  std::optional<Index> sigmoid;
  std::vector<Rung> rungs;
  if (training.census.n_classes() == 2) {
    sigmoid = pool.judge().count();
    rungs = {{kSigmoid, wide, start}, {kSigmoid, narrow, start}, {kLogistic, narrow, start}};
  } else {
    // The logistic warm-up has learnt some wrong labels, which the sigmoid candidate is spared.
    pool.add(warm);
    rungs = {{kSigmoid, wide, &means}, {float(kStartRate), narrow, start}};
  }
  rungs.push_back({kLogistic, wide, start});
  pool.add(schedule.first_round(rungs));
  return sigmoid;
}

// From the likeliest blend so far, under its noise, at its width and at a narrower one. If the
// sigmoid candidate has yet to see most rows, it goes on beside them; its new number is returned.
std::optional<Index> second_round(Training& training, Schedule& schedule, Pool& pool,
                                  const Blend& likeliest, std::optional<Index> sigmoid) {
  Weights start = pool.blended(likeliest);
  const double width = schedule.width_of(start);
  const float rate = static_cast<float>(likeliest.noise.rate);
  start.normalise();
  std::vector<Rung> rungs{{rate, width, &start}, {rate, width / kTuning.narrowing, &start}};
  Weights unfinished;
  if (schedule.leaves_rows_unread() && sigmoid) {
    unfinished = pool.blended(pool.judge().only(*sigmoid));
    sigmoid = pool.judge().count() + size_of(rungs);
    rungs.push_back({kSigmoid, schedule.sigmoid_width(training.census.rows), &unfinished});
  }
  pool.add(schedule.second_round(rungs, likeliest.noise));
  return sigmoid;
}

Choice choose_among(const Training& training, const Pool& pool, const Vector& allowed) {
  const Blend calibrated = calibrated_blend(pool.judge(), training.belief, allowed, nullptr);
  const NoisyBlends noisy =
      noisy_blends(pool.judge(), training.belief, calibrated, allowed, nullptr);
  return choose(pool.judge(), training.belief, calibrated, noisy, {});
}

// The caller has asked for the sigmoid loss of one width, so the class means only give the start.
Choice search_at_one_width(Training& training, Schedule& schedule, Pool& pool, Family earlier) {
  training.planned_visits = schedule.warm_up_visits + schedule.second_visits;
  const Vector allowed(pool.judge().count(), 0);
  const Family warm = warm_up(training, schedule, pool.last().member(0));
  const Rung rung{kSigmoid, training.options.sigma, &warm.models};
  pool.add(schedule.second_round({rung}, training.belief.noise));
  pool.add(std::move(earlier));
  return choose_among(training, pool,
                      is_blank(training.whitener()) ? Vector(pool.judge().count()) : allowed);
}

}  // namespace

// On whitened rows every direction has a spread of about 1. Sparse rows are not whitened.
double unit_of(const Training& training, const Pool& pool) {
  const Index classes = training.census.n_classes();
  if (training.census.is_sparse() && pool.judge().spreads[0] > 0) return pool.judge().spreads[0];
  return classes > 2 ? std::sqrt(2.0 / (classes - 1)) : 1;
}

Blend add_ridge_regressions(Training& training, Pool& pool, Blend calibrated, bool is_falling) {
  const Judge& judge = pool.judge();
  Index allowance = Index(kFreeWork / ridge_pass_cost(training));
  if (allowance < kUsualPasses && !is_falling) return calibrated;
  allowance = std::max<Index>(allowance, kLeastPasses);
  Index left = training.reach == Reach::sample ? kMostLocalPasses : training.rows.most_passes();
  for (Reach reach = Reach::sample; left >= kLeastPasses; reach = Reach::all_rows) {
    const double before = judge.loss(calibrated);
    Index passes = std::min(allowance, left);
    pool.add(ridge_regression(training, pool.blended(calibrated), calibrated.noise, reach, passes));
    calibrated = calibrated_blend(judge, training.belief, {}, &calibrated);
    if (!has_fallen(before, judge.loss(calibrated), passes)) break;
    left -= passes;
    allowance = std::max(allowance, std::min(kGrowth * passes, kMostEarnedPasses));
  }
  return calibrated;
}

Choice search(Training& training, Pool& pool, Family earlier) {
  const Judge& judge = pool.judge();
  const NoiseBelief& belief = training.belief;
  pool.add(class_means(training));
  Schedule schedule(training, unit_of(training, pool));
  if (training.options.sigma > 0) {
    return search_at_one_width(training, schedule, pool, std::move(earlier));
  }
  // A discriminant that beats the plain means shows that there is more to learn, as a descent does.
  const Vector plain_means =
      training.census.is_sparse() || judge.count() == 1 ? Vector{} : Vector{1, 0};
  const double loss_of_means = judge.loss(calibrated_blend(judge, belief, plain_means, nullptr));
  const bool goes_on =
      schedule.leaves_rows_unread() || training.rows_per_parameter() > kTuning.plenty / 2;
  training.planned_visits =
      schedule.warm_up_visits + schedule.first_visits + goes_on * schedule.second_visits;

  std::optional<Index> sigmoid = first_round(training, schedule, pool);
  if (is_blank(training.whitener())) return choose_among(training, pool, Vector(judge.count()));
  // A stream's model has seen far more rows than the sigmoid candidate.
  if (earlier.size() > 0) sigmoid.reset();
  pool.add(std::move(earlier));
  Blend calibrated = calibrated_blend(judge, belief, {}, nullptr);

  std::optional<NoisyBlends> first;
  if (goes_on) {
    first = noisy_blends(judge, belief, calibrated, {}, nullptr);
    const Blend likeliest = between(calibrated, first->preferred, first->weight());
    sigmoid = second_round(training, schedule, pool, likeliest, sigmoid);
    calibrated = calibrated_blend(judge, belief, {}, &calibrated);
  }
  const Index descents = judge.count();
  calibrated = add_ridge_regressions(training, pool, calibrated,
                                     has_fallen(loss_of_means, judge.loss(calibrated), 1));
  const NoisyBlends noisy = noisy_blends(judge, belief, calibrated, {}, first ? &*first : nullptr);
  Choice choice = choose(judge, belief, calibrated, noisy, sigmoid);
  if (judge.count() > descents) {
    const double unjudged_share = 1 - double(judge.labels.size()) / training.sample.size();
    lean_on_regression(judge, calibrated, judge.count() - 1, unjudged_share, choice);
  }
  return choice;
}

}  // namespace halfspaces::fitting
