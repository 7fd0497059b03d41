// Minimises a loss with a ridge penalty, by L-BFGS.
#pragma once

#include <functional>

#include "fit/data/weights.hpp"

namespace halfspaces::fitting {

struct RidgeTerms {
  double strength;
  double tolerance;  // The descent stops when its steps promise less.
};

// The sum over some models of the mean loss plus strength * sum_j penalties[j] w[j]^2 / 2.
struct RidgeProblem {
  Vector penalties;   // For each feature. The bias has none.
  Vector curvatures;  // Of the loss in each feature and the bias, roughly. 0 fixes that weight.
  Vector means;       // Of each feature, unless they are all 0.
  Index passes_after_overshoot = 0;  // It may take this many once a step has raised the loss.
  // Replaces the models by the gradients of their mean losses, and returns the sum of those losses.
  std::function<double(Weights& models)> gradients;
  // Chooses the terms, from the start and the loss and its gradient there.
  std::function<RidgeTerms(const Weights& start, const Weights& gradient, double loss)> terms;
};

// Moves the models towards the minimum, and returns how many gradients that took: at most `most`,
// unless a step overshoots.
Index solve_ridge(const RidgeProblem& problem, Index most, Weights& models);

}  // namespace halfspaces::fitting
