"""Reads `verified`: which rows were checked, and what their labels turned out to be."""

import numbers
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.targets import encode, find_classes, is_missing, listed
from halfspaces._typing import Array

VerifiedLike = ArrayLike | Mapping[Any, Any]

_FORMS = "one entry a row, missing where nobody checked, or a mapping from row to label"


@dataclass(frozen=True)
class Verified:
    classes: Array  # Those of y and of the checked labels, sorted.
    rows: Array  # Positions, increasing.
    codes: Array  # Each one's true class, as a position in `classes`.

    def among(self, mask: Array) -> "Verified":
        kept = mask[self.rows]
        return Verified(self.classes, self.rows[kept], self.codes[kept])

    def written_into(self, probabilities: Array) -> Array:
        """The same (n, K) array, now certain of the verified rows."""
        probabilities[self.rows] = 0
        probabilities[self.rows, self.codes] = 1
        return probabilities


def index_of(*inputs: Any) -> Any:
    """The index of the first pandas object, if there is one."""
    return next((given.index for given in inputs if hasattr(given, "iloc")), None)


def read_verified(given: VerifiedLike | None, index: Any, n_rows: int, classes: Array) -> Verified:
    """`index` is the input's pandas index or None, and `classes` are those of y."""
    nothing = Verified(classes, np.zeros(0, np.intp), np.zeros(0, np.intp))
    if given is None:
        return nothing
    keyed = isinstance(given, Mapping) or _is_keyed_series(given, index, n_rows)
    if keyed:
        entries = [(key, label) for key, label in given.items() if _is_filled(label, classes)]  # type: ignore[union-attr]
        names, values = [key for key, _ in entries], [label for _, label in entries]
        rows = _positions(names, index, n_rows)
    else:
        rows, values = _filled_entries(given, n_rows, classes)
        names = (rows if index is None else index[rows]).tolist()
    if not values:
        return nothing

    labels = _like_classes(values, names, classes)
    every = find_classes(np.concatenate([classes, labels]), "verified")
    if not keyed and -1 in every.tolist() and -1 not in classes.tolist():
        raise ValueError(
            "verified has -1, which is no class of y. Mark unchecked rows with NaN or None; "
            "if -1 is a new class, pass a mapping from row to label"
        )
    _warn_of_misspellings(labels, classes)
    codes = encode(labels, every).astype(np.intp)
    distinct, first, group = np.unique(rows, return_index=True, return_inverse=True)
    if (differs := codes != codes[first][group]).any():
        again = int(np.argmax(differs))
        raise ValueError(
            f"verified gives row {names[again]!r} two labels, {values[first[group[again]]]!r} "
            f"and {values[again]!r}; keep one"
        )
    return Verified(every, distinct, codes[first])


def _is_keyed_series(given: Any, index: Any, n_rows: int) -> bool:
    """Whether `given` is a Series whose index, and not its order, says which rows it means."""
    if not hasattr(given, "iloc") or given.ndim != 1:
        return False
    if len(given) != n_rows:
        return True
    if index is not None:
        return not given.index.equals(index)
    keys, positions = given.index.to_numpy(), np.arange(n_rows)
    if keys.dtype.kind in "iu" and (keys != positions).any() and (np.sort(keys) == positions).all():
        raise ValueError(
            "verified is a Series of all rows in a shuffled order, and neither X nor y has an "
            "index to align it with. Pass verified.to_numpy() if it is in the order of X, or "
            "verified.to_dict() if its index holds positions in X"
        )
    return False


def _is_filled(label: Any, classes: Array) -> bool:
    if isinstance(label, str):  # The csv module reads an empty cell as "".
        return label.strip() != "" or label in classes.tolist()
    return label is not np.ma.masked and not is_missing(label)


def _filled_entries(given: Any, n_rows: int, classes: Array) -> tuple[Array, list[Any]]:
    # NumPy would turn a NaN among strings into the label "nan".
    entries = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if entries.shape != (n_rows,):
        raise ValueError(
            f"verified must be {_FORMS}; got a {type(given).__name__} of shape {entries.shape} "
            f"for {n_rows} rows"
        )
    filled = ~np.ma.getmaskarray(given) if np.ma.isMaskedArray(given) else np.ones(n_rows, bool)
    if entries.dtype.kind in "fmM":
        filled &= entries == entries
    elif entries.dtype.kind not in "iub":
        filled &= [label is not None and _is_filled(label, classes) for label in entries]
    kept = entries[filled]
    return np.flatnonzero(filled), list(kept) if kept.dtype.kind in "mM" else kept.tolist()


def _positions(names: list[Any], index: Any, n_rows: int) -> Array:
    if index is None:
        for name in names:
            is_number = isinstance(name, numbers.Real) and not isinstance(name, bool)
            if not (is_number and 0 <= name < n_rows and name % 1 == 0):
                raise ValueError(
                    f"verified names the unknown row {name!r}. Neither X nor y has a pandas "
                    f"index, so rows are positions from 0 to {n_rows - 1}"
                )
        return np.array(names, np.intp)
    if not names:
        return np.zeros(0, np.intp)
    shared = index.duplicated(keep=False)
    found = index[~shared].get_indexer(names)
    if (found < 0).any():
        name = names[int(np.argmax(found < 0))]
        if name in index[shared]:
            raise ValueError(
                f"verified names the row {name!r}, which is in the index more than once; "
                "use reset_index, or pass one entry a row"
            )
        raise ValueError(
            f"verified names the unknown row {name!r}; rows are labels of the input's index, "
            f"such as {index[:1].tolist()[0]!r}"
        )
    positions: Array = np.flatnonzero(~shared)[found]
    return positions


def _kind(label: Any) -> str:
    if isinstance(label, numbers.Real | np.bool_):
        return "a number"
    return "text" if isinstance(label, str) else type(label).__name__.rstrip("_")


def _is_whole(label: Any) -> bool:
    return bool(-(2**63) <= label < 2**64 and label % 1 == 0)


def _warn_of_misspellings(labels: Array, classes: Array) -> None:
    """A slip in a sheet would otherwise pass for a new class."""
    if not isinstance(classes[0], str):
        return
    known = {name.strip().casefold(): name for name in classes.tolist()}
    for name in sorted(set(labels.tolist()) - set(classes.tolist())):
        if (like := known.get(name.strip().casefold())) is not None:
            message = f"verified has {name!r}, which becomes a new class; was {like!r} meant?"
            warnings.warn(message, UserWarning, stacklevel=4)


def _like_classes(values: list[Any], names: list[Any], classes: Array) -> Array:
    """The labels in the type of `classes`. A column with gaps turns whole numbers into floats."""
    wanted = _kind(classes[0])
    for name, label in zip(names, values, strict=True):
        fits = _kind(label) == wanted or isinstance(label, type(classes[0]))
        if fits and wanted == "a number":
            fits = label in (0, 1) if classes.dtype.kind == "b" else _is_whole(label)
        if not fits:
            raise ValueError(
                f"verified has {label!r} for row {name!r}, which is not a label of the type of "
                f"y's classes, {listed(classes)}"
            )
    if wanted != "a number":
        return np.array(values, None if classes.dtype.kind in "US" else classes.dtype)
    whole = np.array([int(label) for label in values])
    narrow = whole.astype(classes.dtype)
    return narrow if (narrow == whole).all() else whole
