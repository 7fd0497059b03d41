"""Turns whatever the caller has into rows that the native code reads, without changing it."""

from contextlib import suppress
from itertools import takewhile
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from halfspaces import _core
from halfspaces._input.columns import as_array, columns_of, plain_numbers
from halfspaces._input.labels import as_number
from halfspaces._input.targets import listed
from halfspaces._typing import Array, Csr, Matrix, MatrixLike

_ENCODE = "encode it as numbers first, for instance with OneHotEncoder"
_LARGEST_FLOAT32_COEFFICIENT = 1e37


def as_matrix(
    X: MatrixLike, *, check_finite: bool = True, check_sparse: bool = True, threads: int = 1
) -> Matrix:
    """A 2-D numeric array of any strides, or a canonical float CSR array; a view where possible.

    Pass `check_finite=False` where the native pass that follows checks dense rows itself, and
    `check_sparse=False` where it checks sparse ones, which then need not be canonical.
    """
    matrix = X if type(X) is np.ndarray else _unwrap(X)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have two dimensions; got shape {matrix.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it has one feature, or X.reshape(1, -1) if it is one row."
        )
    if matrix.shape[0] == 0:
        raise ValueError(f"X has no rows (0 samples, shape={matrix.shape}); give at least one")
    if matrix.shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        )
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported; pass real and imaginary parts as columns")
    if not isinstance(matrix, np.ndarray):
        csr = _as_csr(matrix)
        return canonical(csr) if check_sparse else csr
    dtype = matrix.dtype
    if dtype.kind not in "fiub" or dtype.itemsize > 8 or not dtype.isnative:
        matrix = _to_numbers(matrix)
    if check_finite:
        _core.check_finite(matrix, threads)
    return matrix


def rows_of(X: Matrix, rows: Array | slice) -> Any:
    """As X[rows]. For a row-major array `take` is faster, and for any other it would copy X."""
    if isinstance(X, np.ndarray) and X.flags.c_contiguous and isinstance(rows, np.ndarray):
        return X.compress(rows, axis=0) if rows.dtype == bool else X.take(rows, axis=0)
    return X[rows]


def with_precision(X: Csr, dtype: DTypeLike) -> Csr:
    """The same sparse rows with values of another precision; overflow saturates."""
    if X.dtype == dtype:
        return X
    X = canonical(X)  # Clipping would hide an infinity.
    largest = np.finfo(np.float32).max  # The precisions differ, so one of them is float32.
    values = np.clip(X.data, -largest, largest).astype(dtype)
    return sp.csr_array((values, X.indices, X.indptr), shape=X.shape)


def coefficient_dtype(coef: Array, row_dtype: DTypeLike) -> DTypeLike:
    """float32 for float32 rows, so that scoring never upcasts them, unless `coef` overflows."""
    is_single = row_dtype == np.float32 and np.abs(coef).max() < _LARGEST_FLOAT32_COEFFICIENT
    return np.float32 if is_single else np.float64


def linear_scores(X: Matrix, weights: Array, bias: Array | None = None, threads: int = 1) -> Array:
    """X @ weights.T + bias, of shape (rows, models), in the precision of `weights` or better."""
    if isinstance(X, np.ndarray):
        if X.dtype.itemsize > 4 and weights.dtype.itemsize == 4:
            weights = weights.astype(np.float64)
        if bias is not None:
            bias = np.ascontiguousarray(bias, dtype=weights.dtype)
        return _core.score(X, weights, bias, threads)
    if weights.dtype not in (np.float32, np.float64):
        weights = weights.astype(np.float64)
    precision = np.promote_types(X.dtype, weights.dtype)
    if bias is not None:
        bias = np.asarray(bias)
        precision = precision if bias.dtype == np.float32 else np.dtype(np.float64)
        bias = np.full(len(weights), bias, precision)
    if len(weights) > 2 and 4 * len(X.data) > X.shape[1]:
        # Enough entries to repay a copy in which each column's weights are adjacent.
        weights = np.asfortranarray(weights)
    return _core.score_sparse(X, weights, bias, precision, threads)


def column_names(X: object) -> tuple[Any, ...] | None:
    """The names of a table's columns; None for an array. Arrow's `columns` are the data."""
    names = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if names is None else tuple(names)


def check_same_columns(names: tuple[Any, ...], fitted: tuple[Any, ...]) -> None:
    if names != fitted:
        same = [*takewhile(lambda pair: pair[0] == pair[1], zip(names, fitted, strict=False))]
        raise ValueError(
            f"X has columns {listed(names[len(same) :])} from position {len(same)} on, but the "
            f"model has {listed(fitted[len(same) :])}; the feature names should match, in order"
        )


