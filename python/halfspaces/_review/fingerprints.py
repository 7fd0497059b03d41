"""What a report keeps of its input, so that a sheet can recognise its rows in a later audit."""

import numpy as np

from halfspaces import _core
from halfspaces._truth.targets import Targets
from halfspaces._typing import Array, Matrix


def feature_hashes(X: Matrix, threads: int = 1) -> Array:
    """A uint64 for each row, whose high bits depend on all of its features, however X is stored."""
    return _core.fingerprints(X, threads)


def vote_counts(targets: Targets, n_rows: int) -> Array | None:
    """(n, K) counts of the votes if there is no y. Unlike the consensus, they need no seed."""
    votes = targets.votes
    if targets.has_y or votes is None:
        return None
    n_classes = len(votes.classes)
    cells = votes.rows * n_classes + votes.codes
    counts = np.bincount(cells, minlength=n_rows * n_classes).reshape(n_rows, n_classes)
    return counts.astype(np.min_scalar_type(counts.max()))
