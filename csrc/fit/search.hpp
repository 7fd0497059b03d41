// Which candidates are trained, in what order, and for how long.
#pragma once

#include "fit/blend/pool.hpp"
#include "fit/blend/select.hpp"
#include "fit/train/schedule.hpp"

namespace halfspaces::fitting {

// Trains the candidates and chooses among them. A stream's `previous` model, with a copy for each
// fold, is one more.
Choice search(Training& training, CandidatePool& pool, std::optional<Weights> previous);

// Adds regressions, each started from the calibrated blend so far, for as long as that blend
// improves. Returns the last blend. `is_falling` says that the candidates before them improved it.
Blend add_ridge_regressions(Training& training, CandidatePool& pool, Blend calibrated,
                            bool is_falling);

// The standard deviation of the scores of weights of norm 1, once the class means are in the pool.
double unit_of(const Training& training, const CandidatePool& pool);

}  // namespace halfspaces::fitting
