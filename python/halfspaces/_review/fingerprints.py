"""What a report keeps of its input, so that a sheet can recognise its rows in a later audit."""

import numpy as np

from halfspaces._input.features import rows_of
from halfspaces._truth.tables import by_blocks
from halfspaces._truth.targets import Targets
from halfspaces._typing import Array, Csr, Matrix

_BLOCK_ENTRIES = 1 << 17  # Few enough to stay in the cache.


def feature_hashes(X: Matrix, threads: int = 1) -> Array:
    """A uint64 for each row, whose high bits depend on all of its features.

    It is the sum of the features' bits as float32, times an odd number for each column. Integers
    sum exactly, so it is the same on every machine, and for dense and sparse rows.
    """
    n_rows = X.shape[0]
    # Of sparse rows, the size counts the stored entries.
    step = max(1, _BLOCK_ENTRIES * n_rows // max(X.size, 1))
    parts = [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
    factors = _factors(np.arange(X.shape[1] if isinstance(X, np.ndarray) else 0))

    def hashes(rows: slice) -> Array:
        if isinstance(X, np.ndarray):
            return np.asarray(np.einsum("ij,j->i", _bits(rows_of(X, rows)), factors))
        return _sparse_hashes(X, X.indptr[rows.start : rows.stop + 1])

    return by_blocks(hashes, parts, threads)


def vote_counts(targets: Targets, n_rows: int) -> Array | None:
    """(n, K) counts of the votes if there is no y. Unlike the consensus, they need no seed."""
    votes = targets.votes
    if targets.has_y or votes is None:
        return None
    n_classes = len(votes.classes)
    cells = votes.rows * n_classes + votes.codes
    counts = np.bincount(cells, minlength=n_rows * n_classes).reshape(n_rows, n_classes)
    return counts.astype(np.min_scalar_type(counts.max()))


def _sparse_hashes(X: Csr, ends: Array) -> Array:
    """The hashes of some rows in sequence. `ends` is their part of `X.indptr`."""
    entries = slice(ends[0], ends[-1])
    sums = np.zeros(ends[-1] - ends[0] + 1, np.uint64)
    np.cumsum(_bits(X.data[entries]) * _factors(X.indices[entries]), out=sums[1:])
    return np.asarray(np.diff(sums[ends - ends[0]]))


def _bits(values: Array) -> Array:
    with np.errstate(over="ignore"):
        singles = np.add(values, 0, dtype=np.float32)  # Adding 0 turns -0.0 into 0.0.
    return singles.view(np.uint32).astype(np.uint64)


def _factors(columns: Array) -> Array:
    """Odd numbers that look random, by the mixing of SplitMix64."""
    mixed = (columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed ^ (mixed >> np.uint64(31))) | np.uint64(1))
