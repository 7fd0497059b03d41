"""Models in the caller's units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halfspaces._fit.result import ABSENT, with_absent
from halfspaces._typing import Array


class Scores(NamedTuple):
    """Shaped as a classifier's attributes are."""

    coef: Array
    intercept: Array


def per_class(heads: Array) -> Array:
    """Along the first axis. Two classes share one head, the log-odds of the second."""
    return np.concatenate([-heads, heads]) / 2 if len(heads) == 1 else np.ascontiguousarray(heads)


@dataclass(frozen=True, eq=False)
class Linear:
    """Models that hold only the columns that they use."""

    columns: Array
    coef: Array  # (models, scores, columns)
    intercept: Array  # (models, scores)

    @staticmethod
    def of(coef: Array, intercept: Array) -> "Linear":
        """From a classifier's attributes."""
        columns = np.flatnonzero(np.any(coef, axis=0))
        used = np.asarray(coef)[None, :, columns].astype(float, order="C")
        return Linear(columns, used, np.array(intercept, float, ndmin=1)[None])

    @staticmethod
    def of_core(parts: tuple[Array, Array, Array], n_classes: int) -> "Linear":
        columns, coef, intercept = parts
        intercept = intercept.reshape(-1, 1 if n_classes == 2 else n_classes)
        return Linear(columns, coef.reshape(*intercept.shape, -1), intercept)

    def expanded(self, n_columns: int, present: Array, n_classes: int) -> Scores:
        """The first model, which scores the `present` classes, for all columns and classes."""
        intercept = with_absent(self.intercept[0], present, n_classes, ABSENT)
        coef = np.zeros((len(intercept), n_columns))
        for row, values in zip(coef, with_absent(self.coef[0], present, n_classes, 0), strict=True):
            row[self.columns] = values
        return Scores(coef, intercept)
