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

from halfspaces._typing import Array, Csr, Matrix
from halfspaces.svm._design import Design, as_dense

# How many operations of a dense factorisation take as long as one entry does in a pass over rows.
OPERATIONS_PER_ENTRY = 50
# For sparse rows, a dense matrix with the first side takes a moment to factor. One with the second
# takes seconds and 800 MB, and is the largest allowed.
_MAX_QUICK_SIDE = 2000
_MAX_DENSE_SIDE = 10_000
# The most entries at which sparse rows may be made dense; their QR factorisation is slow.
_MAX_DENSE_ENTRIES = 5_000_000
# Enough for the unscaled numbers beside text or categories, and cheap to factor.
_PRECONDITIONED_COLUMNS = 100
# The share of its residual that an iterative solve may leave. The next step corrects it.
_RESIDUAL_SHARE = 1e-6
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
        """Prepares to solve with this R. This and `solve` raise LinAlgError if they fail."""

    @abstractmethod
    def solve(self, plane: Array, multipliers: Array, residual: Array) -> tuple[Array, Array]:
        """The steps of the plane and of the multipliers."""

    def refine(self, plane: Array, multipliers: Array) -> tuple[Array, Array]:
        """Further steps that repair the rounding in a point that `solve` has led to."""
        return np.zeros(len(plane)), np.zeros(len(multipliers))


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

    def refine(self, plane: Array, multipliers: Array) -> tuple[Array, Array]:
        """The division by R magnifies the rounding of da, and so breaks w = A' a."""
        return self.solve(plane, multipliers, np.zeros(len(multipliers)))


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
        values: Array = self._times_gram(plane[: self._n_rows]) + self._design.signs * bias
        return values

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


class ByConjugateGradients(_InRowCoordinates):
    """Never forms A A'. The preconditioner has its diagonal, and all of the longest columns."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._rows = sp.csr_array(design.signed)
        self._transposed = self._rows.T
        squares = self._rows * self._rows
        order = np.argsort(-squares.sum(axis=0))
        self._long = self._rows[:, order[:_PRECONDITIONED_COLUMNS]]
        self._other_squares = squares[:, order[_PRECONDITIONED_COLUMNS:]].sum(axis=1)
        # Where a dense factorisation can take over, give up when it would have been faster.
        side = min(self._rows.shape)
        affordable = side**3 / 3 / OPERATIONS_PER_ENTRY / _entries_per_product(self._rows)
        can_hand_over = side <= _MAX_DENSE_SIDE
        self._max_products = int(affordable) if can_hand_over else 2 * side

    def _times_gram(self, vector: Array) -> Array:
        values: Array = self._rows @ (self._transposed @ vector)
        return values

    def _divider(self, diagonal: Array) -> Callable[[Array], Array]:
        inverse = 1 / (diagonal + self._other_squares)
        inner = _cholesky(_weighted_gram(self._long, inverse), np.ones(self._long.shape[1]))
        transposed = self._long.T

        def precondition(vector: Array) -> Array:
            """By Woodbury's identity."""
            along_long = lapack.dpotrs(inner, transposed @ (inverse * vector), lower=True)[0]
            values: Array = inverse * (vector - self._long @ along_long)
            return values

        def divide(vector: Array) -> Array:
            solution = np.zeros(len(vector))
            residual = vector.copy()
            direction = precondition(residual)
            size = residual @ direction
            goal = _RESIDUAL_SHARE**2 * size
            for _ in range(self._max_products):
                if not size > max(goal, 0):
                    return solution
                product = self._times_gram(direction) + diagonal * direction
                length = size / (direction @ product)
                solution += length * direction
                residual -= length * product
                preconditioned = precondition(residual)
                previous_size = size
                size = residual @ preconditioned
                direction = preconditioned + size / previous_size * direction
            raise np.linalg.LinAlgError("conjugate gradients did not converge")

        return divide


def suitable_forms(design: Design) -> list[type[NewtonSystem]]:
    """The forms to try in turn, fastest first."""
    n_rows, n_columns = design.signed.shape
    side = min(n_rows, n_columns)
    is_dense = isinstance(design.signed, np.ndarray)
    forms: list[type[NewtonSystem]] = []
    if not is_dense and side > _MAX_QUICK_SIDE:
        forms.append(ByConjugateGradients)
    if is_dense or side <= _MAX_DENSE_SIDE:
        forms.append(ByColumns if n_rows > n_columns else ByRows)
    if n_rows <= n_columns and (is_dense or n_rows * n_columns <= _MAX_DENSE_ENTRIES):
        forms.append(InSpanOfRows)
    return forms


def _entries_per_product(rows: Csr) -> int:
    """The work of a conjugate gradient step, which also sweeps about ten vectors of the rows."""
    return rows.nnz + 10 * rows.shape[0]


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
