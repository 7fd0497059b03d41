"""From summaries of the columns to a Frame. Nothing here reads the training rows."""

from dataclasses import dataclass

import numpy as np

from halfspaces._legacy.frame import Frame
from halfspaces._typing import Array

# In training, an entry is clipped to this many spreads from its column's centre.
FENCE = 50.0
# Above this many columns no d x d matrix is formed, and only the strongest directions are whitened.
FULL_RANK_COLUMNS = 1024
LOW_RANK = 128


@dataclass(frozen=True)
class Spectrum:
    """Leading eigenpairs of the second-moment matrix of standardised rows."""

    values: Array
    vectors: Array  # (d, len(values))
    trace: float


def robust_location(rows: Array, *, centred: bool) -> tuple[Array, Array]:
    """Each column's median (or 0), and the 90th percentile of its nonzero distances from that.

    Up to a tenth of the entries can be arbitrary. The spread of a constant column is 0.
    """
    columns = np.array(rows.T, np.float64, order="C")
    centre = np.zeros(len(columns))
    if centred:
        columns.sort(axis=1)
        centre = columns[:, len(rows) // 2].copy()
    distances = distances_from(columns, centre[:, None])
    distances.sort(axis=1)
    place = len(rows) - 1 - np.count_nonzero(distances, axis=1) // 10
    return centre, distances[np.arange(len(columns)), place]


def distances_from(values: Array, centre: Array) -> Array:
    """|values - centre| without overflow, and 0 where that is mere rounding error."""
    halves: Array = np.abs(values / 2 - centre / 2)
    halves[halves <= 4 * np.finfo(np.float64).eps * np.abs(centre)] = 0
    np.minimum(halves, np.finfo(np.float64).max / 2, out=halves)
    return 2 * halves


def unrotated_frame(column_map: Array, energy: float = 1.0) -> Frame:
    head = np.arange(column_map.shape[1])
    no_basis = np.empty((len(head), 0), np.float32)
    return Frame(column_map, head, no_basis, np.empty(0, np.float32), energy)


def fenced_columns(centre: Array, spread: Array) -> Array:
    """The column map that measures in spreads and clips at the fence."""
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-290)
    return np.stack([centre, factor, np.full_like(centre, FENCE)])


def calm(Z: Array) -> Array:
    """Row weights for the moments of fenced rows: 1, unless an entry is over 4 spreads out.

    The scaling then suits the bulk of the rows, whether the rest are sentinels or a heavy tail.
    """
    if max(Z.max(initial=0), -Z.min(initial=0)) <= 4:
        return np.ones(len(Z), np.float32)
    weights: Array = (4 / np.maximum(np.maximum(Z.max(axis=1), -Z.min(axis=1)), 4)) ** 4
    return weights


def standardised_columns(fenced: Array, mean: Array, variance: Array) -> Array:
    """The column map for mean 0 and variance 1, given the moments under the map `fenced`."""
    centre, factor, limit = fenced
    # The floor stops a column that is rarely nonzero from being blown up.
    deviation = np.sqrt(np.maximum(variance, 0.01))
    shift = np.divide(mean, factor, out=np.zeros_like(factor), where=factor > 0)
    return np.stack([centre + shift, factor / deviation, limit / deviation])


def full_spectrum(second_moments: Array) -> Spectrum:
    values, vectors = np.linalg.eigh(second_moments)
    return Spectrum(np.maximum(values, 0), vectors, float(np.trace(second_moments)))


def whitened_frame(
    column_map: Array, spectrum: Spectrum, rows_per_head: float, *, force: bool
) -> Frame:
    """Scales the direction of eigenvalue e by sqrt((1 + l) / (e + l)).

    The shrinkage l keeps weak directions, which few rows cannot pin down, weak: it is the fit's
    only regulariser. Unless `force`d, rows are not rotated where that would change little.
    """
    d, values, vectors = column_map.shape[1], spectrum.values, spectrum.vectors
    scarcity = 6 * d / rows_per_head + min(60 / rows_per_head, 0.03)
    shrinkage = max(scarcity * min(1, scarcity / 0.03), 1e-4)
    if len(values) < d and not force:
        strong = values > max(2, shrinkage / 2)
        values, vectors = values[strong], vectors[:, strong]
    # Directions outside the spectrum share what is left of the trace.
    left = max(spectrum.trace - values.sum(), 0)
    others = left / (d - len(values)) if len(values) < d else 1.0
    scales = np.sqrt((1 + shrinkage) / (values + shrinkage))
    other_scale = np.sqrt((1 + shrinkage) / (others + shrinkage))
    # A constant column gives an eigenvalue of 0, and needs no rotation.
    present = scales[values > 1e-6]
    if (
        not force
        and len(values) == d
        and (len(present) == 0 or present.max() < 1.3 * present.min())
    ):
        return unrotated_frame(column_map, max(spectrum.trace, 1.0))
    return Frame(
        column_map * [[1], [other_scale], [other_scale]],
        np.arange(d),
        np.ascontiguousarray(vectors, np.float32),
        (scales / other_scale - 1).astype(np.float32),
        max(float(values @ scales**2 + left * other_scale**2), 1.0),
    )


def sparse_columns(counts: Array, log_sizes: Array, n_rows: int) -> tuple[Array, Array]:
    """The column map of sparse columns and their mean squares under it.

    `counts` and `log_sizes` hold each column's number of nonzeros and their sum of log |x|. This
    is `whitened_frame` for a diagonal covariance: a column counts as filled a little more often
    than it is, with entries of ordinary size, so that rare columns stay weak.
    """
    used = counts > 0
    log_size = log_sizes / np.maximum(counts, 1)
    typical = np.median(log_size[used]) if used.any() else 0.0
    log_size[~used] = typical  # Later rows of a stream may fill these.
    # Within a factor of 3 the caller's scaling is taken as meant, as TF-IDF's is; beyond, as units.
    ordinary = np.exp(np.clip(typical - log_size, -np.log(3), np.log(3)))
    density = counts / n_rows
    entry = 1 / np.sqrt(density + (0.002 + 20 / n_rows) * ordinary**2)
    factor = entry * np.exp(-np.maximum(log_size, -660))
    return np.stack([np.zeros_like(factor), factor, FENCE * entry]), density * entry**2
