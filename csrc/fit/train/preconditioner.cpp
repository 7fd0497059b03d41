#include "fit/train/preconditioner.hpp"

namespace halfspaces::fitting {

PreconditionerStore::PreconditionerStore(const Rotation& rotation)
    : rotation_(rotation), factor_(rotation.basis.cols, rotation.basis.rows) {
  const Dense& basis = rotation.basis;
  // An incomplete rotation is the identity, and a correction along each direction.
  const float identity = rotation.complete ? 0 : 1;
  for (Index k = 0; k < basis.rows; ++k) {
    const float square = rotation.scales[k] * rotation.scales[k];
    const float factor = rotation.complete ? rotation.scales[k] : square - identity;
    for (Index j = 0; j < basis.cols; ++j) factor_[j][k] = factor * basis[k][j];
    metric_.push_back(1.0 / square - identity);
  }
  if (rotation.complete) factor_ = gram(factor_);
}

Preconditioner PreconditionerStore::view() const {
  const Dense& basis = rotation_.basis;
  if (rotation_.complete) {
    return {factor_[0], nullptr, basis.cols, basis[0], basis.rows, metric_.data()};
  }
  return {basis[0], factor_[0], basis.rows, basis[0], basis.rows, metric_.data()};
}

}  // namespace halfspaces::fitting
