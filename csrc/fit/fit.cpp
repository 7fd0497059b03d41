// What is minimised. With p = softmax(scores) the chance of each true class, and T[i][j] the chance
// that class i is labelled j, a row's loss is
//
//   -log sum_i p[i] T[i][label].
//
// With T = I this is the logistic loss. As T tends to uniform it becomes the sigmoid loss
// 1 - p[label], which stops pulling on rows that lie far on the wrong side. Candidates from all
// along that range are trained on whitened rows, each in a copy that ignores a fold of them. The
// same loss, on the rows that they ignored, then fits a blend of their scores together with T. The
// blend is linear, so it is the model, and it is already calibrated.
#include "fit/fit.hpp"

#include <cmath>

#include "fit/train/descent.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

// Among many classes the sigmoid loss can lose one, so those warm up with the logistic loss.
Family warm_up(const Training& training, Schedule& schedule, const Weights& means) {
  const float rate = training.census.n_classes() == 2 ? kSigmoid : kLogistic;
  return schedule.warm_up({rate, std::max(kTuning.warm_up_width, training.options.sigma), &means});
}

void first_round(Training& training, Schedule& schedule, Pool& pool, SelectOptions& options) {
  const Weights means = pool.last().member(0);
  const Family warm = warm_up(training, schedule, means);
  const Weights* start = &warm.models;
  const double wide = schedule.sigmoid_width(schedule.first_visits),
               narrow = wide / kTuning.narrowing;
  std::vector<Rung> rungs;
  if (training.census.n_classes() == 2) {
    options.sigmoid = pool.judge().count();
    rungs = {{kSigmoid, wide, start}, {kSigmoid, narrow, start}, {kLogistic, narrow, start}};
  } else {
    // The logistic warm-up has learnt some wrong labels, which the sigmoid candidate is spared.
    pool.add(warm);
    rungs = {{kSigmoid, wide, &means}, {float(kTuning.start_rate), narrow, start}};
  }
  rungs.push_back({kLogistic, wide, start});
  pool.add(schedule.first_round(rungs));
  if (!ridge_is_affordable(training)) return;
  // The last rung is logistic, and near the answer.
  Weights near = pool.last().member(size_of(rungs) - 1);
  for (float& weight : near.values)
    weight *= static_cast<float>(kTuning.start_steepness / schedule.unit);
  pool.add(ridge_regressions(training, near));
}

// From the best blend so far, under its noise model, at its width and at a narrower one. If the
// sigmoid candidate has yet to see most rows, it goes on beside them.
void second_round(Training& training, Schedule& schedule, Pool& pool, const Selected& best,
                  SelectOptions& options) {
  const Blend likeliest = best.likeliest();
  Weights start = pool.blended(likeliest), sigmoid;
  const double width = schedule.width_of(start);
  const float rate = static_cast<float>(likeliest.noise.rate);
  start.normalise();
  std::vector<Rung> rungs{{rate, width, &start}, {rate, width / kTuning.narrowing, &start}};
  if (schedule.leaves_rows_unread() && options.sigmoid >= 0) {
    sigmoid = pool.blended(pool.judge().only(options.sigmoid));
    options.sigmoid = pool.judge().count() + size_of(rungs);
    rungs.push_back({kSigmoid, schedule.sigmoid_width(training.census.rows), &sigmoid});
  }
  pool.add(schedule.second_round(rungs, likeliest.noise));
}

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

void check_options(const FitOptions& options) {
  if (options.sigma != 0 && !(options.sigma >= 1e-5 && options.sigma <= 1e5)) {
    throw Error(Errc::invalid_argument, "sigma must be 0, to search, or in [1e-5, 1e5]");
  }
}

// On whitened rows every direction has a spread of about 1. Sparse rows are not whitened.
double unit_of(const Training& training, const Pool& pool) {
  const Index classes = training.census.n_classes();
  if (training.census.is_sparse() && pool.judge().spreads[0] > 0) return pool.judge().spreads[0];
  return classes > 2 ? std::sqrt(2.0 / (classes - 1)) : 1;
}

