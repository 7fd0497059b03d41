"""The fit of rows that are in the partitions of a Dask collection."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from halfspaces._fit.fit import fit
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import Fit
from halfspaces._fit.sample import draw_sample, values_per_row
from halfspaces._fit.settings import Settings
from halfspaces._input.columns import columns_in_use, narrowed
from halfspaces._input.features import as_matrix, as_sparse
from halfspaces._input.targets import check_two_or_more_weighted
from halfspaces._typing import Array, Matrix
from halfspaces.dask._descent import descend
from halfspaces.dask._labels import Encoded, Labels
from halfspaces.dask._partitions import Partitions, located
from halfspaces.dask._rounds import DelayedParts


def fit_partitions(
    X: Partitions, labels: Labels, settings: Settings, rng: np.random.Generator, factors: Array
) -> tuple[Fit, np.dtype[Any]]:
    """As `fit_arrays`; also gives the type of the rows."""
    check_two_or_more_weighted(int(np.count_nonzero(factors)))
    readers = [partial(_read, place) for place in X.places]
    storage = DelayedParts(readers, [(part,) for part in X.parts]).total(_Storage.of)
    layout = storage.layout(X.n_rows)
    prepare = partial(_labelled, layout, labels.heaviest, factors)
    in_use = np.flatnonzero(labels.counts @ (factors > 0))
    whole = DelayedParts(
        [partial(prepare, readers[i]) for i in in_use],
        [(X.parts[i], labels.parts[i]) for i in in_use],
    )
    settings = replace(settings, threads=1, mean_weight=labels.mean_weight)
    result = fit(draw_sample(whole, rng, local=False), settings, rng, descend)
    return result.for_classes(factors).for_columns(layout.columns, len(storage.used)), storage.dtype


@dataclass(frozen=True)
class _Layout:
    """The one form that every partition is given."""

    is_sparse: bool
    columns: Array | None  # Of sparse rows: those kept, if most are empty as hashed ones are.

    def of(self, X: Matrix) -> Matrix:
        if not self.is_sparse:
            return X
        return as_sparse(X) if self.columns is None else narrowed(as_sparse(X), self.columns)


@dataclass(frozen=True)
class _Storage:
    """How some partitions are stored, and where they are not zero."""

    dtype: np.dtype[Any]
    is_sparse: bool  # Any of them.
    entries: int
    used: Array  # For each column.

    @classmethod
    def of(cls, X: Matrix) -> "_Storage":
        if isinstance(X, np.ndarray):
            return cls(X.dtype, False, int(np.count_nonzero(X)), np.any(X, axis=0))
        return cls(X.dtype, True, X.nnz, columns_in_use(X))

    def __add__(self, other: "_Storage") -> "_Storage":
        dtype = np.promote_types(self.dtype, other.dtype)
        is_sparse = self.is_sparse or other.is_sparse
        return _Storage(dtype, is_sparse, self.entries + other.entries, self.used | other.used)

    def layout(self, n_rows: int) -> _Layout:
        """Rows that are mostly zero are sparse, so that the model does not depend on storage."""
        d, columns = len(self.used), np.flatnonzero(self.used)
        is_sparse = self.is_sparse or values_per_row(d, self.entries / n_rows) < d
        return _Layout(is_sparse, columns if is_sparse and 0 < len(columns) < d / 2 else None)


def _read(place: str, part: Any) -> Matrix:
    with located(place):
        return as_matrix(part)


def _labelled(
    layout: _Layout, heaviest: float, factors: Array, read: Any, part: Any, labels: Encoded
) -> Labelled:
    X = layout.of(read(part))
    data = Labelled(X, labels.codes, len(factors), labels.weights, labels.groups)
    return data.weighted(heaviest, factors)
