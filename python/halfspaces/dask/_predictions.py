"""Lazy predictions: Dask arrays, which become columns where a frame is assigned them."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import dask.array as da
from dask.base import is_dask_collection

from halfspaces._input.features import as_matrix
from halfspaces._typing import Array
from halfspaces.dask._order import keeps_order, repeatable_shuffles
from halfspaces.dask._partitions import cut, located
from halfspaces.dask._rounds import task

Method = Callable[[Any], Array]


def predictions(method: Method, meta: Array, X: Any) -> da.Array:
    """`method` of each partition, in the order of `X.compute()`. `meta` is a result of no rows."""
    if isinstance(X, da.Array) or keeps_order(X):
        parts, lengths = cut(X)
    else:
        with repeatable_shuffles():
            parts = X.to_delayed()
        lengths = [float("nan")] * len(parts)
    blocks = [
        da.from_delayed(
            task(partial(predict_part, method, meta, f"partition {number}"), part),
            (length, *meta.shape[1:]),
            meta=meta,
        )
        for number, (part, length) in enumerate(zip(parts, lengths, strict=True))
    ]
    array: da.Array = da.concatenate(blocks)
    if isinstance(X, da.Array):
        return array
    return FramePredictions.of(array, X, partial(predict_part, method, meta, "a partition"))


def predict_part(method: Method, meta: Array, place: str, part: Any) -> Array:
    if part.shape[0] == 0:
        return meta
    with located(place):
        return method(as_matrix(part, check_finite=False)).astype(meta.dtype, copy=False)


class FramePredictions(da.Array):
    """An array that remembers the frame whose rows it predicts.

    Dask repartitions a frame as it optimises it, and an array assigned to it does not follow. But
    `assign` calls a callable, and this one answers with a column of the frame's own expression.
    """

    _rows: Any
    _method: Method
    _original: str

    @classmethod
    def of(cls, array: da.Array, rows: Any, method: Method) -> "FramePredictions":
        self: FramePredictions = cls(array.dask, array.name, array.chunks, meta=array._meta)
        self._rows, self._method, self._original = rows, method, array.name
        return self

    def __call__(self, frame: Any) -> Any:
        import dask.dataframe as dd
        from dask.dataframe.dask_expr._expr import are_co_aligned

        array = da.Array(self.dask, self.name, self.chunks, meta=self._meta)
        if not is_dask_collection(frame):
            return array
        if self.ndim != 1:
            raise ValueError("a column has one dimension; take one class's, as in [:, 1]")
        if self._is_edited() or not are_co_aligned(frame.expr, self._rows.expr):
            return dd.from_dask_array(array, index=frame.index)
        column = partial(_as_column, self._method)
        return self._rows.map_partitions(column, meta=column(self._rows._meta))

    def __getitem__(self, index: Any) -> Any:
        result = super().__getitem__(index)
        match index:
            case (slice(start=None, stop=None, step=None), int()) if not self._is_edited():
                method = partial(_then, self._method, itemgetter(index))
                return self.of(result, self._rows, method)
        return result

    def _is_edited(self) -> bool:
        return bool(self.name != self._original)


def _as_column(method: Method, part: Any) -> Any:
    return part._constructor_sliced(method(part), index=part.index)


def _then(first: Method, second: Method, part: Any) -> Array:
    return second(first(part))
