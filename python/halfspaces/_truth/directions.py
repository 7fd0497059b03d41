"""Rows as unit vectors, whose inner products say how alike two rows are."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from halfspaces._truth.evidence import Rows, blocks, sample_rows
from halfspaces._typing import Array, Matrix

_SAMPLE_ROWS = 1000
_MOSTLY_ZERO = 0.05  # Of the entries, the share of non-zeros below which columns are not centred.
_CLIP = 5.0  # In standard deviations.


class Directions:
    """The rows of X with scaled columns, at length 1. How X is stored makes no difference."""

    def __init__(self, X: Matrix, weights: Array) -> None:
        sample = X[sample_rows(weights, _SAMPLE_ROWS)]
        self.X, (n_rows, self._width) = X, X.shape
        self.centre, self.scale = _scaling(sample)
        if self.centre is None and not isinstance(X, np.ndarray):
            self._width = 1 + X.nnz // n_rows

    def take(self, rows: Rows) -> Matrix:
        block: Any = self.X[rows]
        if self.centre is None:
            block = sp.csr_array(block, dtype=np.float64, copy=True)
            block.data = np.clip(block.data * self.scale[block.indices], -_CLIP, _CLIP)
            lengths = np.diff(block.indptr)
            owner = np.repeat(np.arange(len(lengths)), lengths)
            block.data /= np.sqrt(np.bincount(owner, block.data**2) + 1e-300)[owner]
            return block.astype(np.float32)  # type: ignore[no-any-return]
        precision = np.result_type(block.dtype, np.float32)
        scale = np.minimum(self.scale, np.finfo(precision).max).astype(precision)
        with np.errstate(over="ignore"):
            values = np.subtract(dense(block), self.centre, dtype=precision)
            values *= scale
        unit: Array = np.clip(values, -_CLIP, _CLIP, out=values).astype(np.float32, copy=False)
        unit /= np.sqrt(np.einsum("ij,ij->i", unit, unit) + 1e-30)[:, None]
        return unit

    def times(self, columns: Array, rows: Rows) -> Array:
        """U[rows] @ columns, where U holds the unit rows."""
        columns, numbers = np.asarray(columns, np.float32), np.arange(self.X.shape[0])[rows]
        parts = blocks(len(numbers), self._width)
        return np.vstack([self.take(numbers[part]) @ columns for part in parts])

    def sums(self, codes: Array, weights: Array, n_classes: int) -> Array:
        """(columns, K): the weighted sum of the unit rows of each label."""
        total = np.zeros((self.X.shape[1], n_classes), np.float32)
        members = sp.csr_array(
            (weights.astype(np.float32), (np.arange(len(codes)), codes)), (len(codes), n_classes)
        )
        for part in blocks(len(codes), self._width):
            total += dense(members[part].T @ self.take(part)).T
        return total


def _scaling(sample: Any) -> tuple[Array | None, Array]:
    """What standardises the columns, unless most entries are zero.

    Then they are not centred, and only shrunk into [-1, 1], which keeps TF-IDF weights.
    """
    n_rows, width = sample.shape
    if (
        np.count_nonzero(sample if isinstance(sample, np.ndarray) else sample.data)
        < _MOSTLY_ZERO * n_rows * width
    ):
        sample, largest = sp.csr_array(sample, dtype=np.float64), np.ones(width)
        np.maximum.at(largest, sample.indices, np.abs(sample.data))
        return None, 1 / largest
    sample = dense(sample).astype(np.float64)
    size = np.maximum(np.abs(sample).max(axis=0), 1e-280)  # Keeps the squares finite.
    sample /= size
    spread = sample.std(axis=0)
    scale = np.divide(1, size * spread, out=np.zeros(width), where=spread > 1e-12)
    return sample.mean(axis=0) * size, scale


def dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
