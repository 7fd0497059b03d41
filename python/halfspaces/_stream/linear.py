"""Models in the caller's units, which hold only the columns that they use."""

from dataclasses import dataclass

import numpy as np

from halfspaces._typing import Array


@dataclass(frozen=True, eq=False)
class Linear:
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
