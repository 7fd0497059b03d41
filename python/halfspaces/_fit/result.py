"""What a fit gives."""

from dataclasses import dataclass, replace

import numpy as np

from halfspaces._fit.models import Models
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.search import WidthSearch
from halfspaces._typing import Array

# The score of a class that had no weight in training.
ABSENT = -1e4


@dataclass(frozen=True)
class Fit:
    coef: Array  # In the caller's units; with `intercept`, the log-odds of the true class.
    intercept: Array
    noise: NoiseModel
    search: WidthSearch
    n_rows: int
    is_constant: bool  # Whether it gives every row of the sample the same class.
    # For an audit: (rows, scores), each row's log-odds from a model that did not see it.
    scores: Array | None
    # For a stream: the model as trained without each fold, in whitened coordinates.
    copies: Models | None = None
    noise_credit: float = 0.0  # The chance that any labels are wrong.
    continuous: bool = False  # Whether no discrete column can open a gap between the classes.

    def for_columns(self, columns: Array | None, n_features: int) -> "Fit":
        """From a fit to some columns, or all if None, to one for all."""
        if columns is None:
            return self
        coef = np.zeros((len(self.coef), n_features))
        coef[:, columns] = self.coef
        return replace(self, coef=coef)

    def for_classes(self, factors: Array) -> "Fit":
        """From a fit to the classes of positive `factors`, so weighted, to one for all classes."""
        present, n_classes = np.flatnonzero(factors), len(factors)
        noise = self.noise
        if noise.matrix is not None:
            # Weighting the labels has scaled the matrix's columns.
            matrix, unweighted = (
                np.eye(n_classes, dtype=np.float32),
                noise.matrix / factors[present],
            )
            matrix[np.ix_(present, present)] = unweighted / unweighted.sum(axis=1, keepdims=True)
            noise = replace(noise, matrix=matrix)
        return replace(
            self,
            coef=with_absent(self.coef, present, n_classes, 0),
            intercept=with_absent(self.intercept, present, n_classes, ABSENT),
            noise=replace(noise, n_classes=n_classes),
            scores=None
            if self.scores is None
            else with_absent(self.scores.T, present, n_classes, ABSENT).T,
        )


def with_absent(values: Array, present: Array, n_classes: int, filler: float) -> Array:
    """`values` has a first axis of scores for the `present` classes; the result, for all."""
    if len(present) == n_classes:
        return values
    every = np.full((n_classes, *values.shape[1:]), filler, values.dtype)
    every[present] = np.concatenate([-values, values]) / 2 if len(present) == 2 else values
    return every
