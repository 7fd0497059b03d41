"""The affine change of coordinates in which the descent runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from halfspaces import _core
from halfspaces._typing import Array, Csr, Matrix

# Rows are rotated this many values at a time, so that the temporary stays in cache.
_ROTATE_VALUES = 1 << 17


@dataclass(frozen=True, eq=False)
class Frame:
    """z = clip((x - centre) * factor, -limit, limit), then z[head] += B diag(gains) B' z[head].

    The head is every column of dense data. Of sparse data it is the columns that are mostly
    filled; the others have centre 0, so that they stay sparse.
    """

    column_map: Array  # Rows: centre, factor, limit.
    head: Array  # Column numbers.
    basis: Array  # B: (head columns, rank), orthonormal.
    gains: Array
    energy: float  # The mean of |z|^2.

    @property
    def n_features(self) -> int:
        return int(self.column_map.shape[1])

    @property
    def is_dense(self) -> bool:
        return len(self.head) == self.n_features

    def apply(self, X: Matrix, rows: Array, order: Array | None = None) -> Matrix:
        """The given rows in float32; row i of X[rows] lands at `order[i]`.

        Dense rows are read in the sequence given, so sorted `rows` read a file in runs.
        """
        order = np.arange(len(rows)) if order is None else order
        if isinstance(X, np.ndarray):
            return self._dense(X, rows, order)
        shuffled = np.empty_like(rows)
        shuffled[order] = rows
        block, every = X[shuffled], np.arange(len(rows))
        if self.is_dense:
            return self._dense(filled_columns(block, self.head), every, every)
        values = block.data * self._tail_factor[block.indices]
        limit = self.column_map[2, block.indices]
        values = np.clip(values, -limit, limit, out=values).astype(np.float32)
        tail = sp.csr_array((values, block.indices, block.indptr), shape=block.shape)
        if len(self.head) == 0:
            return tail
        head = self._dense(filled_columns(block, self.head), every, every)
        offsets = np.arange(len(rows) + 1) * len(self.head)
        entries = (head.ravel(), np.tile(self.head, len(rows)), offsets)
        both: Csr = tail + sp.csr_array(entries, shape=block.shape)
        return both

    def tame(self, Z: Matrix) -> Array:
        """Row weights, mostly 1, that keep a wild row's step within four times a typical one."""
        if isinstance(Z, np.ndarray):
            norms2 = np.einsum("ij,ij->i", Z, Z)
        else:
            squares = sp.csr_array((Z.data**2, Z.indices, Z.indptr), shape=Z.shape)
            norms2 = squares @ np.ones(Z.shape[1], np.float32)
        weights: Array = 1 / np.sqrt(np.maximum(norms2 / np.float32(16 * self.energy), 1))
        return weights

    def lift(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """The same linear functions in the caller's units. `weights` is (..., d)."""
        coef = self._scale_head(weights, self.gains) * self.column_map[1]
        return coef, bias - coef @ self.column_map[0]

    def lower(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """The inverse of `lift`; a column that the frame ignores counts as being at its centre."""
        centre, factor, _ = self.column_map
        weights = np.divide(coef, factor, out=np.zeros(coef.shape), where=factor > 0)
        return self._scale_head(weights, 1 / (1 + self.gains) - 1), intercept + coef @ centre

    def _scale_head(self, weights: Array, gains: Array) -> Array:
        scaled = weights.astype(np.float64)
        scaled[..., self.head] += ((scaled[..., self.head] @ self.basis) * gains) @ self.basis.T
        return scaled

    def _dense(self, X: Array, rows: Array, order: Array) -> Array:
        out = np.empty((len(rows), len(self.head)), np.float32)
        out[order] = _core.gather_dense(X, rows, self._head_map, np.inf, 1)[0]
        if len(self.gains) == 0:
            return out
        step = max(256, _ROTATE_VALUES // len(self.head))
        for start in range(0, len(rows), step):
            block = out[start : start + step]
            if self._rotation is None:
                block += ((block @ self.basis) * self.gains) @ self.basis.T
            else:
                block[:] = block @ self._rotation
        return out

    @cached_property
    def _head_map(self) -> Array:
        return np.ascontiguousarray(self.column_map[:, self.head])

    @cached_property
    def _tail_factor(self) -> Array:
        factor: Array = self.column_map[1].copy()
        factor[self.head] = 0
        return factor

    @cached_property
    def _rotation(self) -> Array | None:
        """The whole matrix, where multiplying by it is cheaper than going through the basis."""
        if 2 * len(self.gains) < len(self.head):
            return None
        identity = np.eye(len(self.head), dtype=np.float32)
        matrix: Array = identity + (self.basis * self.gains) @ self.basis.T
        return matrix


def filled_columns(block: Csr, columns: Array) -> Array:
    """The given columns of a few sparse rows, with their zeros written out."""
    slots = np.full(block.shape[1], -1)
    slots[columns] = np.arange(len(columns))
    entry_slots = slots[block.indices]
    entry_rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
    wanted = entry_slots >= 0
    out = np.zeros((block.shape[0], len(columns)), block.dtype)
    out[entry_rows[wanted], entry_slots[wanted]] = block.data[wanted]
    return out
