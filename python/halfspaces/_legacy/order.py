"""Which rows to read, and when: shuffling that reads a file in long runs."""

from collections.abc import Iterator

import numpy as np

from halfspaces._typing import Array

# A window takes one run of consecutive rows from each of this many stripes of the data, so it
# holds every class in proportion even if the rows are sorted by label.
_STRIPES = 128
_HEAVY = 4.0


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


def split_heavy(weights: Array) -> tuple[Array, Array]:
    """Row numbers and weights in which a heavy row appears several times, each time light.

    One step of a heavy row would throw the iterate far; many light steps do not.
    """
    if weights.max() <= _HEAVY:
        return np.arange(len(weights)), weights
    # The cap bounds memory where a few rows hold nearly all the weight of a large set.
    heavy = max(_HEAVY, float(weights.mean()))
    copies = np.maximum(np.ceil(weights / heavy), 1).astype(np.int64)
    rows = np.repeat(np.arange(len(weights)), copies)
    return rows, (weights / copies).astype(np.float32)[rows]


def epochs(weights: Array, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Row numbers and weights for shuffled passes that add up to a visit of `n_rows` rows."""
    rows, shares = split_heavy(weights)
    length = round(n_rows * len(rows) / len(weights))
    passes = np.tile(np.arange(len(rows)), (-(-length // len(rows)), 1))
    picks = rng.permuted(passes, axis=1).ravel()[:length]
    return rows[picks], shares[picks]


def _runs(starts: Array, lengths: Array) -> Array:
    offsets = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    rows: Array = offsets + np.arange(len(offsets))
    return rows
