#include "fit/stream.hpp"

#include <cmath>
#include <numeric>

#include "fit/far_values.hpp"
#include "fit/train/descent.hpp"

namespace halfspaces::fitting {
namespace {

// A stream's model is the mean of its iterates over about the last 1 / kRecency of its rows.
constexpr double kRecency = 6;
// An iterate joins that mean at most once in so many rows.
constexpr double kLeastWindowRows = 512;

constexpr Index kCopies = kFolds + 1;
// The log-odds of the mean's share in the model, for each standard error of its lead.
constexpr double kLeadSteepness = 2;
// To save time, only so many rows of a window are used to measure that lead.
constexpr Index kLeadRows = 512;

// With weights of 0 for the features that are new.
void widen(Weights& models, Index features) {
  models.values.insert(models.values.begin() + models.features * models.width(),
                       (features - models.features) * models.width(), 0);
  models.features = features;
}

// For each of these rows of the batch, whether the copy that ignores its fold gives it its label.
std::vector<bool> rightly_labelled(const LabelledBlock& batch, const Indices& rows,
                                   const Weights& copies, const Execution& how) {
  const std::vector<float> scores = scores_of(batch, rows, copies, how);
  const Index n = size_of(rows);
  std::vector<bool> is_right(n);
  for (Index i = 0; i < n; ++i) {
    const float* own = &scores[batch.labels.folds[rows[i]] * copies.heads * n + i];
    Index top = copies.heads == 1 && own[0] >= 0;
    for (Index h = 1; h < copies.heads; ++h) top = own[h * n] > own[top * n] ? h : top;
    is_right[i] = top == batch.labels.classes[rows[i]];
  }
  return is_right;
}

// What the rows before have shown keeps the share `kept` of its weight.
void update_lead(Online& online, const LabelledBlock& batch, double kept, const Execution& how) {
  Indices rows;
  const Index stride = (batch.labels.size() + kLeadRows - 1) / kLeadRows;
  for (Index i = 0; i < batch.labels.size(); i += stride) {
    if (batch.labels.folds[i] >= 0 && batch.labels.folds[i] < kFolds) rows.push_back(i);
  }
  online.lead *= kept;
  online.lead_variance *= kept * kept;
  if (rows.empty()) return;
  const std::vector<bool> by_mean = rightly_labelled(batch, rows, online.mean, how);
  const std::vector<bool> by_fit = rightly_labelled(batch, rows, online.fitted, how);
  for (Index i = 0; i < size_of(rows); ++i) {
    const double gain = batch.labels.weights[rows[i]] * (int{by_mean[i]} - int{by_fit[i]});
    online.lead += gain;
    online.lead_variance += gain * gain;
  }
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
  const bool has_models = holds_copies(current) && holds_copies(mean) && holds_copies(fitted) &&
                          size_of(norms) == kCopies && std::isfinite(lead) && lead_variance >= 0;
  if (!(rotates && scales && labels && has_models)) {
    throw Error(Errc::invalid_argument, "the parts of the stream's model do not agree");
  }
}

Linear Online::copies() const {
  Weights steep = mean;
  steep.normalise(norms);
  return whitener.lift(steep);
}

Linear Online::model() const {
  const double share = 1 / (1 + std::exp(-kLeadSteepness * lead / std::sqrt(lead_variance + 1)));
  Weights blend(mean.features, 1, mean.heads);
  blend.add(mean, {0}, {kCopies - 1}, {share});
  blend.add(fitted, {0}, {kCopies - 1}, {1 - share});
  blend.normalise({norms.back()});
  return whitener.lift(blend);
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
    for (Weights* models : {&current, &mean, &fitted}) widen(*models, whitener.features());
  }
  // Nothing here stops short or slows down, so the step is the cautious one, and falls as 1 / rows.
  const double step = sigma * std::min(kPace * sigma / whitener.squared_norm, kMostTravel / n_rows);
  Stage stage{losses, Vector(kCopies, sigma), Vector(kCopies, step),
              0,      options.fit_intercept,  options.seed};
  // The mean sees the iterate only after each window of rows, which must repay a pass over both.
  const double worthwhile = size_of(mean.values) / whitener.squared_norm / kCopies;
  const double window = std::max({n_rows / kRecency / kRecency, kLeastWindowRows, worthwhile});
  const Index windows = Index(std::ceil(size_of(rows) / std::min(window, kMostSampleRows)));
  const FoldFinder finder(rule);
  const Weighting weighting{1, Vector(numbers.size(), 1), numbers};
  LabelledBlock part;
  for (Index w = 0; w < windows; ++w) {
    Indices own;
    Keys distinct_keys;
    for (Index i = w; i < size_of(rows); i += windows)
      own.push_back(rows[i]), distinct_keys.push_back(i);
    part.labels = LabelStore(batch, own, weighting);
    whitener.gather(batch.X, selection_of(own), true, part.rows, how);
    finder.assign(batch, own, whitener.is_sparse, part.labels.folds, how);
    part.damp_long_rows();
    stage.visits = size_of(own);
    Descent descent(stage, std::move(current), whitener, nullptr, how.threads);
    descent.slows_down = false;
    descent.run(part, distinct_keys, stage.visits, how.poll);
    current = descent.finish();
    // An exponential moving average, whose memory is a fixed share of the stream.
    const double weight =
        std::accumulate(part.labels.weights.begin(), part.labels.weights.end(), 0.0);
    const float share = static_cast<float>(-std::expm1(-kRecency * weight / n_rows));
    for (Index at = 0; at < size_of(mean.values); ++at) {
      mean.values[at] += share * (current.values[at] - mean.values[at]);
    }
    update_lead(*this, part, 1 - share, how);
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
  std::optional<Weights> before;
  if (!earlier.intercept.empty() && earlier.heads == training.census.heads()) {
    before = stretched(training.whitener().lower(earlier), count);
  }
  CandidatePool pool(training);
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
  for (std::int32_t m = 0; m < kCopies; ++m) online.losses.held_out.push_back(m < kFolds ? m : -1);
  online.mean = stretched(pool.blended(chosen.model), kCopies);
  online.norms = online.mean.norms();
  for (double& norm : online.norms) norm = norm < 1e-12 ? 1 : norm;
  online.mean.normalise();
  online.current = online.mean;
  online.fitted = online.mean;
  Model model = finished(training, pool, chosen);
  model.costly_codes = std::move(scaling.costly_codes);
  return {std::move(model), std::move(online)};
}

}  // namespace halfspaces::fitting
