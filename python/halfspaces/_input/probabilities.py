"""Reads a table of probabilities, such as another model's."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from halfspaces._input.align import has_other_index, in_order_of, is_numbered
from halfspaces._input.columns import as_array
from halfspaces._input.features import column_names
from halfspaces._input.labels import MISSING, UNKNOWN, as_number, matcher
from halfspaces._input.targets import find_classes, listed
from halfspaces._typing import Array

_ROUNDING = 0.02  # Each class may move a row's sum by this, in quadrature, as two decimals do.
# Words end at separators, but for a decimal point, and where a capital follows a small letter.
_SEPARATOR = r"(?!(?<=\d)\.\d)[\W_]"
_WORD_EDGE = re.compile(rf"^|$|(?<={_SEPARATOR})|(?={_SEPARATOR})|(?<=[a-z])(?=[A-Z])")
_NEGATIONS = {"no", "non", "not"}


def names_of_columns(given: Any) -> tuple[Any, ...] | None:
    """Of a frame, a mapping of columns or a list of mappings; None if it has none."""
    if isinstance(given, list) and given and all(isinstance(row, Mapping) for row in given):
        return tuple(dict.fromkeys(key for row in given for key in row))
    return tuple(given) if isinstance(given, Mapping) else column_names(given)


def read_probabilities(
    given: Any, n_rows: int, classes: Array, name: str, index: Any = None, *, strict: bool = False
) -> Array:
    """(n, K), in the order of `classes` and of the pandas `index`. It may be the caller's array.

    Rows and columns whose names seem to mean nothing go by position, unless `strict`.
    """
    names = names_of_columns(given)
    table = _as_table(_aligned(given, index, n_rows, name, strict), name)
    order = _classes_named(names or (), classes, name, strict)
    if len(classes) == 2 and table.shape in ((n_rows,), (n_rows, 1)):
        table = np.column_stack([1 - table, table])
        order = None if order is None else [1 - order[0], order[0]]
    if table.shape != (n_rows, len(classes)):
        raise ValueError(
            f"{name} must have shape {n_rows, len(classes)}, with a column for each of y's "
            f"classes, {listed(classes)}; got {table.shape}. Name the columns by class, as in "
            "dict(zip(model.classes_, probabilities.T))"
        )
    slack = min(_ROUNDING * np.sqrt(len(classes) / 2), 0.5)
    with np.errstate(invalid="ignore", over="ignore"):
        is_valid = (table.min(axis=1) >= 0) & (np.abs(table.sum(axis=1) - 1) <= slack)
    if not is_valid.all():
        row = int(np.argmin(is_valid))
        raise ValueError(
            f"{name} has {listed(table[row])} at row {row}; a row must hold probabilities that "
            "sum to 1. Pass logits or log-probabilities through scipy.special.softmax first"
        )
    return table if order is None else table[:, np.argsort(order)]


def classes_of_model(given: Any, classes: Array, labels: Array, name: str, index: Any) -> Array:
    """The sorted `classes`, and any others for which the table `given` has a column.

    `labels` has a position in `classes` for each row.
    """
    names = names_of_columns(given)
    if names is not None and _positions(names) != [*range(len(names))]:
        return _with_named(names, classes)
    table = _as_table(_aligned(given, index, len(labels), name, strict=False), name)
    if table.ndim != 2 or len(table) != len(labels) or table.shape[1] <= len(classes):
        return classes
    # Without names, whole numbers are taken for positions, if the table bears that out. Classes
    # that are counted from 1 would otherwise get their neighbours' columns.
    numbers = np.arange(table.shape[1])
    if classes.dtype.kind not in "iuf" or not np.isin(classes, numbers).all():
        return classes
    own = classes.astype(int)[labels]

    def fit(columns: Array) -> float:
        """How much more probability the rows have in those columns than any rows would."""
        return float(np.mean(table[np.arange(len(table)), columns] - table.mean(axis=0)[columns]))

    from_one = fit(own - 1) if classes[0] > 0 else 0
    if fit(own) > max(from_one, 0) + np.finfo(np.float32).eps:
        return np.union1d(classes, numbers)
    return classes


def _with_named(names: tuple[Any, ...], classes: Array) -> Array:
    match = matcher(classes)
    for spellings in _spellings(names):
        others = [name for name in spellings if match(name) == UNKNOWN]
        if not others or not set(range(len(classes))) <= set(map(match, spellings)):
            continue
        if classes.dtype.kind in "OU":
            return find_classes(np.r_[classes, [str(name) for name in others]])
        numbers = [as_number(name) for name in others]
        whole = [int(number) for number in numbers if number is not None and number % 1 == 0]
        if classes.dtype.kind in "iuf" and len(whole) == len(others):
            return find_classes(np.r_[classes, whole])
    return classes


def _aligned(given: Any, index: Any, n_rows: int, name: str, strict: bool) -> Any:
    """It goes by position if its index is pandas' numbering, or names no row of X."""
    if not has_other_index(given, index) or len(given) != n_rows:
        return given
    is_named = index.to_flat_index().isin(given.index.to_flat_index())
    # A fold of pandas' numbering has gaps, but is still in order.
    may_be_fold = all(
        keys.dtype.kind in "iu" and keys.is_monotonic_increasing for keys in (index, given.index)
    )
    if not is_numbered(given, n_rows) and not may_be_fold and is_named.any():
        if (aligned := in_order_of(index, given)) is None:
            raise ValueError(
                f"The index of {name} names some rows of X, but not each of them once. Correct "
                f"it, or pass {name}.to_numpy() if it is in the order of X"
            )
        return aligned
    if strict and is_named.all() and index.is_unique and not may_be_fold:
        raise ValueError(
            f"{name} is numbered in order and the rows of X are shuffled. Align it with "
            f"{name}.reindex(X.index), or give it that index if it is in the order of X"
        )
    return given


