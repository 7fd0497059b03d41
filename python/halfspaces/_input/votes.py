"""Reads `votes`, wide or long, into one entry a vote."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from halfspaces._input import recoded
from halfspaces._input.align import has_other_index, in_order_of, positions
from halfspaces._input.columns import as_array, as_entries, is_present, without_nulls
from halfspaces._input.features import column_names
from halfspaces._input.labels import (
    MISSING,
    UNKNOWN,
    classes_among,
    distinct,
    matcher,
    read_labels,
)
from halfspaces._input.targets import as_labels, encode, listed
from halfspaces._typing import Array

_FORMS = (
    "Pass a wide table with a row for each row of X and a column for each source, or a long frame "
    "with the columns 'row', 'source' and 'label'"
)
_ADVICE = (
    "Correct them, or mark a missing vote with NaN or None. To take the classes from the votes, "
    f"pass y=None. {recoded.ADVICE}"
)
_ONE_CLASS_ADVICE = (
    "If the sources are rules that only find that class, leave their votes missing where they do "
    "not fire, and pass y with the other class on those rows, as in y = "
    "np.where(pd.notna(votes).any(axis=1), found, other). class_shares allows for what they miss"
)


@dataclass(frozen=True)
class Votes:
    rows: Array  # Positions in X.
    sources: Array  # Positions in `names`.
    codes: Array  # Positions in `classes`.
    names: list[Any]  # All anonymous votes share the source None.
    classes: Array
    # Until `without_repeats` has looked, each weight is 1 and each source is its own original.
    weights: Array
    originals: Array  # The same number for the votes of a source and of its copies.
    is_unrelated_to_y: bool = False  # Whether y is given, and they agree with it only by chance.


def read_votes(given: Any, index: Any, n_rows: int, classes: Array | None, y: Any = None) -> Votes:
    """`index` is the input's pandas index or None, and `classes` are those of y, if it is given."""
    fields = getattr(getattr(given, "dtype", None), "names", None)
    columns = tuple(given) if isinstance(given, Mapping) else fields or column_names(given)
    read = _long if columns and {"row", "label"} <= set(columns) else _wide
    rows, sources, labels, names = read(given, columns, index, n_rows)
    values, which = distinct(labels)
    _refuse_minus_one(values, classes)
    if classes is None:
        commonest_first = np.argsort(-np.bincount(which), kind="stable")
        classes = classes_among([values[place] for place in commonest_first], "votes")
    found = np.array(list(map(matcher(classes), values)), np.intp)
    if (found == UNKNOWN).any():  # This raises, and names the rows.
        shown = rows if index is None else index.to_numpy()[rows]
        read_labels(labels, classes, "votes", rows=shown, advice=_ADVICE)
    codes = found.take(which)
    if (found == MISSING).any():
        cast = codes != MISSING
        rows = rows[cast]
        sources = sources[cast]
        codes = codes[cast]
    if not len(codes):
        raise ValueError("votes must name at least two classes; got no vote")
    if y is not None:
        is_text = recoded.has_text(values)
        recoded.check_not_recoded("votes", y, rows, classes[codes], is_text=is_text)
        silent, defaults = _default_votes(rows, codes, y, classes)
        if len(silent):
            rows = np.r_[rows, silent]
            sources = np.r_[sources, np.full(len(silent), len(names))]
            codes = np.r_[codes, defaults]
        names = [*names, "y"]
    if np.ptp(codes) == 0:
        raise ValueError(
            f"votes must name at least two classes; got {listed(classes[codes[:1]])}. "
            f"{_ONE_CLASS_ADVICE}"
        )
    return Votes(rows, sources, codes, names, classes, np.ones(len(rows)), sources)


