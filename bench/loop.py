"""The loop that is timed. As a program, it prints its speed on the instruction set in use."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import halfspaces as hs
from bench import data
from bench.measure import seconds
from bench.reference import check_descent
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
    found = {"last": sgd.weights, "averaged": sgd.averaged_weights}
    check_descent(X, y, sgd.sigma, sgd.step, batch=batch, **found)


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
