"""Leaves out the empty columns of sparse rows, of which hashed text has very many."""

import numpy as np
import scipy.sparse as sp

from halfspaces._typing import Array, Csr


def columns_in_use(X: Csr) -> Array:
    """For each column, whether it has an entry."""
    used = np.zeros(X.shape[1], bool)
    used[X.indices[X.indptr[0] : X.indptr[-1]]] = True
    return used


def narrowed(X: Csr, columns: Array, width: int | None = None) -> Csr:
    """X[:, columns], which must hold all its entries, padded to `width` with empty columns.

    The values are shared with X.
    """
    numbers = np.zeros(X.shape[1], X.indices.dtype)
    numbers[columns] = np.arange(len(columns))
    entries = slice(X.indptr[0], X.indptr[-1])
    indices = numbers.take(X.indices[entries], mode="clip")
    shape = X.shape[0], len(columns) if width is None else width
    return sp.csr_array((X.data[entries], indices, X.indptr - X.indptr[0]), shape=shape)
