"""Matches the rows of an argument with those of X.

A pandas argument whose index is that of X, or a plain array, has one entry a row. Any other index
names the rows that it means. The exception is pandas' default numbering of all rows beside a
shuffled X, which may or may not be meant: `is_numbered` tells.
"""

import numbers
from typing import Any

import numpy as np

from halfspaces._typing import Array


def index_of(*inputs: Any) -> Any:
    """The index of the first pandas object, if there is one."""
    return next((given.index for given in inputs if hasattr(given, "iloc")), None)


def has_other_index(given: Any, index: Any) -> bool:
    """Whether both have a pandas index, and those differ."""
    return hasattr(given, "iloc") and hasattr(index, "equals") and not given.index.equals(index)


def is_numbered(given: Any, n_rows: int) -> bool:
    return bool(np.array_equal(given.index, np.arange(n_rows)))


def check_same_index(name: str, given: Any, index: Any, owner: str) -> None:
    if has_other_index(given, index):
        raise ValueError(f"{name} has another index than {owner}; pass {name}.loc[{owner}.index]")


def in_order_of(index: Any, given: Any) -> Any:
    """A pandas argument with a row for each of X's, missing where it has none.

    None if its index does not name rows of X.
    """
    keys = given.index
    names_rows = keys.is_unique and keys.isin(index).all() and not is_numbered(given, len(index))
    return given.reindex(index) if names_rows else None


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
