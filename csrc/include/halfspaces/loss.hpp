#pragma once

namespace halfspaces {

// Functions of t = y * score / sigma.
enum class Loss {
  sigmoid,   // 1 / (1 + exp(t))
  ramp,      // min(1, max(0, 1 - t))
  logistic,  // log(1 + exp(-t))
  hinge,     // max(0, 1 - t)
};

}  // namespace halfspaces
