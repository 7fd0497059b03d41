#include "fit/train/cluster.hpp"

#include <cmath>
#include <numeric>

namespace halfspaces::fitting {
namespace {

// Each stage takes at most so many rounds of gradients, and stops at gains of so many nats.
constexpr Index kRounds = 12;
constexpr double kClusterTolerance = 0.02;

}  // namespace

void descend_on_cluster(Training& training, const Stage& stage, Weights& models,
                        const std::function<void(Index)>& count_visits) {
  const Index d = models.features * models.heads;
  std::vector<Vector> starts, units;
  Vector times;
  for (Index m = 0; m < models.count; ++m) {
    times.push_back(2 * stage.visits * stage.step[m]);
    starts.push_back(models.point(m));
    units.emplace_back();
    // In these units the curvature is about 1. The loss's is about variance / (4 sigma).
    for (Index at = 0; at < d + models.heads; ++at) {
      const double variance = at < d ? training.whitener().variances[at / models.heads] : 1;
      const double curvature = variance / (4 * stage.sigma[m]) + 1 / times[m];
      units[m].push_back(at < d || stage.fit_intercept ? 1 / std::sqrt(curvature) : 0);
    }
  }
  // Turns a move from the start into weights of norm 1, and returns their norm before that.
  const auto on_sphere = [&](Index m, Vector& point) {
    for (Index at = 0; at < size_of(point); ++at) {
      point[at] = starts[m][at] + point[at] * units[m][at];
    }
    const double norm = std::sqrt(std::inner_product(&point[0], &point[d], &point[0], 0.0));
    for (Index at = 0; at < d; ++at) point[at] /= norm;
    return norm;
  };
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
      Vector slopes = trials.point(r);
      Vector& point = points[r];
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
    count_visits(stage.visits / kRounds);
    return losses;
  };
  std::vector<Vector> moves(models.count, Vector(d + models.heads));
  minimise(moves, {8, kClusterTolerance / training.folds.effective_size, 0.25}, kRounds, objective);
  for (Index m = 0; m < models.count; ++m) {
    on_sphere(m, moves[m]);
    models.set_point(m, moves[m]);
  }
}

}  // namespace halfspaces::fitting
