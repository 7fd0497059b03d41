"""The batched descent that the classifier runs, set up to be timed apart from the rest of a fit."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bench.loop import LADDER
from bench.reference import check_descent
from halfspaces import _core
from halfspaces._fit.blocks import Block, Targets
from halfspaces._fit.descend import batch_rows
from halfspaces._fit.models import Losses, Models, Stage
from halfspaces._typing import Array

_CHECKED_ROWS = 512


def checked_ladder(X: Array, y: Array) -> Callable[[], object]:
    """One pass at eight widths, once the same on the first rows has matched the reference."""
    (n, d), count = X.shape, len(LADDER)
    batch, step = batch_rows(d, n, sparse=False), LADDER**2 / (d + 100)
    sigmoid = Losses(np.ones(count, np.float32), np.full(count, -1, np.int32))
    stage = Stage(sigmoid, LADDER, step, n, np.ones(2), fit_intercept=False)
    start = Models(np.zeros((d, count, 1)), np.zeros((count, 1))).normalised()
    targets = Targets((y > 0).astype(np.int32), 2, np.ones(n, np.float32))
    block = Block(X, None, None, d, targets, targets.weights, np.zeros(n, np.uint64), None)

    def descend(rows: Array) -> Array:
        ladder = _core.Ladder(
            stage, start, None, None, n_classes=2, dense=True, batch=batch, threads=1
        )
        ladder.update(block, targets, rows, (1, 1))
        return ladder.read()[0][..., 0].T

    first = np.arange(min(n, _CHECKED_ROWS) // batch * batch)
    check_descent(X[first], y[first], LADDER, step, batch=batch, last=descend(first))
    return partial(descend, np.arange(n))
