"""The empirical Rademacher complexity of unit-norm linear predictors: E |sum +-x_i| / n."""

from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np
from scipy.linalg import norm

from halfspaces._input.checks import check_int, check_seed
from halfspaces._input.features import as_matrix
from halfspaces._typing import Matrix, MatrixLike

# At most about this many numbers are held at once.
_BLOCK = 1 << 20


@dataclass(frozen=True)
class RademacherEstimate:
    """A Monte Carlo mean over `n_draws` vectors of signs."""

    value: float
    standard_error: float
    n_draws: int

    def __float__(self) -> float:
        return self.value


def rademacher_bound(X: MatrixLike) -> float:
    """sqrt(sum |x_i|^2) / n, by Jensen's inequality. It is at most max |x_i| / sqrt(n)."""
    rows = as_matrix(X)
    return rms_radius(rows) / sqrt(rows.shape[0])


def rademacher_estimate(
    X: MatrixLike, *, n_draws: int = 200, seed: int | None = None
) -> RademacherEstimate:
    """The complexity itself, estimated by drawing the signs. It is at least the bound / sqrt(2)."""
    n_draws = check_int("n_draws", n_draws, 2)
    rng = np.random.default_rng(check_seed(seed))
    rows = as_matrix(X)
    n_rows, n_features = rows.shape
    scale = rms_radius(rows) or 1.0
    batch = int(np.clip(_BLOCK // n_features, 1, 256))
    size = max(1, _BLOCK // max(batch, rows.size // n_rows))
    lengths = np.empty(n_draws)
    for first in range(0, n_draws, batch):
        sums = np.zeros((n_features, min(batch, n_draws - first)))
        for start in range(0, n_rows, size):
            block = rows[start : start + size].astype(np.float64) / scale
            sums += block.T @ rng.choice([-1.0, 1.0], (block.shape[0], sums.shape[1]))
        lengths[first : first + batch] = np.linalg.norm(sums, axis=0) / n_rows
    spread = float(lengths.std(ddof=1)) / sqrt(n_draws)
    return RademacherEstimate(scale * float(lengths.mean()), scale * spread, n_draws)


def rms_radius(rows: Matrix) -> float:
    """sqrt(mean |x_i|^2), summed in float64 and safe from overflow."""
    values = rows if isinstance(rows, np.ndarray) else rows.data[: rows.indptr[-1], None]
    size = max(1, _BLOCK // values.shape[1])
    blocks = (values[start : start + size] for start in range(0, len(values), size))
    root = sqrt(rows.shape[0])
    return hypot(*(float(norm(block.astype(np.float64).ravel() / root)) for block in blocks))
