"""Sheets for reviewers: rows go out as .csv or .xlsx, and come back with checked labels.

Each line has a key, made of the row's position and a hash of that position, all the given labels
and the index. A spreadsheet program leaves such text alone, and it fits no other row or data set.
"""

import csv
import hashlib
import io
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.checks import import_extra
from halfspaces._input.columns import as_entries
from halfspaces._input.labels import MISSING, matcher, read_labels
from halfspaces._input.targets import check_one_per_row, is_missing
from halfspaces._typing import Array

PathLike = str | os.PathLike[str]
Table = list[list[str]]

_KEY, _GIVEN, _SUGGESTED, _CHECKED = "sheet_key", "given_label", "suggested_label", "checked"
_KEY_FORM = re.compile(r"r(\d{1,18})-[0-9a-f]{8}")
# What a spreadsheet program would run, or the same behind the apostrophes that prevent it.
_FORMULA = re.compile(r"(?![+-]?[\d.]+(e[+-]?\d+)?\Z)['\s]*[=+@-]")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONGEST_CELL, _MOST_LINES = 32_767, 1_048_576  # Excel's limits.


class _NoSheetError(ValueError):
    """The file has no header of a sheet."""


class Sheets:
    """Writes and reads the sheets of one audit. `suggested` has the verified rows' checks."""

    def __init__(
        self, labels: Array, suggested: Array, index: Any, classes: Array, is_verified: Array
    ) -> None:
        self.labels, self.suggested, self.classes = labels, suggested, classes
        self.index, self.is_verified = index, is_verified
        whole = labels.astype(np.int64) if labels.dtype.kind in "bf" else labels
        text = "\0".join(map(str, [*whole.tolist(), *index.tolist()]))
        self.stamp = hashlib.sha256(text.encode(errors="replace")).hexdigest()

    def write(self, path: PathLike, rows: ArrayLike, columns: Any) -> None:
        file, n_rows, picked = Path(path), len(self.labels), np.asarray(rows)
        if picked.ndim != 1 or (picked.size and picked.dtype.kind not in "iu"):
            raise TypeError(
                "rows must be a list of positions, such as next_batch gives; got dtype "
                f"{picked.dtype} and shape {picked.shape}"
            )
        if len(outside := picked[(picked < 0) | (picked >= n_rows)]):
            raise ValueError(f"rows has {outside[0]}; positions run from 0 to {n_rows - 1}")
        if (is_workbook := _is_workbook(file)) and len(picked) >= _MOST_LINES:
            raise ValueError(f"{len(picked):,} rows do not fit in a workbook; write a .csv file")
        picked = picked.astype(np.intp)
        ids = self.index[picked]
        levels = getattr(ids, "names", [None])
        shown = [
            (name or "row", ids.get_level_values(level) if len(levels) > 1 else ids)
            for level, name in enumerate(levels)
        ] + self._shown(columns, picked)
        own = (_KEY, _GIVEN, _SUGGESTED, _CHECKED)
        names = [f"{name} (data)" if _heading(name) in own else name for name, _ in shown]
        body = zip(
            map(self._key, picked),
            *(values for _, values in shown),
            self.labels[picked],
            self.suggested[picked],
            strict=True,
        )
        lines = [[_KEY, *names, *own[1:]], *([*line, ""] for line in body)]
        table = [[_text(cell) for cell in line] for line in lines]
        self._protect_checks_in(file)
        file.write_bytes(_as_workbook(table) if is_workbook else _as_csv(table))

    def read(self, path: PathLike | Iterable[PathLike], ignore: Iterable[Any]) -> Array:
        skip = [ignore] if isinstance(ignore, str) else list(map(_text, ignore))
        earlier = np.flatnonzero(self.is_verified).tolist()
        codes = np.searchsorted(self.classes, self.suggested[earlier])
        found = {
            row: (code, "the checks that this report was given")
            for row, code in zip(earlier, codes, strict=True)
        }
        for file in map(Path, [path] if isinstance(path, str | os.PathLike) else path):
            entries = list(self._entries(file))
            rows, lines, given, checked = zip(*entries, strict=True) if entries else [()] * 4
            advice = "Correct them, or list them in ignore=. Save a .csv file as UTF-8"
            name = f"The column {_CHECKED!r} of {file}"
            codes = read_labels(checked, self.classes, name, rows=lines, ignore=skip, advice=advice)
            self._check_given(file, rows, lines, given)
            for row, line, code in zip(rows, lines, codes, strict=True):
                place = f"row {line} of {file}"
                if code != MISSING and (first := found.setdefault(row, (code, place)))[0] != code:
                    one, other = self.classes[[first[0], code]].tolist()
                    raise ValueError(
                        f"The checks disagree on row {self.index[[row]].tolist()[0]!r} of the "
                        f"data: {one!r} in {first[1]}, and {other!r} in {place}. Keep one of them"
                    )
        verified = np.full(len(self.labels), None, object)
        labels = list(self.classes) if self.classes.dtype.kind in "mM" else self.classes.tolist()
        for row, (code, _) in found.items():
            verified[row] = labels[code]
        return verified

    def _key(self, row: int) -> str:
        return f"r{row}-{hashlib.sha256(f'{self.stamp}{row}'.encode()).hexdigest()[:8]}"

    def _shown(self, columns: Any, rows: Array) -> list[tuple[Any, Any]]:
        """The name of each of the caller's columns, and its values at `rows`."""
        if columns is None:
            return []
        frame = nw.from_native(columns, eager_only=True, allow_series=True, pass_through=True)
        if isinstance(frame, nw.Series):
            frame = frame.alias(frame.name or "data").to_frame()
        if not isinstance(frame, nw.DataFrame):
            raise TypeError(f"columns must be a data frame; got {type(columns).__name__}")
        check_one_per_row("columns", len(frame), len(self.labels))
        index = nw.maybe_get_index(frame)
        if not (index is None or isinstance(self.index, np.ndarray) or index.equals(self.index)):
            raise ValueError("columns has another index than X; pass columns.loc[X.index]")
        return [(column.name, as_entries(column[rows])) for column in frame.iter_columns()]

    def _entries(self, file: Path) -> Iterator[tuple[int, int, str, str]]:
        """For each filled cell: its row of the data, its line, the label shown and its text."""
        for line, cells in _lines(file):
            key = next((text for name, text in cells if name == _KEY), "").strip().lower()
            given = next((text for name, text in cells if name == _GIVEN), "")
            filled = [text for name, text in cells if name == _CHECKED and text.strip()]
            if form := _KEY_FORM.fullmatch(key):
                if key != self._key(row := int(form[1])):
                    raise ValueError(
                        f"Row {line} of {file} was written for other data, or its {_KEY} was "
                        "changed. Read a sheet with an audit of the same rows, in the same order, "
                        "with the same index and with y as it was first given"
                    )
                yield from ((row, line, given, text) for text in filled)
            elif filled:
                raise ValueError(
                    f"Row {line} of {file} has {filled[0]!r} under {_CHECKED!r}, but {key!r} is no "
                    f"{_KEY}. Restore the key, or delete that row"
                )

    def _check_given(self, file: Path, rows: Any, lines: Any, given: Any) -> None:
        """A label that no longer fits its key shows that cells were moved or rewritten."""
        name = f"The column {_GIVEN!r} of {file}"
        advice = (
            "Were only some columns sorted, or did a spreadsheet program rewrite the labels? If "
            f"{_CHECKED!r} is right for each {_KEY}, delete {_GIVEN!r}. Save a .csv file as UTF-8"
        )
        codes = read_labels(given, self.classes, name, rows=lines, advice=advice)
        if (moved := (codes != MISSING) & (self.classes[codes] != self.labels[list(rows)])).any():
            raise ValueError(f"{name} was changed at row {lines[moved.argmax()]}. {advice}")

    def _protect_checks_in(self, file: Path) -> None:
        """Running a script again must not erase the reviewers' work."""
        try:
            lines = [dict(cells) for _, cells in _lines(file)]
        except (FileNotFoundError, _NoSheetError):
            return
        held = set(map(self._key, np.flatnonzero(self.is_verified).tolist()))
        filled = [line for line in lines if line.get(_CHECKED, "").strip()]
        left = [line[_CHECKED] for line in filled if line.get(_KEY) not in held]
        # Once a sheet has been taken in, what is left of it, such as "unsure", was ignored.
        if left and (len(left) == len(filled) or max(map(matcher(self.classes), left)) >= 0):
            raise FileExistsError(
                f"{file} holds entries that this report was not given as verified=, and they "
                "would be lost. Write to another file, or delete this one"
            )