def _as_table(given: Any, name: str) -> Array:
    given = given.toarray() if hasattr(given, "toarray") else given
    try:
        if isinstance(given, Mapping):
            given = np.column_stack([as_array(column) for column in given.values()])
        elif isinstance(given, list) and (keys := names_of_columns(given)) is not None:
            given = [[row.get(key, 0) for key in keys] for row in given]
        table = as_array(given)
        return np.asarray(table, np.float32 if table.dtype == np.float32 else float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def _spellings(names: tuple[Any, ...]) -> Iterator[list[Any]]:
    """The names, and then without words that they all start or end with, the longest first."""
    yield list(names)
    texts = [str(column) for column in names]
    edges = [edge.start() for text in texts[:1] for edge in _WORD_EDGE.finditer(text)]
    if len(set(texts)) > 1:  # A number that tells columns apart may follow at once, as in "p1".
        edges += [digit.start() for digit in re.finditer(r"(?<=[^\W\d])\d", texts[0])]
    starts = [texts[0][:edge] for edge in edges]
    ends = [texts[0][edge:] for edge in edges]
    starts = [start for start in starts if all(text.startswith(start) for text in texts)]
    ends = [end for end in ends if all(text.endswith(end) for text in texts)]
    for start, end in sorted(product(starts, ends), key=lambda cut: len(cut[0] + cut[1])):
        bare = [text.removeprefix(start).removesuffix(end) for text in texts]
        if all(bare):
            yield bare


def _positions(names: tuple[Any, ...]) -> list[int] | None:
    """The columns' numbers, if they are counted from 0 in any order, as in "LABEL_1", "LABEL_0"."""
    numbers = {str(number) for number in range(len(names))}
    texts = ([*map(str, spellings)] for spellings in _spellings(names))
    return next(([*map(int, each)] for each in texts if set(each) == numbers), None)


def _classes_named(
    names: tuple[Any, ...], classes: Array, name: str, strict: bool
) -> list[int] | None:
    """The class of each column, as in "cat", "proba_cat" or "P(cat)"; None to go by position."""
    if names in ((), (0,), ("0",), ("column_0",)):  # What pandas and polars call an unnamed column.
        return None
    match = matcher(classes)
    for spellings in _spellings(names):
        codes = [*map(match, spellings)]
        if min(codes) >= 0 and len(set(codes)) == len(codes):
            if len(names) == 1 and _is_ambiguous(str(names[0]), str(spellings[0]), codes[0]):
                break
            return codes
    if len(names) > 1 and (positions := _positions(names)) is not None:
        return positions
    mentions = [{match(word) for (word,) in _spellings((each,))} - {UNKNOWN} for each in names]
    shared = set.intersection(*mentions) if len(names) > 1 else set()
    if not strict and set.union(*mentions) <= shared | {MISSING}:
        return None
    raise ValueError(
        f"{name} has the columns {listed(names)}; name one for each of y's classes, "
        f"{listed(classes)}, or pass an array in that order"
    )


def _is_ambiguous(column: str, mention: str, code: int) -> bool:
    """Whether a lone column may not hold the class in its name, as "not_spam" or "fold_0".

    It holds the second class as a rule, so a count in its name is no proof of the first.
    """
    others = _WORD_EDGE.split(column.replace(mention, " ", 1))
    may_be_count = code == 0 and mention.isdigit() and mention != column
    return may_be_count or any(word.lower() in _NEGATIONS for word in others)
