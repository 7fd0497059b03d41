"""The columns of a sheet, and the text of its cells."""

import re
from typing import Any

import numpy as np

from halfspaces._input.targets import is_missing

KEY = "sheet_key"
GIVEN = "given_label"
SUGGESTED = "suggested_label"
CHECKED = "checked"
OWN_COLUMNS = (KEY, GIVEN, SUGGESTED, CHECKED)
UNNAMED_INDEX = "row"

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONGEST_CELL = 32_767  # Excel's limit.


def cell_text(value: Any) -> str:
    """Text that either kind of file can hold. A null is empty."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str | list | np.ndarray) and is_missing(value):
        return ""
    return _NOT_IN_XML.sub(" ", str(value))[:_LONGEST_CELL]


def heading(cell: Any) -> str:
    """A column's name, whatever its letter case and spacing."""
    return "_".join(str(cell).lower().replace("-", " ").split())


def is_header(cells: list[str]) -> bool:
    return {KEY, CHECKED} <= set(map(heading, cells))
