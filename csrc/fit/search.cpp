#include "fit/search.hpp"

#include <cmath>
#include <numeric>

#include "fit/train/lifted.hpp"
#include "fit/train/means.hpp"
#include "fit/train/pruned.hpp"
#include "fit/train/ridge.hpp"

namespace halfspaces::fitting {
namespace {

// In standard deviations of the score. A narrow loss has false minima, so every descent starts with
// this width.
constexpr double kWarmUpWidth = 0.5;
// The narrow candidates, which fit sharp boundaries, are this many times narrower than the wide.
constexpr double kNarrowing = 4;
// With fewer rows for each parameter than this, a second round of descents would only overfit.
constexpr double kRowsForSecondRound = 25;

// The regressions stop by themselves, but at the latest after so many passes over the rows. On a
// cluster each pass is a round of tasks.
constexpr Index kMostLocalPasses = 300;
constexpr Index kMostRemotePasses = 36;

// A ridge regression gets at least kLeastPasses, and more as long as they cost under kFreeWork
// multiplications, which is a few milliseconds. If it helps, the next one may take kGrowth times as
// many, up to kMostEarnedPasses.
constexpr Index kLeastPasses = 2;
constexpr double kFreeWork = 1e8;
constexpr Index kGrowth = 4;
constexpr Index kMostEarnedPasses = 32;
// A regression that seems not to be needed is tried only if it can have the passes to converge.
constexpr Index kUsualPasses = 16;
// One that seeks a weak direction gets so many, as its held-out loss may not fall before that.
constexpr Index kSeekingPasses = 12;
// A blend that makes this share of a constant classifier's errors may have missed a weak direction.
// So may one that gets this share of some class wrong.
constexpr double kManyErrors = 0.2;
constexpr double kManyErrorsInClass = 1.0 / 3;
// A sample with fewer dense rows than this for each column may be too small to show such a
// direction.
constexpr Index kThinSample = 10;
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
CandidateGroup warm_up(const Training& training, Schedule& schedule, const Weights& means) {
  const float rate = training.census.n_classes() == 2 ? kSigmoid : kLogistic;
  return schedule.warm_up({rate, std::max(kWarmUpWidth, training.options.sigma), &means});
}

void add_first_round(Training& training, Schedule& schedule, CandidatePool& pool) {
  const Weights means = pool.last().copies_of(0);
  const CandidateGroup warm = warm_up(training, schedule, means);
  const Weights* start = &warm.models;
  const double wide = schedule.first_width();
  const double narrow = wide / kNarrowing;
  std::vector<DescentPlan> plans;
  if (training.census.n_classes() == 2) {
    plans = {{kSigmoid, wide, start, Role::guide},
             {kSigmoid, narrow, start},
             {kLogistic, narrow, start}};
  } else {
    pool.add(warm);
    // The logistic warm-up has learnt some wrong labels, so the sigmoid candidate does without it.
    plans = {{kSigmoid, wide, &means}, {float(kStartRate), narrow, start}};
  }
  plans.push_back({kLogistic, wide, start});
  pool.add(schedule.first_round(plans));
}

void add_previous_model(std::optional<Weights> previous, CandidatePool& pool) {
  if (previous) pool.add({{{"earlier", NAN, 1, Role::previous_model}}, std::move(*previous)});
}

// A stream's model has seen far more rows than the guide, which must then not pull it back.
std::optional<Index> guide_in(const CandidatePool& pool) {
  return pool.latest(Role::previous_model) ? std::nullopt : pool.latest(Role::guide);
}

// From the likeliest blend so far, under its noise, at its width and at a narrower one. If the
// guide has yet to see most rows, it goes on beside them.
void add_second_round(Schedule& schedule, CandidatePool& pool, const Blend& likeliest) {
  Weights start = pool.blended(likeliest);
  const double width = schedule.width_of(start);
  const float rate = static_cast<float>(likeliest.noise.rate);
  start.normalise();
  std::vector<DescentPlan> plans{{rate, width, &start}, {rate, width / kNarrowing, &start}};
  Weights unfinished;
  if (const std::optional<Index> guide = guide_in(pool); guide && schedule.leaves_rows_unread()) {
    unfinished = pool.blended(pool.judge().only(*guide));
    plans.push_back({kSigmoid, schedule.final_width(), &unfinished, Role::guide});
  }
  pool.add(schedule.second_round(plans, likeliest.noise));
}

// The held-out loss of the class means, while the pool holds nothing else. A discriminant, which is
// their second candidate, is left out: if it beats them, there is more to learn.
double loss_of_means(const Training& training, const Judge& judge) {
  const bool has_discriminant = !training.census.is_sparse() && judge.count() > 1;
  const Vector only_means{1, 0};
  const Vector allowed = has_discriminant ? only_means : Vector{};
  return judge.loss(calibrated_blend(judge, training.belief, allowed, nullptr));
}

// The descents miss a direction of small variance, such as the difference of two correlated
// columns, which a regression finds. It takes more dense rows than columns to show one.
bool may_lack_a_direction(const Training& training, const Judge& judge, const Blend& blend) {
  if (!training.census.is_sparse() && training.census.rows <= training.features()) return false;
  const LabelStore& labels = judge.labels;
  const std::vector<bool> is_right = judge.rightly_labelled(blend);
  const Vector& totals = judge.totals;
  Vector errors(labels.n_classes);
  for (Index i = 0; i < labels.size(); ++i) {
    if (!is_right[i]) errors[labels.classes[i]] += labels.weights[i];
  }
  for (Index k = 0; k < labels.n_classes; ++k) {
    if (errors[k] > kManyErrorsInClass * totals[k]) return true;
  }
  const double of_constant = std::accumulate(totals.begin(), totals.end(), 0.0) -
                             *std::max_element(totals.begin(), totals.end());
  return std::accumulate(errors.begin(), errors.end(), 0.0) > kManyErrors * of_constant;
}

// The latest candidate must be a regression. Returns the calibrated blend.
Blend add_variants_of_regression(const Training& training, CandidatePool& pool,
                                 const Blend& calibrated) {
  const Index before = pool.judge().count();
  const Weights& regression = pool.last().models;
  std::optional<CandidateGroup> variants[] = {pruned(regression, training.whitener()),
                                              lifted(regression, training)};
  for (std::optional<CandidateGroup>& variant : variants) {
    if (variant) pool.add(std::move(*variant));
  }
  if (pool.judge().count() == before) return calibrated;
  return calibrated_blend(pool.judge(), training.belief, {}, &calibrated);
}

bool has_thin_sample(const Training& training) {
  const Index size = training.sample.size();
  const bool is_part = size < training.census.rows;
  return is_part && !training.census.is_sparse() && size < kThinSample * training.features();
}

// Among all candidates but the first `n_barred`.
Choice choose_among(const Training& training, const CandidatePool& pool, Index n_barred) {
  const Vector allowed(n_barred, 0);
  const Blend calibrated = calibrated_blend(pool.judge(), training.belief, allowed, nullptr);
  const NoisyBlends noisy =
      noisy_blends(pool.judge(), training.belief, calibrated, allowed, nullptr);
  return choose(pool.judge(), training.belief, calibrated, noisy, {});
}

// With every candidate barred, only the classes' shares are left.
Choice constant_choice(const Training& training, const CandidatePool& pool) {
  return choose_among(training, pool, pool.judge().count());
}

// The caller has asked for the sigmoid loss of one width, so the class means only give the start.
// One thorough round follows the warm-up.
Choice search_at_one_width(Training& training, Schedule& schedule, CandidatePool& pool,
                           std::optional<Weights> previous) {
  schedule.expect(Rounds::second_only);
  const Index n_means = pool.judge().count();
  const CandidateGroup warm = warm_up(training, schedule, pool.last().copies_of(0));
  const DescentPlan plan{kSigmoid, training.options.sigma, &warm.models};
  pool.add(schedule.second_round({plan}, training.belief.noise));
  add_previous_model(std::move(previous), pool);
  if (is_blank(training.whitener())) return constant_choice(training, pool);
  return choose_among(training, pool, n_means);
}

}  // namespace

// On whitened rows every direction has a spread of about 1. Sparse rows are not whitened.
double unit_of(const Training& training, const CandidatePool& pool) {
  const Index classes = training.census.n_classes();
  if (training.census.is_sparse() && pool.judge().spreads[0] > 0) return pool.judge().spreads[0];
  return classes > 2 ? std::sqrt(2.0 / (classes - 1)) : 1;
}

Blend add_ridge_regressions(Training& training, CandidatePool& pool, Blend calibrated,
                            bool is_falling) {
  const Judge& judge = pool.judge();
  const bool is_seeking = may_lack_a_direction(training, judge, calibrated);
  Index allowance = Index(kFreeWork / ridge_pass_cost(training));
  if (allowance < kUsualPasses && !is_falling && !is_seeking) return calibrated;
  allowance = std::max(allowance, is_seeking ? kSeekingPasses : kLeastPasses);
  const bool is_local = training.reach == Reach::sample || training.rows.at_hand();
  Index left = is_local ? kMostLocalPasses : kMostRemotePasses;
  for (Reach reach = Reach::sample; left >= kLeastPasses; reach = Reach::all_rows) {
    const double before = judge.loss(calibrated);
    Index passes = std::min(allowance, left);
    pool.add(ridge_regression(training, pool.blended(calibrated), calibrated.noise, reach, passes));
    calibrated = calibrated_blend(judge, training.belief, {}, &calibrated);
    left -= passes;
    if (has_fallen(before, judge.loss(calibrated), passes)) {
      allowance = std::max(allowance, std::min(kGrowth * passes, kMostEarnedPasses));
    } else if (reach == Reach::sample && is_seeking && has_thin_sample(training)) {
      allowance = kSeekingPasses;
    } else {
      break;
    }
  }
  return is_seeking ? add_variants_of_regression(training, pool, calibrated) : calibrated;
}

Choice search(Training& training, CandidatePool& pool, std::optional<Weights> previous) {
  const Judge& judge = pool.judge();
  const NoiseBelief& belief = training.belief;
  pool.add(class_means(training));
  Schedule schedule(training, unit_of(training, pool));
  if (training.options.sigma > 0) {
    return search_at_one_width(training, schedule, pool, std::move(previous));
  }
  const double first_loss = loss_of_means(training, judge);
  const bool has_second_round =
      schedule.leaves_rows_unread() || training.rows_per_parameter() > kRowsForSecondRound;
  schedule.expect(has_second_round ? Rounds::both : Rounds::first_only);

  add_first_round(training, schedule, pool);
  if (is_blank(training.whitener())) return constant_choice(training, pool);
  add_previous_model(std::move(previous), pool);
  Blend calibrated = calibrated_blend(judge, belief, {}, nullptr);

  std::optional<NoisyBlends> early;
  if (has_second_round) {
    early = noisy_blends(judge, belief, calibrated, {}, nullptr);
    add_second_round(schedule, pool, between(calibrated, early->preferred, early->weight()));
    calibrated = calibrated_blend(judge, belief, {}, &calibrated);
  }

  const bool is_falling = has_fallen(first_loss, judge.loss(calibrated), 1);
  calibrated = add_ridge_regressions(training, pool, calibrated, is_falling);

  const NoisyBlends noisy = noisy_blends(judge, belief, calibrated, {}, early ? &*early : nullptr);
  Choice choice = choose(judge, belief, calibrated, noisy, guide_in(pool));
  if (const std::optional<Index> regression = pool.latest(Role::regression)) {
    // The regression takes over as far as it is more accurate, or rows went unjudged.
    const bool fits_labels = belief.kind != NoiseBelief::estimated && belief.noise.matrix.empty();
    if (fits_labels) defer_to_regression(judge, *regression, choice.model);
    const double unjudged_share = 1 - double(judge.labels.size()) / training.sample.size();
    lean_on_regression(judge, calibrated, *regression, unjudged_share, choice);
  }
  return choice;
}

}  // namespace halfspaces::fitting
