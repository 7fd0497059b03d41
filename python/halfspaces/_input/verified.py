"""Reads `verified`: which rows were checked, and what their labels turned out to be."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input import recoded
from halfspaces._input.align import has_other_index, is_position, positions
from halfspaces._input.columns import as_entries, is_present
from halfspaces._input.labels import MISSING, read_labels
from halfspaces._typing import Array

VerifiedLike = ArrayLike | Mapping[Any, Any]

_ADVICE = (
    "Correct them, or mark unchecked rows with NaN or None. To declare a new class, give it to one "
    f"of its rows in y as well. {recoded.ADVICE}"
)


@dataclass(frozen=True)
class Verified:
    rows: Array  # Positions, increasing.
    codes: Array  # Each one's checked class, as a position among the classes of y.
    is_ambiguous: bool = False  # Whether its keys could also have meant other rows.

    def among(self, mask: Array) -> "Verified":
        kept = mask[self.rows]
        return replace(self, rows=self.rows[kept], codes=self.codes[kept])


def read_verified(
    given: VerifiedLike | None, index: Any, n_rows: int, classes: Array, y: Any = None
) -> Verified:
    """`index` is the input's pandas index or None, and `classes` are those of y.

    Pass y itself, as it came, wherever a wrapper could have recoded it.
    """
    if given is None:
        return Verified(np.empty(0, np.intp), np.empty(0, np.intp))
    source: Any = given
    if isinstance(source, Mapping) or _is_keyed_series(source, index, n_rows):
        checks = _read_keyed(source, index, n_rows, classes)
        entries = [value for _, value in source.items()]
    else:
        column = as_entries(source)
        checks = _read_column(column, type(source), index, n_rows, classes)
        entries = column[checks.rows].tolist()
    is_text = recoded.has_text(entries)
    recoded.check_not_recoded("verified", y, checks.rows, classes[checks.codes], is_text=is_text)
    return checks


def _read_column(entries: Array, kind: type, index: Any, n_rows: int, classes: Array) -> Verified:
    if entries.shape != (n_rows,):
        raise ValueError(
            "verified must be one entry a row, missing where nobody checked, or a mapping from row "
            f"to label; got a {kind.__name__} of shape {entries.shape} for {n_rows} rows"
        )
    # Most entries are plain nulls, which need not be matched to the classes.
    rows = np.flatnonzero(is_present(entries)) if entries.dtype.kind in "fO" else np.arange(n_rows)
    names = rows if index is None else index[rows]
    codes = read_labels(entries[rows], classes, "verified", rows=names, advice=_ADVICE)
    return Verified(rows[codes != MISSING], codes[codes != MISSING])


def _read_keyed(given: Any, index: Any, n_rows: int, classes: Array) -> Verified:
    keys = [key for key, _ in given.items()]
    values = [value for _, value in given.items()]
    codes = read_labels(values, classes, "verified", rows=keys, advice=_ADVICE)
    names = [key for key, code in zip(keys, codes, strict=True) if code != MISSING]
    rows = positions(names, index, n_rows, "verified")
    codes = codes[codes != MISSING]
    distinct, first, group = np.unique(rows, return_index=True, return_inverse=True)
    if (differs := codes != codes[first][group]).any():
        again = int(np.argmax(differs))
        one, other = classes[[codes[first[group[again]]], codes[again]]].tolist()
        raise ValueError(
            f"verified gives row {names[again]!r} two labels, {one!r} and {other!r}; keep one"
        )
    # A Series' index may be one that X has lost, and a mapping's labels may be meant as positions.
    if isinstance(given, Mapping):
        is_ambiguous = names != rows.tolist() and all(is_position(key, n_rows) for key in names)
    else:
        is_ambiguous = index is None
    return Verified(distinct, codes[first], is_ambiguous)


def _is_keyed_series(given: Any, index: Any, n_rows: int) -> bool:
    """Whether `given` is a Series whose index, and not its order, says which rows it means."""
    if not hasattr(given, "iloc") or given.ndim != 1:
        return False
    if len(given) != n_rows:
        return True
    if index is not None:
        return has_other_index(given, index)
    keys = given.index.to_numpy()
    order = np.arange(n_rows)
    if keys.dtype.kind in "iu" and (keys != order).any() and (np.sort(keys) == order).all():
        raise ValueError(
            "verified is a Series of all rows in a shuffled order, and neither X nor y has an "
            "index to align it with. Pass verified.to_numpy() if it is in the order of X, or "
            "verified.to_dict() if its index holds positions in X"
        )
    return False
