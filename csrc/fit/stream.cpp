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

// One copy of the model for each fold, and one for all rows.
constexpr Index kCopies = kFolds + 1;
// The log-odds of the mean's share in the model, for each standard error of its lead.
constexpr double kLeadSteepness = 2;
// A window of dense rows is read several times, so it is kept short enough to stay in the cache.
constexpr double kCachedRows = 4096;
// A window has at least so many runs of consecutive rows, or it would not stand for its batch.
constexpr Index kLeastRuns = 256;
// An odd number whose bits are well mixed, for hashing.
constexpr std::uint64_t kKeyMultiplier = 0xD6E8FEB86659FD93;

// With weights of 0 for the features that are new.
Weights widened(const Weights& models, Index features) {
  Weights wide(features, models.count, models.heads);
  std::copy(models.values.data(), models.bias(), wide.values.data());
  std::copy_n(models.bias(), models.width(), wide.bias());
  return wide;
}

// The whitener, with a place for every column that is set in these rows.
std::shared_ptr<const Whitener> extended(std::shared_ptr<const Whitener> whitener,
                                         const Features& X, const Indices& rows) {
  if (!whitener->is_sparse) return whitener;
  Indices unseen;
  const std::int32_t* places = whitener->places.data();
  const auto note_if_unseen = [&](Index, Index j, double) {
    if (places[j] < 0) unseen.push_back(j);
  };
  X.each_entry(selection_of(rows), note_if_unseen, [](Index) {});
  if (unseen.empty()) return whitener;
  const auto longer = std::make_shared<Whitener>(*whitener);
  longer->extend(unseen);
  return longer;
}

// A copy of the model that has a weight for every column that is set in these rows.
StreamModel with_room_for(const StreamModel& model, const Features& X, const Indices& rows) {
  const auto whitener = extended(model.whitener, X, rows);
  if (whitener == model.whitener) return model;
  const Index features = whitener->features();
  return {whitener,
          model.numbers,
          model.rule,
          model.losses,
          model.sigma,
          model.norms,
          widened(model.current, features),
          widened(model.mean, features),
          std::make_shared<Weights>(widened(*model.fitted, features)),
          model.lead,
          model.lead_variance};
}

// A batch is learnt in windows of rows, and the running mean is updated after each. A window must
// be short beside the mean's memory, but long enough to be worth that pass over the weights.
Index count_windows(const StreamModel& model, Index batch_rows, double stream_rows) {
  const Whitener& by = *model.whitener;
  const double worthwhile = size_of(model.mean.values) / by.squared_norm / kCopies;
  const double memory = stream_rows / kRecency;
  const double short_enough =
      std::min(memory / kRecency, by.is_sparse ? kMostSampleRows : kCachedRows);
  const double window = std::max({short_enough, kLeastWindowRows, worthwhile});
  return Index(std::ceil(batch_rows / std::min(window, kMostSampleRows)));
}

// Rows are dealt to the windows in turn, so each window has rows from all parts of a sorted batch.
// Long windows get them in runs, which are faster to read.
Keys positions_in_window(Index window, Index n_windows, Index n_rows) {
  const Index run = std::max<Index>(n_rows / n_windows / kLeastRuns, 1);
  Keys positions;
  positions.reserve(n_rows / n_windows + run);
  for (Index first = window * run; first < n_rows; first += n_windows * run) {
    for (Index i = first; i < std::min(first + run, n_rows); ++i) positions.push_back(i);
  }
  return positions;
}

Indices all_rows_of(const Features& X) {
  Indices rows(X.rows());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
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

// Those of positive weight, and of classes that the model has.
Indices usable_rows(const StreamModel& model, const Table& batch) {
  if (batch.X.cols() != model.whitener->n_columns ||
      batch.targets.n_classes != size_of(model.numbers)) {
    throw Error(Errc::invalid_argument, "the batch does not match the stream");
  }
  Indices rows = batch.rows();
  const auto is_unknown = [&](Index i) { return model.numbers[batch.targets.classes[i]] < 0; };
  rows.erase(std::remove_if(rows.begin(), rows.end(), is_unknown), rows.end());
  return rows;
}

// Fills the block with those rows, whitened and with their folds.
void read_rows(const StreamModel& model, const Table& batch, const Indices& rows,
               LabelledBlock& block, const Execution& how) {
  const Whitener& by = *model.whitener;
  block.labels = LabelStore(batch, rows, {1, Vector(model.numbers.size(), 1), model.numbers});
  by.gather(batch.X, selection_of(rows), true, block.rows, how);
  FoldFinder(model.rule).assign(batch, rows, by.is_sparse, block.labels.folds, how);
}

void add_to_lead(StreamModel& model, const Table& judging, const Execution& how) {
  const Indices usable = usable_rows(model, judging);
  if (usable.empty()) return;
  LabelledBlock block;
  read_rows(model, judging, usable, block, how);
  Indices rows;
  for (Index i = 0; i < block.labels.size(); ++i) {
    if (block.labels.folds[i] >= 0 && block.labels.folds[i] < kFolds) rows.push_back(i);
  }
  if (rows.empty()) return;
  const std::vector<bool> by_mean = rightly_labelled(block, rows, model.mean, how);
  const std::vector<bool> by_fit = rightly_labelled(block, rows, *model.fitted, how);
  for (Index i = 0; i < size_of(rows); ++i) {
    const double gain = block.labels.weights[rows[i]] * (int{by_mean[i]} - int{by_fit[i]});
    model.lead += gain;
    model.lead_variance += gain * gain;
  }
}

}  // namespace

