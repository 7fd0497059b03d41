// The fit, for rows in this process, on a cluster and in a stream alike.
#pragma once

#include "fit/blend/pool.hpp"
#include "fit/blend/select.hpp"

namespace halfspaces::fitting {

Model fit(Rows& rows, const FitOptions& options, const Execution& how);
// The rows must have been checked.
Model fit(const Features& X, const FitTargets& targets, const FitOptions& options,
          const Execution& how);

void check_options(const FitOptions& options);

// The standard deviation of the scores of weights of norm 1, once the class means are in the pool.
double unit_of(const Training& training, const Pool& pool);

// Trains the candidates and chooses among them. `earlier` is one more, if it has any models.
Selected search(Training& training, Pool& pool, Family earlier);

// The chosen blend, in the caller's units and classes.
Model finished(const Training& training, const Pool& pool, const Selected& chosen);

// The noise model of another model's out-of-fold scores, with a column for each head. Every class
// must have weight.
Selected calibrate(const Features& scores, const FitTargets& targets, const Execution& how);

}  // namespace halfspaces::fitting
