"""The fit of rows that are in this process."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from halfspaces._fit import tuning
from halfspaces._fit.descend import descend
from halfspaces._fit.fit import fit
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.parts import OnePart
from halfspaces._fit.result import Fit
from halfspaces._fit.sample import draw_sample, values_per_row
from halfspaces._fit.settings import Settings
from halfspaces._input.columns import narrowed
from halfspaces._input.features import as_sparse
from halfspaces._input.targets import check_two_or_more_weighted, class_totals
from halfspaces._typing import Array, Matrix

_GLIMPSED_ROWS = 32
_MOST_CONVERTED_ENTRIES = 1 << 27


def fit_arrays(
    data: Labelled, settings: Settings, rng: np.random.Generator, factors: Array | None = None
) -> Fit:
    """`data` has the caller's weights. `factors` weighs the classes, and is 0 for any without rows.

    An audit's scores cover the rows of positive weight, in order.
    """
    if factors is None:
        factors = np.sign(class_totals(data.codes, data.n_classes, data.weights))
    check_two_or_more_weighted(int(np.count_nonzero(factors)))
    largest = 1.0
    if data.weights is not None:
        largest = float(data.weights.max())
        mean = float(np.sum(data.weights / largest)) / np.count_nonzero(data.weights)
        settings = replace(settings, mean_weight=mean * largest)
    X, columns = _without_empty_columns(sparse_if_mostly_zero(data))
    rows = draw_sample(OnePart(replace(data, X=X).weighted(largest, factors)), rng)
    result = fit(rows, settings, rng, partial(descend, rng)).for_classes(factors)
    return result.for_columns(columns, data.X.shape[1])


def sparse_if_mostly_zero(data: Labelled) -> Matrix:
    """So that the model depends on the numbers in X, and not on how they are stored."""
    X, (n, d) = data.X, data.X.shape
    if not isinstance(X, np.ndarray) or values_per_row(d, 0) == d:
        return X
    # A few rows rule out most arrays. The margin of two allows for their being few.
    entries = np.count_nonzero(X[data.thinned(_GLIMPSED_ROWS / n)]) / min(n, _GLIMPSED_ROWS)
    if entries > 2 * d / tuning.SPARSE_RATIO or entries * n > _MOST_CONVERTED_ENTRIES:
        return X
    step = max(1, tuning.BLOCK_VALUES // d)
    blocks = [X[start : start + step] for start in range(0, n, step)]
    if values_per_row(d, sum(map(np.count_nonzero, blocks)) / n) == d:
        return X
    sparse: Matrix = sp.vstack([as_sparse(block) for block in blocks], format="csr")
    return sparse


def _without_empty_columns(X: Matrix) -> tuple[Matrix, Array | None]:
    """X, narrowed if most of its sparse columns are empty, as hashed ones are; and those kept."""
    if isinstance(X, np.ndarray):
        return X, None
    used = np.zeros(X.shape[1], bool)
    entries = X.indices[: X.indptr[-1]]
    # A part of the entries often settles it.
    for some in np.array_split(entries[X.indptr[0] :], 4):
        used[some] = True
        if np.count_nonzero(used) >= X.shape[1] / 2:
            return X, None
    columns = np.flatnonzero(used)
    if len(columns) == 0:
        return X, None
    return narrowed(X, columns), columns
