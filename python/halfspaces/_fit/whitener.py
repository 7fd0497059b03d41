"""The affine change of coordinates in which the fit runs."""

from dataclasses import dataclass

from halfspaces._fit import tuning
from halfspaces._typing import Array


@dataclass(frozen=True, eq=False)
class Rotation:
    """Scales the directions `basis` by `scales`.

    A complete one gives coordinates along those directions, and drops any others. Otherwise the
    coordinates stay as they are, and so do the other directions.
    """

    # Its product is the orthonormal (columns, rank) basis. Two factors save forming a large one.
    factors: tuple[Array, ...]
    scales: Array
    complete: bool

    def of_rows(self, Z: Array) -> Array:
        along = self._along(Z)
        if self.complete:
            along *= self.scales
            return along
        moved: Array = Z + self._back(along * (self.scales - 1))
        return moved

    def of_weights(self, weights: Array) -> Array:
        """Weights (..., d) that score rows before the rotation as these do after it."""
        return self._back(weights * self.scales) if self.complete else self.of_rows(weights)

    def inverse(self) -> "Rotation":
        """Its `of_rows` undoes this one's `of_weights`."""
        return Rotation(self.factors, 1 / self.scales, self.complete)

    def _along(self, values: Array) -> Array:
        for factor in self.factors:
            values = values @ factor
        return values

    def _back(self, values: Array) -> Array:
        for factor in reversed(self.factors):
            values = values @ factor.T
        return values


@dataclass(frozen=True, eq=False)
class Whitener:
    """z = clip((x - centre) * factor, -limit, limit), and then the rotation of the filled columns.

    All columns of dense rows are filled. Of sparse rows, those are that are mostly nonzero; the
    others have centre 0, so that they stay sparse.
    """

    column_map: Array  # Rows: centre, factor, limit.
    filled: Array | None  # Column numbers; None for dense rows.
    rotation: Rotation | None
    # Of each whitened coordinate: its variance, and what its squared weight adds to the squared
    # norm of the weights on standardised columns.
    variances: Array
    penalties: Array
    # Before the rotation.
    standardised_squared_norm: float
    # Of each column: the share of its entries that differ from its usual value.
    variety: Array

    @property
    def mean_squared_norm(self) -> float:
        return max(float(self.variances.sum()), 1.0)

    @property
    def is_discrete(self) -> bool:
        """Whether rows are so simple that they coincide by chance."""
        return bool(self.variety.sum() <= tuning.DISCRETE_ENTRIES)

    def lift(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """The same linear functions in the caller's units. `weights` is (scores, d)."""
        if self.rotation is not None and self.filled is None:
            weights = self.rotation.of_weights(weights)
        elif self.rotation is not None:
            weights = weights.copy()
            weights[:, self.filled] = self.rotation.of_weights(weights[:, self.filled])
        coef = weights * self.column_map[1]
        return coef, bias - coef @ self.column_map[0]
