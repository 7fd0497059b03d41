"""Checks and encodes labels, and the weights of rows and classes."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from halfspaces._input.checks import check_real
from halfspaces._input.columns import as_array, exact_array, factorised
from halfspaces._typing import Array
from halfspaces._warn import warn

# Labels are handled this many at a time, so that encoding them takes about a byte a row.
_BLOCK = 1 << 18
# Whole numbers below this are looked up in a table.
_TABLE = 1 << 14
# A message shows this many labels.
_LISTED = 10


def listed(labels: Array | Sequence[Any]) -> str:
    """Labels for a message, which stays short however many and however long they are."""
    first = labels[:_LISTED]
    shown = map(reprlib.repr, first.tolist() if isinstance(first, np.ndarray) else first)
    rest = f", and {len(labels) - _LISTED:,} more" if len(labels) > _LISTED else ""
    return f"[{', '.join(shown)}{rest}]"


def as_labels(y: ArrayLike | None, n_rows: int | None, name: str = "y") -> Array:
    """One label per row, none missing. A single column is accepted, with scikit-learn's warning."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if hasattr(y, "nnz"):
        raise ValueError(f"{name} is a sparse matrix; pass one label per row as a dense array")
    labels = exact_array(y) if isinstance(y, list | tuple) else as_array(y)
    if labels.dtype.kind == "T":  # NumPy's StringDType, which many of its functions do not take.
        labels = labels.astype(object)
    if labels.ndim == 2 and labels.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        warn(
            "A column-vector y was passed when a 1d array was expected; using its one column.",
            DataConversionWarning,
        )
        labels = labels[:, 0]
    if labels.ndim == 2 and name == "y":
        raise ValueError(
            f"y should be a 1d array, one label per row; got shape {labels.shape}. If a row can "
            "have several tags, use MultiOutputClassifier, as in docs/recipes.md under "
            "'Rows with several tags'. For one-hot labels, pass y.argmax(axis=1)"
        )
    _check_length(name, labels, n_rows)
    if labels.dtype.kind in "US" and isinstance(y, list | tuple):
        # NumPy would have turned NaN among strings into the label "nan".
        _check_present(name, np.asarray(y, dtype=object).ravel())
    _check_present(name, np.ma.array(y).ravel() if np.ma.is_masked(y) else labels)
    return labels


def find_classes(labels: Array, name: str = "y") -> Array:
    """The sorted distinct labels, which must name classes."""
    try:
        parts = [_distinct(labels[i : i + _BLOCK]) for i in range(0, len(labels), _BLOCK)]
        classes = np.unique(np.concatenate(parts))
    except TypeError:
        kinds = ", ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(f"{name} mixes labels of types {kinds}; use one type") from None
    if classes.dtype.kind == "O" and not isinstance(classes[0], str | bytes):
        classes = exact_array(classes.tolist())
        if classes.dtype.kind == "O" or classes.ndim != 1:
            raise ValueError(
                f"Unknown label type in {name}; use numbers, strings or booleans, such as a "
                "categorical's codes or its labels as text"
            )
    if classes.dtype.kind == "c" or (classes.dtype.kind == "f" and (classes % 1 != 0).any()):
        example = classes[np.argmax(classes.real % 1 != 0)]
        raise ValueError(
            f"Unknown label type: continuous. {name} has values such as {example}; a classifier "
            "needs class labels, so threshold or bin them first"
        )
    return classes


def classes_and_codes(y: ArrayLike | None, n_rows: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    if (factors := factorised(y)) is None:
        labels = as_labels(y, n_rows)
        classes = find_classes(labels)
        return classes, encode(labels, classes)
    distinct, places = factors
    check_one_per_row("y", len(places), n_rows)
    classes = find_classes(distinct)
    return classes, encode(distinct, classes).take(places)


def check_two_or_more(classes: Array) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}; a classifier needs at least two"
        )


def check_two_or_more_weighted(n_classes: int) -> None:
    if n_classes < 2:
        raise ValueError(
            "sample_weight and class_weight leave fewer than two classes with positive weight"
        )


def encode(labels: Array, classes: Array) -> Array:
    """The position of each label in the sorted `classes`, in the smallest integer type."""
    classes = classes.astype(object) if classes.dtype.kind == "T" else classes
    codes = np.empty(len(labels), np.min_scalar_type(len(classes)))
    for start in range(0, len(labels), _BLOCK):
        block = labels[start : start + _BLOCK]
        if len(classes) == 2:
            found = (block == classes[1:]).view(np.uint8)
            known = found.view(bool) | (block == classes[:1])
        elif _are_small_numbers(block) and _are_small_numbers(classes):
            places = np.zeros(max(block.max(), classes.max()) + np.intp(1), codes.dtype)
            places[classes] = np.arange(len(classes))
            found = places.take(block)
            known = classes.take(found) == block
        else:
            try:
                found = np.minimum(np.searchsorted(classes, block), len(classes) - 1)
            except TypeError:
                found = np.zeros(len(block), int)
            known = classes[found] == block
        if not known.all():
            row = int(np.argmin(known))
            raise ValueError(
                f"y has the unseen class {block[row : row + 1].tolist()[0]!r} "
                f"at row {start + row}; the classes are {listed(classes)}"
            )
        codes[start : start + _BLOCK] = found
    return codes