def _default_votes(rows: Array, codes: Array, y: Any, classes: Array) -> tuple[Array, Array]:
    """Rules often look for some classes only, and leave the rest to a default that y holds.

    So y votes for the classes that no source names, on the rows where all sources are silent.
    The result has the rows and codes of those votes.
    """
    is_unnamed = np.bincount(codes, minlength=len(classes)) == 0
    if not is_unnamed.any():
        return rows[:0], codes[:0]
    labels = encode(as_labels(y, None), classes)
    silent = np.flatnonzero(is_unnamed[labels] & (np.bincount(rows, minlength=len(labels)) == 0))
    return silent, labels[silent]


# The rows, sources and labels of the entries that are not plainly null, and the sources' names.
_Entries = tuple[Array, Array, Array, list[Any]]


def _wide(given: Any, names: tuple[Any, ...] | None, index: Any, n_rows: int) -> _Entries:
    if hasattr(given, "nnz"):
        raise ValueError(f"votes is sparse, so a 0 could be a vote or none. {_FORMS}")
    if has_other_index(given, index):
        given = _aligned(given, index)
    if isinstance(given, Mapping):
        given = np.array([as_entries(column) for column in given.values()], object).T
    if isinstance(given, list | tuple):
        given = np.array(given, object)
    table = given if np.ma.isMaskedArray(given) else as_array(given)
    if table.ndim != 2 or len(table) != n_rows:
        raise ValueError(f"votes has shape {table.shape}, and X has {n_rows} rows. {_FORMS}")
    # The usual nulls fill most of a wide table, and `read_labels` knows the rest.
    is_pandas = hasattr(given, "iloc")
    places = np.flatnonzero(given.notna().to_numpy() if is_pandas else is_present(table))
    rows = places // max(table.shape[1], 1)
    sources = places - rows * table.shape[1]
    return rows, sources, np.asarray(table).take(places), list(names or range(table.shape[1]))


def _aligned(given: Any, index: Any) -> Any:
    """A pandas table whose index is not the input's, such as a pivot, which may lack rows."""
    if (aligned := in_order_of(index, given)) is not None:
        return aligned
    raise ValueError(
        "votes has another index than X or y, so it is unclear which rows it means. Align it with "
        f"votes.reindex(X.index), or use votes.to_numpy() if it is in the order of X. {_FORMS}"
    )


def _long(given: Any, columns: Any, index: Any, n_rows: int) -> _Entries:
    if "source" not in columns:
        raise ValueError("votes has no column 'source'; add one, empty for anonymous votes")
    n_votes = _length(given["row"])
    if not n_votes == _length(given["source"]) == _length(given["label"]):
        raise ValueError("the columns 'row', 'source' and 'label' of votes differ in length")
    placed, keys = without_nulls(given["row"])
    signed, signatures = without_nulls(given["source"])
    cast, labels = without_nulls(given["label"])
    rows = np.full(n_votes, -1)
    rows[placed] = positions(keys, index, n_rows, "votes")
    if (rows[cast] < 0).any():
        raise ValueError(f"votes has a label but no row in entry {cast[np.argmin(rows[cast])]}")
    values, which = distinct(signatures)
    names = [*values, None]
    anonymous = np.array([value is None or value != value for value in values], bool)
    sources = np.full(n_votes, len(values))
    sources[signed] = np.where(anonymous[which], len(values), which)
    return rows[cast], sources[cast], labels, names


def _length(column: Any) -> int:
    if isinstance(column, str | Mapping) or not hasattr(column, "__len__"):
        raise ValueError(f"votes has a {type(column).__name__} in place of a column. {_FORMS}")
    return len(column)


def _refuse_minus_one(values: list[Any], classes: Array | None) -> None:
    """Snorkel's -1 for no vote is a class only if y has it, and is not numbered as Snorkel's is."""
    numbered = matcher(np.array([-1, 0]))
    if 0 in map(numbered, values):
        in_y = set() if classes is None else set(map(numbered, classes))
        if 0 not in in_y or 1 in in_y:
            raise ValueError(
                "votes holds -1. If that means no vote, as in Snorkel, pass "
                "np.where(votes == -1, np.nan, votes). If it is a class, give the classes other "
                "names, or pass y as well where they are -1 and 1"
            )
