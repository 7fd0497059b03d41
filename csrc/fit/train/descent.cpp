#include "fit/train/descent.hpp"

#include <cmath>
#include <numeric>

namespace halfspaces::fitting {
namespace {

// A descent takes at least this many steps, so that they can settle.
constexpr double kLeastSteps = 300;
// One step of a row with over this weight would throw the models far, so such a row is visited more
// often, and with less weight.
constexpr double kHeavyWeight = 4;

// The visits of one pass over a batch, each with a key that decides its place in the order.
struct Epoch {
  Indices rows;
  Keys keys;
};

// A heavy row's weight is divided among its visits.
Epoch epoch_of(const Keys& distinct_keys, std::vector<float>& weights) {
  const Index n = size_of(weights);
  Epoch epoch{Indices(n), distinct_keys};
  std::iota(epoch.rows.begin(), epoch.rows.end(), 0);
  const auto may_be_heavy = [](float weight) { return weight > float{kHeavyWeight}; };
  if (std::count_if(weights.begin(), weights.end(), may_be_heavy) == 0) return epoch;
  const double heavy =
      std::max(kHeavyWeight, std::accumulate(weights.begin(), weights.end(), 0.0) / n);
  epoch = {};
  for (Index i = 0; i < n; ++i) {
    const Index copies = weights[i] > heavy ? Index(std::ceil(weights[i] / heavy)) : 1;
    for (Index c = 0; c < copies; ++c) {
      epoch.rows.push_back(i);
      epoch.keys.push_back(c ? mix(distinct_keys[i], ~c) : distinct_keys[i]);
    }
    weights[i] /= static_cast<float>(copies);
  }
  return epoch;
}

}  // namespace

std::vector<float> scores_of(const LabelledBlock& batch, const Indices& rows, const Weights& models,
                             const Execution& how) {
  std::vector<float> scores(models.width() * size_of(rows));
  evaluate(batch.rows.block, batch.labels.view(batch.labels.weights), selection_of(rows),
           Losses{}.of(models), {scores.data()}, how);
  return scores;
}

// Rows that share a step act as one long row. That is stable while there are fewer of them than a
// row has effective dimensions.
Index rows_in_a_step(const Whitener& whitener, Index visits) {
  const double stable = std::min(whitener.squared_norm / 4, visits / kLeastSteps);
  return whitener.is_sparse ? kFitPadding : std::clamp<Index>(Index(stable), 1, 4 * kFitPadding);
}

Descent::Descent(const Stage& stage, Weights start, const Whitener& whitener,
                 const Rotation* pending, int threads)
    : stage_(stage),
      pending_(pending),
      models_(pending ? pending->before(start) : std::move(start)),
      ladder_(options(whitener, threads)),
      left_(stage.visits) {}

LadderOptions Descent::options(const Whitener& whitener, int threads) {
  LadderOptions made;
  made.features = models_.features;
  made.n_classes = std::max<Index>(models_.heads, 2);
  made.start = stage_.losses.of(models_);
  made.sigma = stage_.sigma;
  made.step = stage_.step;
  made.batch = rows_in_a_step(whitener, stage_.visits);
  made.free_bias = stage_.fit_intercept;
  made.dense = !whitener.is_sparse;
  made.threads = threads;
  if (!pending_) return made;
  made.preconditioner = preconditioner_.emplace(*pending_).view();
  // The rows of a step share the cost of preconditioning it.
  made.batch = std::min(2 * pending_->basis.rows, 16 * kFitPadding);
  return made;
}

void Descent::run(const LabelledBlock& batch, const Keys& distinct_keys, Index visits,
                  const Poll& poll) {
  const Index n = batch.labels.size();
  if (n == 0) return;
  std::vector<float> weights =
      reweighted(batch.labels, batch.labels.damped, stage_.losses.class_factors);
  const Epoch epoch = epoch_of(distinct_keys, weights);
  const Index length = std::llround(double(visits) * size_of(epoch.rows) / n);
  Indices order(length);
  Keys keys(epoch.keys.size());
  for (Index number = 0, first = 0; first < length; ++number, first += size_of(keys)) {
    const std::uint64_t salt =
        mix(mix(number, stage_.seed), Index(left_ < stage_.visits) * Index(left_));
    for (Index i = 0; i < size_of(keys); ++i) keys[i] = mix(epoch.keys[i], salt);
    const Indices places = order_of(keys);
    const Index count = std::min(size_of(places), length - first);
    for (Index i = 0; i < count; ++i) order[first + i] = epoch.rows[places[i]];
  }
  const Pace pace{left_ / stage_.visits, (left_ - visits) / stage_.visits};
  left_ -= visits;
  ladder_.update(batch.rows.block, batch.labels.view(weights), selection_of(order),
                 slows_down ? pace : Pace{1, 1}, poll);
}

Weights Descent::finish() {
  ladder_.read(models_.values.data(), models_.bias());
  return pending_ ? pending_->after(models_) : std::move(models_);
}

}  // namespace halfspaces::fitting
