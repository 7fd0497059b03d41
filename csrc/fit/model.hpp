// Turns the chosen blend into results in the caller's units and classes.
#pragma once

#include "fit/blend/pool.hpp"
#include "fit/blend/select.hpp"

namespace halfspaces::fitting {

Model finished(const Training& training, const CandidatePool& pool, const Choice& chosen);

// Row-major (rows, scores): each row's scores under the copy of the blend that did not see it. The
// rows must be at hand.
std::vector<float> out_of_fold_scores(const Training& training, const CandidatePool& pool,
                                      const Choice& chosen);

}  // namespace halfspaces::fitting
