"""Joins rows that came in parts."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from halfspaces._input.features import as_matrix
from halfspaces._typing import Matrix


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """Dense if all of them are."""
    dense = [X for X in parts if isinstance(X, np.ndarray)]
    if len(dense) == len(parts):
        return np.concatenate(dense)
    sparse = [sp.csr_array(X.astype("f" if X.dtype == "f" else "d", copy=False)) for X in parts]
    return as_matrix(sp.vstack(sparse, format="csr"), check_sparse=False)
