"""The loop that is timed. As a program, it prints its speed on the instruction set in use."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import expit

import halfspaces as hs
from bench import data
from bench.measure import seconds
from halfspaces import _core
from halfspaces._typing import Array, Matrix

SIGMA = 0.3
LADDER = 2.0 ** -np.arange(8)


def descend(
    X: Matrix, y: Array, sigma: ArrayLike = SIGMA, *, step: float | None = None, batch: int = 1
) -> hs.SphereSGD:
    sgd = hs.SphereSGD(X.shape[1], sigma, step, batch_size=batch, dtype=X.dtype).update(X, y)
    assert sgd.n_seen == len(y)
    return sgd


def check(sgd: hs.SphereSGD, X: Matrix, y: Array, *, batch: int = 1) -> None:
    """Assert that `sgd` holds what Algorithm 1, in NumPy's float64, makes of these rows."""
    used = np.union1d(X.indices, [0]) if sp.issparse(X) else np.arange(X.shape[1])
    X, y = X[:, used].astype(np.float64), y[:, None]
    w = np.zeros((len(used), len(sgd.sigma)))
    w[0] = 1
    total = np.zeros_like(w)
    for start in range(0, len(y) - batch + 1, batch):
        rows, labels = X[start : start + batch], y[start : start + batch]
        t = labels * (rows @ w) / sgd.sigma
        move = rows.T @ (sgd.step * labels * expit(t) * expit(-t) / sgd.sigma)
        w += move - (move * w).sum(axis=0) * w
        w /= np.linalg.norm(w, axis=0)
        total += w
    total /= np.linalg.norm(total, axis=0)
    for got, expected in ((sgd.weights, w), (sgd.averaged_weights, total)):
        # Against the distance travelled, which for a narrow width is small.
        travelled = np.linalg.norm(expected[1:], axis=0)
        error = np.linalg.norm(got[:, used].T - expected, axis=0)
        assert (error <= 1e-3 * travelled + 1e-6).all(), (error, travelled)


def checked(X: Matrix, y: Array, *, rows: int = 512, **options: Any) -> Callable[[], hs.SphereSGD]:
    """The work to time, once the same call on the first rows has matched the reference."""
    first = X[:rows], y[:rows]
    check(descend(*first, **options), *first, batch=options.get("batch", 1))
    return partial(descend, X, y, **options)


def main(wide_rows: int) -> None:
    pool = data.gaussian_rows(wide_rows, 1024)
    row: dict[str, object] = {"instruction set": _core.isa}
    for suffix, sigma in (("", SIGMA), (", 8 widths", LADDER)):
        for d in (16, 128, 1024):
            X = pool.reshape(-1, d)
            work = checked(X, data.noisy_labels(X), sigma=sigma)
            row[f"d = {d}{suffix}"] = 1e9 * min(seconds(work) for _ in range(3)) / len(X)
    print(json.dumps(row))


if __name__ == "__main__":
    main(int(sys.argv[1]))
