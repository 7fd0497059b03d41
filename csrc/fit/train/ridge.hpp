// Logistic regression with a ridge penalty, by L-BFGS.
#pragma once

#include "fit/train/candidates.hpp"
#include "fit/train/training.hpp"

namespace halfspaces::fitting {

// The sum over some models of the mean loss plus strength * sum_j penalties[j] w[j]^2 / 2.
struct RidgeProblem {
  Vector penalties;   // For each feature. The bias has none.
  Vector curvatures;  // Of the loss in each feature and the bias, roughly. 0 fixes that weight.
  Vector means;       // Of each feature, unless they are all 0.
  double tolerance = 0;
  Index passes_after_overshoot = 0;  // It may take this many once a step has raised the loss.
  // Replaces the models by the gradients of their mean losses, and returns the sum of those losses.
  std::function<double(Weights& models)> gradients;
  // Chooses the strength, from the start and the loss's gradient there.
  std::function<double(const Weights& start, const Weights& gradient)> strength;
};

// Moves the models towards the minimum, and returns how many gradients that took: at most `most`,
// unless a step overshoots.
Index solve_ridge(const RidgeProblem& problem, Index most, Weights& models);

// From calibrated log-odds, one model a copy, under this noise. `passes` is what it is allowed
// over the rows, and becomes the number that it took.
CandidateGroup ridge_regression(Training& training, Weights start, const Noise& noise, Reach reach,
                                Index& passes);

// Roughly the multiplications that one of its passes over the sample takes.
double ridge_pass_cost(const Training& training);

}  // namespace halfspaces::fitting
