"""Rows gathered for the native passes."""

from dataclasses import dataclass, replace

import numpy as np

from halfspaces import _core
from halfspaces._fit import tuning
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.whitener import Whitener
from halfspaces._typing import Array, Matrix


@dataclass(frozen=True)
class Targets:
    codes: Array  # int32
    n_classes: int
    weights: Array  # float32
    soft: Array | None = None
    folds: Array | None = None  # int32

    def reweighted(self, class_factors: Array) -> "Targets":
        return replace(self, weights=self.weights * class_factors.astype(np.float32)[self.codes])


@dataclass(frozen=True)
class Block:
    """Scaled float32 rows: dense `values`, or the three arrays of compressed sparse rows."""

    values: Array
    columns: Array | None
    offsets: Array | None
    n_features: int
    targets: Targets  # Its weights include the outlier weights.
    outlier_weights: Array
    keys: Array  # A hash of each row.
    groups: Array | None

    @property
    def n_rows(self) -> int:
        return len(self.keys)

    def with_folds(self, folds: Array) -> "Block":
        return replace(self, targets=replace(self.targets, folds=folds))

    def __sizeof__(self) -> int:
        """Dask goes by this when it chooses where a task runs, and what to spill."""
        return self.values.nbytes * (1 if self.columns is None else 2) + 28 * self.n_rows


def gather(
    data: Labelled, rows: Array, whitener: Whitener, *, rotate: bool, threads: int = 1
) -> Block:
    """The given rows, whitened. Unless `rotate`, dense ones are only standardised."""
    X, rotation, column_map = data.X, whitener.rotation, whitener.column_map
    longest = tuning.LONGEST_ROW * whitener.mean_squared_norm**0.5
    columns = offsets = None
    if whitener.filled is None:
        limit = tuning.LONGEST_ROW * whitener.standardised_squared_norm**0.5
        values, outlier_weights, keys = standardised(X, rows, None, column_map, limit, threads)
        if rotate and rotation is not None:
            values = rotation.of_rows(values)
            norms = np.sqrt(np.einsum("ij,ij->i", values, values))
            outlier_weights = np.minimum(outlier_weights, longest / np.maximum(norms, longest))
        n_features = values.shape[1]
    else:
        assert not isinstance(X, np.ndarray)
        filled, head = whitener.filled, np.empty((len(rows), 0), np.float32)
        if len(filled):
            head = standardised(X, rows, filled, column_map[:, filled])[0]
            head = head if rotation is None else rotation.of_rows(head)
            column_map = column_map.copy()
            column_map[1, filled] = 0
        values, columns, offsets, outlier_weights, keys = _core.gather_sparse(
            X, rows, column_map, longest, filled, head
        )
        values, columns, n_features = values[: offsets[-1]], columns[: offsets[-1]], X.shape[1]
    targets = Targets(
        data.codes[rows].astype(np.int32),
        data.n_classes,
        data.weights_of(rows) * outlier_weights,
        None if data.soft is None else data.soft[rows],
    )
    groups = None if data.groups is None else data.groups[rows]
    return Block(values, columns, offsets, n_features, targets, outlier_weights, keys, groups)


def dense_rows(X: Matrix, rows: Array, columns: Array | None) -> Array:
    """Some rows with their zeros written out; `columns` picks among those of a sparse X."""
    if isinstance(X, np.ndarray):
        picked: Array = X[rows]
        return picked
    return _core.filled_columns(X, rows, np.arange(X.shape[1]) if columns is None else columns)


def standardised(
    X: Matrix,
    rows: Array,
    columns: Array | None,
    column_map: Array,
    longest: float = np.inf,
    threads: int = 1,
) -> tuple[Array, Array, Array]:
    """`dense_rows` under a column map, with their outlier weights and hashes."""
    if not isinstance(X, np.ndarray):
        X, rows = dense_rows(X, rows, columns), np.arange(len(rows))
    return _core.gather_dense(X, rows, column_map, longest, threads)
