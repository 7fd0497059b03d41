"""Joins rows that came in parts."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from halfspaces._input.features import as_matrix, as_sparse
from halfspaces._typing import Matrix


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """Dense if all of them are."""
    dense = [X for X in parts if isinstance(X, np.ndarray)]
    if len(dense) == len(parts):
        return np.concatenate(dense)
    return as_matrix(sp.vstack([as_sparse(X) for X in parts], format="csr"), check_sparse=False)
