// Linear scores of dense rows.
#pragma once

#include "halfspaces/error.hpp"
#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces {

template <class T>
struct LinearModels {
  const T* weights;  // Row-major (count, cols).
  const T* bias;     // (count), or null.
  Index count;
};

// out[i, k] = <weights[k], rows[i]> + bias[k], in one pass over the rows. T is float or double.
// Throws Errc::not_finite for a row with NaN or infinity. A score beyond T's range saturates.
template <class T>
void score(const Matrix& rows, const LinearModels<T>& models, T* out, const Execution& how = {});

}  // namespace halfspaces
