// Fits a blend of candidates' scores and a noise model, by the likelihood times weak priors.
#pragma once

#include <vector>

#include "fit/blend.hpp"

namespace halfspaces {

// What is known of the held-out rows, whose weights add up to the rows that they are worth.
struct ScoreSummary {
  std::vector<double> centres;  // (candidates, scores per model)
  std::vector<double> spreads;  // (candidates); 0 for a constant one.
  std::vector<double> totals;   // The weight of each class.
  bool free_offsets;
};

// With a the slopes on standardised scores and s their sum, minus the log prior is
//   steep_power / 2 * log(1 + (s / steep)^2) - signal * log(s) + sum(evenness * a^2) / s^2
//   + offset_precision / 2 * |offsets|^2,
// and for the noise -right_labels * log(1 - rate), or a Dirichlet term with `matrix_counts`.
struct BlendPriors {
  double steep, steep_power, signal, offset_precision, right_labels;
  std::vector<double> evenness, matrix_counts;
};

// The noise is the matrix if there is one, or else uniform at `rate`.
struct FittedBlend {
  std::vector<double> slopes, offsets;
  double rate = 0;
  std::vector<float> matrix;
  double loss = 0;  // In nats, with the priors.
};

// The best blend near `start`. Slopes of 0 stay 0, and so does a rate of 0.
FittedBlend fit_blend(const BlendLikelihood& likelihood, const ScoreSummary& summary,
                      const BlendPriors& priors, const FittedBlend& start, Index rounds,
                      double tolerance, const Poll& poll);

}  // namespace halfspaces
