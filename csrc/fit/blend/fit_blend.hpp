// Fits a blend, with its noise, by the likelihood of the held-out labels.
#pragma once

#include "fit/blend/judge.hpp"

namespace halfspaces::fitting {

// The sum of the standardised slopes from which the fit of a blend starts.
constexpr double kStartSteepness = 2;

// The best blend near `start`, with its kind of noise. Slopes of 0 stay 0. The noise has the
// `counts` as its prior, and whatever has no count stays as it is.
Blend fit_blend(const Judge& judge, Blend start, const Vector& counts);

// The best multiple of a blend, under its noise.
double best_temperature(const Judge& judge, const Blend& blend);

}  // namespace halfspaces::fitting
