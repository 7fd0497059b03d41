"""The caller's rows with all that is known of each."""

from dataclasses import dataclass, replace

import numpy as np

from halfspaces._input.targets import class_totals
from halfspaces._typing import Array, Matrix

_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Labelled:
    """Every array has an entry for each row of X; `rows` says which are in use."""

    X: Matrix
    codes: Array
    n_classes: int
    weights: Array | None = None  # None means 1.
    groups: Array | None = None  # uint64 hashes; rows with the same one share a fold.
    soft: Array | None = None  # float32 (rows, classes): targets that stand in for the codes.
    rows: Array | None = None  # Sorted, and all of positive weight; None means every row.
    class_factors: Array | None = None  # They multiply the weights.

    @property
    def n_rows(self) -> int:
        return len(self.codes if self.rows is None else self.rows)

    def row_numbers(self, positions: Array | None = None) -> Array:
        """The rows in use, or some of them by their positions among those."""
        if positions is None:
            return np.arange(self.n_rows) if self.rows is None else self.rows
        return positions if self.rows is None else self.rows[positions]

    def weights_of(self, rows: Array) -> Array:
        weights = np.ones(len(rows), np.float32) if self.weights is None else self.weights[rows]
        if self.class_factors is not None:
            weights *= self.class_factors[self.codes[rows]]
        return weights

    def thinned(self, share: float) -> Array:
        """About that share of the row numbers, evenly spread and yet with no period."""
        if share >= 1 or self.n_rows == 0:
            return self.row_numbers()
        places = np.arange(np.ceil(share * self.n_rows)) * _GOLDEN % 1
        return self.row_numbers(np.unique((places * self.n_rows).astype(np.int64)))

    def compacted(self) -> "Labelled":
        """A copy of the rows in use alone."""
        rows = self.row_numbers()
        weights, groups, soft = (
            None if each is None else each[rows] for each in (self.weights, self.groups, self.soft)
        )
        X, codes = self.X[rows], self.codes[rows]
        return replace(self, X=X, codes=codes, weights=weights, groups=groups, soft=soft, rows=None)

    def __sizeof__(self) -> int:
        """Dask goes by this when it chooses where a task runs, and what to spill."""
        values = self.X.nbytes if isinstance(self.X, np.ndarray) else 2 * self.X.data.nbytes
        return values + 16 * len(self.codes)

    def tally(self) -> Array:
        """Per class: its rows, their weight, and their sum of squared weights."""
        chosen = slice(None) if self.rows is None else self.rows
        codes = self.codes[chosen]
        counts = class_totals(codes, self.n_classes)
        sums = np.array([counts, counts, counts])
        if self.weights is not None:
            weights = self.weights[chosen]
            sums[1:] = [class_totals(codes, self.n_classes, w) for w in (weights, weights**2)]
        if self.class_factors is not None:
            sums[1:] *= self.class_factors.astype(float) ** [[1], [2]]
        return sums

    def reweighted(self, factors: Array) -> "Labelled":
        """With each class's weights multiplied by a positive factor."""
        before = 1 if self.class_factors is None else self.class_factors
        return replace(self, class_factors=(before * factors).astype(np.float32))

    def weighted(self, largest: float, factors: Array) -> "Labelled":
        """Ready for a fit: the rows of positive weight, in the classes of positive `factors`.

        Those classes are renumbered. Only ratios of weights matter, so they go over the `largest`.
        """
        weights = None if self.weights is None else _ratios(self.weights, largest)
        present, data = np.flatnonzero(factors), replace(self, weights=weights)
        if len(present) < self.n_classes or not (weights is None or weights.all()):
            numbers = np.full(self.n_classes, -1, np.int32)
            numbers[present] = np.arange(len(present))
            codes = numbers[self.codes]
            rows = np.flatnonzero(codes >= 0 if weights is None else (codes >= 0) & (weights > 0))
            soft = None if self.soft is None else np.ascontiguousarray(self.soft[:, present])
            data = replace(data, codes=codes.clip(0), n_classes=len(present), soft=soft, rows=rows)
        ratios = _ratios(factors[present], factors.max())
        return data if ratios.min() == 1 else data.reweighted(ratios)


def _ratios(weights: Array, largest: float) -> Array:
    """In float32. The floor keeps a positive product of two positive."""
    ratios: Array = (weights / largest).astype(np.float32)
    ratios[(ratios < 1e-15) & (weights > 0)] = 1e-15
    return ratios
