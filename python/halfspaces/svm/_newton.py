"""The linear system of an interior point step, in the forms that suit different shapes of X.

With A the signed rows and R a positive diagonal matrix, the step (dw, db, da) from (w, b, a) solves

    w + dw = A' (a + da)        y' (a + da) = 0        A dw + y db + R da = residual

Each form has its own coordinates for w, followed by b if there is one. They are called the plane.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, lapack, qr
from scipy.sparse.linalg import splu

from halfspaces._typing import Array, Matrix
from halfspaces.svm._design import Design, as_dense

# The longest side of a dense matrix that sparse rows are allowed: 290 MB, and seconds to factor.
_MAX_DENSE_SIDE = 6000
# Rows are weighted in blocks that stay in the cache, but have enough rows for BLAS to be fast.
_BLOCK_ENTRIES = 1 << 15
_MIN_BLOCK_ROWS = 512
# Shares of its diagonal to add in turn to a matrix that rounding has made indefinite.
_JITTERS = (0, 1e-14, 1e-12, 1e-9)


class NewtonSystem(ABC):
    n_coordinates: int

    @abstractmethod
    def __init__(self, design: Design) -> None: ...

    @abstractmethod
    def margins(self, plane: Array) -> Array: ...

    @abstractmethod
    def weights(self, plane: Array) -> Array: ...

    @abstractmethod
    def factor(self, diagonal: Array) -> None:
        """Prepares to solve with this R. Raises LinAlgError if rounding makes that impossible."""

    @abstractmethod
    def solve(self, plane: Array, multipliers: Array, residual: Array) -> tuple[Array, Array]:
        """The steps of the plane and of the multipliers."""


class ByColumns(NewtonSystem):
    """Eliminates da. With B = [A, y], that leaves B' R^-1 B + diag(1, ..., 1, 0) to factor."""

    def __init__(self, design: Design) -> None:
        n_rows, self._n_weights = design.signed.shape
        self.n_coordinates = self._n_weights + design.fit_intercept
        self._is_penalised = np.arange(self.n_coordinates) < self._n_weights
        self._rows: Matrix
        if isinstance(design.signed, np.ndarray):
            # Stored by column, because NumPy and BLAS are slow along short rows.
            self._rows = np.empty((n_rows, self.n_coordinates), order="F")
            self._rows[:, : self._n_weights] = design.signed
            self._rows[:, self._n_weights :] = design.signs[:, None]
        else:
            with_signs = sp.hstack([design.signed, sp.csr_array(design.signs[:, None])])
            self._rows = sp.csr_array(with_signs) if design.fit_intercept else design.signed

    def margins(self, plane: Array) -> Array:
        values: Array = self._rows @ plane
        return values

    def weights(self, plane: Array) -> Array:
        return plane[: self._n_weights]

    def factor(self, diagonal: Array) -> None:
        self._row_weights = 1 / diagonal
        self._factor = _cholesky(_weighted_gram(self._rows, self._row_weights), self._is_penalised)

    def solve(self, plane: Array, multipliers: Array, residual: Array) -> tuple[Array, Array]:
        right = self._rows.T @ (multipliers + self._row_weights * residual)
        step = lapack.dpotrs(self._factor, right - self._is_penalised * plane, lower=True)[0]
        return step, self._row_weights * (residual - self._rows @ step)


class InSpanOfRows(ByColumns):
    """For wide rows, in an orthonormal basis of their span.

    It is slower than ByRows, but keeps the small columns that A A' loses beside far larger ones.
    """

    def __init__(self, design: Design) -> None:
        signed = as_dense(design.signed)
        # Householder's method is accurate for every column if the largest come first.
        order = np.argsort(-np.abs(signed).max(axis=0))
        basis, triangle, pivots = qr(signed.T[order], mode="economic", pivoting=True)
        self._basis = basis[np.argsort(order)]
        rotated = triangle.T[np.argsort(pivots)]
        super().__init__(replace(design, signed=rotated))

    def weights(self, plane: Array) -> Array:
        values: Array = self._basis @ super().weights(plane)
        return values


