"""Finds the rows of the data that the lines of a sheet stand for.

A line follows its row's entry in the index. That is enough if the index names the rows. But a mere
count of them means other rows once the table is renumbered, and a check on the wrong row is worse
than none. So a count is trusted only if the features, or else all the labels, are where they were.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from halfspaces._input.labels import MISSING
from halfspaces._input.targets import listed
from halfspaces._review.sheet.audited import AuditedRows
from halfspaces._review.sheet.cells import GIVEN, KEY, cell_text
from halfspaces._review.sheet.keys import Key, OldKey
from halfspaces._review.sheet.lines import Line
from halfspaces._typing import Array

# Fewer changed labels than this are taken for corrections, however short the sheet is.
_FEWEST_CONTRADICTIONS = 3
# Enough to tell how often unrelated rows have the same label.
_SAMPLED_ROWS = 2000
# Each guess at a table's earlier labels hashes all its rows, so a long table gets fewer guesses.
_ROWS_TO_HASH = 5_000_000
_FEWEST_GUESSES = 4
_MOST_GUESSES = 1000

_RENUMBERED = (
    "Rows can be removed or reordered only under a pandas index that is unique and is not just a "
    "count of the rows, such as X.set_index('id') gives. Read this sheet with an audit of the rows "
    "and labels that it was written for"
)


class Located(NamedTuple):
    line: Line
    row: int
    label: bytes  # The hash of the label that the row had,
    given: bytes | None  # and of the one that the line showed, if that is known.


@dataclass(frozen=True)
class Locations:
    found: list[Located]
    gone: list[Line]
    unproven: list[Line]  # Those of the found lines that were matched by position alone.


def locate(audited: AuditedRows, lines: list[Line]) -> Locations:
    """Raises unless the lines are known to be about these rows."""
    found = _by_name(audited, lines) + _by_position(audited, lines)
    by_line = {entry.line: entry for entry in found}
    earlier_labels = _earlier_labels(audited, found)

    # One file can hold lines that were written at different times.
    writings: dict[object, list[Line]] = defaultdict(list)
    for line in lines:
        writings[line.page, line.key.table if isinstance(line.key, Key) else None].append(line)

    unproven = []
    for writing in writings.values():
        entries = [by_line[line] for line in writing if line in by_line]
        if not entries:
            raise _other_data(writing[0], "None of its rows is in the index of this audit")
        if isinstance(writing[0].key, Key):
            _check_rows(audited, entries, earlier_labels, is_whole=len(entries) == len(writing))
        elif proven := _prove_old_rows(audited, writing, earlier_labels):
            _check_labels(audited, proven)
            by_line |= {entry.line: entry for entry in proven}
        else:
            _check_old_rows_without_y(audited, writing, entries)
            unproven += [] if _has_names(audited) else writing
    return Locations(
        found=[by_line[line] for line in lines if line in by_line],
        gone=[line for line in lines if line not in by_line],
        unproven=unproven,
    )


def is_relabelled(audited: AuditedRows, entry: Located) -> bool:
    return entry.label != audited.label_hash(entry.row)


def _by_name(audited: AuditedRows, lines: list[Line]) -> list[Located]:
    found = []
    moved = []
    keyed = [(line, line.key) for line in lines if isinstance(line.key, Key)]
    names = audited.names([min(key.row, len(audited) - 1) for _, key in keyed]) if keyed else []
    for (line, key), name in zip(keyed, names, strict=True):
        hashes = (audited.name_hash(name), audited.name_hash(name, key.row))
        if key.row < len(audited) and key.name in hashes:
            found.append(Located(line, key.row, key.label, key.given))
        else:
            moved.append((line, key))
    if moved and audited.is_unique:
        rows = {audited.name_hash(name): row for row, name in enumerate(audited.names(slice(None)))}
        for line, key in moved:
            if key.name in rows:
                found.append(Located(line, rows[key.name], key.label, key.given))
    return found


def _by_position(audited: AuditedRows, lines: list[Line]) -> list[Located]:
    """Locates the lines with version 0.2's keys, which hold a position but no name or label."""
    found = []
    for line in lines:
        if isinstance(line.key, OldKey) and (row := line.key.row) < len(audited):
            shown = audited.class_in(line.under(GIVEN) or "")
            label = audited.class_hashes[shown] if shown >= 0 else audited.label_hash(row)
            found.append(Located(line, row, label, None))
    return found


def _check_rows(
    audited: AuditedRows,
    entries: list[Located],
    earlier_labels: dict[int, list[int]],
    *,
    is_whole: bool,
) -> None:
    line = entries[0].line
    assert isinstance(line.key, Key)
    if not (is_whole or audited.is_unique):
        raise _other_data(line, f"Its rows have moved, and the index has repeats. {_RENUMBERED}")

    rows = [entry.row for entry in entries]
    written = np.array([_features(entry.line) for entry in entries], np.uint64)
    is_same = written == audited.features[rows]
    # Features point to a row only if no other row has them. Without X they are 0.
    ordered = np.sort(audited.features)
    n_rows_alike = np.searchsorted(ordered, written, "right") - np.searchsorted(ordered, written)
    is_identifying = (n_rows_alike == 1) & (written != 0)

    # Even with gaps, or shuffled, plain numbers may come from counting a table that has changed.
    is_moved = is_identifying & ~is_same
    if _has_plain_numbers(audited) and 2 * is_moved.sum() > (~is_same).sum():
        number = entries[int(is_moved.argmax())].line.number
        raise _other_data(line, f"Its row {number} now has another index. {_RENUMBERED}")
    if not (_has_names(audited) or (is_same.all() and is_identifying.mean() > 0.5)):
        hashes = map(audited.table_hash, _past_labels(audited, line.key.n_rows, earlier_labels))
        if not any(table.startswith(line.key.table.hex()) for table in hashes):
            raise _other_data(line, f"Its rows or their labels have changed. {_RENUMBERED}")
    _check_labels(audited, entries)


