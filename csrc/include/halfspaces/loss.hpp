// The losses, as functions of t = y * score / sigma.
#pragma once

// To add a loss, write its type in csrc/kernels/losses.hpp and append a line here. The enum, the
// kernels' choice and the names that Python accepts all come from this list.
#define HALFSPACES_LOSSES(LOSS)                        \
  LOSS(sigmoid, Sigmoid)   /* 1 / (1 + exp(t)) */      \
  LOSS(ramp, Ramp)         /* min(1, max(0, 1 - t)) */ \
  LOSS(logistic, Logistic) /* log(1 + exp(-t)) */      \
  LOSS(hinge, Hinge)       /* max(0, 1 - t) */

namespace halfspaces {

#define HALFSPACES_ENUMERATOR(name, Type) name,
enum class Loss { HALFSPACES_LOSSES(HALFSPACES_ENUMERATOR) };
#undef HALFSPACES_ENUMERATOR

}  // namespace halfspaces