def _is_workbook(file: Path) -> bool:
    if file.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"path must end in .csv or .xlsx; got {str(file)!r}")
    return file.suffix.lower() == ".xlsx"


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    missing = not isinstance(value, list | np.ndarray) and is_missing(value)
    return "" if missing else _NOT_IN_XML.sub(" ", str(value))[:_LONGEST_CELL]


def _heading(cell: Any) -> str:
    return "_".join(str(cell).lower().replace("-", " ").split())


def _is_header(line: list[str]) -> bool:
    return {_KEY, _CHECKED} <= set(map(_heading, line))


def _as_csv(table: Table) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([f"'{c}" if _FORMULA.match(c) else c for c in row] for row in table)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def _as_workbook(table: Table) -> bytes:
    book, content = import_extra("openpyxl", "xlsx").Workbook(), io.BytesIO()
    for i, line in enumerate(table, 1):
        for j, text in enumerate(line, 1):
            cell = book.active.cell(i, j, text or None)
            cell.data_type, cell.number_format = "s", "@"  # Text, also for what is typed later.
    book.active.freeze_panes = "A2"
    book.save(content)
    return content.getvalue()


def _tables(file: Path) -> Iterator[Table]:
    """Each page of a workbook, or a .csv file under the separator that shows its header."""
    if _is_workbook(file):
        try:
            book = import_extra("openpyxl", "xlsx").load_workbook(file, data_only=True)
        except (zipfile.BadZipFile, KeyError) as error:
            raise _NoSheetError(f"{file} is not an .xlsx workbook: {error}") from None
        with closing(book):
            yield from ([list(map(_text, row)) for row in page.values] for page in book.worksheets)
        return
    # Only keys and labels are used, so another encoding matters only if it spoils one of those.
    lines = io.StringIO(file.read_text("utf-8-sig", "replace")).readlines()
    for separator in ",;\t|":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            if any(map(_is_header, csv.reader(lines, delimiter=separator, skipinitialspace=True))):
                yield [[c.removeprefix("'") if _FORMULA.match(c) else c for c in r] for r in reader]
                return
        except csv.Error as error:
            raise ValueError(
                f"{file} has a stray quote by line {reader.line_num}: {error}"
            ) from None


def _lines(file: Path) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """The number of each line below a header, and its cells with their headings."""
    has_header = False
    for table in _tables(file):
        header: list[str] = []
        for number, line in enumerate(table, 1):
            if _is_header(line):
                header, has_header = list(map(_heading, line)), True
            elif header:
                yield number, list(zip(header, line, strict=False))
    if not has_header:
        raise _NoSheetError(
            f"{file} has no header with the columns {_KEY!r} and {_CHECKED!r}. Keep both as "
            "write_sheet named them, and save a .csv file as UTF-8"
        )
