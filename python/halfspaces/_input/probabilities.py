"""Reads a table of probabilities, such as another model's."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from halfspaces._input.columns import as_array
from halfspaces._input.features import column_names
from halfspaces._input.labels import UNKNOWN, matcher
from halfspaces._input.targets import listed
from halfspaces._typing import Array

_ROUNDING = 0.02  # Each class may move a row's sum by this, in quadrature, as two decimals do.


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
    if isinstance(given, list) and names is not None:
        given = {key: [row.get(key, 0) for row in given] for key in names}
    if index is not None and hasattr(given, "iloc") and index.is_unique:
        is_reordered = len(given) == n_rows and index.isin(given.index).all()
        is_numbered = np.array_equal(given.index, np.arange(n_rows))  # As pandas does by default.
        if strict and is_reordered and is_numbered and not index.equals(given.index):
            raise ValueError(
                f"{name} is numbered in order and the rows of X are shuffled. Align it with "
                f"{name}.reindex(X.index), or give it that index if it is in the order of X"
            )
        given = given.loc[index] if is_reordered and not is_numbered else given
    given = given.toarray() if hasattr(given, "toarray") else given
    try:
        if isinstance(given, Mapping):
            given = np.column_stack([as_array(column) for column in given.values()])
        table = as_array(given)
        table = np.asarray(table, np.float32 if table.dtype == np.float32 else float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    order = _classes_named(names or (), classes, name, strict)
    if len(classes) == 2 and table.shape in ((n_rows,), (n_rows, 1)):
        table = np.column_stack([1 - table, table])
        order = None if order is None else [1 - order[0], order[0]]
    if table.shape != (n_rows, len(classes)):
        raise ValueError(
            f"{name} must have shape {n_rows, len(classes)}, with a column for each of y's "
            f"classes, {listed(classes)}; got {table.shape}"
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


def _classes_named(
    names: tuple[Any, ...], classes: Array, name: str, strict: bool
) -> list[int] | None:
    """The class of each column, as in "cat" or "proba_cat"; None if they go by position."""
    texts, match = [str(column) for column in names], matcher(classes)
    # Their longest shared start that ends in a separator.
    starts = [text[: end.end()] for text in texts[:1] for end in re.finditer(r"^|[\W_]", text)]
    prefix = max((s for s in starts if all(text.startswith(s) for text in texts)), default="")
    bare = [text.removeprefix(prefix) for text in texts]
    whole, stripped = [*map(match, names)], [*map(match, bare)]
    numbered = bare == [str(number) for number in range(len(bare))]
    if numbered and len(names) == 1:
        return None
    for codes in whole, stripped:
        if codes and min(codes) >= 0 and len(set(codes)) == len(codes):
            return codes
    if numbered or (set(whole + stripped) == {UNKNOWN} and not strict):
        return None
    raise ValueError(
        f"{name} has the columns {listed(names)}; name one for each of y's classes, "
        f"{listed(classes)}, or pass an array in that order"
    )