def class_totals(codes: Array, n_classes: int, weights: Array | None = None) -> Array:
    """The weight of each class."""
    totals = np.zeros(n_classes)
    for start in range(0, len(codes), _BLOCK):
        part = slice(start, start + _BLOCK)
        totals += np.bincount(codes[part], None if weights is None else weights[part], n_classes)
    return totals


def as_numbers(name: str, values: ArrayLike, n_rows: int, dtype: DTypeLike) -> Array:
    """One number per row, contiguous and in `dtype`."""
    array = as_array(values)
    if array.ndim != 1 or len(array) != n_rows:
        if array.shape in ((n_rows, 1), ()) and array.size == n_rows:
            array = array.reshape(-1)
        _check_length(name, array, n_rows)
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.kind == "O":
        _check_present(name, array)
        array = np.array(array.tolist())
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers; got dtype {array.dtype}")
    with np.errstate(over="ignore"):
        return array.astype(dtype)


def as_signs(y: ArrayLike, n_rows: int, dtype: DTypeLike = np.float64) -> Array:
    """One label in {-1, +1} per row."""
    signs = as_numbers("y", y, n_rows, dtype)
    bad = np.abs(signs) != 1
    if bad.any():
        row = int(np.argmax(bad))
        raise ValueError(f"y has {signs[row]:g} at row {row}; labels must be -1 or +1")
    return signs


def as_weights(weights: ArrayLike | None, n_rows: int, *, allow_zero: bool = False) -> Array | None:
    """One finite weight >= 0 per row, or None; a single number applies to every row."""
    if weights is None:
        return None
    weights = as_array(weights)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    array = as_numbers("sample_weight", weights, n_rows, np.float64)
    bad = ~((array >= 0) & (array < np.inf))
    if bad.any():
        row = int(np.argmax(bad))
        raise ValueError(
            f"sample_weight has {array[row]:g} at row {row}; "
            "weights must be finite and not negative"
        )
    if not allow_zero and not array.any():
        raise ValueError("sample_weight is all zero; give at least one row a positive weight")
    return array


def class_factors(class_weight: object, classes: Array, totals: Array) -> Array:
    """One factor per class, given each class's total sample weight; 0 for a class with none."""
    if class_weight is None:
        return np.where(totals > 0, 1.0, 0.0)
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors: Array = np.divide(
            totals.max(), totals, out=np.zeros(len(totals)), where=totals > 0
        )
        return factors
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}")
    labels = classes.tolist()
    # A class can be missing from one fold of a cross-validation, so extra keys are allowed as long
    # as they cannot be misspellings of a class that has no weight.
    known = set(labels)
    strangers = [key for key in class_weight if key not in known]
    if strangers and not all(label in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {listed(strangers)}, but the classes are {listed(classes)}"
        )
    given = [
        check_real(f"class_weight[{c!r}]", class_weight.get(c, 1), bounds="[)") for c in labels
    ]
    return np.where(totals > 0, given, 0.0)


def _are_small_numbers(labels: Array) -> bool:
    """Whether they can index a short table, which is faster than a search or a sort."""
    is_index = labels.dtype.kind in "iu" and np.can_cast(labels.dtype, np.intp)
    return bool(is_index and labels.min() >= 0 and labels.max() < _TABLE)


def _distinct(labels: Array) -> Array:
    if labels.dtype.kind in "iubf":  # Two classes are the usual case, and need no sort.
        low = labels.min()
        high = labels.max()
        if ((labels == low) | (labels == high)).all():
            return np.array([low, high])
    if _are_small_numbers(labels):
        return np.flatnonzero(np.bincount(labels)).astype(labels.dtype)
    if labels.dtype.kind == "O":
        return np.fromiter(set(labels.tolist()), dtype=object)
    return np.unique(labels)


def check_one_per_row(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {name} has length {length}: inconsistent numbers of samples"
        )


def _check_length(name: str, array: Array, n_rows: int | None) -> None:
    if array.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, one value per row; got shape {array.shape}")
    if n_rows is not None:
        check_one_per_row(name, len(array), n_rows)
    if len(array) == 0:
        raise ValueError(f"{name} is empty")


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(np.any(value != value))


def _check_present(name: str, values: Array) -> None:
    if np.ma.is_masked(values):
        missing = np.ma.getmaskarray(values)
    elif values.dtype.kind in "fmM":
        missing = ~np.isfinite(values)
    elif values.dtype.kind == "O" and set(map(type, values.tolist())) != {str}:
        missing = np.fromiter(map(is_missing, values), bool, len(values))
    else:
        return
    if missing.any():
        row = int(np.argmax(missing))
        infinite = isinstance(values[row], float | np.floating) and np.isinf(values[row])
        what = "infinity" if infinite else "a missing value (NaN or None)"
        raise ValueError(f"{name} has {what} at row {row}; drop that row first")
