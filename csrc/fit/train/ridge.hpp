// The candidate that is a logistic regression with a ridge penalty.
#pragma once

#include "fit/train/candidates.hpp"
#include "fit/train/training.hpp"

namespace halfspaces::fitting {

// From calibrated log-odds, one model a copy, under this noise. `passes` is what it is allowed
// over the rows, and becomes the number that it took.
CandidateGroup ridge_regression(Training& training, Weights start, const Noise& noise, Reach reach,
                                Index& passes);

// Roughly the multiplications that one of its passes over the sample takes.
double ridge_pass_cost(const Training& training);

}  // namespace halfspaces::fitting
