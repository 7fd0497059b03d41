"""Reads the checks in filled sheets."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from halfspaces._input.labels import MISSING, read_labels
from halfspaces._input.targets import listed
from halfspaces._review.sheet import answers
from halfspaces._review.sheet.audited import AuditedRows
from halfspaces._review.sheet.cells import CHECKED, cell_text
from halfspaces._review.sheet.lines import Line, read_lines
from halfspaces._review.sheet.locate import Located, Locations, is_relabelled, locate
from halfspaces._review.sheet.seal import is_untouched
from halfspaces._typing import Array
from halfspaces._warn import warn

_ADVICE = (
    "Correct them, or list them in ignore=. To declare a new class, give it to one of its rows in "
    "y and audit again. Save a .csv file as UTF-8"
)

_Checks = dict[int, tuple[int, str]]  # For each checked row, its class and where that was stated.


def read_sheets(audited: AuditedRows, files: list[Path], ignore: Iterable[Any]) -> Array:
    ignored = [ignore] if isinstance(ignore, str) else list(map(cell_text, ignore))
    sheets = {file: read_lines(file) for file in files}
    locations = locate(audited, [line for lines in sheets.values() for line in lines])

    checks = {
        row: (audited.suggested[row], "the checks that this report was given")
        for row in np.flatnonzero(audited.is_verified).tolist()
    }
    for _, group in groupby(locations.found, lambda entry: entry.line.page):
        entries = list(group)
        _check_cells(audited, entries, ignored)
        _add_checks(audited, entries, ignored, checks)

    for notice in _notices(audited, sheets, locations):
        warn(notice)
    verified = np.full(len(audited), None, object)
    classes = audited.classes
    labels = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    for row, (code, _) in checks.items():
        verified[row] = labels[code]
    return verified


def _check_cells(audited: AuditedRows, entries: list[Located], ignored: list[str]) -> None:
    # Lines with answers come first, since a moved answer is the worse fault.
    for entry in sorted(entries, key=lambda entry: not entry.line.answers):
        answers.check_given_label(audited, entry.line, entry.given)
    lines = [entry.line for entry in entries]
    answers.check_suggested_labels(audited, lines)
    answers.check_other_columns(audited, lines, ignored)


def _add_checks(
    audited: AuditedRows, entries: list[Located], ignored: list[str], checks: _Checks
) -> None:
    """`entries` are those of one page."""
    answered = [(entry.line, entry.row, text) for entry in entries for text in entry.line.answers]
    codes = read_labels(
        [text for _, _, text in answered],
        audited.classes,
        f"The column {CHECKED!r} of {entries[0].line.page}",
        rows=[line.number for line, _, _ in answered],
        ignore=ignored,
        advice=_ADVICE,
    )
    for (line, row, _), code in zip(answered, codes, strict=True):
        if code == MISSING:
            continue
        first_code, first_place = checks.setdefault(row, (code, line.place))
        if first_code != code:
            one, other = audited.classes[[first_code, code]].tolist()
            raise ValueError(
                f"The checks disagree on row {audited.names([row])[0]!r} of the data: {one!r} in "
                f"{first_place}, and {other!r} in {line.place}. Keep one of them"
            )


def _notices(
    audited: AuditedRows, sheets: dict[Path, list[Line]], locations: Locations
) -> Iterable[str]:
    """Warnings of things that make no check wrong."""
    for page, group in groupby(locations.gone, lambda line: line.page):
        lines = list(group)
        names = [line.under(audited.headings[0]) for line in lines]
        named = f", {listed(names)}" if all(names) else ""
        yield (
            f"Rows of {page} are gone from the data{named}, so any checks of them are left out. "
            f"They are at rows {listed([line.number for line in lines])} of the sheet"
        )
    relabelled = [entry.row for entry in locations.found if is_relabelled(audited, entry)]
    if relabelled and audited.has_y:
        yield (
            "Rows were relabelled in y after their sheet was written: "
            f"{listed(audited.names(list(dict.fromkeys(relabelled))))}. Their checks are kept"
        )
    for page in dict.fromkeys(line.page for line in locations.unproven):
        yield (
            f"Version 0.2 wrote {page} without y or an index, so it is read by position. Its "
            "checks are right only if the rows are still in the same order"
        )
    for file, lines in sheets.items():
        if (
            lines
            and not any(line.answers for line in lines)
            and not is_untouched(file.read_bytes())
        ):
            yield f"{file} has nothing under {CHECKED!r}, which is the only column that is read"
