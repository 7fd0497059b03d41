"""The batched descent that the classifier runs, set up to be timed apart from the rest of a fit."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bench.loop import LADDER
from bench.reference import check_descent
from halfspaces import _core
from halfspaces._typing import Array

_CHECKED_ROWS = 512


def checked_ladder(X: Array, y: Array) -> Callable[[], object]:
    """One pass at eight widths, once the same on the first rows has matched the reference."""
    (n, d), count, classes = X.shape, len(LADDER), (y > 0).astype(np.int32)
    batch, step = _core.rows_in_a_step(n, d), LADDER**2 / (d + 100)
    stage = {"sigma": LADDER, "step": step, "noise": np.ones(count), "batch": batch}
    start = np.zeros((d, count, 1), np.float32)
    start[0] = 1

    def descend(rows: Array) -> Array:
        weights, _ = _core.descend(X, classes, rows, start, **stage, free_bias=False, last_pace=1)
        return weights.reshape(d, count).T

    first = np.arange(min(n, _CHECKED_ROWS) // batch * batch)
    check_descent(X[first], y[first], LADDER, step, batch=batch, last=descend(first))
    return partial(descend, np.arange(n))