void StreamModel::check() const {
  const Whitener& by = *whitener;
  const Index scaled = size_of(by.factor);
  const Index classes = std::max<Index>(mean.heads, 2);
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
  const bool has_rotation =
      basis.rows == size_of(by.rotation.scales) && basis.rows <= by.filled() &&
      (basis.rows == 0 || (basis.cols == by.filled() && by.rotation.width() == basis.cols)) &&
      size_of(basis.values) == basis.rows * (basis.rows ? basis.cols : 0);
  const bool has_scaling =
      scaled > 0 && size_of(by.limit) >= by.filled() && by.filled() <= scaled &&
      by.squared_norm >= 1 && by.origin_shift >= 0 && by.origin_shift < 1 &&
      by.constant_place < by.filled() &&
      (by.constant_place < 0 || by.centre[by.constant_place] != 0) &&
      (by.is_sparse ? size_of(by.columns) == scaled
                    : by.filled() == scaled && by.n_columns == scaled && by.columns.empty()) &&
      within(by.columns, 0, by.n_columns) && by.n_columns < (Index{1} << 31);
  const bool has_losses = losses.class_factors.empty() && within(numbers, -1, classes) &&
                          std::count(numbers.begin(), numbers.end(), classes - 1) == 1 &&
                          mean.heads == scores_per_model(classes) &&
                          size_of(losses.rates) == kCopies && size_of(losses.held_out) == kCopies &&
                          (losses.matrix.empty() || size_of(losses.matrix) == classes * classes);
  const bool has_models = holds_copies(current) && holds_copies(mean) && holds_copies(*fitted) &&
                          size_of(norms) == kCopies && std::isfinite(lead) && lead_variance >= 0;
  if (!(has_rotation && has_scaling && has_losses && has_models)) {
    throw Error(Errc::invalid_argument, "the parts of the stream's model do not agree");
  }
}

Linear StreamModel::copies() const {
  Weights steep = mean;
  steep.normalise(norms);
  return whitener->lift(steep);
}

Linear StreamModel::model() const {
  const double share = 1 / (1 + std::exp(-kLeadSteepness * lead / std::sqrt(lead_variance + 1)));
  Weights blend(mean.features, 1, mean.heads);
  blend.add(mean, {0}, {kCopies - 1}, {share});
  blend.add(*fitted, {0}, {kCopies - 1}, {1 - share});
  blend.normalise({norms.back()});
  return whitener->lift(blend);
}

StreamModel StreamModel::advanced(const Table& batch, const std::optional<Table>& judging,
                                  double n_rows, const FitOptions& options,
                                  const Execution& how) const {
  const Indices rows = usable_rows(*this, batch);
  StreamModel next = with_room_for(*this, batch.X, rows);
  const Whitener& by = *next.whitener;
  // This descent has no end at which its step could fall to zero. So it takes the fit's smallest
  // pace, and the step falls as 1 / rows once the stream is long.
  const double step = sigma * std::min(kPace * sigma / by.squared_norm, kMostTravel / n_rows);
  Stage stage{losses, Vector(kCopies, sigma), Vector(kCopies, step),
              0,      has_bias(options, by),  options.seed};
  const Index windows = count_windows(next, size_of(rows), n_rows);
  LabelledBlock part;
  for (Index w = 0; w < windows; ++w) {
    const Keys positions = positions_in_window(w, windows, size_of(rows));
    Indices own(positions.size());
    for (Index i = 0; i < size_of(own); ++i) own[i] = rows[positions[i]];
    read_rows(next, batch, own, part, how);
    part.damp_long_rows();
    stage.visits = size_of(own);
    Descent descent(stage, std::move(next.current), by, nullptr, how.threads);
    descent.slows_down = false;
    descent.run(part, positions, stage.visits, how.poll);
    next.current = descent.finish();
    // An exponential moving average, whose memory is a fixed share of the stream.
    const double weight =
        std::accumulate(part.labels.weights.begin(), part.labels.weights.end(), 0.0);
    const float share = static_cast<float>(-std::expm1(-kRecency * weight / n_rows));
    std::vector<float>& means = next.mean.values;
    for (Index at = 0; at < size_of(means); ++at) {
      means[at] += share * (next.current.values[at] - means[at]);
    }
    next.lead *= 1 - share;
    next.lead_variance *= (1 - share) * (1 - share);
  }
  if (judging) add_to_lead(next, *judging, how);
  return next;
}

