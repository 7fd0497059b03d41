// A regression without the weights that are mere noise.
#pragma once

#include <optional>

#include "fit/train/candidates.hpp"
#include "fit/whiten/whitener.hpp"

namespace halfspaces::fitting {

// Among many dense columns, a few may hold the signal, and the noise in the others' weights hide it
// from the held-out rows. This candidate shrinks away the weights that chance could explain. There
// is none if no weight stands out.
std::optional<CandidateGroup> pruned(const Weights& regression, const Whitener& whitener);

}  // namespace halfspaces::fitting