class _InRowCoordinates(NewtonSystem):
    """Keeps w as A' v, and eliminates dw. That leaves A A' + R to factor."""

    _divide: Callable[[Array], Array]  # By A A' + R.

    def __init__(self, design: Design) -> None:
        self._design = design
        self._n_rows = len(design.signs)
        self.n_coordinates = self._n_rows + design.fit_intercept

    @abstractmethod
    def _times_gram(self, vector: Array) -> Array: ...

    @abstractmethod
    def _divider(self, diagonal: Array) -> Callable[[Array], Array]: ...

    def margins(self, plane: Array) -> Array:
        bias = plane[-1] if self._design.fit_intercept else 0
        return self._times_gram(plane[: self._n_rows]) + self._design.signs * bias

    def weights(self, plane: Array) -> Array:
        return self._design.weights_of(plane[: self._n_rows])

    def factor(self, diagonal: Array) -> None:
        self._divide = self._divider(diagonal)
        self._per_unit_bias = self._divide(self._design.signs)

    def solve(self, plane: Array, multipliers: Array, residual: Array) -> tuple[Array, Array]:
        lag = multipliers - plane[: self._n_rows]
        step = self._divide(residual - self._times_gram(lag))
        if not self._design.fit_intercept:
            return lag + step, step
        signs = self._design.signs
        bias_step = signs @ (multipliers + step) / (signs @ self._per_unit_bias)
        step -= bias_step * self._per_unit_bias
        return np.append(lag + step, bias_step), step


class ByRows(_InRowCoordinates):
    """Forms A A' once, as a dense matrix."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._gram = _weighted_gram(design.signed.T, None)

    def _times_gram(self, vector: Array) -> Array:
        values: Array = blas.dsymv(1.0, self._gram, vector, lower=True)
        return values

    def _divider(self, diagonal: Array) -> Callable[[Array], Array]:
        factor = _cholesky(self._gram, diagonal)
        return lambda vector: lapack.dpotrs(factor, vector, lower=True)[0]


class BySparseFactors(_InRowCoordinates):
    """Factors [[R, A], [A', -I]] as a sparse matrix, which needs no pivoting (Vanderbei, 1995)."""

    def _times_gram(self, vector: Array) -> Array:
        return self._design.margins(self._design.weights_of(vector), 0)

    def _divider(self, diagonal: Array) -> Callable[[Array], Array]:
        signed = sp.csr_array(self._design.signed)
        padding = np.zeros(signed.shape[1])
        blocks: Any = [[sp.diags_array(diagonal), signed], [signed.T, -sp.eye_array(len(padding))]]
        matrix = sp.block_array(blocks, format="csc")
        try:
            factors = splu(
                matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
            )
        except RuntimeError as error:
            raise np.linalg.LinAlgError(str(error)) from None

        def divide(vector: Array) -> Array:
            right = np.append(vector, padding)
            solution: Array = factors.solve(right)
            solution += factors.solve(right - matrix @ solution)  # Repairs the rounding.
            return solution[: self._n_rows]

        return divide


def suitable_forms(design: Design) -> list[type[NewtonSystem]]:
    """The forms to try in turn, fastest first."""
    n_rows, n_columns = design.signed.shape
    is_dense = isinstance(design.signed, np.ndarray)
    if not is_dense and min(n_rows, n_columns) > _MAX_DENSE_SIDE:
        return [BySparseFactors]
    if n_rows > n_columns:
        return [ByColumns]
    can_be_dense = is_dense or n_rows * n_columns <= _MAX_DENSE_SIDE**2
    return [ByRows, InSpanOfRows if can_be_dense else BySparseFactors]


def _weighted_gram(rows: Any, weights: Array | None) -> Array:
    """At least the lower triangle of rows' diag(weights) rows, stored by column."""
    if not isinstance(rows, np.ndarray):
        weighted = rows if weights is None else sp.diags_array(weights) @ rows
        return np.asarray((rows.T @ weighted).toarray(order="F"))
    n_rows, n_columns = rows.shape
    gram = np.zeros((n_columns, n_columns), order="F")
    block_rows = max(_MIN_BLOCK_ROWS, _BLOCK_ENTRIES // n_columns)
    for start in range(0, n_rows, block_rows):
        block = rows[start : start + block_rows]
        if weights is not None:
            block = block * np.sqrt(weights[start : start + block_rows, None])
        gram = blas.dsyrk(1.0, block, beta=1.0, c=gram, trans=True, lower=True, overwrite_c=True)
    return gram


def _cholesky(matrix: Array, diagonal: Array) -> Array:
    """The lower factor of matrix + diag(diagonal)."""
    for jitter in _JITTERS:
        total = matrix.copy(order="F")
        np.fill_diagonal(total, (matrix.diagonal() + diagonal) * (1 + jitter))
        factor, failure = lapack.dpotrf(total, lower=True, overwrite_a=True, clean=False)
        if not failure:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("the matrix is not positive definite")
