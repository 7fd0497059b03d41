"""The loop that is timed. As a program, it prints its speed on the instruction set in use."""

import json
import sys
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

import halfspaces as hs
from bench import data
from bench.measure import seconds
from halfspaces import _core
from halfspaces._typing import Array

SIGMA = 0.3
LADDER = 2.0 ** -np.arange(8)


def descend(X: Array, y: Array, sigma: ArrayLike = SIGMA) -> hs.SphereSGD:
    sgd = hs.SphereSGD(X.shape[1], sigma=sigma, dtype=X.dtype).update(X, y)
    assert sgd.n_seen == len(y)
    return sgd


def main(wide_rows: int) -> None:
    pool = data.gaussian_rows(wide_rows, 1024)
    row: dict[str, object] = {"instruction set": _core.isa}
    for suffix, sigma in (("", SIGMA), (", 8 widths", LADDER)):
        for d in (16, 128, 1024):
            X = pool.reshape(-1, d)
            work = partial(descend, X, data.noisy_labels(X), sigma)
            row[f"d = {d}{suffix}"] = 1e9 * min(seconds(work) for _ in range(3)) / len(X)
    print(json.dumps(row))


if __name__ == "__main__":
    main(int(sys.argv[1]))
