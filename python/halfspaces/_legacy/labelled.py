"""Rows with their class numbers and weights."""

from dataclasses import dataclass

import numpy as np

from halfspaces._input.targets import class_totals
from halfspaces._legacy import order
from halfspaces._legacy.frame import Frame
from halfspaces._typing import Array, Matrix

Block = tuple[Matrix, Array, Array]  # Rows in a frame, class numbers, weights.


@dataclass(frozen=True)
class Labelled:
    X: Matrix
    codes: Array
    n_classes: int
    weights: Array | None  # float32, of mean 1 over the rows where it is positive.

    @classmethod
    def weighted(
        cls, X: Matrix, codes: Array, weights: Array | None, class_factors: Array
    ) -> tuple["Labelled", Array]:
        """Renumbers the classes that have positive weight, and lists their old numbers."""
        final = _relative(class_factors)[codes]
        if weights is not None:
            final *= _relative(weights)
        totals = class_totals(codes, len(class_factors), final)
        present = np.flatnonzero(totals)
        if len(present):
            final *= np.count_nonzero(final) / totals.sum()
        if len(present) < len(totals):
            codes = np.maximum(np.cumsum(totals > 0) - 1, 0).astype(codes.dtype)[codes]
        return cls(X, codes, len(present), final), present

    def weights_of(self, rows: Array) -> Array:
        return np.ones(len(rows), np.float32) if self.weights is None else self.weights[rows]

    def shuffled(
        self, frame: Frame, rows: Array, class_factors: Array, rng: np.random.Generator
    ) -> Block:
        """The given rows, read in that sequence, as a block in random order for the engine."""
        copies, weights = order.split_heavy(self.weights_of(rows) * class_factors[self.codes[rows]])
        rows, places = rows[copies], rng.permutation(len(copies))
        Z = frame.apply(self.X, rows, places)
        codes, shares = np.empty(len(rows), self.codes.dtype), np.empty_like(weights)
        codes[places], shares[places] = self.codes[rows], weights
        return Z, codes, shares * frame.tame(Z)


def _relative(weights: Array) -> Array:
    """Weights over the largest, in float32. The floor keeps a positive product of two positive."""
    ratios: Array = (weights / (weights.max() or 1)).astype(np.float32)
    ratios[(ratios < 1e-15) & (weights > 0)] = 1e-15
    return ratios
