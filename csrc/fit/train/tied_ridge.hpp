// A ridge logistic regression in which some weights are shared by the classes. The audit's model of
// the checked labels is one.
#pragma once

#include "fit/data/weights.hpp"

namespace halfspaces::fitting {

// The scores are sum_t slopes[t] * term_t + features * W. Each term has a column for each head, and
// the rows hold the terms first and then the features. All priors are normal.
struct TiedPrior {
  Vector slope_means, slope_variances;  // One for each term.
  Vector variances;                     // Of each feature's weights, whose means are 0.
};

// The posterior mode, as weights of the rows' columns, for each of the folds in `held_out` that a
// model ignores; -1 is none. Their biases are 0.
Weights fit_tied_ridge(const Block& rows, const Labels& labels, const TiedPrior& prior,
                       const std::vector<std::int32_t>& held_out, const Execution& how);

}  // namespace halfspaces::fitting
