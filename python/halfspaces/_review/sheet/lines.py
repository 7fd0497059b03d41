"""Finds the lines of a sheet among the cells of a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from halfspaces._review.sheet.cells import CHECKED, KEY, heading, is_header
from halfspaces._review.sheet.csv_file import read_csv
from halfspaces._review.sheet.keys import Key, OldKey, read_key
from halfspaces._review.sheet.workbook import UncomputedFormula, read_workbook


@dataclass(frozen=True, eq=False)
class Line:
    page: str  # The file's name and, if several of its pages have lines, the page's.
    number: int  # As a spreadsheet program counts its rows.
    key: Key | OldKey
    cells: list[tuple[str, str]]  # Each one's heading and text. That of a formula may be unknown.
    answers: list[str]  # What stands under `checked`, a column that may have been copied.

    @property
    def place(self) -> str:
        return f"row {self.number} of {self.page}"

    def under(self, title: str) -> str | None:
        """None if the sheet has no such column, or if the cell's value is unknown."""
        text = next((text for name, text in self.cells if name == heading(title)), None)
        return None if isinstance(text, UncomputedFormula) else text


def is_workbook(file: Path) -> bool:
    if file.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"path must end in .csv or .xlsx; got {str(file)!r}")
    return file.suffix.lower() == ".xlsx"


def read_lines(file: Path) -> list[Line]:
    """Every line that has a key. It is an error if a check could be lost among the others."""
    pages = read_workbook(file) if is_workbook(file) else {"": read_csv(file)}
    headed = [title for title, table in pages.items() if any(map(is_header, table))]
    if not headed:
        raise ValueError(
            f"{file} has no header with the columns {KEY!r} and {CHECKED!r}. Keep both as "
            "write_sheet named them, and save a .csv file as UTF-8"
        )
    lines: list[Line] = []
    for title in headed:
        name = f"{file}, page {title!r}" if len(headed) > 1 else str(file)
        lines += _lines_of(pages[title], name)

    # Another page may look rows up by their keys, but it must not have rows of its own.
    known = {line.key for line in lines}
    for title, table in pages.items():
        if title not in headed and any(_keys_among(cells) - known for cells in table):
            raise ValueError(
                f"The page {title!r} of {file} has rows of a sheet, but no header with the "
                f"columns {KEY!r} and {CHECKED!r}. Restore the header, or delete the page"
            )
    return lines


def _keys_among(cells: list[str]) -> set[Key | OldKey]:
    return {key for cell in cells if cell and (key := read_key(cell))}


def _lines_of(table: list[list[str]], page: str) -> Iterator[Line]:
    # Lines can stand above the header, if it was sorted along with them.
    header = next(list(map(heading, texts)) for texts in table if is_header(texts))
    is_below_header = False
    for number, texts in enumerate(table, 1):
        if not any(texts):
            continue
        if is_header(texts):
            header = list(map(heading, texts))
            is_below_header = True
        elif is_below_header or _keys_among(texts):
            cells = list(zip_longest(header, texts, fillvalue=""))
            if line := _read_line(page, number, cells):
                yield line


def _read_line(page: str, number: int, cells: list[tuple[str, str]]) -> Line | None:
    """None for a line that holds nothing of a sheet, such as a remark."""
    for name, text in cells:
        if name in (KEY, CHECKED) and isinstance(text, UncomputedFormula):
            raise ValueError(
                f"The cell {text} of {page} has a formula with no stored value. Open the file in "
                "a spreadsheet program, recalculate it and save it, or put the value in its place"
            )
    answers = [text for name, text in cells if name == CHECKED and text.strip()]
    key_text = next(text for name, text in cells if name == KEY)
    if key := read_key(key_text):
        return Line(page, number, key, cells, answers)
    if answers:
        raise ValueError(
            f"Row {number} of {page} has {answers[0]!r} under {CHECKED!r}, but {key_text!r} is no "
            f"{KEY}, or it was changed. Restore the key, or delete that row"
        )
    if _keys_among([text for _, text in cells]):
        raise ValueError(
            f"Row {number} of {page} has its key outside the column {KEY!r}. Were its cells "
            "moved, or joined into one? Put them back under their headings"
        )
    return None
