// Linear scores of dense and sparse rows.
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

// The same for sparse rows, in time proportional to their entries times the models. `weights` is
// (models, cols), f32 or f64 with any strides, and is read in place; `bias` may be null. Column
// indices need not be sorted. Throws Errc::not_finite for a score that is not finite in T.
template <class T>
void score(const CsrMatrix& rows, const Matrix& weights, const T* bias, T* out,
           const Execution& how = {});

// Turns each row of finite, row-major log-odds into probabilities.
template <class T>
void softmax(T* scores, Index rows, Index classes, const Execution& how = {});

}  // namespace halfspaces
