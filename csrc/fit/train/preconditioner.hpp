// Lets a descent on rows that lack a rotation take the steps that it would take on rotated rows.
#pragma once

#include "fit/whiten/whitener.hpp"
#include "kernels/fit.hpp"

namespace halfspaces::fitting {

// The square of a rotation, which must outlive it, in the form that the kernel takes.
class PreconditionerStore {
 public:
  explicit PreconditionerStore(const Rotation& rotation);

  Preconditioner view() const;

 private:
  const Rotation& rotation_;
  Dense factor_;
  Vector metric_;
};

}  // namespace halfspaces::fitting
