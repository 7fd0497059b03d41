"""Puts the boundaries midway where the predicted classes are clusters that lie apart.

The likelihood is nearly flat in where a boundary crosses a gap. It may put it at the edge of a
cluster, which passes off some of that cluster's wrong labels as overlap.
"""

from dataclasses import dataclass

import numpy as np

from halfspaces._fit.result import ABSENT
from halfspaces._truth.tables import blocks, counts_by_label, likeliest, softmax_rows
from halfspaces._typing import Array

# A row is between clusters if it has over this chance of being in another. Clusters lie apart if
# such rows are fewer than this share of the second largest.
_CHANCE_OF_ANOTHER_CLUSTER = 0.01
_SHARE_BETWEEN_CLUSTERS = 0.01


@dataclass(frozen=True)
class Clusters:
    """The log-odds of the rows of each predicted class, as normal clouds of one variance."""

    classes: Array  # Those that the fit has.
    sizes: Array  # The weight of each.
    means: Array
    variance: float

    def lie_apart(self, logits: Array, weights: Array) -> bool:
        most_between = _SHARE_BETWEEN_CLUSTERS * np.sort(self.sizes)[-2]
        weight_between = 0.0
        for part in blocks(*logits.shape):
            confidence = softmax_rows(self._discriminant(logits[part])).max(axis=1)
            weight_between += weights[part] @ (confidence < 1 - _CHANCE_OF_ANOTHER_CLUSTER)
            if weight_between >= most_between:
                return False
        return True

    def move_boundaries_midway(self, logits: Array) -> None:
        """Overwrites them with those of a linear discriminant."""
        for part in blocks(*logits.shape):
            logits[part, self.classes] = self._discriminant(logits[part])

    def _discriminant(self, logits: Array) -> Array:
        products = (self.means @ _centred(logits, self.classes).T).T
        odds = (products - np.sum(self.means**2, axis=1) / 2) / self.variance
        return np.asarray(np.maximum(odds - odds.max(axis=1, keepdims=True), ABSENT))


def clusters_of(logits: Array, weights: Array) -> Clusters | None:
    """None unless each of two or more classes is predicted for some rows."""
    predicted = likeliest(logits)
    sizes = np.bincount(predicted, weights, logits.shape[1])
    classes = np.flatnonzero(logits[np.argmax(weights)] > ABSENT)
    if len(classes) < 2 or not sizes[classes].all():
        return None
    sums = counts_by_label(logits, predicted, weights)
    means = _centred(sums / np.maximum(sizes, 1e-300)[:, None], classes)
    # The sum of squares within the clusters is the total less that between them.
    parts = blocks(*logits.shape)
    total = sum(np.sum(weights[part] @ _centred(logits[part], classes) ** 2) for part in parts)
    within = max(total - np.sum(sizes @ means**2), 0)
    variance = within / weights.sum() / (len(classes) - 1) + 1e-9
    return Clusters(classes, sizes[classes], means[classes], variance)


def _centred(table: Array, classes: Array) -> Array:
    columns = np.asarray(table.T[classes].T, float, order="F")
    columns -= columns.mean(axis=1, keepdims=True)
    return columns
