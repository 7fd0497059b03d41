// A regression with its weak directions lifted.
//
// With only a few rows for each column, a direction of small variance shows in a regression on all
// rows, but hardly in the copies by which it is judged. Multiplying the weights by the inverse of
// the columns' covariances makes it stand out in those too.
#pragma once

#include <optional>

#include "fit/train/candidates.hpp"
#include "fit/train/training.hpp"

namespace halfspaces::fitting {

// There is none unless the rows are of that kind, and hold such a direction.
std::optional<CandidateGroup> lifted(const Weights& regression, const Training& training);

}  // namespace halfspaces::fitting
