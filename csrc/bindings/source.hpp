// What a Python marginal or problem hands to native code.
#pragma once

#include "halfspaces/sampler.hpp"

namespace halfspaces::bindings {

// Never changed once made, so that threads can share one: each call makes its own Sampler.
struct Source {
  Marginal marginal;
  Stream stream;
  Labelling labelling;
};

}  // namespace halfspaces::bindings
