// Fits the noise model to the out-of-fold scores of any other model, for an audit.
#pragma once

#include "fit/blend/select.hpp"

namespace halfspaces::fitting {

struct Calibration {
  Blend calibrated;
  NoisyBlends noisy;
};

// The scores have a column for each head. Every class must have weight.
Calibration calibrate(const Features& scores, const FitTargets& targets, const FitOptions& options,
                      const Execution& how);

}  // namespace halfspaces::fitting
