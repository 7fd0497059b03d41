"""Rows as unit vectors, whose inner products say how alike two rows are."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from halfspaces import _core
from halfspaces._input.features import rows_of
from halfspaces._truth.sampling import Sample, uniform_sample
from halfspaces._truth.tables import Rows, blocks, by_blocks
from halfspaces._typing import Array, Csr, Matrix

_ROWS_FOR_SCALING = 1000  # Enough for each column's mean and spread.
_MOSTLY_ZERO = 0.05  # Of the entries, the share of non-zeros below which columns are not centred.
_CLIP = 5.0  # In standard deviations, so that one outlier does not set a row's direction.


class Directions:
    """The rows of X with scaled columns, at length 1. How X is stored makes no difference."""

    def __init__(self, X: Matrix, weights: Array) -> None:
        self.X = X
        self.centre, self.scale = _scaling(X, uniform_sample(weights, _ROWS_FOR_SCALING))
        is_sparse = self.centre is None and not isinstance(X, np.ndarray)
        self._width = 1 + X.size // X.shape[0] if is_sparse else X.shape[1]

    def take(self, rows: Rows) -> Matrix:
        """Those rows of U, the matrix of unit rows."""
        if self.centre is None:
            return self._sparse_rows(rows)
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.X.shape[0]))
        return _core.unit_rows(self.X, rows, self.centre, self.scale, _CLIP)

    def times(self, columns: Array, rows: Rows) -> Array:
        """U[rows] @ columns."""
        columns = np.asarray(columns, np.float32)

        def product(part: slice) -> Array:
            return np.asarray(self.take(_within(rows, part, self.X)) @ columns)

        return by_blocks(product, blocks(_count(rows, self.X), self._width))

    def sums(self, sample: Sample, codes: Array, n_classes: int) -> Array:
        """(columns, K): the weighted sum of each class's unit rows. `codes` follow the sample."""
        n_rows = len(codes)
        entries = sample.weights.astype(np.float32), codes, np.arange(n_rows + 1)
        members = sp.csr_array(entries, shape=(n_rows, n_classes))
        total = np.zeros((self.X.shape[1], n_classes), np.float32)
        for part in blocks(n_rows, self._width):
            total += dense(members[part].T @ self.take(sample.rows[part])).T
        return total

    def _sparse_rows(self, rows: Rows) -> Csr:
        block: Any = rows_of(self.X, rows)
        block = sp.csr_array(block, dtype=np.float64, copy=True)
        block.data = np.clip(block.data * self.scale[block.indices], -_CLIP, _CLIP)
        n_entries = np.diff(block.indptr)
        row_of_entry = np.repeat(np.arange(len(n_entries)), n_entries)
        block.data /= np.sqrt(np.bincount(row_of_entry, block.data**2) + 1e-300)[row_of_entry]
        unit: Csr = block.astype(np.float32)
        return unit


def _count(rows: Rows, X: Matrix) -> int:
    return len(range(X.shape[0])[rows] if isinstance(rows, slice) else rows)


def _within(rows: Rows, part: slice, X: Matrix) -> Rows:
    """A part of some rows of X. A slice stays one, so that X need not be copied."""
    if not isinstance(rows, slice):
        return rows[part]
    span = range(X.shape[0])[rows][part]
    return slice(span.start, span.stop)


def _scaling(X: Any, rows: Array) -> tuple[Array | None, Array]:
    """The centre and scale that standardise the columns of those rows, unless most entries are 0.

    Then they are not centred, and only shrunk into [-1, 1], which keeps TF-IDF weights.
    """
    width = X.shape[1]
    sample = X if len(rows) == X.shape[0] else rows_of(X, rows)
    n_nonzero = np.count_nonzero(sample if isinstance(sample, np.ndarray) else sample.data)
    if n_nonzero < _MOSTLY_ZERO * len(rows) * width:
        sample = sp.csr_array(sample, dtype=np.float64)
        largest = np.ones(width)
        np.maximum.at(largest, sample.indices, np.abs(sample.data))
        return None, 1 / largest
    centre = np.empty(width)
    scale = np.zeros(width)
    for columns in blocks(width, len(rows)):
        values = dense(sample[:, columns]).astype(np.float64, order="C")
        # Dividing by the largest value keeps the squares finite.
        size = np.maximum(np.maximum(values.max(axis=0), -values.min(axis=0)), 1e-280)
        values /= size
        mean = values.mean(axis=0)
        values -= mean
        spread = np.sqrt(np.einsum("ij,ij->j", values, values) / len(rows))
        centre[columns] = mean * size
        np.divide(1, size * spread, out=scale[columns], where=spread > 1e-12)
    return centre, scale


def dense(matrix: Any) -> Array:
    """Row-major, so that sums over it do not depend on the layout of X."""
    return np.ascontiguousarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
