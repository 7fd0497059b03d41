"""The noise of a stream without its rows, from the labels of batches that it has yet to learn."""

from dataclasses import dataclass

import numpy as np

from halfspaces._fit.noise_model import NoiseModel
from halfspaces._typing import Array

# Rounds of expectation and maximisation on each batch. With one, the noise would settle too slowly.
_NOISE_ROUNDS = 3
# Prior counts of right labels, and of each kind of wrong one, or overlap would pass for noise.
_RIGHT_LABELS = 5.0
_WRONG_LABELS = 0.1
# Up to this many classes get a noise matrix. More get a single rate, which keeps the model small.
_MATRIX_CLASSES = 64


@dataclass(frozen=True, eq=False)
class NoiseCounts:
    rate: float  # These two are as in NoiseModel.
    matrix: Array | None
    weights: Array  # Of the recent rows of each true class.

    @property
    def model(self) -> NoiseModel:
        return NoiseModel(len(self.weights), self.rate, self.matrix)

    def weighted(self, factors: Array) -> Array:
        """The matrix among rows whose weights are multiplied by the `factors` of their labels."""
        matrix = self.model.dense() * factors
        matrix[np.diag_indices_from(matrix)] += 1e-30  # A class without weight keeps its label.
        rows: Array = matrix / matrix.sum(axis=1, keepdims=True)
        return rows

    def with_stated(self, stated: Array | None) -> "NoiseCounts":
        noise = self.model.with_stated(stated)
        return NoiseCounts(noise.rate, noise.matrix, self.weights)

    def with_labels(
        self,
        chances: Array,
        codes: Array,
        weights: Array,
        *,
        factors: Array,
        kept: float,
        stated: Array | None,
    ) -> "NoiseCounts":
        """`chances` are those of the rows' true classes. The old counts keep the share `kept`."""
        n_classes = len(self.weights)
        prior = _RIGHT_LABELS * np.eye(n_classes) + _WRONG_LABELS
        if n_classes > _MATRIX_CLASSES:
            prior = np.where(prior > _WRONG_LABELS, prior, prior / n_classes)
        before = kept * self.weights[:, None] * self.model.dense() + (1 - kept) * prior
        plain_weights = weights / factors[codes] * factors[codes].mean()
        before += 1e-30 * prior  # No class is without counts.
        found = _of_counts(before).with_stated(stated)
        # Classes lie along the first axis, because NumPy is slow to sum short rows.
        by_class = np.ascontiguousarray(chances.T)
        cells = (n_classes * np.arange(n_classes)[:, None] + codes).ravel()
        for _ in range(_NOISE_ROUNDS):
            truth = by_class * found.weighted(factors).take(codes, axis=1) + 1e-300
            truth *= plain_weights / truth.sum(axis=0)
            added = np.bincount(cells, truth.ravel(), before.size).reshape(before.shape)
            found = _of_counts(before + added).with_stated(stated)
        return found


def _of_counts(counts: Array) -> NoiseCounts:
    n_classes = len(counts)
    weights = counts.sum(axis=1)
    if n_classes <= _MATRIX_CLASSES:
        return NoiseCounts(0.0, (counts / weights[:, None]).astype(np.float32), weights)
    wrong = 1 - counts.trace() / weights.sum()
    return NoiseCounts(float(np.clip(wrong / (1 - 1 / n_classes), 0, 1)), None, weights)
