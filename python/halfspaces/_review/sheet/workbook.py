"""A sheet as an .xlsx workbook."""

import io
import re
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from halfspaces._input.checks import import_extra
from halfspaces._review.sheet.cells import cell_text
from halfspaces._review.sheet.seal import BLANK_SEAL

MOST_LINES = 1_048_576  # Excel's limit.
# In characters. A longer text is wrapped, and of a key nobody needs to see more than the start.
_WIDEST_COLUMN = 60
_KEY_WIDTH = 11
_MARGIN = 3


class UncomputedFormula(str):
    """The address of a cell that has a formula, but whose value the file does not hold."""


def as_workbook(table: list[list[str]], classes: list[str]) -> bytes:
    """The first column of `table` has the keys, and the last one is for the checks."""
    book = import_extra("openpyxl", "xlsx").Workbook()
    page = book.active
    page.title = "review"
    page.freeze_panes = "A2"
    _fill(page, table)
    _set_widths(page, table, classes)
    _offer_classes(book, page, classes)

    content = io.BytesIO()
    book.save(content)
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = BLANK_SEAL.encode()
    return content.getvalue()


def read_workbook(file: Path) -> dict[str, list[list[str]]]:
    """The cells of each page, by its title."""
    load = import_extra("openpyxl", "xlsx").load_workbook
    content = io.BytesIO(file.read_bytes())
    try:
        # openpyxl gives either the formulas or their values, so both take a pass.
        with (
            closing(load(content, read_only=True, data_only=True)) as values,
            closing(load(content, read_only=True)) as formulas,
        ):
            is_stale = _awaits_calculation(content)
            return {
                page.title: _cells(page, formulas[page.title], is_stale)
                for page in values.worksheets
            }
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise ValueError(
            f"{file} is not an .xlsx workbook, or it has a password or is damaged ({error}). Save "
            "it as a plain .xlsx file"
        ) from None


def _fill(page: Any, table: list[list[str]]) -> None:
    styles = import_extra("openpyxl.styles")
    wrapped = styles.Alignment(wrap_text=True)
    for row, line in enumerate(table, 1):
        for column, text in enumerate(line, 1):
            cell = page.cell(row, column, text or None)
            # Text, also for what is typed later.
            cell.data_type = "s"
            cell.number_format = "@"
            if column > 1 and (len(text) > _WIDEST_COLUMN or "\n" in text):
                cell.alignment = wrapped


def _set_widths(page: Any, table: list[list[str]], classes: list[str]) -> None:
    lengths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lengths[-1] = max(lengths[-1], *map(len, classes))
    widths = [_KEY_WIDTH, *(min(length, _WIDEST_COLUMN) + _MARGIN for length in lengths[1:])]
    for cell, width in zip(page[1], widths, strict=True):
        page.column_dimensions[cell.column_letter].width = width


def _offer_classes(book: Any, page: Any, classes: list[str]) -> None:
    """A drop-down in the last column. It lets other entries pass, such as a new class."""
    # A list within the rule itself could hold neither commas nor more than 255 characters.
    listing = book.create_sheet("classes")
    listing.sheet_state = "hidden"
    _fill(listing, [[name] for name in classes])
    rule = import_extra("openpyxl.worksheet.datavalidation").DataValidation(
        type="list",
        formula1=f"classes!$A$1:$A${len(classes)}",
        allow_blank=True,
        showErrorMessage=False,
    )
    letter = page[1][-1].column_letter
    rule.add(f"{letter}2:{letter}{max(page.max_row, 2)}")
    page.add_data_validation(rule)


def _awaits_calculation(content: io.BytesIO) -> bool:
    """Libraries that cannot compute a formula store 0 or nothing for it, and set this flag."""
    with zipfile.ZipFile(content) as archive:
        return bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))


def _cells(values: Any, formulas: Any, is_stale: bool) -> list[list[str]]:
    # A page's stated size can be wrong, and one formatted cell far away makes it vast.
    values.reset_dimensions()
    formulas.reset_dimensions()
    return [
        [_text(value, formula, is_stale) for value, formula in zip(*pair, strict=True)]
        for pair in zip(values.rows, formulas.rows, strict=True)
    ]


def _text(value: Any, formula: Any, is_stale: bool) -> str:
    # A formula that was computed to be empty text has no value either, but it has that type.
    is_absent = value.value is None and value.data_type != "str"
    if formula.data_type == "f" and (is_stale or is_absent):
        return UncomputedFormula(formula.coordinate)
    return cell_text(value.value)
