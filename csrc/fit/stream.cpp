#include "fit/stream.hpp"

#include <cmath>
#include <numeric>

#include "fit/far_values.hpp"
#include "fit/train/descent.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {
namespace {

constexpr Index kCopies = Tuning::folds + 1;

// With weights of 0 for the features that are new.
void widen(Weights& models, Index features) {
  models.values.insert(models.values.begin() + models.features * models.width(),
                       (features - models.features) * models.width(), 0);
  models.features = features;
}

}  // namespace

void Online::check() const {
  const Whitener& by = whitener;
  const Index scaled = size_of(by.factor), classes = std::max<Index>(mean.heads, 2);
  const auto within = [](const auto& values, double low, double high) {
    return std::all_of(values.begin(), values.end(),
                       [&](double x) { return x >= low && x < high; });
  };
  const auto holds_copies = [&](const Weights& models) {
    return models.features == by.features() && models.count == kCopies &&
           models.heads == mean.heads &&
           size_of(models.values) == (models.features + 1) * models.width() &&
           within(models.values, -1e30, 1e30);
  };
  const Dense& basis = by.rotation.basis;
  const bool rotates =
      basis.rows == size_of(by.rotation.scales) && basis.rows <= by.filled() &&
      (basis.rows == 0 || (basis.cols == by.filled() && by.rotation.width() == basis.cols)) &&
      size_of(basis.values) == basis.rows * (basis.rows ? basis.cols : 0);
  const bool scales =
      scaled > 0 && size_of(by.limit) >= by.filled() && by.filled() <= scaled &&
      by.squared_norm >= 1 &&
      (by.is_sparse ? size_of(by.columns) == scaled
                    : by.filled() == scaled && by.n_columns == scaled && by.columns.empty()) &&
      within(by.columns, 0, by.n_columns) && by.n_columns < (Index{1} << 31);
  const bool labels = losses.class_factors.empty() && within(numbers, -1, classes) &&
                      std::count(numbers.begin(), numbers.end(), classes - 1) == 1 &&
                      mean.heads == scores_per_model(classes) && size_of(losses.rates) == kCopies &&
                      size_of(losses.held_out) == kCopies &&
                      (losses.matrix.empty() || size_of(losses.matrix) == classes * classes);
  if (!(rotates && scales && labels && holds_copies(current) && holds_copies(mean) &&
        size_of(norms) == kCopies)) {
    throw Error(Errc::invalid_argument, "the parts of the stream's model do not agree");
  }
}

Linear Online::copies(Index count) const {
  Indices chosen(count);
  std::iota(chosen.begin(), chosen.end(), kCopies - count);
  Weights steep = mean.picked(chosen);
  steep.normalise({norms.end() - count, norms.end()});
  return whitener.lift(steep);
}

