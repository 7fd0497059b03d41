#include "fit/blend/fit_blend.hpp"

#include <cmath>

#include "fit/blend/objective.hpp"
#include "math/minimiser.hpp"

namespace halfspaces::fitting {
namespace {

// A run of the minimiser stops at gains of so many nats, or after so many steps. A fit makes up to
// so many runs.
constexpr double kBlendTolerance = 0.002;
constexpr Index kStepsPerRun = 24;
constexpr Index kMostRuns = 12;

}  // namespace

// Far from the start its curvature no longer holds, so the descent goes in runs that each measure
// it anew, until one stops by itself and has gained little.
Blend fit_blend(const Judge& judge, Blend blend, const Vector& counts) {
  const MinimiserOptions options{kStepsPerRun, kBlendTolerance, std::sqrt(judge.effective_size)};
  const double entropy = loss_of_shares(judge.totals, judge.effective_size);
  for (Index run = 0; run < kMostRuns; ++run) {
    BlendObjective objective(judge, blend, counts);
    Vector point(objective.size());
    Minimiser<double> minimiser(point, options);
    const double first = objective.evaluate(point);
    // A start that is sure and wrong could slide to where the loss is flat, and stay there.
    if (first > 2 * entropy + judge.count() && run < kMostRuns / 2) {
      blend.scale(0.25);
      blend.add(judge.constant(), 0.75);
      continue;
    }
    bool goes_on = minimiser.step(first, point.data());
    for (Index step = 0; goes_on && step < kStepsPerRun; ++step) {
      if (judge.execution().poll) judge.execution().poll();
      point = minimiser.trial();
      const double loss = objective.evaluate(point);
      goes_on = minimiser.step(loss, point.data());
    }
    point = minimiser.best();
    blend = objective.read(point);
    blend.loss = minimiser.least();
    if (!goes_on && !(first - blend.loss > 1)) break;
  }
  return blend;
}

double best_temperature(const Judge& judge, const Blend& blend) {
  if (judge.steepness(blend) == 0) return 1;
  const Blend as_it_is{{1}, Vector(judge.heads()), blend.noise};
  return fit_blend(judge.of_multiples(blend), as_it_is, {}).slopes[0];
}

}  // namespace halfspaces::fitting
