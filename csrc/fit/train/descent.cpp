#include "fit/train/descent.hpp"

#include <cmath>
#include <numeric>

#include "fit/train/training.hpp"
#include "fit/tuning.hpp"

namespace halfspaces::fitting {

std::vector<float> reweighted(const LabelStore& labels, std::vector<float> weights,
                              const Vector& class_factors) {
  for (Index i = 0; !class_factors.empty() && i < labels.size(); ++i) {
    weights[i] = static_cast<float>(weights[i] * class_factors[labels.classes[i]]);
  }
  return weights;
}

std::vector<float> scores_of(const Batch& batch, const Indices& rows, const Weights& models,
                             const Execution& how) {
  std::vector<float> scores(models.width() * size_of(rows));
  evaluate(batch.rows.block, batch.labels.view(batch.labels.weights), selection_of(rows),
           Losses{}.of(models), {scores.data()}, how);
  return scores;
}

// Rows that share a step act as one long row, so they are few beside the squared norm.
Index rows_in_a_step(const Whitener& whitener, Index visits) {
  const double stable = std::min(whitener.squared_norm / 4, visits / kTuning.least_steps);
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
  made.features = models_.features, made.n_classes = std::max<Index>(models_.heads, 2);
  made.start = stage_.losses.of(models_), made.sigma = stage_.sigma, made.step = stage_.step;
  made.batch = rows_in_a_step(whitener, stage_.visits);
  made.free_bias = stage_.fit_intercept, made.dense = !whitener.is_sparse, made.threads = threads;
  if (!pending_) return made;
  made.preconditioner = preconditioner_.emplace(*pending_).view();
  // The rows of a step share the cost of preconditioning it.
  made.batch = std::min(2 * pending_->basis.rows, 16 * kFitPadding);
  return made;
}

void Descent::run(const Batch& batch, const Keys& tickets, Index visits, const Poll& poll) {
  const Index n = batch.labels.size();
  if (n == 0) return;
  // One step of a heavy row would throw the models far, so it is visited more often and lighter.
  std::vector<float> weights =
      reweighted(batch.labels, batch.labels.damped, stage_.losses.class_factors);
  const double heavy =
      std::max(kTuning.bulk, std::accumulate(weights.begin(), weights.end(), 0.0) / n);
  Indices rows;
  Keys own;
  for (Index i = 0; i < n; ++i) {
    const Index copies = weights[i] > heavy ? Index(std::ceil(weights[i] / heavy)) : 1;
    for (Index c = 0; c < copies; ++c)
      rows.push_back(i), own.push_back(c ? mix(tickets[i], ~c) : tickets[i]);
    weights[i] /= static_cast<float>(copies);
  }
  const Index length = std::llround(double(visits) * size_of(rows) / n);
  Indices order;
  order.reserve(length);
  Keys keys(own.size());
  for (Index epoch = 0; size_of(order) < length; ++epoch) {
    const std::uint64_t salt =
        mix(mix(epoch, stage_.seed), Index(left_ < stage_.visits) * Index(left_));
    for (Index i = 0; i < size_of(own); ++i) keys[i] = mix(own[i], salt);
    const Indices places = order_of(keys);
    for (Index i = 0; i < size_of(places) && size_of(order) < length; ++i)
      order.push_back(rows[places[i]]);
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

// SGD goes astray in a part of the rows that holds one class. A sum of gradients does not care how
// the rows are spread, so each round takes the exact gradient of every model, and quasi-Newton
// steps make up for there being few rounds.
//
// SGD follows the gradient flow for a limited time T, which keeps it from overfitting. A penalty
// stands in for that: over w = v / |v|, a model minimises
//   mean loss((w, b) / sigma) + |(w, b) - start|^2 / (2 T).
void Rows::descend(Training& training, const Stage& stage, Weights& models) {
  const Index d = models.features * models.heads;
  std::vector<Vector> starts, units;
  Vector times;
  for (Index m = 0; m < models.count; ++m) {
    times.push_back(2 * stage.visits * stage.step[m]);
    starts.push_back(models.point(m)), units.emplace_back();
    // In these units the curvature is about 1. The loss's is about variance / (4 sigma).
    for (Index at = 0; at < d + models.heads; ++at) {
      const double variance = at < d ? training.whitener().variances[at / models.heads] : 1;
      const double curvature = variance / (4 * stage.sigma[m]) + 1 / times[m];
      units[m].push_back(at < d || stage.fit_intercept ? 1 / std::sqrt(curvature) : 0);
    }
  }
  const auto on_sphere = [&](Index m, Vector& point) {
    for (Index at = 0; at < size_of(point); ++at)
      point[at] = starts[m][at] + point[at] * units[m][at];
    const double norm = std::sqrt(std::inner_product(&point[0], &point[d], &point[0], 0.0));
    for (Index at = 0; at < d; ++at) point[at] /= norm;
    return norm;
  };
  const Index rounds = Index(kTuning.distributed_rounds);
  const auto objective = [&](const Indices& running, std::vector<Vector>& points) {
    Weights trials(models.features, size_of(running), models.heads);
    Vector norms;
    for (Index r = 0; r < trials.count; ++r) {
      norms.push_back(on_sphere(running[r], points[r]));
      Vector steep = points[r];
      for (double& value : steep) value /= stage.sigma[running[r]];
      trials.set_point(r, steep);
    }
    Vector losses =
        training.gradients(trials, stage.losses.picked(running), LongRows::damped, Reach::all_rows);
    for (Index r = 0; r < trials.count; ++r) {
      const Index m = running[r];
      Vector slopes = trials.point(r), &point = points[r];
      for (Index at = 0; at < size_of(point); ++at) {
        const double away = point[at] - starts[m][at];
        slopes[at] = slopes[at] / stage.sigma[m] + away / times[m];
        losses[r] += away * away / (2 * times[m]);
      }
      const double radial = std::inner_product(&point[0], &point[d], &slopes[0], 0.0);
      for (Index at = 0; at < size_of(point); ++at) {
        point[at] =
            units[m][at] * (at < d ? (slopes[at] - radial * point[at]) / norms[r] : slopes[at]);
      }
    }
    training.count_visits(stage.visits / rounds);
    return losses;
  };
  std::vector<Vector> moves(models.count, Vector(d + models.heads));
  minimise(moves, {8, 10 * kTuning.tolerance / training.folds.worth, 0.25}, rounds, objective);
  for (Index m = 0; m < models.count; ++m) on_sphere(m, moves[m]), models.set_point(m, moves[m]);
}

}  // namespace halfspaces::fitting
