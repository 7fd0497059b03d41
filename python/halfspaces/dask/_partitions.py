"""Lines up the partitions of X and of the columns beside it, such as y, by position."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import compute, is_dask_collection
from dask.delayed import Delayed, delayed

from halfspaces._input.columns import as_array
from halfspaces._input.targets import check_one_per_row
from halfspaces._typing import Array
from halfspaces.dask._order import check_same_order, is_frame, parts_as_written
from halfspaces.dask._rounds import gather, identity, task


@dataclass(frozen=True)
class Partitions:
    """The parts of a collection. Part i holds the rows from edges[i] up to edges[i + 1]."""

    parts: list[Delayed]
    edges: Array
    collection: Any

    @classmethod
    def of(cls, collection: Any) -> "Partitions":
        parts, lengths = cut(collection)
        if np.isnan(lengths).any():
            lengths = gather(_length, parts)
        edges = np.cumsum([0, *lengths])
        filled = np.flatnonzero(lengths)
        edges = np.append(edges[filled], edges[-1])
        return cls([parts[i] for i in filled], edges, collection)

    @property
    def n_rows(self) -> int:
        return int(self.edges[-1])

    @property
    def places(self) -> list[str]:
        return [f"the partition that starts at row {start}" for start in self.edges[:-1]]

    def beside(self, name: str, values: Any) -> list[Delayed]:
        """`values`, one for each row, cut where these parts are. No row of these parts moves."""
        lazy = is_dask_collection(values)
        if lazy or not isinstance(values, Sequence):
            values = values if lazy or hasattr(values, "ndim") else as_array(values)
            if getattr(values, "ndim", 0) not in (1, 2):
                raise ValueError(f"{name} must be an array or a Series, with one value per row")
        check_same_order(name, self.collection, values)
        if not lazy:
            check_one_per_row(name, len(values), self.n_rows)
            rows = getattr(values, "iloc", values)
            return [task(partial(identity, rows[a:b])) for a, b in pairwise(self.edges)]
        other = Partitions.of(values)
        check_one_per_row(name, other.n_rows, self.n_rows)
        if np.array_equal(other.edges, self.edges):
            return other.parts
        return [other._rows(start, stop) for start, stop in pairwise(self.edges)]

    def _rows(self, start: int, stop: int) -> Delayed:
        first = np.searchsorted(self.edges, start, side="right") - 1
        last = np.searchsorted(self.edges, stop, side="left")
        span = slice(start - self.edges[first], stop - self.edges[first])
        return task(partial(_join, span), *self.parts[first:last])


def check_features(X: Any) -> None:
    """Refuses a collection that cannot be rows of features, without computing it."""
    if getattr(X, "ndim", None) != 2:
        got = f"{X.ndim} dimension(s)" if hasattr(X, "ndim") else type(X).__name__
        raise ValueError(f"X must be a two-dimensional Dask array or a Dask DataFrame; got {got}")
    if isinstance(X, da.Array) and np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns; call X.compute_chunk_sizes() first")


def cut(collection: Any) -> tuple[list[Delayed], Sequence[float]]:
    """The parts, each of whole rows, and their lengths; NaN where that is not known."""
    if isinstance(collection, da.Array):
        if collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        return list(collection.to_delayed().ravel()), collection.chunks[0]
    parts = parts_as_written(collection)
    return parts, [np.nan] * len(parts)


def in_memory(X: Any, **columns: Any) -> tuple[Any, ...]:
    """X and the columns beside it, with any collection among them computed and in step."""
    for name, values in columns.items():
        if values is not None and not np.isscalar(values):
            check_same_order(name, X, values)
    return tuple(compute(*map(_whole, (X, *columns.values())), traverse=False))


@contextmanager
def located(place: str) -> Iterator[None]:
    """Says which partition an error is about, since its row numbers start from 0 in each."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in {place}: {error}") from None


def _whole(values: Any) -> Any:
    return delayed(pd.concat)(parts_as_written(values)) if is_frame(values) else values


def _length(part: Any) -> int:
    return int(part.shape[0])


def _join(span: slice, *pieces: Any) -> Array:
    join = np.ma.concatenate if any(map(np.ma.is_masked, pieces)) else np.concatenate
    joined: Array = join([np.asanyarray(piece) for piece in pieces])[span]
    return joined
