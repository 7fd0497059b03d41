// What is minimised. With p = softmax(scores) the chance of each true class, and T[i][j] the chance
// that class i is labelled j, a row's loss is
//
//   -log sum_i p[i] T[i][label].
//
// With T = I this is the logistic loss. As T tends to uniform it becomes the sigmoid loss
// 1 - p[label], which stops pulling on rows that lie far on the wrong side. Candidates from all
// along that range are trained on whitened rows, each in a copy that ignores a fold of them. The
// same loss, on the rows that they ignored, then fits a blend of their scores. The blend is linear,
// so it is the model, and it is already calibrated.
#include "fit/fit.hpp"

#include <cmath>

#include "fit/far_values.hpp"
#include "fit/train/descent.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

// Scores of the fit's classes as those of the caller's, of which some may have had no weight.
template <class T>
std::vector<T> with_absent(std::vector<T> values, const Indices& numbers, Index heads, Index outer,
                           T filler) {
  const Index classes = size_of(numbers), inner = size_of(values) / heads / outer;
  if (*std::min_element(numbers.begin(), numbers.end()) >= 0) return values;
  std::vector<T> all(outer * classes * inner, filler);
  for (Index at = 0; at < size_of(all); ++at) {
    const Index k = numbers[at / inner % classes],
                place = at / inner / classes * heads * inner + at % inner;
    if (k >= 0) all[at] = heads == 1 ? values[place] * (T(k) - T(0.5)) : values[place + k * inner];
  }
  return all;
}

HoldOut hold_out_for(const FitOptions& options) {
  if (options.out_of_fold) return HoldOut::every_row;
  const Vector& stated = options.noise_matrix;
  const bool has_open_entries =
      std::any_of(stated.begin(), stated.end(), [](double entry) { return std::isnan(entry); });
  return options.estimate_noise || has_open_entries ? HoldOut::plenty : HoldOut::enough;
}

bool predicts_one_class(const Training& training, const Weights& model) {
  const Weights plain = training.for_blocks(model);
  Index first = -1;
  for (const double count : {kTuning.few_rows, double(training.sample.size())}) {
    const Indices rows = training.sample.some(count);
    const std::vector<float> scores = scores_of(training.batch, rows, plain, training.how);
    for (Index i = 0, n = size_of(rows); i < n; ++i) {
      Index top = model.heads == 1 && scores[i] >= 0;
      for (Index h = 1; h < model.heads; ++h)
        top = scores[h * n + i] > scores[top * n + i] ? h : top;
      if (first >= 0 && top != first) return false;
      first = top;
    }
  }
  return true;
}

}  // namespace

void check_options(const FitOptions& options, Index n_classes, bool has_soft_targets) {
  if (options.sigma != 0 && !(options.sigma >= 1e-5 && options.sigma <= 1e5)) {
    throw Error(Errc::invalid_argument, "sigma must be 0, to search, or in [1e-5, 1e5]");
  }
  if (options.noise_matrix.empty()) return;
  if (options.estimate_noise) {
    throw Error(Errc::invalid_argument,
                "noise_matrix and estimate_noise were both given; give one");
  }
  if (has_soft_targets) {
    throw Error(Errc::invalid_argument,
                "noise_matrix describes labels, and cannot be used with soft targets");
  }
  check_noise_matrix(options.noise_matrix, n_classes);
}

Model lifted(const Weights& weights, const Whitener& whitener, const Weighting& weighting) {
  const Indices& numbers = weighting.numbers;
  const Index classes = size_of(numbers);
  Model model;
  model.n_classes = classes, model.n_features = whitener.n_columns;
  const Linear own = whitener.lift(weights);
  model.coef.resize(weights.heads * whitener.n_columns), model.intercept = own.intercept;
  for (Index h = 0, at = 0; h < weights.heads; ++h) {
    for (Index j : own.columns) model.coef[h * whitener.n_columns + j] = own.coef[at++];
  }
  model.coef = with_absent(std::move(model.coef), numbers, weights.heads, 1, 0.0);
  model.intercept = with_absent(model.intercept, numbers, weights.heads, 1, kAbsentScore);
  return model;
}

Model finished(const Training& training, const Pool& pool, const Choice& chosen) {
  const Weighting& weighting = training.census.weighting;
  const Weights weights = pool.final_model(chosen.model);
  Model model = lifted(weights, training.whitener(), weighting);
  model.noise = in_callers_terms(chosen.model.noise, weighting, training.options.noise_matrix);
  model.noise_weight = chosen.noise_weight;
  model.candidates = pool.describe(chosen.model);
  model.held_out = training.folds.count > 0 && !training.folds.splits_groups;
  model.is_counted = training.folds.is_counted;
  model.n_rows = training.census.rows;
  model.is_constant = predicts_one_class(training, weights);
  return model;
}

Model fit(Rows& rows, const FitOptions& options, const Execution& how) {
  const Prepared prepared(rows, options, hold_out_for(options), how);
  Scaling scaling = choose_scaling(prepared);
  Training training(prepared, std::move(scaling.whitener), Reach::all_rows);
  Pool pool(training, scaling.judged);
  const Choice chosen = search(training, pool, {});
  Model model = finished(training, pool, chosen);
  model.costly_codes = std::move(scaling.costly_codes);
  if (options.out_of_fold) {
    std::vector<float> scores = rows.own_scores(training, pool.blended(chosen.model));
    const Index heads = training.census.heads(), n = size_of(scores) / heads;
    model.out_of_fold = with_absent(std::move(scores), training.census.weighting.numbers, heads, n,
                                    float{kAbsentScore});
  }
  if (options.progress) options.progress(1);
  return model;
}

Calibration calibrate(const Features& scores, const FitTargets& targets, const FitOptions& options,
                      const Execution& how) {
  scores.checked(how);
  LocalRows all(Table(scores, targets, {}), how);
  const Census census = take_census(all, {});
  if (census.n_classes() != targets.n_classes || scores.cols() != census.heads()) {
    throw Error(Errc::invalid_argument, "the scores do not match the classes");
  }
  Vector shares;
  const double enough = 2 * judging_rows(census.n_classes());
  for (double count : census.counts)
    shares.push_back(enough / std::min<double>(census.rows, 2 * count * census.n_classes()));
  const Sample sample(all.sample(shares, 0), census, 0, how);
  std::vector<float> by_head(census.heads() * sample.size());
  scores.each_row(selection_of(sample.rows), [&](Index i, const auto* row) {
    for (Index h = 0; h < census.heads(); ++h)
      by_head[h * sample.size() + i] = static_cast<float>(row[h]);
  });
  Judge judge(sample.labels, {}, how);
  judge.add(by_head);
  const NoiseBelief belief = read_belief(options, census.weighting, false);
  const Blend calibrated = calibrated_blend(judge, belief, {}, nullptr);
  return {calibrated, noisy_blends(judge, belief, calibrated, {}, nullptr)};
}

}  // namespace halfspaces::fitting
