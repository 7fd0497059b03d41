"""Finds a separator, or shows that there is none.

    maximise t  subject to  y_i (<w, x_i> + b) >= t * size_i  and  |w_j|, |b| <= 1

in rescaled columns. This has t > 0 exactly when y (<w, x> + b) >= 1 is feasible. Unlike that
system it always has an optimum, so HiGHS never has to prove infeasibility.
"""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog

from halfspaces._typing import Array, Csr
from halfspaces.svm._design import Design
from halfspaces.svm._exceptions import SolverError, not_separable

_TOLERANCE = 1e-9


def find_separator(design: Design, max_iter: int | None = None) -> tuple[Array, float, int]:
    """(w, b) whose least margin is 1, and the number of iterations."""
    signed, medians = _centre_on_medians(design)
    is_used = np.bincount(signed.indices, minlength=len(medians)) > 0
    for scales in _column_scales(signed):
        solution, n_iter = _solve(_constraints(design, signed, scales), max_iter)
        weights = np.where(is_used, solution[: len(scales)] / scales, 0)
        bias = float(solution[len(scales)] - weights @ medians) if design.fit_intercept else 0.0
        least = design.margins(weights, bias).min()
        if solution[-1] > _TOLERANCE / 100 and least > 0:
            return weights / least, bias / least, n_iter
    raise not_separable(design.fit_intercept)


def _centre_on_medians(design: Design) -> tuple[Csr, Array]:
    """The signed rows less the medians, which keeps them sparse, and those medians."""
    n_rows, n_columns = design.signed.shape
    signed = sp.csr_array(design.signed)
    medians = np.zeros(n_columns)
    if design.fit_intercept:
        full = np.flatnonzero(2 * np.bincount(signed.indices, minlength=n_columns) >= n_rows)
        medians[full] = np.median(signed[:, full].toarray() * design.signs[:, None], axis=0)
    # The difference is a new matrix, without stored zeros.
    return signed - sp.csr_array(design.signs[:, None]) @ sp.csr_array(medians[None]), medians


def _column_scales(signed: Csr) -> list[Array]:
    """Scales to try in turn: the mean size of each column's nonzeros, then the geometric mean.

    The second is there only if outliers would shrink the rest of a column to nothing.
    """
    columns = signed.indices
    sizes = np.abs(signed.data)
    counts = np.bincount(columns, minlength=signed.shape[1])

    def column_means(values: Array) -> Array:
        return np.bincount(columns, values / counts[columns], minlength=len(counts))

    usual = np.where(counts > 0, column_means(sizes), 1.0)
    typical = np.exp(column_means(np.log(sizes)))
    return [usual, typical] if (usual > 100 * typical).any() else [usual]


def _constraints(design: Design, signed: Csr, scales: Array) -> Csr:
    """The map from (w * scales, b) to the margins, with each row divided by its largest entry."""
    blocks = [signed @ sp.diags_array(1 / scales)]
    if design.fit_intercept:
        blocks.append(sp.csr_array(design.signs[:, None]))
    matrix = sp.csr_array(sp.hstack(blocks, format="csr"))
    sizes = abs(matrix).max(axis=1).toarray().ravel()
    sizes[sizes == 0] = 1
    return sp.csr_array(sp.diags_array(1 / sizes) @ matrix)


def _solve(matrix: Csr, max_iter: int | None) -> tuple[Array, int]:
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
