"""Algorithm 1 in NumPy's float64, which every timed descent must match."""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from halfspaces._typing import Array, Matrix


def check_descent(
    X: Matrix,
    y: Array,
    sigma: Array,
    step: Array,
    *,
    batch: int,
    last: Array,
    averaged: Array | None = None,
) -> None:
    """Assert that these rows lead from the first axis to `last`, which has a row for each width."""
    used = np.union1d(X.indices, [0]) if sp.issparse(X) else np.arange(X.shape[1])
    X, y = X[:, used].astype(np.float64), y[:, None]
    w = np.zeros((len(used), len(sigma)))
    w[0] = 1
    total = np.zeros_like(w)
    for start in range(0, len(y) - batch + 1, batch):
        rows, labels = X[start : start + batch], y[start : start + batch]
        t = labels * (rows @ w) / sigma
        move = rows.T @ (step * labels * expit(t) * expit(-t) / sigma)
        w += move - (move * w).sum(axis=0) * w
        w /= np.linalg.norm(w, axis=0)
        total += w
    total /= np.linalg.norm(total, axis=0)
    for got, expected in ((last, w), (averaged, total)):
        if got is not None:
            # Against the distance travelled, which for a narrow width is small.
            travelled = np.linalg.norm(expected[1:], axis=0)
            error = np.linalg.norm(got[:, used].T - expected, axis=0)
            assert (error <= 1e-3 * travelled + 1e-6).all(), (error, travelled)
