// Dual coordinate descent with shrinking for the support vector machine (Hsieh et al., 2008).
// Row i is r_i = y_i x_i, and w = sum a_i r_i:
//
//   minimise |w|^2 / 2 - sum a_i   subject to   0 <= a_i <= c_i   and   sum a_i y_i = 0
//
// One multiplier cannot move alone under the equality, so that enters as an augmented Lagrangian,
// b e + rho e^2 / 2 with e = sum a_i y_i. After each pass b gains rho e. It tends to the intercept.
#pragma once

#include "halfspaces/execution.hpp"
#include "halfspaces/matrix.hpp"

namespace halfspaces::svm {

struct DualProblem {
  const double* signs;  // y, each -1 or 1.
  const double* costs;  // c, which may be infinite.
  bool fit_intercept;   // False drops the equality.
};

struct Stopping {
  double tolerance;  // On how far any row's margin is from what its multiplier requires.
  double passes;     // The most work to do, in visits to rows divided by the number of rows.
};

struct Outcome {
  double bias;
  double passes;
  bool converged;
};

// Both start from `multipliers` and `bias`, and move the multipliers in place. The values must be
// float64. Dense rows must be contiguous, and sparse ones must have passed check_csr.
Outcome descend(const Matrix& rows, const DualProblem& problem, const Stopping& stopping,
                double* multipliers, double bias, const Poll& poll);
Outcome descend(const CsrMatrix& rows, const DualProblem& problem, const Stopping& stopping,
                double* multipliers, double bias, const Poll& poll);

}  // namespace halfspaces::svm
