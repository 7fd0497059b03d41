"""What a report keeps of its input, so that a sheet can recognise its rows in a later audit."""

import numpy as np

from halfspaces._truth.targets import Targets
from halfspaces._typing import Array, Csr, Matrix

_BLOCK_ENTRIES = 1 << 16  # Few enough to stay in the cache.


def feature_hashes(X: Matrix) -> Array:
    """A uint64 for each row, whose high bits depend on all of its features.

    It is the sum of the features' bits as float32, times an odd number for each column. Integers
    sum exactly, so it is the same on every machine, and for dense and sparse rows.
    """
    n_rows = X.shape[0]
    # Of sparse rows, the size counts the stored entries.
    step = max(1, _BLOCK_ENTRIES * n_rows // max(X.size, 1))
    starts = range(0, n_rows, step)
    if isinstance(X, np.ndarray):
        factors = _factors(np.arange(X.shape[1]))
        blocks = [np.einsum("ij,j->i", _bits(X[i : i + step]), factors) for i in starts]
    else:
        blocks = [_sparse_hashes(X, X.indptr[i : i + step + 1]) for i in starts]
    return np.concatenate(blocks)


def vote_counts(targets: Targets, n_rows: int) -> Array | None:
    """(n, K), if the votes stand in for y. Unlike their consensus, the counts are not random."""
    votes = targets.votes
    if targets.has_y or votes is None:
        return None
    counts = np.zeros((n_rows, len(votes.classes)), np.uint32)
    np.add.at(counts, (votes.rows, votes.codes), 1)
    return counts.astype(np.min_scalar_type(counts.max()))


def _sparse_hashes(X: Csr, ends: Array) -> Array:
    """Of the rows whose entries lie between neighbours in `ends`."""
    entries = slice(ends[0], ends[-1])
    sums = np.zeros(ends[-1] - ends[0] + 1, np.uint64)
    np.cumsum(_bits(X.data[entries]) * _factors(X.indices[entries]), out=sums[1:])
    return np.asarray(np.diff(sums[ends - ends[0]]))


def _bits(values: Array) -> Array:
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32)
    singles += 0  # So -0.0 is 0.0.
    return singles.view(np.uint32).astype(np.uint64)


def _factors(columns: Array) -> Array:
    """Odd numbers that look random, by the mixing of SplitMix64."""
    mixed = (columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed ^ (mixed >> np.uint64(31))) | np.uint64(1))