def _unwrap(X: MatrixLike) -> Any:
    if sp.issparse(X):
        return X
    if hasattr(X, "columns") and hasattr(X, "npartitions"):
        raise TypeError(
            "X is a Dask frame; call compute() on it, or fit it with "
            "halfspaces.dask.DaskHalfspaceClassifier"
        )
    if hasattr(X, "iloc") and X.ndim == 2 and (whole := _from_pandas(X)) is not None:
        return whole
    if (whole := plain_numbers(X)) is not None:
        return whole
    if (columns := columns_of(X)) is not None:
        return _from_frame(X, columns)
    if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError("X is a lazy frame; call collect() on it")
    if np.ma.is_masked(X):
        place = np.argwhere(np.ma.getmaskarray(X))[0]
        raise ValueError(f"X has a missing (masked) value at row {place[0]}; impute or drop it")
    try:
        return as_array(X)
    except ValueError as error:
        raise ValueError(f"X must have rows of equal length: {error}") from None


def _from_pandas(frame: Any) -> Any:
    """All columns at once; None if they have nulls, or are not all plain numbers."""
    kinds = set(frame.dtypes.tolist())
    if {getattr(kind, "fill_value", None) for kind in kinds} == {0}:
        return frame.sparse.to_coo()
    plain = {getattr(kind, "numpy_dtype", kind) for kind in kinds}  # Of the nullable types.
    if all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in plain):
        with suppress(TypeError, ValueError):
            return frame.to_numpy(*plain if len(plain) == 1 else [np.result_type("f", *plain)])
    return None


def _from_frame(frame: Any, columns: list[Any]) -> Array:
    names = column_names(frame) or ()
    arrays = [_from_column(column, name) for column, name in zip(columns, names, strict=True)]
    precision = np.result_type(np.float32, *{array.dtype for array in arrays})
    return np.array(arrays, precision).reshape(len(arrays), len(frame)).T


def _from_column(column: Any, name: Any) -> Array:
    values = as_array(column)
    if values.ndim == 1:
        with suppress(TypeError, ValueError):
            return values if values.dtype.kind in "fiubc" else _to_numbers(values[:, None])[:, 0]
    is_text = any(isinstance(value, str | bytes) for value in values)
    kind = "text" if is_text else getattr(column, "dtype", None) or column.type
    raise ValueError(f"X has {kind} in column {name!r}; {_ENCODE}")


def _to_numbers(matrix: Array) -> Array:
    if matrix.dtype.kind in "fiu":
        single = matrix.dtype.kind == "f" and matrix.dtype.itemsize <= 4
        return matrix.astype(np.float32 if single else np.float64)
    if matrix.dtype.kind not in "OUST":
        raise ValueError(f"X has dtype {matrix.dtype}; {_ENCODE}")
    cells = matrix.astype(object)
    is_text = np.frompyfunc(lambda cell: isinstance(cell, str | bytes), 1, 1)(cells).astype(bool)
    if is_text.any():
        # NumPy turns every cell of a mixed list into text; blame one that is no number.
        places = [tuple(place) for place in np.argwhere(is_text)[:10_000]]
        row, column = next((at for at in places if as_number(cells[at]) is None), places[0])
        raise ValueError(
            f"X has text (the string {cells[row, column]!r}) at row {row}, column {column}; "
            + _ENCODE
        )
    is_na = np.frompyfunc(lambda cell: type(cell).__name__ == "NAType", 1, 1)(cells).astype(bool)
    cells[is_na] = np.nan
    return cells.astype(np.float64)


def _as_csr(X: Any) -> Csr:
    if X.format != "csr":
        _check_indices(X)
        X = X.tocsr()
    index = np.promote_types(np.promote_types(X.indices.dtype, X.indptr.dtype), np.int32)
    precision = np.float32 if X.dtype == np.float32 else np.float64
    # Filled by assignment, because SciPy's constructor may copy, narrow or trim the arrays.
    csr: Csr = sp.csr_array(X.shape)
    csr.data = np.require(X.data, precision, ["C", "A"])
    csr.indices = np.require(X.indices, index, ["C", "A"])
    csr.indptr = np.require(X.indptr, index, ["C", "A"])
    return csr


def canonical(csr: Csr) -> Csr:
    """Checked rows with sorted, distinct indices; a copy only if they were not."""
    try:
        _core.check_csr(csr)
    except _core.UnsortedError:
        csr = csr.copy()
        csr.sum_duplicates()
        _core.check_csr(csr)  # A sum of duplicates can overflow.
    return csr


def _check_indices(X: Any) -> None:
    """SciPy's format conversions trust the indices, and crash on bad ones."""
    try:
        if X.format in ("csc", "bsr"):
            type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format(full_check=True)
        elif X.format == "coo":
            sp.coo_array((X.data, (X.row, X.col)), shape=X.shape)
    except ValueError as error:
        raise ValueError(f"X has sparse indices out of range or inconsistent: {error}") from None