void Online::advance(const Table& batch, double n_rows, const FitOptions& options,
                     const Execution& how) {
  if (batch.X.cols() != whitener.n_columns || batch.targets.n_classes != size_of(numbers)) {
    throw Error(Errc::invalid_argument, "the batch does not match the stream");
  }
  Indices rows = batch.rows(), occurring;
  rows.erase(std::remove_if(rows.begin(), rows.end(),
                            [&](Index i) { return numbers[batch.targets.classes[i]] < 0; }),
             rows.end());
  if (whitener.is_sparse) {
    batch.X.each_entry(
        selection_of(rows),
        [&](Index, Index j, double) {
          if (whitener.places[j] < 0) occurring.push_back(j);
        },
        [](Index) {});
    whitener.extend(occurring);
    widen(current, whitener.features()), widen(mean, whitener.features());
  }
  // Nothing here stops short or slows down, so the step is the cautious one, and falls as 1 / rows.
  const double step =
      sigma * std::min(kTuning.pace * sigma / whitener.squared_norm, kTuning.most_travel / n_rows);
  Stage stage{losses, Vector(kCopies, sigma), Vector(kCopies, step),
              0,      options.fit_intercept,  options.seed};
  // The mean sees the iterate only after each window of rows, which must repay a pass over both.
  const double worthwhile = size_of(mean.values) / whitener.squared_norm / kCopies;
  const double window =
      std::max({n_rows / kTuning.recency / kTuning.recency, 4 * kTuning.few_rows, worthwhile});
  const Index windows = Index(std::ceil(size_of(rows) / std::min(window, kTuning.sample_rows)));
  const FoldFinder finder(rule);
  const Weighting weighting{1, Vector(numbers.size(), 1), numbers};
  Batch part;
  for (Index w = 0; w < windows; ++w) {
    Indices own;
    Keys tickets;
    for (Index i = w; i < size_of(rows); i += windows) own.push_back(rows[i]), tickets.push_back(i);
    part.labels = LabelStore(batch, own, weighting);
    whitener.gather(batch.X, selection_of(own), true, part.rows, how);
    finder.assign(batch, own, whitener.is_sparse, part.labels.folds, how);
    part.damp_long_rows();
    stage.visits = size_of(own);
    Descent descent(stage, std::move(current), whitener, nullptr, how.threads);
    descent.slows_down = false;
    descent.run(part, tickets, stage.visits, how.poll);
    current = descent.finish();
    // An exponential moving average, whose memory is a fixed share of the stream.
    const double weight =
        std::accumulate(part.labels.weights.begin(), part.labels.weights.end(), 0.0);
    const float share = static_cast<float>(-std::expm1(-kTuning.recency * weight / n_rows));
    for (Index at = 0; at < size_of(mean.values); ++at) {
      mean.values[at] += share * (current.values[at] - mean.values[at]);
    }
  }
}

std::pair<Model, Online> renew(Rows& sample, const Linear& earlier, const FitOptions& options,
                               const Execution& how) {
  const Prepared prepared(sample, options, HoldOut::lasting, how);
  Scaling scaling = choose_scaling(prepared);
  // The columns that the earlier model uses get a place, even if the sample lacks them.
  scaling.whitener.extend(earlier.columns);
  Training training(prepared, std::move(scaling.whitener), Reach::all_rows);
  const Index count = size_of(training.copies);
  // A single model stands for every copy.
  const auto stretched = [](const Weights& models, Index wanted) {
    Indices sources(wanted);
    for (Index m = 0; m < wanted; ++m) sources[m] = std::max<Index>(models.count - wanted + m, 0);
    return models.picked(sources);
  };
  Family before;
  if (!earlier.intercept.empty() && earlier.heads == training.census.heads()) {
    before = {{"earlier"}, {NAN}, stretched(training.whitener().lower(earlier), count), {1}};
  }
  Pool pool(training);
  const Choice chosen = search(training, pool, std::move(before));

  Online online;
  online.whitener = training.whitener(), online.numbers = training.census.weighting.numbers;
  online.rule = {options.seed, true, training.folds.rule.by_chance, {}};
  const Schedule schedule(training, unit_of(training, pool));
  const bool is_fixed = options.sigma > 0;
  online.sigma = schedule.unit *
                 (is_fixed ? options.sigma : schedule.width_of(pool.blended(chosen.stationary)));
  online.losses.rates.assign(
      kCopies, is_fixed ? kSigmoid : static_cast<float>(chosen.stationary.noise.rate));
  if (!is_fixed) online.losses.matrix = chosen.stationary.noise.matrix;
  for (std::int32_t m = 0; m < kCopies; ++m)
    online.losses.held_out.push_back(m < Tuning::folds ? m : -1);
  online.mean = stretched(pool.blended(chosen.model), kCopies);
  online.norms = online.mean.norms();
  for (double& norm : online.norms) norm = norm < 1e-12 ? 1 : norm;
  online.mean.normalise(), online.current = online.mean;
  Model model = finished(training, pool, chosen);
  model.costly_codes = std::move(scaling.costly_codes);
  return {std::move(model), std::move(online)};
}

}  // namespace halfspaces::fitting
