"""How true classes become labels."""

from dataclasses import dataclass

import numpy as np

from halfspaces import _core
from halfspaces._typing import Array


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Either a share `rate` of labels is redrawn uniformly, or there is a class-to-class `matrix`.

    The first form costs nothing however many classes there are.
    """

    n_classes: int
    rate: float = 0.0
    matrix: Array | None = None  # float32

    def dense(self) -> Array:
        """Entry [i, j] is the chance that class i is labelled j."""
        if self.matrix is not None:
            rows: Array = self.matrix / self.matrix.sum(axis=1, keepdims=True, dtype=np.float64)
            return rows
        matrix = np.full((self.n_classes, self.n_classes), self.rate / self.n_classes)
        np.fill_diagonal(matrix, 1 - self.rate + self.rate / self.n_classes)
        return matrix

    def with_stated(self, stated: Array | None) -> "NoiseModel":
        """With the entries of `stated` that are not NaN, and its own shares of what those leave."""
        if stated is None:
            return self
        matrix = _core.with_stated_entries(self.dense(), stated, self.n_classes)
        return NoiseModel(self.n_classes, 0.0, matrix.reshape(stated.shape).astype(np.float32))
