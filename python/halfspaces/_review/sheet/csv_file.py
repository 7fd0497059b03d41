"""A sheet as a .csv file."""

import csv
import io
import re
from pathlib import Path

from halfspaces._review.sheet.cells import is_header
from halfspaces._review.sheet.seal import BLANK_SEAL

# Text that a spreadsheet program would run as a formula, with any apostrophes that escape it.
_FORMULA = re.compile(r"(?![+-]?[\d.]+(e[+-]?\d+)?\Z)['\s]*[=+@-]")
_SEPARATORS = ",;\t|"


def as_csv(table: list[list[str]]) -> bytes:
    """The format has no room for anything but cells, so the seal follows the first key."""
    lines = [[f"'{cell}" if _FORMULA.match(cell) else cell for cell in line] for line in table]
    if len(lines) > 1:
        lines[1][0] += BLANK_SEAL
    text = io.StringIO()
    # A spreadsheet program may split an unquoted cell at semicolons, tabs or spaces too.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(lines)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def read_csv(file: Path) -> list[list[str]]:
    """The cells under the separator that shows a sheet's header; none if no separator does."""
    # Only keys and labels are used, so another encoding matters only if it spoils one of those.
    lines = io.StringIO(file.read_text("utf-8-sig", "replace")).readlines()
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            if any(map(is_header, csv.reader(lines, delimiter=separator, skipinitialspace=True))):
                return [list(map(_unguarded, line)) for line in reader]
        except csv.Error as error:
            raise ValueError(
                f"{file} has a stray quote by line {reader.line_num}: {error}"
            ) from None
    return []


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
