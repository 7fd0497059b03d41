"""A bounded random sample of a stream's rows."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from halfspaces._input.features import as_sparse
from halfspaces._legacy.sample import MAX_ROWS, ROWS_PER_CLASS, values_per_row
from halfspaces._typing import Array, Matrix

_MAX_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Reservoir:
    """Every row draws a random key. The rows with the least keys stay, and each class's least."""

    X: Matrix
    codes: Array
    weights: Array
    keys: Array

    def take(self, rows: Array) -> "Reservoir":
        X = self.X[rows]
        precise = X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)
        return Reservoir(precise, self.codes[rows], self.weights[rows], self.keys[rows])


def merge(kept: Reservoir | None, batch: Reservoir) -> Reservoir:
    """The sample of both. It shares no memory with the batch."""
    parts = [batch] if kept is None else [kept, batch]
    keys = np.concatenate([part.keys for part in parts])
    codes = np.concatenate([part.codes for part in parts])
    capacity = int(np.clip(_MAX_VALUES / values_per_row(parts[0].X), 256, MAX_ROWS))
    stay = np.ones(len(keys), bool)
    if len(keys) > capacity:
        stay = keys < np.partition(keys, capacity)[capacity]
        counts = np.bincount(codes[stay], minlength=int(codes.max()) + 1)
        for code in np.flatnonzero(counts < ROWS_PER_CLASS):
            members = np.flatnonzero(codes == code)
            stay[members[np.argsort(keys[members])[:ROWS_PER_CLASS]]] = True

    n_kept = len(keys) - len(batch.keys)
    new = batch.take(np.flatnonzero(stay[n_kept:]))
    if kept is None:
        return new
    if len(new.keys) == 0:
        return kept
    old = kept.take(np.flatnonzero(stay[:n_kept]))
    if isinstance(old.X, np.ndarray) and isinstance(new.X, np.ndarray):
        X: Matrix = np.concatenate([old.X, new.X])
    else:
        X = sp.vstack([as_sparse(old.X), as_sparse(new.X)], format="csr")
    return Reservoir(X, codes[stay], np.concatenate([old.weights, new.weights]), keys[stay])
