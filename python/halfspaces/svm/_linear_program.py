"""Finds a separator, or shows that there is none.

    maximise t  subject to  y_i (<w, x_i> + b) >= t * size_i  and  |w_j|, |b| <= 1

in rescaled columns. This has t > 0 exactly when y (<w, x> + b) >= 1 is feasible. Unlike that
system it always has an optimum, so HiGHS never has to prove infeasibility.
"""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog

from halfspaces._typing import Array
from halfspaces.svm._design import Design
from halfspaces.svm._exceptions import NotSeparableError, SolverError

_TOLERANCE = 1e-9


def find_separator(design: Design, max_iter: int | None = None) -> tuple[Array, float, int]:
    """(w, b) whose least margin is 1, and the number of iterations."""
    for scales in design.column_scales():
        solution, n_iter = _solve(design, scales, max_iter)
        weights, bias = design.split(solution, scales)
        least = design.margins(weights, bias).min()
        if solution[-1] > _TOLERANCE / 100 and least > 0:
            return weights / least, bias / least, n_iter
    through = "" if design.fit_intercept else " through the origin"
    raise NotSeparableError(
        f"the classes are not linearly separable by a hyperplane{through}; use SoftMarginSVM, "
        "or HalfspaceClassifier if some labels may be wrong"
    )


def _solve(design: Design, scales: Array, max_iter: int | None) -> tuple[Array, int]:
    matrix, _ = design.constraints(scales)
    n_rows, n_variables = matrix.shape
    result = linprog(  # type: ignore[call-overload]
        np.r_[np.zeros(n_variables), -1.0],
        A_ub=sp.hstack([-matrix, sp.csr_array(np.ones((n_rows, 1)))]),
        b_ub=np.zeros(n_rows),
        bounds=(-1, 1),
        method="highs",
        options={
            "maxiter": max_iter,
            "presolve": False,
            "primal_feasibility_tolerance": _TOLERANCE,
            "dual_feasibility_tolerance": _TOLERANCE,
        },
    )
    if result.status != 0:
        raise SolverError(f"HiGHS stopped short: {result.message} Raise max_iter, or rescale X.")
    return result.x, int(result.nit)
