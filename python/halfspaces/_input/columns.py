"""Turns the columns and tables of any library into NumPy arrays.

Every argument is read through here, because `np.asarray` cannot be trusted with them. It gives the
nulls of a chunked Arrow dictionary the last category, casts those of a pandas frame of categories
to an integer, and fails on types that NumPy lacks.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from halfspaces._input.checks import import_extra
from halfspaces._typing import Array


def as_array(values: Any) -> Array:
    """A column or a table as an array, in which a null is None, NaN or the like.

    It shares the caller's memory where it can. Anything else goes through `np.asarray`.
    """
    if isinstance(values, np.ndarray | list | tuple):
        return np.asarray(values)
    if (arrow := _as_arrow(values)) is not None:
        return _from_arrow(arrow)
    if _has_128_bits(values):
        return _from_integers(values.to_list())
    if (whole := plain_numbers(values)) is not None:
        return whole
    if (columns := columns_of(values)) is not None:
        return _side_by_side([as_array(column) for column in columns], len(values))
    return np.asarray(values)


def exact_array(values: list[Any] | tuple[Any, ...]) -> Array:
    """As `np.array`, but integers of 64 bits beside small ones are not rounded to floats."""
    array = np.array(values)
    if array.dtype.kind == "f" and array.ndim == 1 and set(map(type, values)) == {int}:
        return np.array(values, np.uint64 if min(values) >= 0 else object)
    return array


def as_entries(column: Any) -> Array:
    """As `as_array`, but a gap changes no other entry, as by turning large integers into floats."""
    if (arrow := _as_arrow(column)) is not None:
        column = arrow.to_pylist()
    elif hasattr(column, "to_list"):
        column = column.to_list()
    elif np.ma.isMaskedArray(column):
        column = column.tolist()
    # NumPy would turn a NaN among strings into "nan".
    return _as_objects(column) if isinstance(column, list | tuple) else as_array(column)


def factorised(column: Any) -> tuple[Array, Array] | None:
    """The distinct values of a library's column of text, and each entry's position among them.

    This makes no Python object for each row. None for any other column, and for one with nulls.
    """
    if isinstance(column, np.ndarray):
        return None
    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series) or series.dtype not in (
        nw.String,
        nw.Categorical,
        nw.Enum,
    ):
        return None
    if hasattr(column, "factorize"):
        try:
            places, distinct = column.factorize()
        except (TypeError, NotImplementedError):  # Its objects have no hash, or Arrow no method.
            return None
        return (as_array(distinct), places) if len(places) and places.min() >= 0 else None
    if _as_arrow(column) is not None or series.null_count() or not len(series):
        return None
    text = series.cast(nw.String)
    names = text.unique().to_list()
    numbers = text.replace_strict(names, list(range(len(names))), return_dtype=nw.UInt32)
    return _as_objects(names), numbers.to_numpy()


def entries_at(column: Any, rows: Array) -> list[Any]:
    """Some entries of a library's column, without converting the others."""
    if (arrow := _as_arrow(column)) is not None:
        return [arrow[row].as_py() for row in rows.tolist()]
    return list(as_entries(getattr(column, "iloc", column)[rows]))


def without_nulls(column: Any) -> tuple[Array, Array]:
    """The positions and values of a column's entries, but for those that are plainly null."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    arrow = _as_arrow(column)
    # Arrow cannot filter every type. Where a library can, numbers need not become Python objects.
    if isinstance(series, nw.Series) and (arrow is None or _is_primitive(arrow)):
        kept = np.flatnonzero(~series.is_null().to_numpy())
        return kept, as_array(series.drop_nulls().to_native())
    entries = as_entries(column)
    kept = np.flatnonzero(is_present(entries))
    return kept, entries[kept]


def is_present(entries: Array) -> Array:
    """False for the usual nulls: None, NaN and masked entries."""
    values = np.asarray(entries)
    present = ~np.ma.getmaskarray(entries)
    if values.dtype.kind == "O":
        return np.asarray(present & np.vectorize(lambda value: value is not None, [bool])(values))
    return np.asarray(present & (values == values))


def columns_of(table: Any) -> list[Any] | None:
    """The columns of a data frame or an Arrow table, as its library holds them; else None."""
    if hasattr(table, "iloc"):
        return [column for _, column in table.items()] if table.ndim == 2 else None
    if hasattr(table, "column_names") and hasattr(table, "schema"):
        return list(table.columns)
    frame = nw.from_native(table, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    return [column.to_native() for column in frame.iter_columns()]


def plain_numbers(table: Any) -> Array | None:
    """A frame of numbers that its library can convert at once, often without a copy; else None."""
    if hasattr(table, "iloc"):
        dtypes = table.dtypes.tolist() if table.ndim == 2 else [None]
        is_plain = all(isinstance(dtype, np.dtype) for dtype in dtypes)
    else:
        frame = nw.from_native(table, pass_through=True)
        is_plain = isinstance(frame, nw.DataFrame) and all(map(_is_plain, frame.schema.dtypes()))
    whole = np.asarray(table) if is_plain else None
    return whole if whole is not None and whole.dtype.kind in "fiub" else None


def _is_plain(dtype: Any) -> bool:
    is_number = dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean
    return is_number and not str(dtype).endswith("Int128")


def _has_128_bits(column: Any) -> bool:
    """Whether it has one of polars' widest integer types, which NumPy lacks."""
    return hasattr(column, "null_count") and str(getattr(column, "dtype", "")).endswith("Int128")


def _from_integers(values: list[int | None]) -> Array:
    """As int64 if they all fit. Left to choose, NumPy might round them to floats."""
    try:
        return np.array(values, np.int64)
    except (OverflowError, TypeError):
        return _as_objects(values)


def _side_by_side(columns: list[Array], n_rows: int) -> Array:
    """A table of the columns' common type. Numbers that stand beside text stay numbers."""
    kinds = {column.dtype.kind for column in columns}
    is_alike = len(kinds) == 1 or kinds <= set("fiub")
    if not (is_alike and all(column.ndim == 1 for column in columns)):
        columns = [_as_objects(column) for column in columns]
    return np.array(columns).reshape(len(columns), n_rows).T


def _as_objects(values: Any) -> Array:
    return np.fromiter(values, object, len(values))


def _as_arrow(column: Any) -> Any:
    """The Arrow array that a column is, or that pandas wraps; None if there is none."""
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        return getattr(column, "array", column).__arrow_array__()
    return column if hasattr(column, "null_count") and hasattr(column, "to_pylist") else None


def _is_primitive(arrow: Any) -> bool:
    return bool(import_extra("pyarrow").types.is_primitive(arrow.type))


def _from_arrow(arrow: Any) -> Array:
    if hasattr(arrow.type, "index_type"):
        # Each chunk of a dictionary has categories of its own.
        parts = [_decoded(chunk) for chunk in getattr(arrow, "chunks", [arrow])]
        return np.concatenate(parts) if parts else np.empty(0, object)
    if _is_primitive(arrow) or str(arrow.type) in ("string", "large_string"):
        return np.asarray(arrow.to_numpy(zero_copy_only=False))
    return _as_objects(arrow.to_pylist())


def _decoded(chunk: Any) -> Array:
    """The values of one array of an Arrow dictionary."""
    categories = _from_arrow(chunk.dictionary)
    if chunk.indices.null_count:
        categories = _as_objects([*categories, None])
    return np.asarray(categories[chunk.indices.cast("int64").fill_null(-1).to_numpy()])
