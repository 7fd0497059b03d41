// The fit, for rows in this process, on a cluster and in a stream alike.
#pragma once

#include "fit/calibrate.hpp"
#include "fit/model.hpp"
#include "fit/search.hpp"

namespace halfspaces::fitting {

// The options must have been checked.
Model fit(Rows& rows, const FitOptions& options, const Execution& how);
// The rows must have been checked.
Model fit(const Features& X, const FitTargets& targets, const FitOptions& options,
          const Execution& how);

void check_options(const FitOptions& options, Index n_classes, bool has_soft_targets);

}  // namespace halfspaces::fitting
