"""Reads labels that people typed or that passed through a file, and matches them to classes."""

import reprlib
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from halfspaces._input.columns import as_entries
from halfspaces._input.targets import find_classes, is_missing, listed
from halfspaces._typing import Array

MISSING = -1  # The code of an entry that holds no label.
UNKNOWN = -2  # And of one that names no class, or several.
_SHOWN_VALUES = 10


def read_labels(
    column: Any,
    classes: Array,
    name: str,
    *,
    rows: Sequence[Any] | Array | None = None,
    ignore: Iterable[Any] = (),
    advice: str = "Correct them, or leave them empty",
) -> Array:
    """Each entry's position in `classes`, or MISSING if it is null, blank or among `ignore`.

    An entry means the class that it equals; failing that, the only class that differs from it in
    letter case and spaces alone; failing that, the only one that is the same number. Any other
    entry is an error, which calls the column `name`, names its entries by `rows` or else by their
    positions, and ends with `advice`.
    """
    entries = as_entries(column)
    if entries.ndim != 1:
        raise ValueError(f"{name} must be one column of labels; got shape {entries.shape}")
    values, which = distinct(entries)
    match = matcher(classes, [ignore] if isinstance(ignore, str) else ignore)
    found = np.array([match(value) for value in values], np.intp)
    if len(unknown := np.flatnonzero(found == UNKNOWN)):
        names = range(len(entries)) if rows is None else rows
        places = [
            f"{reprlib.repr(values[i])} at rows "
            + listed([_plain(names[row]) for row in np.flatnonzero(which == i).tolist()])
            for i in unknown[:_SHOWN_VALUES]
        ]
        if len(unknown) > _SHOWN_VALUES:
            places.append(f"and {len(unknown) - _SHOWN_VALUES:,} more")
        raise ValueError(
            f"{name} has values that do not name exactly one of the classes {listed(classes)}: "
            f"{'; '.join(places)}. {advice}"
        )
    codes: Array = found[which]
    return codes


def classes_among(column: Any, name: str) -> Array:
    """The sorted classes that the entries name. Of several spellings, the commonest wins."""
    values, which = distinct(as_entries(column))
    spellings: dict[Any, Any] = {}
    for value in (values[i] for i in np.argsort(-np.bincount(which), kind="stable")):
        if not is_missing(value) and _folded(value) != "":
            key = _folded(value) if as_number(value) is None else as_number(value)
            # A null turns a column of integers into floats.
            is_whole = isinstance(value, float) and value.is_integer()
            spellings.setdefault(key, int(value) if is_whole else value)
    if not spellings:
        raise ValueError(f"{name} holds no label")
    return find_classes(as_entries(list(spellings.values())), name)


def distinct(entries: Array) -> tuple[list[Any], Array]:
    """The distinct values, and each entry's position among them."""
    if entries.dtype.kind in "biufUSmM":
        values, which = np.unique(entries, return_inverse=True)
        return [_plain(value) for value in values], which
    keys = [entry if type(entry) is str else _key(entry) for entry in entries.tolist()]
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    which = np.fromiter(map(places.__getitem__, keys), np.intp, len(keys))
    return [_plain(value) for value in places], which


def _key(entry: Any) -> Any:
    """Hashable, and the same for every kind of null."""
    if entry is None or isinstance(entry, str | int):
        return entry
    if isinstance(entry, float):
        return entry if entry == entry else None
    if entry is np.ma.masked or is_missing(entry):
        return None
    return entry if entry.__hash__ else repr(entry)


def _plain(value: Any) -> Any:
    """Python's own type for a NumPy scalar. Dates become text, whatever their type and unit."""
    if isinstance(value, date | np.datetime64) and value == value:
        return _instant(str(value))
    return value.item() if isinstance(value, np.generic) else value


def matcher(classes: Array, ignore: Iterable[Any] = ()) -> Callable[[Any], int]:
    """From an entry to its position in `classes`, or to MISSING or UNKNOWN."""
    spellings: list[Callable[[Any], Any]] = [lambda value: value, _folded, as_number]
    if classes.dtype.kind == "M":
        spellings = [lambda value: _instant(str(value))]
    tables: list[dict[Any, int]] = [{} for _ in spellings]
    for spell, table in zip(spellings, tables, strict=True):
        for code, label in enumerate(classes):
            key = spell(_plain(label))
            table[key] = UNKNOWN if key in table else code
    ignored = {_folded(entry) for entry in ignore}

    def match(value: Any) -> int:
        if is_missing(value) or _folded(value) in ignored:
            return MISSING
        if _folded(value) == "":
            return tables[0].get(value, MISSING)
        for spell, table in zip(spellings, tables, strict=True):
            if (key := spell(value)) is not None and key in table:
                return table[key]
        return UNKNOWN

    return match


def _folded(value: Any) -> Any:
    """Text without its letter case and spare spaces; a number is left as it is."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str):
        return value
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def as_number(value: Any) -> Decimal | None:
    text = str(_folded(value)).lower()
    try:
        number = Decimal({"false": "0", "true": "1"}.get(text, text))
    except InvalidOperation:
        return None
    return number if number.is_finite() and "_" not in text else None  # Decimal skips those.


def _instant(text: str) -> str:
    try:
        return str(np.datetime_as_string(np.datetime64(text.strip()), unit="auto"))
    except ValueError:
        return text