def _prove_old_rows(
    audited: AuditedRows, writing: list[Line], earlier_labels: dict[int, list[int]]
) -> list[Located]:
    """The lines with the labels that their keys were made from; none if the keys do not fit."""
    old_keys = [line.key for line in writing if isinstance(line.key, OldKey)]
    for labels in _past_labels(audited, len(audited), earlier_labels):
        table = audited.table_hash(labels)
        fits = [key.fits(table) for key in old_keys]
        if all(fits):
            hashes = [audited.class_hashes[labels[key.row]] for key in old_keys]
            return [
                Located(line, line.key.row, label, label)
                for line, label in zip(writing, hashes, strict=True)
            ]
        if any(fits):
            place = writing[fits.index(False)].place
            raise ValueError(f"The {KEY} at {place} was changed, or was written for other data")
    return []


def _check_old_rows_without_y(
    audited: AuditedRows, writing: list[Line], entries: list[Located]
) -> None:
    """Compares the index shown on the sheet, as these keys hashed a consensus that was random."""
    names = audited.names([entry.row for entry in entries])
    shown = [cell_text(name[0] if len(audited.headings) > 1 else name) for name in names]
    if audited.has_y or shown != [line.under(audited.headings[0]) for line in writing]:
        raise _other_data(
            writing[0],
            "Version 0.2 wrote it, so it needs an audit of the same rows, in the same order, with "
            "the same index and with y as it was first given",
        )
    _check_labels(audited, entries)


def _check_labels(audited: AuditedRows, entries: list[Located]) -> None:
    """Raises if the labels have changed half as often as those of unrelated rows would have.

    A label that has become the line's own answer was corrected, and does not count. Nor does a
    vote that later ones have outnumbered.
    """
    sample = slice(None, None, 1 + len(audited) // _SAMPLED_ROWS)
    contradicted = []
    by_chance = 0.0
    for entry in entries:
        if entry.label == audited.class_hashes[MISSING]:  # The row had no vote.
            continue
        label = audited.classes_by_hash.get(entry.label, MISSING)
        expected = [c for c in (label, *map(audited.class_in, entry.line.answers)) if c >= 0]
        by_chance += 1 - audited.has_any(sample, expected).mean()
        # Among many classes, two may share a hash, and `label` may then be the other one.
        if is_relabelled(audited, entry) and not audited.has_any(entry.row, expected):
            contradicted.append(entry.row)
    if len(contradicted) >= max(_FEWEST_CONTRADICTIONS, by_chance / 2):
        raise _other_data(
            entries[0].line,
            f"{len(contradicted)} of its {len(entries)} rows now have other labels: "
            f"{listed(audited.names(contradicted))}. Read it with an audit of y as it was then",
        )


def _features(line: Line) -> int:
    assert isinstance(line.key, Key)
    return int.from_bytes(line.key.features)


def _has_plain_numbers(audited: AuditedRows) -> bool:
    """Whether the index is unnamed integers, such as pandas hands out to a table that has none."""
    return audited.level_names == [None] and audited.index.dtype.kind in "iu"


def _has_names(audited: AuditedRows) -> bool:
    """Whether the index tells the rows apart by more than their order."""
    positions = np.arange(len(audited))
    is_count = _has_plain_numbers(audited) and np.array_equal(audited.index, positions)
    return audited.is_unique and not is_count


def _earlier_labels(audited: AuditedRows, found: list[Located]) -> dict[int, list[int]]:
    """For each row that may have been relabelled, the classes that it may have had."""
    codes = audited.classes_by_hash | {audited.class_hashes[MISSING]: MISSING}
    options = {
        entry.row: [codes[entry.label], audited.labels[entry.row]]
        for entry in found
        if is_relabelled(audited, entry) and entry.label in codes
    }
    # A new class is declared by giving it to one row, which need not be on a sheet.
    _, first_rows, counts = np.unique(audited.labels, return_index=True, return_counts=True)
    for row in first_rows[counts == 1].tolist():
        own = audited.labels[row]
        options.setdefault(row, [own, *(c for c in range(len(audited.classes)) if c != own)])
    return options


def _past_labels(
    audited: AuditedRows, n_rows: int, earlier_labels: dict[int, list[int]]
) -> Iterator[Array]:
    """The labels of the first `n_rows` rows: as they are, and then as they may have been."""
    if n_rows > len(audited):
        return
    labels: Array = audited.labels[:n_rows].copy()
    yield labels
    if rows := [row for row in earlier_labels if row < n_rows]:
        guesses = product(*(earlier_labels[row] for row in rows))
        n_guesses = min(max(_ROWS_TO_HASH // n_rows, _FEWEST_GUESSES), _MOST_GUESSES)
        for guess in islice(guesses, n_guesses):
            labels[rows] = guess
            yield labels


def _other_data(line: Line, reason: str) -> ValueError:
    return ValueError(f"{line.page} was written for other data. {reason}")
