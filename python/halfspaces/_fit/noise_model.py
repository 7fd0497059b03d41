"""How true classes become labels."""

from dataclasses import dataclass

import numpy as np

from halfspaces._typing import Array


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Either a share `rate` of labels is redrawn uniformly, or there is a class-to-class `matrix`.

    The first form costs nothing however many classes there are. A model of no noise is false.
    """

    n_classes: int
    rate: float = 0.0
    matrix: Array | None = None  # float32

    def __bool__(self) -> bool:
        return self.matrix is not None or self.rate > 0

    def dense(self) -> Array:
        """Entry [i, j] is the chance that class i is labelled j."""
        if self.matrix is not None:
            rows: Array = self.matrix / self.matrix.sum(axis=1, keepdims=True, dtype=np.float64)
            return rows
        matrix = np.full((self.n_classes, self.n_classes), self.rate / self.n_classes)
        np.fill_diagonal(matrix, 1 - self.rate + self.rate / self.n_classes)
        return matrix

    def as_matrix(self) -> "NoiseModel":
        return NoiseModel(self.n_classes, 0.0, self.dense().astype(np.float32))

    def weakened(self, share: float) -> "NoiseModel":
        """With that share of the noise."""
        if self.matrix is None or share == 0:
            return NoiseModel(self.n_classes, share * self.rate)
        matrix = share * self.matrix + (1 - share) * np.eye(self.n_classes)
        return NoiseModel(self.n_classes, 0.0, matrix.astype(np.float32))
