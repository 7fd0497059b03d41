// The simplest candidates. Having little to fit, they are hard to mislead.
#pragma once

#include "fit/train/candidates.hpp"
#include "fit/train/training.hpp"

namespace halfspaces::fitting {

// Each class's mean against the others'. For many classes a linear discriminant follows, and for
// sparse rows the same means with less weight on rare columns.
CandidateGroup class_means(Training& training);

}  // namespace halfspaces::fitting
