"""A stream's whitened coordinates, and how its models pass from one set of them to the next."""

from dataclasses import dataclass, replace

import numpy as np

from halfspaces._fit.models import Models
from halfspaces._fit.result import with_absent
from halfspaces._fit.whitener import Whitener
from halfspaces._input.columns import columns_in_use, narrowed
from halfspaces._input.features import as_sparse
from halfspaces._typing import Array, Matrix

# A model from rows of quite another scale is of no use, and would overflow float32.
_LARGEST_WEIGHT = 1e9


@dataclass(frozen=True, eq=False)
class Linear:
    """Models in the caller's units, which are 0 outside the sorted `columns`."""

    coef: Array  # (models, scores, columns)
    intercept: Array  # (models, scores)
    columns: Array

    @staticmethod
    def of(coef: Array, intercept: Array) -> "Linear":
        """From a classifier's attributes."""
        columns = np.flatnonzero(np.any(coef, axis=0))
        used = np.asarray(coef)[None, :, columns].astype(float, order="C")
        return Linear(used, np.array(intercept, float, ndmin=1)[None], columns)

    def between_classes(self, old: Array, new: Array) -> "Linear":
        """From scores for the classes `old` to scores for `new`; one that it lacks scores 0."""
        if np.array_equal(old, new):
            return self

        def convert(values: Array) -> Array:
            each = with_absent(values.swapaxes(0, 1), old, max(old[-1], new[-1]) + 1, 0)[new]
            return (each[1:] - each[:1] if len(new) == 2 else each).swapaxes(0, 1)

        return Linear(convert(self.coef), convert(self.intercept), self.columns)


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Sparse rows are cut down to the columns that have occurred, and then whitened.

    A few empty columns follow those. They show how the whitener scales one that it has not seen.
    """

    whitener: Whitener
    columns: Array  # Sorted; all of them for dense rows.

    @property
    def is_sparse(self) -> bool:
        return self.whitener.filled is not None

    @property
    def filled(self) -> Array:
        """The caller's numbers of the columns that are centred and scaled as dense ones are."""
        return self.columns[self.whitener.filled] if self.is_sparse else self.columns

    def narrowed(self, X: Matrix) -> Matrix:
        if not self.is_sparse:
            return X
        return narrowed(as_sparse(X), self.columns, self.whitener.column_map.shape[1])

    def widened(self, X: Matrix) -> tuple["Coordinates", Array]:
        """With the columns of X too; and the places at which those were inserted."""
        whitener = self.whitener
        if whitener.filled is None:
            return self, self.columns[:0]
        is_new = columns_in_use(as_sparse(X))
        is_new[self.columns] = False
        new = np.flatnonzero(is_new)
        places = np.searchsorted(self.columns, new)
        sources = np.insert(np.arange(whitener.column_map.shape[1]), places, -1)
        wider = replace(
            whitener,
            column_map=whitener.column_map.take(sources, axis=1),
            filled=whitener.filled + np.searchsorted(new, self.filled),
            variances=whitener.variances[sources],
            penalties=whitener.penalties[sources],
            variety=whitener.variety[sources],
        )
        return Coordinates(wider, np.insert(self.columns, places, new)), places

    def lift(self, models: Models) -> Linear:
        """From these coordinates to the caller's units."""
        flat = models.weights.reshape(models.n_features, -1).T
        coef, intercept = self.whitener.lift(flat, models.bias.ravel())
        coef = coef[:, : len(self.columns)].reshape(*models.bias.shape, -1)
        return Linear(coef, intercept.reshape(models.bias.shape), self.columns)

    def lower(self, linear: Linear) -> Models:
        """The inverse of `lift`. A column that the whitener ignores is fixed at its centre."""
        whitener, shape = self.whitener, linear.intercept.shape
        centre, factor, _ = whitener.column_map
        weights = np.zeros((linear.intercept.size, len(factor)))
        places = np.searchsorted(self.columns, linear.columns)
        weights[:, places] = linear.coef.reshape(len(weights), -1)
        with np.errstate(over="ignore", invalid="ignore"):
            bias = linear.intercept.ravel() + weights @ centre
            weights /= np.where(factor > 0, factor, np.inf)
        largest = np.max([weights.max(), -weights.min(), np.abs(bias).max()])
        if not largest < _LARGEST_WEIGHT:  # NaN too.
            weights[:], bias[:] = 0, 0
        if whitener.rotation is not None:
            undo = whitener.rotation.inverse().of_rows
            if whitener.filled is None:
                weights = undo(weights)
            else:
                weights[:, whitener.filled] = undo(weights[:, whitener.filled])
        return Models(weights.T.reshape(-1, *shape), bias.reshape(shape))
