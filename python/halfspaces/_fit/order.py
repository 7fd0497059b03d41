"""Which rows to read, and when: shuffling that reads a file in long runs."""

from collections.abc import Iterator

import numpy as np

from halfspaces._fit import tuning
from halfspaces._typing import Array

# A window takes one run of consecutive rows from each of this many stripes of the data, so it
# holds every class in proportion even if the rows are sorted by label.
_STRIPES = 128


def window_rows(n_rows: int, values_per_row: float) -> int:
    """How many rows are shuffled together: a 48th of the data, between 4 and 64 MB in float32."""
    values = np.clip(n_rows * values_per_row / 48, 1 << 20, 1 << 24)
    return int(np.clip(values / values_per_row, _STRIPES, 1 << 20))


def windows(n_rows: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Cuts range(n_rows) into sorted sets of about `size`, each spread over the whole range."""
    count = -(-n_rows // size)
    edges = np.linspace(0, n_rows, _STRIPES * count + 1).round().astype(np.int64)
    runs = rng.permuted(np.arange(_STRIPES * count).reshape(_STRIPES, count), axis=1)
    for chosen in runs.T:
        yield _runs(edges[chosen], edges[chosen + 1] - edges[chosen])


def spread_rows(n_rows: int, count: int, rng: np.random.Generator) -> Array:
    """`count` sorted row numbers, as runs at random places in equal stripes of the whole range."""
    stripes = min(count, 2 * _STRIPES)
    edges = np.arange(stripes + 1) * n_rows // stripes
    lengths = np.minimum(np.diff(np.arange(stripes + 1) * count // stripes), np.diff(edges))
    return _runs(rng.integers(edges[:-1], edges[1:] - lengths, endpoint=True), lengths)


def epochs(weights: Array, visits: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Shuffled row numbers that add up to about `visits`, and each row's weight at one visit.

    One step of a heavy row would throw the iterate far, so it is visited more often and lighter.
    """
    n, rows = len(weights), np.arange(len(weights))
    if weights.max() > tuning.HEAVY_ROW:
        # The mean bounds memory where a few rows hold nearly all the weight of a large set.
        copies = np.maximum(np.ceil(weights / max(tuning.HEAVY_ROW, weights.mean())), 1)
        rows, weights = np.repeat(rows, copies.astype(np.int64)), weights / copies
    length = round(visits * len(rows) / n)
    passes = np.tile(rows, (-(-length // len(rows)), 1))
    return rng.permuted(passes, axis=1, out=passes).ravel()[:length], weights.astype(np.float32)


def _runs(starts: Array, lengths: Array) -> Array:
    offsets = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    rows: Array = offsets + np.arange(len(offsets))
    return rows
