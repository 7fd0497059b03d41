"""Lazy predictions: an array for an array, and columns on its index for a frame."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dispatch import make_meta

from halfspaces._input.features import as_matrix
from halfspaces._typing import Array
from halfspaces.dask._order import check_array
from halfspaces.dask._partitions import cut, located
from halfspaces.dask._rounds import task

Method = Callable[[Any], Array]


class ClassColumns(dd.DataFrame):
    """A frame with the columns 0, 1 and so on, which also takes `[:, 1]` as an array does."""

    def __getitem__(self, key: Any) -> Any:
        return self.iloc[key] if isinstance(key, tuple) else super().__getitem__(key)


def predictions(method: Method, meta: Array, X: Any) -> Any:
    """`method` of each partition. `meta` is its result on no rows."""
    if not isinstance(X, da.Array):
        predict = partial(_on_index, partial(predict_part, method, meta, "a partition"))
        columns = X.map_partitions(predict, meta=predict(make_meta(X)))
        return columns if meta.ndim == 1 else ClassColumns(columns.expr)
    check_array("X", X)
    blocks = []
    for number, (part, length) in enumerate(zip(*cut(X), strict=True)):
        result = task(partial(predict_part, method, meta, f"partition {number}"), part)
        blocks.append(da.from_delayed(result, (length, *meta.shape[1:]), meta=meta))
    return da.concatenate(blocks)


def predict_part(method: Method, meta: Array, place: str, part: Any) -> Array:
    if part.shape[0] == 0:
        return meta
    with located(place):
        return method(as_matrix(part, check_finite=False)).astype(meta.dtype, copy=False)


def _on_index(predict: Method, part: Any) -> Any:
    values = predict(part)
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index=part.index)
