#include "fit/train/ridge_solver.hpp"

#include <cmath>

#include "math/minimiser.hpp"

namespace halfspaces::fitting {
namespace {

// L-BFGS remembers so many steps, each of which takes twice the memory of the models.
constexpr Index kRememberedSteps = 8;

// The minimiser's variables: moves from the start, in units that make the curvature about 1.
//
// There is one for each weight. That weight moves its bias with it, as if its feature were centred.
// A last one steepens the whole start. If classes barely overlap, the loss is so much flatter that
// way than any other that L-BFGS would take dozens of passes to find it.
class Variables {
 public:
  // `loss` is that of the start, without the penalty.
  Variables(const RidgeProblem& problem, const Weights& start, double strength, double loss)
      : start_(start), width_(start.width()), means_(problem.means.begin(), problem.means.end()) {
    double squares = 0;
    for (Index j = 0; j <= start.features; ++j) {
      const double penalty = j < start.features ? strength * problem.penalties[j] : 0;
      const double curvature = problem.curvatures[j];
      penalties_.push_back(static_cast<float>(penalty));
      units_.push_back(curvature > 0 ? static_cast<float>(1 / std::sqrt(curvature + penalty)) : 0);
      for (Index at = j * width_; at < (j + 1) * width_; ++at) {
        squares += penalty * start.values[at] * start.values[at];
      }
    }
    // A sharp model's loss falls as 1 / steepness, so its second derivative is twice the loss. The
    // weights' own variables move that way too, so this one takes half of the step.
    steepening_unit_ = static_cast<float>(1 / std::sqrt(2 * (2 * loss + squares) + 1e-6));
  }

  Index size() const { return size_of(start_.values) + 1; }

  void write_models(const std::vector<float>& moves, Weights& models) const {
    const float steepness = steepness_at(moves);
    for (Index j = 0; j <= start_.features; ++j) {
      for (Index at = j * width_; at < (j + 1) * width_; ++at) {
        models.values[at] = steepness * start_.values[at] + moves[at] * units_[j];
      }
    }
    for (Index j = 0; j < size_of(means_); ++j) {
      for (Index c = 0; c < width_; ++c) {
        models.bias()[c] -= means_[j] * units_[j] * moves[j * width_ + c];
      }
    }
  }

  // From the loss's `slopes` in the weights, writes the gradient of the loss plus the penalty in
  // the variables. Returns the penalty.
  double differentiate(const std::vector<float>& moves, const Weights& slopes,
                       std::vector<float>& gradient) const {
    const float steepness = steepness_at(moves);
    const float* by_bias = slopes.bias();
    double penalty = 0;
    double by_steepness = 0;
    for (Index j = 0; j <= start_.features; ++j) {
      const float mean = j < size_of(means_) ? means_[j] : 0;
      float squares = 0;
      float along = 0;
      for (Index c = 0; c < width_; ++c) {
        const Index at = j * width_ + c;
        const float weight = steepness * start_.values[at] + moves[at] * units_[j];
        const float slope = slopes.values[at] + penalties_[j] * weight;
        squares += weight * weight;
        along += slope * start_.values[at];
        gradient[at] = (slope - mean * by_bias[c]) * units_[j];
      }
      penalty += double{penalties_[j]} * squares / 2;
      by_steepness += along;
    }
    gradient.back() = static_cast<float>(by_steepness) * steepening_unit_;
    return penalty;
  }

 private:
  float steepness_at(const std::vector<float>& moves) const {
    return 1 + moves.back() * steepening_unit_;
  }

  const Weights& start_;
  const Index width_;
  const std::vector<float> means_;
  std::vector<float> penalties_, units_;
  float steepening_unit_;
};

}  // namespace

Index solve_ridge(const RidgeProblem& problem, Index most, Weights& models) {
  const Weights start = models;
  double loss = problem.gradients(models);
  const RidgeTerms terms = problem.terms(start, models, loss);
  const Variables variables(problem, start, terms.strength, loss);
  std::vector<float> gradient(variables.size());
  Minimiser<float> minimiser(gradient, {kRememberedSteps, terms.tolerance, 1});
  Index passes = 1;
  for (;; ++passes) {
    loss += variables.differentiate(minimiser.trial(), models, gradient);
    if (loss > minimiser.least()) most = std::max(most, problem.passes_after_overshoot);
    if (!minimiser.step(loss, gradient.data())) break;
    variables.write_models(minimiser.trial(), models);
    // The step that it would try next is as a rule an improvement, and costs no pass.
    if (passes >= most) return passes;
    loss = problem.gradients(models);
  }
  variables.write_models(minimiser.best(), models);
  return passes;
}

}  // namespace halfspaces::fitting
