#include "fit/train/preconditioner.hpp"

namespace halfspaces::fitting {

PreconditionerStore::PreconditionerStore(const Rotation& rotation) : rotation_(rotation) {
  // An incomplete rotation is the identity, and a correction along each direction.
  const float identity = rotation.complete ? 0 : 1;
  for (float scale : rotation.scales) metric_.push_back(1.0 / (scale * scale) - identity);
  if (rotation.complete) {
    factor_ = gram(rotation.matrix());
    return;
  }
  const Dense& basis = rotation.basis;
  factor_ = Dense(basis.cols, basis.rows);
  for (Index k = 0; k < basis.rows; ++k) {
    const float correction = rotation.scales[k] * rotation.scales[k] - 1;
    for (Index j = 0; j < basis.cols; ++j) factor_[j][k] = correction * basis[k][j];
  }
}

Preconditioner PreconditionerStore::view() const {
  const Dense& basis = rotation_.basis;
  if (rotation_.complete) {
    return {factor_[0], nullptr, basis.cols, basis[0], basis.rows, metric_.data()};
  }
  return {basis[0], factor_[0], basis.rows, basis[0], basis.rows, metric_.data()};
}

}  // namespace halfspaces::fitting
