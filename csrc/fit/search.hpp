// Which candidates are trained, in what order, and for how long.
#pragma once

#include "fit/blend/pool.hpp"
#include "fit/blend/select.hpp"

namespace halfspaces::fitting {

// Trains the candidates and chooses among them. `earlier` is one more, if it has any models.
Choice search(Training& training, Pool& pool, Family earlier);

// Each starts from the calibrated blend so far, for as long as that improves. Returns the last one.
Blend add_ridge_regressions(Training& training, Pool& pool, Blend calibrated, bool is_falling);

// The standard deviation of the scores of weights of norm 1, once the class means are in the pool.
double unit_of(const Training& training, const Pool& pool);

}  // namespace halfspaces::fitting
