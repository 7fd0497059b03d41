// What a learner accepts. Each check throws Error with a message for the end user.
#pragma once

#include <algorithm>

#include "halfspaces/learner.hpp"
#include "kernels/descent.hpp"

namespace halfspaces {

// How many epochs the sparse layout has room for.
inline Index epoch_capacity(Index features) { return std::min(features / 16 + 64, kMostEpochs); }

void check_options(const LearnerOptions& options);

void check_state(const LearnerOptions& options, const LearnerState& state);

void check_shape(const LearnerOptions& options, Index rows, Index cols, const Targets& targets);
void check_types(const LearnerOptions& options, const Targets& targets);

// `first_row` numbers labels[0] in messages.
template <class T>
void check_targets(const T* labels, const T* weights, Index count, Index heads, Index first_row);

}  // namespace halfspaces
