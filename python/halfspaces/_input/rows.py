"""Finds the rows that an argument names."""

import numbers
from typing import Any

import numpy as np

from halfspaces._typing import Array


def is_position(name: Any, n_rows: int) -> bool:
    is_number = isinstance(name, numbers.Real) and not isinstance(name, bool)
    return is_number and bool(0 <= name < n_rows and name % 1 == 0)


def positions(names: Any, index: Any, n_rows: int, source: str) -> Array:
    """Of the rows that `source` names: by label of the pandas index, or by position if none."""
    if index is None:
        suspects = names
        if isinstance(names, np.ndarray) and names.dtype.kind in "iu":  # There may be millions.
            suspects = names[(names < 0) | (names >= n_rows)]
        for name in _plain(suspects):
            if not is_position(name, n_rows):
                raise ValueError(
                    f"{source} names the unknown row {name!r}. Neither X nor y has a pandas "
                    f"index, so rows are positions from 0 to {n_rows - 1}. Behind a transformer or "
                    "in cross-validation, pass one entry a row, in the order of X"
                )
        return np.array(names, np.intp)
    if not len(names):
        return np.zeros(0, np.intp)
    shared = index.duplicated(keep=False)
    found = index[~shared].get_indexer(names)
    if (found < 0).any():
        name = _plain(names)[int(np.argmax(found < 0))]
        if name in index[shared]:
            raise ValueError(
                f"{source} names the row {name!r}, which is in the index more than once; "
                "use reset_index, or pass one entry a row"
            )
        raise ValueError(
            f"{source} names the unknown row {name!r}; rows are labels of the input's index, "
            f"such as {index[:1].tolist()[0]!r}. For positions, and in cross-validation, pass "
            "one entry a row, in the order of X"
        )
    return np.asarray(np.flatnonzero(~shared)[found])


def _plain(names: Any) -> Any:
    return names.tolist() if isinstance(names, np.ndarray) else names