std::pair<Model, StreamModel> renew(Rows& sample, const Linear& earlier, const FitOptions& options,
                                    const Execution& how) {
  const Prepared prepared(sample, options, HoldOut::lasting, how);
  Scaling scaling = choose_scaling(prepared);
  // The columns that the earlier model uses get a place, even if the sample lacks them.
  scaling.whitener.extend(earlier.columns);
  Training training(prepared, std::move(scaling.whitener), Reach::all_rows);
  const Index count = size_of(training.copies);
  // The last `wanted` models. If there is only one, it is repeated.
  const auto as_copies = [](const Weights& models, Index wanted) {
    Indices sources(wanted);
    for (Index m = 0; m < wanted; ++m) sources[m] = std::max<Index>(models.count - wanted + m, 0);
    return models.picked(sources);
  };
  std::optional<Weights> before;
  if (!earlier.intercept.empty() && earlier.heads == training.census.heads()) {
    before = as_copies(training.whitener().lower(earlier), count);
  }
  CandidatePool pool(training);
  const Choice chosen = search(training, pool, std::move(before));

  StreamModel stream;
  stream.whitener = std::make_shared<Whitener>(training.whitener());
  stream.numbers = training.census.weighting.numbers;
  stream.rule = {options.seed, true, training.folds.rule.by_chance, {}};
  const Schedule schedule(training, unit_of(training, pool));
  const bool is_fixed = options.sigma > 0;
  stream.sigma = schedule.unit *
                 (is_fixed ? options.sigma : schedule.width_of(pool.blended(chosen.stationary)));
  stream.losses.rates.assign(
      kCopies, is_fixed ? kSigmoid : static_cast<float>(chosen.stationary.noise.rate));
  if (!is_fixed) stream.losses.matrix = chosen.stationary.noise.matrix;
  for (std::int32_t m = 0; m < kCopies; ++m) {
    stream.losses.held_out.push_back(m < kFolds ? m : -1);
  }
  stream.mean = as_copies(pool.blended(chosen.model), kCopies);
  stream.norms = stream.mean.norms();
  // A model of zeros is given an arbitrary direction, with a norm of 1.
  for (double& norm : stream.norms) norm = norm < 1e-12 ? 1 : norm;
  stream.mean.normalise();
  stream.current = stream.mean;
  stream.fitted = std::make_shared<Weights>(stream.mean);
  Model model = finished(training, pool, chosen);
  model.costly_codes = std::move(scaling.costly_codes);
  return {std::move(model), std::move(stream)};
}

Vector column_ranges(const Features& X) {
  const Index d = X.cols();
  Vector ranges(d, HUGE_VAL);
  ranges.resize(2 * d, -HUGE_VAL);
  double* low = ranges.data();
  double* high = low + d;
  X.each_row(selection_of(all_rows_of(X)), [=](Index, const auto* row) {
    for (Index j = 0; j < d; ++j) {
      const double value = row[j];
      low[j] = value < low[j] ? value : low[j];
      high[j] = value > high[j] ? value : high[j];
    }
  });
  return ranges;
}

Indices count_outside(const Features& X, const Vector& bounds) {
  const Index d = X.cols();
  if (size_of(bounds) != 2 * d) throw Error(Errc::invalid_argument, "the bounds do not match X");
  const double* low = bounds.data();
  const double* high = low + d;
  Vector counts(d);  // In floating point, because only then does the loop vectorise on SSE2.
  X.each_row(selection_of(all_rows_of(X)), [=, sums = counts.data()](Index, const auto* row) {
    for (Index j = 0; j < d; ++j) {
      const double value = row[j];
      sums[j] += ((value < low[j]) | (value > high[j])) ? 1.0 : 0.0;
    }
  });
  return {counts.begin(), counts.end()};
}

Vector sampling_keys(std::uint64_t first, Index count) {
  Vector keys(count);
  for (Index i = 0; i < count; ++i) {
    std::uint64_t bits = first + i;
    bits = (bits ^ (bits >> 32)) * kKeyMultiplier;
    bits = (bits ^ (bits >> 32)) * kKeyMultiplier;
    keys[i] = (static_cast<Index>(bits >> 12) + 0.5) * 0x1p-52;
  }
  return keys;
}

}  // namespace halfspaces::fitting
