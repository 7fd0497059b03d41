#include "fit/blend/pool.hpp"

#include <cmath>
#include <numeric>

#include "fit/train/descent.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

std::vector<Indices> judging_positions(const Training& training) {
  const Index count = training.folds.count;
  const double most = count == 1 ? HUGE_VAL : 2 * judging_rows(training.census.n_classes());
  std::vector<Indices> folds(std::max<Index>(count, 1));
  // Of many rows a part is enough, but a rare class needs all of its own.
  Vector room(training.census.n_classes());
  for (Index k = 0; k < size_of(room); ++k) {
    room[k] =
        std::max(most * training.census.counts[k] / training.census.rows, most / size_of(room) / 2);
  }
  const LabelStore& labels = training.batch.labels;
  std::vector<bool> chosen(labels.size());
  for (Index i : training.sample.shuffled) {
    chosen[i] = count == 0 || (labels.folds[i] >= 0 && room[labels.classes[i]]-- > 0);
  }
  for (Index i = 0; i < labels.size(); ++i) {
    if (chosen[i]) folds[std::max(labels.folds[i], 0)].push_back(i);
  }
  return folds;
}

Indices joined(const std::vector<Indices>& parts) {
  Indices all;
  for (const Indices& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// Weighted so that each class has the share that it has among all rows.
LabelStore judging_labels(const Training& training, const Indices& positions) {
  LabelStore labels = training.batch.labels.picked(positions);
  Vector totals(labels.n_classes);
  for (Index i : positions)
    totals[training.sample.labels.classes[i]] += training.sample.labels.weights[i];
  for (Index i = 0; i < labels.size(); ++i) {
    const double factor = training.census.shares[labels.classes[i]] / totals[labels.classes[i]];
    labels.weights[i] = float(labels.weights[i] * factor),
    labels.damped[i] = float(labels.damped[i] * factor);
  }
  return labels;
}

// Rows that the candidates have seen flatter them, the more so the fewer there are to a parameter.
double independence_of(const Training& training) {
  const double plain = training.folds.worth / training.census.effective_rows,
               rows = training.rows_per_parameter();
  return training.folds.count > 0 ? plain : plain * rows / (rows + 1);
}

// Each value's rank, through a close approximation of the inverse normal distribution.
void write_normal_scores(const Dense& values, Index column, Dense& out, Index to) {
  const Index n = values.rows;
  std::vector<std::pair<float, std::int32_t>> sorted(n);
  for (Index i = 0; i < n; ++i) sorted[i] = {values[i][column], std::int32_t(i)};
  std::sort(sorted.begin(), sorted.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  for (Index first = 0, end; first < n; first = end) {
    for (end = first + 1; end < n && sorted[end].first == sorted[first].first;) ++end;
    const float p = float(first + end) / float(2 * n);
    const float score = 4.91f * (std::pow(p, 0.14f) - std::pow(1 - p, 0.14f));  // Tukey's.
    for (Index at = first; at < end; ++at) out[sorted[at].second][to] = score;
  }
}

}  // namespace

Pool::Pool(Training& training)
    : training_(training),
      folds_(judging_positions(training)),
      positions_(joined(folds_)),
      judge_(judging_labels(training, positions_), independence_of(training),
             training.options.fit_intercept, training.how) {}

void Pool::add(Family family) {
  const Index n = size_of(positions_), width = family.size() * family.models.heads;
  std::vector<float> scores(width * n);
  for (Index copy = 0, first = 0; copy < size_of(folds_); first += size_of(folds_[copy++])) {
    Indices own(family.size());
    std::iota(own.begin(), own.end(), copy * family.size());
    const bool as_is = family.models.count == family.size() && !training_.pending();
    Weights picked;
    if (!as_is) picked = family.models.picked(own);
    if (training_.pending()) picked = training_.for_blocks(picked);
    const Index rows = size_of(folds_[copy]);
    const std::vector<float> part =
        scores_of(training_.batch, folds_[copy], as_is ? family.models : picked, training_.how);
    for (Index c = 0; c < width; ++c)
      std::copy_n(part.data() + c * rows, rows, scores.data() + c * n + first);
  }
  judge_.add(scores);
  families_.push_back(std::move(family));
}

Weights Pool::combined(const Blend& blend, const Indices& to, double share) const {
  Weights sum(training_.features(), *std::max_element(to.begin(), to.end()) + 1, judge_.heads());
  Index first = 0;
  for (const Family& family : families_) {
    Indices targets, sources;
    Vector factors;
    for (Index m = 0; m < family.models.count; ++m) {
      const Index c = first + m % family.size(), target = to[m / family.size()];
      if (target < 0 || c >= size_of(blend.slopes) || blend.slopes[c] == 0) continue;
      targets.push_back(target), sources.push_back(m), factors.push_back(share * blend.slopes[c]);
    }
    sum.add(family.models, targets, sources, factors);
    first += family.size();
  }
  for (Index at = 0; at < sum.width(); ++at) sum.bias()[at] += float(blend.offsets[at % sum.heads]);
  return sum;
}

Weights Pool::blended(const Blend& blend) const {
  Indices to(training_.copies.size());
  std::iota(to.begin(), to.end(), 0);
  return combined(blend, to, 1);
}

Weights Pool::final_model(const Blend& blend) const {
  const bool has_own = training_.copies.back() < 0;
  Indices to(training_.copies.size(), has_own ? -1 : 0);
  to.back() = 0;
  return combined(blend, to, has_own ? 1 : 1.0 / size_of(to));
}

std::vector<Candidate> Pool::describe(const Blend& blend) const {
  std::vector<Candidate> all;
  double total = 0;
  for (const Family& family : families_) {
    for (Index k = 0; k < family.size(); ++k) {
      const Index c = size_of(all);
      const double sigma =
          std::isnan(family.sigma[k]) ? 1 / std::max(judge_.spreads[c], 1e-3) : family.sigma[k];
      all.push_back(
          {family.losses[k], sigma, judge_.errors[c], blend.slopes[c] * judge_.spreads[c]});
      total += all.back().share;
    }
  }
  for (Candidate& each : all) each.share = total > 0 ? each.share / total : 1.0 / size_of(all);
  return all;
}

double Pool::gain_of_a_curve(const Blend& blend) const {
  const Whitener& by = training_.whitener();
  const Index n = size_of(positions_), heads = judge_.heads();
  Indices chosen;
  for (Index j = 0; j < by.filled(); ++j) {
    if (by.skew[j] > kTuning.skewed) chosen.push_back(j);
  }
  if (chosen.empty() || heads > kTuning.matrix_classes) return 0;
  const Weights model = by.rotation.before(final_model(blend));
  Vector effects(by.filled());
  for (Index j : chosen) {
    for (Index h = 0; h < heads; ++h) effects[j] += by.skew[j] * std::fabs(model.at(j, 0, h));
  }
  std::stable_sort(chosen.begin(), chosen.end(),
                   [&](Index a, Index b) { return effects[a] > effects[b]; });
  chosen.resize(std::min(size_of(chosen), Index(kTuning.skewed_columns)));
  Indices columns;
  for (Index j : chosen) columns.push_back(by.column(j));

  // The features are the blend's scores, those columns, and their normal scores.
  const Vector values =
      training_.sample.table.X.columns(selection_of(training_.sample.rows_at(positions_)), columns);
  const Index bent = size_of(chosen), width = heads + 2 * bent;
  Dense features(n, width);
  for (Index k = 0; k < bent; ++k) {
    for (Index i = 0, j = chosen[k]; i < n; ++i) {
      features[i][heads + k] = float(std::clamp(
          (values[i * bent + k] - by.centre[j]) * by.factor[j], -by.limit[j], by.limit[j]));
    }
    write_normal_scores(features, heads + k, features, heads + bent + k);
  }
  RidgeProblem problem{{Vector(width + 1, 1 / judge_.worth)},
                       Vector(width + 1, 0.1),
                       10 * kTuning.tolerance / judge_.worth,
                       {}};
  const std::vector<float> logits = judge_.logits(blend);
  const float spread = static_cast<float>(std::max(judge_.spread(blend), 1e-3));
  Weights models(width, 1, heads);
  for (Index h = 0; h < heads; ++h) {
    for (Index i = 0; i < n; ++i) features[i][h] = logits[h * n + i] / spread;
    models.at(h, 0, h) = spread, problem.penalties[0][h] = 0;
  }
  problem.penalties[0][width] = 0;
  double first = NAN;
  problem.gradients = [&](Weights& trial, const Indices&) {
    double loss;
    Weights slopes(width, 1, heads);
    sum_gradients({n, width, features[0]}, judge_.labels.view(judge_.labels.weights),
                  Losses{}.of(trial), {&loss, slopes.values.data(), slopes.bias()}, training_.how);
    for (float& slope : slopes.values) slope /= static_cast<float>(judge_.worth);
    trial = std::move(slopes);
    if (std::isnan(first)) first = loss;
    return Vector{loss / judge_.worth};
  };
  const double least = solve_ridge(problem, models)[0] * judge_.worth;
  // By Akaike's criterion, each new parameter must earn a nat.
  const Index scores = judge_.labels.n_classes - 1;
  return std::max(first - least - (scores * (2 * bent + scores) - 1), 0.0);
}

}  // namespace halfspaces::fitting
