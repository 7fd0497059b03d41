"""The constraint matrix that every solver starts from."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from halfspaces._typing import Array, Csr, Matrix

# Beyond this range, squares of the values overflow or vanish.
_LARGEST_VALUE = 1e100
# The centre only has to lie among the rows, so a few of them are enough to find it.
_ROWS_FOR_CENTRE = 15
# A column is centred if its median is over this many interquartile ranges from zero. Nearer ones
# lose no digits as they are, and sparse ones stay sparse.
_FAR_FROM_ZERO = 4
# From this share of nonzero entries on, sparse rows are faster as an array, and hardly larger.
_DENSE_SHARE = 1 / 3


@dataclass(frozen=True)
class Design:
    """Row i of `signed` is y_i (x_i - centre), so the margins are signed @ w + signs * b.

    Only the listed `columns` of X take part; the rest are zero, and so are their weights.
    """

    signed: Matrix
    signs: Array
    columns: Array
    centre: Array
    fit_intercept: bool

    def margins(self, weights: Array, bias: float) -> Array:
        values: Array = self.signed @ weights + self.signs * bias
        return values

    def weights_of(self, multipliers: Array) -> Array:
        values: Array = self.signed.T @ multipliers
        return values


def make_design(rows: Matrix, signs: Array, fit_intercept: bool) -> Design:
    """Centres the columns that are far from zero, which a free intercept absorbs."""
    _check_size(rows if isinstance(rows, np.ndarray) else rows.data)
    columns = np.arange(rows.shape[1]) if isinstance(rows, np.ndarray) else _used_columns(rows)
    if not isinstance(rows, np.ndarray):
        rows = _keep_columns(rows, columns)
        if rows.nnz >= _DENSE_SHARE * rows.shape[0] * rows.shape[1]:
            rows = rows.toarray()
    centre = _find_centre(rows) if fit_intercept else np.zeros(len(columns))
    return Design(_centre_and_sign(rows, centre, signs), signs, columns, centre, fit_intercept)


def as_dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _check_size(values: Array) -> None:
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if largest > _LARGEST_VALUE or 0 < largest < 1 / _LARGEST_VALUE:
        raise ValueError(
            f"the largest value in X is {largest:g}; rescale X to bring it within [1e-100, 1e100]"
        )


def _used_columns(rows: Csr) -> Array:
    is_used = np.zeros(rows.shape[1], bool)
    is_used[rows.indices.astype(np.intp)] = True
    is_used[0] = True  # The solvers need at least one column.
    return np.flatnonzero(is_used)


def _keep_columns(rows: Csr, columns: Array) -> Csr:
    places = np.zeros(rows.shape[1], rows.indices.dtype)
    places[columns] = np.arange(len(columns))
    shape = rows.shape[0], len(columns)
    return sp.csr_array((rows.data, places.take(rows.indices), rows.indptr), shape=shape)


def _find_centre(rows: Matrix) -> Array:
    count = min(rows.shape[0], _ROWS_FOR_CENTRE)
    sample = rows[np.arange(count) * rows.shape[0] // count]
    if isinstance(sample, np.ndarray):
        filled = np.arange(rows.shape[1])
    else:
        filled = np.flatnonzero(2 * np.bincount(sample.indices) >= count)
        sample = sample[:, filled].toarray()
    ordered = np.sort(sample.astype(np.float64), axis=0)
    median = ordered[count // 2]
    spread = ordered[3 * count // 4] - ordered[count // 4]
    centre = np.zeros(rows.shape[1])
    centre[filled] = np.where(np.abs(median) > _FAR_FROM_ZERO * spread, median, 0)
    return centre


def _centre_and_sign(rows: Matrix, centre: Array, signs: Array) -> Matrix:
    if isinstance(rows, np.ndarray):
        centred = np.subtract(rows, centre, order="C") if centre.any() else None
        signed: Array = np.multiply(
            rows if centred is None else centred, signs[:, None], out=centred, order="C"
        )
        return signed
    if centre.any():
        rows = rows - sp.csr_array(np.ones((len(signs), 1))) @ sp.csr_array(centre[None])
        rows.sort_indices()
    values = rows.data * signs.repeat(np.diff(rows.indptr))
    return sp.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)
