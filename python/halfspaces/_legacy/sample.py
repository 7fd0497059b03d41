"""The sample of rows on which a fit estimates its frame and warms up."""

from dataclasses import dataclass

import numpy as np

from halfspaces._input.targets import class_totals
from halfspaces._legacy import order
from halfspaces._legacy.labelled import Labelled
from halfspaces._typing import Array, Matrix

MAX_ROWS = 20_000
ROWS_PER_CLASS = 64  # A sample is topped up to this many, where the class has them.


@dataclass(frozen=True)
class Sample:
    rows: Array  # Sorted.
    weights: Array  # Under which these rows stand for all; of mean 1.
    # How many rows of equal weight the whole set is worth, for each class but one.
    rows_per_head: float


def values_per_row(X: Matrix) -> float:
    """How many values a row holds once it is in its frame."""
    if isinstance(X, np.ndarray):
        return float(X.shape[1])
    entries = max(int(X.indptr[-1]) / X.shape[0], 1)
    # Writing out the zeros of such short rows costs at most a constant factor, and SIMD repays it.
    return X.shape[1] if X.shape[1] <= max(32, 8 * entries) else entries


def draw_sample(data: Labelled, active: Array | None, rng: np.random.Generator) -> Sample:
    """Up to 20,000 rows, and at most the larger of 32 MB and a 16th of the data."""
    n_rows = len(data.codes if active is None else active)
    size = int(np.clip((1 << 23) / values_per_row(data.X), n_rows / 16, np.inf))
    size = min(max(size, 256), MAX_ROWS)
    n_effective = n_rows if data.weights is None else n_rows**2 / (data.weights @ data.weights)
    rows_per_head = float(n_effective) / (data.n_classes - 1)
    if n_rows <= size:
        rows = np.arange(n_rows) if active is None else active
        return Sample(rows, data.weights_of(rows), rows_per_head)

    rows = order.spread_rows(n_rows, size, rng)
    rows = rows if active is None else active[rows]
    counts = np.bincount(data.codes[rows], minlength=data.n_classes)
    for code in np.flatnonzero(counts < ROWS_PER_CLASS):
        members = np.flatnonzero(data.codes == code)
        members = members[data.weights_of(members) > 0]
        rows = np.union1d(rows, rng.choice(members, min(len(members), ROWS_PER_CLASS), False))
    codes, weights = data.codes[rows], data.weights_of(rows).astype(np.float64)
    totals = class_totals(data.codes, data.n_classes, data.weights)
    weights *= (totals / np.bincount(codes, weights))[codes]
    return Sample(rows, (weights / weights.mean()).astype(np.float32), rows_per_head)