Selected search(Training& training, Pool& pool, Family earlier) {
  const double sigma = training.options.sigma;
  pool.add(class_means(training));
  Schedule schedule(training, unit_of(training, pool));
  const bool goes_on = sigma == 0 && (schedule.leaves_rows_unread() ||
                                      training.rows_per_parameter() > kTuning.plenty / 2);
  training.planned_visits =
      schedule.warm_up_visits + schedule.first_visits + goes_on * schedule.second_visits;

  SelectOptions options;
  options.allow_noise = !training.folds.is_counted;
  options.gain_of_a_curve = [&](const Blend& clean) { return pool.gain_of_a_curve(clean); };
  if (sigma > 0) {
    options.allowed.assign(pool.judge().count(), 0);
    const Family warm = warm_up(training, schedule, pool.last().member(0));
    pool.add(schedule.second_round({{kSigmoid, sigma, &warm.models}}, {}));
  } else {
    first_round(training, schedule, pool, options);
  }
  // If no column varies, the copies of a candidate differ only by chance.
  const Vector& variances = training.whitener().variances;
  const bool is_blank = *std::max_element(variances.begin(), variances.end()) == 0;
  if (is_blank) options.allowed.assign(pool.judge().count(), 0);
  if (earlier.size() > 0) options.sigmoid = -1, pool.add(std::move(earlier));
  options.is_last = !goes_on || is_blank;
  const Selected first = select(pool.judge(), options);
  if (options.is_last) return first;
  second_round(training, schedule, pool, first, options);
  options.earlier = &first, options.is_last = true;
  return select(pool.judge(), options);
}

Model lifted(const Weights& weights, const Whitener& whitener, const Weighting& weighting,
             const Noise& noise) {
  const Indices& numbers = weighting.numbers;
  const Index classes = size_of(numbers), present = std::max<Index>(weights.heads, 2);
  Model model;
  model.n_classes = classes, model.n_features = whitener.n_columns;
  const Linear own = whitener.lift(weights);
  model.coef.resize(weights.heads * whitener.n_columns), model.intercept = own.intercept;
  for (Index h = 0, at = 0; h < weights.heads; ++h) {
    for (Index j : own.columns) model.coef[h * whitener.n_columns + j] = own.coef[at++];
  }
  model.coef = with_absent(std::move(model.coef), numbers, weights.heads, 1, 0.0);
  model.intercept = with_absent(model.intercept, numbers, weights.heads, 1, kAbsentScore);
  model.noise.rate = noise.rate;
  if (noise.matrix.empty()) return model;
  // Weighting the labels has scaled the matrix's columns.
  model.noise.matrix = dense_matrix({}, classes);
  for (Index i = 0; i < classes; ++i) {
    if (numbers[i] < 0) continue;
    Vector row(classes);
    double total = 0;
    for (Index j = 0; j < classes; ++j) {
      if (numbers[j] >= 0)
        total += row[j] = noise.matrix[numbers[i] * present + numbers[j]] / weighting.factors[j];
    }
    for (Index j = 0; j < classes; ++j)
      model.noise.matrix[i * classes + j] = static_cast<float>(row[j] / total);
  }
  return model;
}

Model finished(const Training& training, const Pool& pool, const Selected& chosen) {
  const Weights weights = pool.final_model(chosen.blend);
  Model model = lifted(weights, training.whitener(), training.census.weighting, chosen.blend.noise);
  model.noise_weight = chosen.noise_weight, model.candidates = pool.describe(chosen.blend);
  model.held_out = training.folds.count > 0, model.n_rows = training.census.rows;
  model.is_constant = predicts_one_class(training, weights);
  return model;
}

Model fit(Rows& rows, const FitOptions& options, const Execution& how) {
  check_options(options);
  Training training(rows, options, options.out_of_fold ? HoldOut::every_row : HoldOut::enough, {},
                    how);
  Pool pool(training);
  const Selected chosen = search(training, pool, {});
  Model model = finished(training, pool, chosen);
  if (options.out_of_fold) {
    std::vector<float> scores = rows.own_scores(training, pool.blended(chosen.blend));
    const Index heads = training.census.heads(), n = size_of(scores) / heads;
    model.out_of_fold = with_absent(std::move(scores), training.census.weighting.numbers, heads, n,
                                    float{kAbsentScore});
  }
  if (options.progress) options.progress(1);
  return model;
}

Selected calibrate(const Features& scores, const FitTargets& targets, const Execution& how) {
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
  Judge judge(sample.labels, 1, true, how);
  judge.add(by_head);
  return select(judge, {});
}

}  // namespace halfspaces::fitting
