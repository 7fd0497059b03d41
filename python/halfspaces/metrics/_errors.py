"""How often a hyperplane is wrong, and how far it is from another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv, betaincinv

from halfspaces._input.checks import check_int, check_real, thread_count
from halfspaces._typing import Array, Matrix, MatrixLike
from halfspaces.metrics._planes import Model, Planes, as_one_plane, as_planes


@dataclass(frozen=True)
class ErrorRate:
    """`error` is `mistakes / n`; the true rate is in [`low`, `high`] with probability 1 - `delta`.

    All but `n` and `delta` are numbers for one model, and K-long arrays for K models.
    """

    error: Any
    low: Any
    high: Any
    mistakes: Any
    n: int
    delta: float

    def __float__(self) -> float:
        return float(self.error)


def binomial_interval(mistakes: ArrayLike, n: int, *, delta: float = 0.05) -> ErrorRate:
    """The exact (Clopper-Pearson) interval for counts out of n, with delta / 2 on each side."""
    n = check_int("n", n)
    delta = check_real("delta", delta, 0, 1)
    counts = np.asarray(mistakes)
    if counts.dtype.kind not in "iu":
        raise TypeError(f"mistakes must be integers; got dtype {counts.dtype}")
    if ((counts < 0) | (counts > n)).any():
        raise ValueError(f"mistakes must be in [0, n] = [0, {n}]; got {counts}")
    k = counts.astype(np.float64)
    low = np.where(k > 0, betaincinv(k.clip(1), n + 1 - k, delta / 2), 0)
    high = upper_limit(counts, n, delta / 2)
    if counts.ndim == 0:
        return ErrorRate(int(counts) / n, float(low), float(high), int(counts), n, delta)
    return ErrorRate(counts / n, low, high, counts.copy(), n, delta)


def upper_limit(count: ArrayLike, n: int, delta: float) -> Array:
    """The p at which P(Binomial(n, p) <= count) = delta."""
    k = np.asarray(count, np.float64)
    return np.where(k < n, betainccinv(k + 1, np.maximum(n - k, 1), delta), 1.0)


def zero_one_error(
    model: Model,
    X: MatrixLike,
    y: ArrayLike,
    *,
    intercept: ArrayLike | None = None,
    delta: float = 0.05,
    n_jobs: int | None = None,
) -> ErrorRate:
    """The share of rows predicted wrongly, with an exact interval.

    The interval needs rows that the model has not seen, and holds for each model on its own.
    To pick the best of K and keep its interval valid, pass delta / K.
    """
    check_real("delta", delta, 0, 1)
    planes = as_planes(model, intercept)
    rows = planes.rows(X)
    positive = planes.signs(y, rows.shape[0]) > 0
    mistakes = _count_mismatches(planes, rows, positive, thread_count(n_jobs))
    return binomial_interval(planes.result(mistakes), rows.shape[0], delta=delta)


def disagreement(
    model: Model,
    reference: Model,
    X: MatrixLike,
    *,
    intercept: ArrayLike | None = None,
    reference_intercept: float | None = None,
) -> Any:
    """The share of rows that the model, or each of K, puts on the other side than `reference`."""
    planes = as_planes(model, intercept)
    other = as_one_plane(reference, reference_intercept)
    positive = np.concatenate([scores[:, 0] >= 0 for _, scores in other.scores(other.rows(X))])
    return planes.result(_count_mismatches(planes, planes.rows(X), positive) / len(positive))


def angle(model: Model, reference: Model) -> Any:
    """The angle in radians, in [0, pi], between the weights and those of `reference`.

    Under a radial marginal, hyperplanes through the origin disagree on angle / pi of the mass.
    """
    planes = as_planes(model)
    u = planes.unit().weights
    v = as_one_plane(reference).unit().weights
    if u.shape[1] != v.shape[1]:
        raise ValueError(f"model has {u.shape[1]} features, but reference has {v.shape[1]}")
    # Unlike arccos, this stays accurate near 0 and pi.
    half = np.arctan2(np.linalg.norm(u - v, axis=1), np.linalg.norm(u + v, axis=1))
    return planes.result(2 * half)


def _count_mismatches(planes: Planes, rows: Matrix, positive: Array, threads: int = 1) -> Array:
    counts = np.zeros(len(planes.weights), np.int64)
    for part, scores in planes.scores(rows, threads):
        counts += ((scores >= 0) != positive[part, None]).sum(axis=0, dtype=np.int32)
    return counts
