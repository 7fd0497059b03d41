"""Exact (Clopper-Pearson) confidence limits for a binomial proportion."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv, betaincinv

from halfspaces._typing import Array


def upper_limit(count: ArrayLike, n: int, delta: float) -> Array:
    """The p at which P(Binomial(n, p) <= count) = delta."""
    k = np.asarray(count, np.float64)
    return np.where(k < n, betainccinv(k + 1, np.maximum(n - k, 1), delta), 1.0)


def lower_limit(count: ArrayLike, n: int, delta: float) -> Array:
    """The p at which P(Binomial(n, p) >= count) = delta."""
    k = np.asarray(count, np.float64)
    return np.where(k > 0, betaincinv(np.maximum(k, 1), n - k + 1, delta), 0.0)
