// The fit, for rows in this process, on a cluster and in a stream alike.
#pragma once

#include "fit/search.hpp"

namespace halfspaces::fitting {

// The options must have been checked.
Model fit(Rows& rows, const FitOptions& options, const Execution& how);
// The rows must have been checked.
Model fit(const Features& X, const FitTargets& targets, const FitOptions& options,
          const Execution& how);

void check_options(const FitOptions& options, Index n_classes, bool has_soft_targets);

// The chosen blend, in the caller's units and classes.
Model finished(const Training& training, const Pool& pool, const Choice& chosen);

struct Calibration {
  Blend calibrated;
  NoisyBlends noisy;
};

// The noise model of another model's out-of-fold scores, with a column for each head. Every class
// must have weight.
Calibration calibrate(const Features& scores, const FitTargets& targets, const FitOptions& options,
                      const Execution& how);

}  // namespace halfspaces::fitting
