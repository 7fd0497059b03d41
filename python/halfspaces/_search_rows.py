"""Where the search for sigma gets its training and held-out rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from halfspaces._input.features import as_matrix, rows_of
from halfspaces._input.targets import as_signs
from halfspaces._sgd import SphereSGD
from halfspaces._synthetic.problem import Branch, Problem
from halfspaces._typing import Array, Matrix

Chunks = Iterator[tuple[Matrix, Array]]


class StreamRows:
    """Fresh rows of a problem: each rung and each test has a stream of its own."""

    scale = 1.0  # The typical size of an entry, as a power of two.
    n_training = math.inf

    def __init__(self, problem: Problem, seed: int | None, n_jobs: int | None) -> None:
        self.n_features = problem.n_features
        self._problem = problem
        self._seed = seed
        self._n_jobs = n_jobs

    def train(self, learner: SphereSGD, rung: int, n_steps: int) -> None:
        learner.run(self._problem._on_branch(Branch.FIRST_RUNG + rung, self._seed), n_steps)

    def held_out(self, branch: Branch, n: int) -> Chunks:
        return self._problem._on_branch(branch, self._seed)._chunks(n, self._n_jobs)


class ArrayRows:
    """The caller's rows, split at random; training goes through its part in shuffled epochs."""

    def __init__(self, X: Any, y: Any, seed: int | None) -> None:
        self._X = as_matrix(X)
        n, self.n_features = self._X.shape
        self._y = as_signs(y, n, np.float32)
        if n < 5:
            raise ValueError(f"X must have at least 5 rows, to hold out a fifth; got {n}")
        self._rng = np.random.default_rng(seed or 0)
        self._order = self._rng.permutation(n)
        self._queue = self._order[:0]
        self._chunk = max(1, 2**18 * n // max(self._X.size, 16 * n))
        self.n_holdout = n // 5
        self.n_training = n - n // 5
        self.scale = _typical_size(self._X[self._order[n // 5 :][-self._chunk :]])

    def hold_out_at_most(self, n: int) -> None:
        self.n_holdout = min(self.n_holdout, n)
        self.n_training = len(self._order) - self.n_holdout

    def train(self, learner: SphereSGD, rung: int, n_steps: int) -> None:
        while n_steps > 0:
            if len(self._queue) == 0:
                self._queue = self._rng.permutation(self._order[self.n_holdout :])
            rows, self._queue = np.split(self._queue, [min(n_steps, self._chunk)])
            learner.update(rows_of(self._X, rows), self._y.take(rows))
            n_steps -= len(rows)

    def held_out(self, branch: Branch, n: int) -> Chunks:
        for rows in np.array_split(np.sort(self._order[:n]), -(-n // self._chunk)):
            yield rows_of(self._X, rows), self._y.take(rows)


SearchRows = StreamRows | ArrayRows


def _typical_size(rows: Matrix) -> float:
    """The root mean square entry of a median row, so that a few huge rows do not set it."""
    sizes: Any = abs(rows.astype(np.float64))
    largest = float(sizes.max())
    if largest == 0:
        return 1.0
    sizes = sizes / largest  # Squares could overflow.
    lengths = np.asarray((sizes * sizes).sum(axis=1))
    size = largest * math.sqrt(np.median(lengths[lengths > 0]) / rows.shape[1])
    if not 1e-12 <= size <= 1e12:
        raise ValueError(f"the entries of X must be of size 1e-12 to 1e12; got {size:.3g}. Rescale")
    # A median row of unit variance is somewhat short, hence the rounding upwards.
    return 2.0 ** math.ceil(math.log2(size) - 0.15)
