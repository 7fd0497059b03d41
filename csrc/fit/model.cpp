#include "fit/model.hpp"

#include "fit/train/descent.hpp"

namespace halfspaces::fitting {
namespace {

// Most models show on so many rows that they predict more than one class.
constexpr double kGlimpseRows = 128;

// Takes row-major (outer, heads, inner) values for the fit's classes, and returns them for the
// caller's classes. A class that had no weight gets the filler. If only two had weight, their one
// score is split between them.
template <class T>
std::vector<T> with_absent(std::vector<T> values, const Weighting& weighting, Index heads,
                           Index outer, T filler) {
  const Indices& numbers = weighting.numbers;
  if (*std::min_element(numbers.begin(), numbers.end()) >= 0) return values;
  const Index inner = size_of(values) / heads / outer;
  std::vector<T> all;
  for (Index o = 0; o < outer; ++o) {
    const T* own = &values[o * heads * inner];
    for (Index k : numbers) {
      for (Index i = 0; i < inner; ++i) {
        if (k < 0) {
          all.push_back(filler);
        } else {
          all.push_back(heads == 1 ? own[i] * (T(k) - T(0.5)) : own[k * inner + i]);
        }
      }
    }
  }
  return all;
}

bool predicts_one_class(const Training& training, const Weights& model) {
  const Weights plain = training.for_blocks(model);
  Index first = -1;
  for (const double count : {kGlimpseRows, double(training.sample.size())}) {
    const Indices rows = training.sample.some(count);
    const std::vector<float> scores = scores_of(training.batch, rows, plain, training.how);
    for (Index i = 0, n = size_of(rows); i < n; ++i) {
      Index top = model.heads == 1 && scores[i] >= 0;
      for (Index h = 1; h < model.heads; ++h) {
        top = scores[h * n + i] > scores[top * n + i] ? h : top;
      }
      if (first >= 0 && top != first) return false;
      first = top;
    }
  }
  return true;
}

Model in_callers_units(const Weights& weights, const Whitener& whitener,
                       const Weighting& weighting) {
  const Linear own = whitener.lift(weights);
  Vector coef = zeros<double>(weights.heads * whitener.n_columns);
  for (Index h = 0, at = 0; h < weights.heads; ++h) {
    for (Index j : own.columns) coef[h * whitener.n_columns + j] = own.coef[at++];
  }
  Model model;
  model.n_classes = size_of(weighting.numbers);
  model.n_features = whitener.n_columns;
  model.coef = with_absent(std::move(coef), weighting, weights.heads, 1, 0.0);
  model.intercept = with_absent(own.intercept, weighting, weights.heads, 1, kAbsentScore);
  return model;
}

}  // namespace

Model finished(const Training& training, const CandidatePool& pool, const Choice& chosen) {
  const Weighting& weighting = training.census.weighting;
  const Weights weights = pool.final_model(chosen.model);
  Model model = in_callers_units(weights, training.whitener(), weighting);
  model.noise = in_callers_terms(chosen.model.noise, weighting, training.options.noise_matrix);
  model.noise_weight = chosen.noise_weight;
  model.candidates = pool.describe(chosen.model);
  model.held_out = training.folds.count > 0 && !training.folds.splits_groups;
  model.is_counted = training.folds.is_counted;
  model.n_rows = training.census.rows;
  model.is_constant = predicts_one_class(training, weights);
  return model;
}

std::vector<float> out_of_fold_scores(const Training& training, const CandidatePool& pool,
                                      const Choice& chosen) {
  const Table& table = *training.rows.at_hand();
  const Weights copies = training.for_blocks(pool.blended(chosen.model));
  const Index heads = copies.heads;
  std::vector<float> all = zeros<float>(table.X.rows() * heads);
  const auto score = [&](const LabelledBlock& batch, const Indices& rows) {
    std::vector<Indices> by_fold(copies.count);
    for (Index i = 0; i < size_of(rows); ++i) {
      by_fold[std::max(batch.labels.folds[i], 0)].push_back(i);
    }
    for (Index copy = 0; copy < copies.count; ++copy) {
      const Indices& unseen = by_fold[copy];
      const std::vector<float> scores =
          scores_of(batch, unseen, copies.picked({copy}), training.how);
      for (Index i = 0; i < size_of(unseen); ++i) {
        for (Index h = 0; h < heads; ++h) {
          all[rows[unseen[i]] * heads + h] = scores[h * size_of(unseen) + i];
        }
      }
    }
  };
  if (training.sample.is_whole) {
    score(training.batch, training.sample.rows);
  } else {
    each_block(table, *training.reader, training.how, score);
  }
  return with_absent(std::move(all), training.census.weighting, heads, table.X.rows(),
                     float{kAbsentScore});
}

}  // namespace halfspaces::fitting
