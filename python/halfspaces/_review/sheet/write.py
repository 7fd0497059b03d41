"""Writes a sheet."""

from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.align import check_same_index
from halfspaces._input.columns import as_array, columns_of, entries_at
from halfspaces._input.features import column_names
from halfspaces._input.targets import check_one_per_row
from halfspaces._review.sheet import keys
from halfspaces._review.sheet.audited import AuditedRows
from halfspaces._review.sheet.cells import (
    CHECKED,
    GIVEN,
    KEY,
    OWN_COLUMNS,
    SUGGESTED,
    cell_text,
    heading,
)
from halfspaces._review.sheet.csv_file import as_csv
from halfspaces._review.sheet.lines import is_workbook
from halfspaces._review.sheet.seal import write_sealed
from halfspaces._review.sheet.workbook import MOST_LINES, as_workbook
from halfspaces._typing import Array

_Column = tuple[str, list[Any]]  # Its heading, and its values on the sheet.


def write_sheet(audited: AuditedRows, file: Path, rows: ArrayLike, columns: Any) -> None:
    picked = _read_positions(rows, len(audited))
    if is_workbook(file) and len(picked) >= MOST_LINES:
        raise ValueError(f"{len(picked):,} rows do not fit in a workbook; write a .csv file")
    shown = _index_columns(audited, picked) + _callers_columns(audited, columns, picked)
    table = _table(audited, picked, shown)
    content = as_workbook(table, audited.class_cells) if is_workbook(file) else as_csv(table)
    write_sealed(file, content)


def _read_positions(rows: ArrayLike, n_rows: int) -> Array:
    picked = as_array(rows)
    if picked.ndim != 1 or (picked.size and picked.dtype.kind not in "iu"):
        raise TypeError(
            "rows must be a list of positions, such as next_batch gives; got dtype "
            f"{picked.dtype} and shape {picked.shape}"
        )
    if len(outside := picked[(picked < 0) | (picked >= n_rows)]):
        raise ValueError(f"rows has {outside[0]}; positions run from 0 to {n_rows - 1}")
    return picked.astype(np.intp)


def _index_columns(audited: AuditedRows, rows: Array) -> list[_Column]:
    names = audited.names(rows)
    if len(audited.headings) == 1:
        return [(audited.headings[0], names)]
    return [(title, [name[i] for name in names]) for i, title in enumerate(audited.headings)]


def _callers_columns(audited: AuditedRows, frame: Any, rows: Array) -> list[_Column]:
    if frame is None:
        return []
    if (columns := columns_of(frame)) is not None:
        titles = list(map(cell_text, column_names(frame) or ()))
    elif isinstance(nw.from_native(frame, allow_series=True, pass_through=True), nw.Series):
        columns = [frame]
        titles = [cell_text(getattr(frame, "name", None)) or "data"]
    else:
        raise TypeError(f"columns must be a data frame; got {type(frame).__name__}")
    check_one_per_row("columns", len(frame), len(audited))
    check_same_index("columns", frame, audited.index, "X")
    return [(title, entries_at(c, rows)) for title, c in zip(titles, columns, strict=True)]


def _table(audited: AuditedRows, rows: Array, shown: list[_Column]) -> list[list[str]]:
    titles = [f"{title} (data)" if heading(title) in OWN_COLUMNS else title for title, _ in shown]
    table = [[KEY, *titles, GIVEN, SUGGESTED, CHECKED]]
    table_hash = bytes.fromhex(audited.table_hash(audited.labels))[: keys.TABLE_BYTES]
    for line, (row, name) in enumerate(zip(rows.tolist(), audited.names(rows), strict=True)):
        cells = [cell_text(values[line]) for _, values in shown]
        given = audited.given[row]
        suggested = audited.suggested[row]
        key = keys.Key(
            row=row,
            name=audited.name_hash(name, None if audited.is_unique else row),
            label=audited.label_hash(row),
            given=audited.class_hashes[given],
            suggested=audited.class_hashes[suggested],
            features=int(audited.features[row]).to_bytes(keys.FEATURE_BYTES),
            table=table_hash,
            n_rows=len(audited),
            class_cells=audited.count_classes(cells),
        )
        labels = [audited.class_cells[given], audited.class_cells[suggested]]
        table.append([key.text(), *cells, *labels, ""])
    return table
