// SciPy's LAPACK as the fit's eigensolver.
#pragma once

#include "halfspaces/classifier.hpp"

namespace halfspaces::bindings {

// Needs the GIL, which the solver does not. It is empty, which stands for the built-in solver, if
// SciPy declares the routine in a way that is not known here.
//
// LAPACK's rounding depends on its number of threads, so call it inside Python's one_blas_thread().
Eigensolver lapack_eigensolver();

}  // namespace halfspaces::bindings
