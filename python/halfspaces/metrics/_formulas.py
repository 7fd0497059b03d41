"""The metrics of `true_score`, as functions of totals that are sums over the rows.

A row's true class is one of three outcomes: the prediction, a label that differs from it, or some
other class. Given each row's chances of these, a formula has a value. It also says what each row
would add to that value under any true class, which is exact for a mean over the rows, and holds to
first order for a ratio.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from halfspaces._typing import Array

LOSSES = ("log_loss", "brier")
METRICS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", *LOSSES)
PREDICTION, LABEL, OTHER = range(3)
# A class is judged by its own checks from about this many on. With fewer, it borrows from the rest.
ENOUGH_CHECKS = 10
_ROUNDING = 1e-13  # A share of the weight below this is left over from a subtraction.


@dataclass(frozen=True)
class Rows:
    """Classes are numbers from 0, and the weights sum to 1."""

    given: Array
    predicted: Array
    weights: Array
    n_classes: int

    def n_others(self) -> Array:
        """For each row, the classes that are neither its label nor its prediction."""
        return np.asarray(self.n_classes - 1 - (self.given != self.predicted))

    def outcomes(self, rows: Array, truth: Array) -> Array:
        is_named = [truth == self.predicted[rows], truth == self.given[rows]]
        return np.select(is_named, [PREDICTION, LABEL], OTHER)


@dataclass(frozen=True)
class Expansion:
    """A metric near some chances of the outcomes. Effects are for a row of weight 1."""

    value: float
    effects: Array  # (n, 3): of each outcome. That of OTHER is the mean over its classes.
    effects_of: Callable[[Array, Array], Array]  # From rows and their true classes.


class Formula(Protocol):
    most: float  # The least is 0.

    def expand(self, chances: Array, checked: Array, truth: Array, reach: Array) -> Expansion:
        """At (n, 3) `chances`. `reach` is the unchecked weight that each check stands for."""


def _expansion(
    value: float, rows: Rows, of: Callable[[Array, Array], Array], sums: Array
) -> Expansion:
    """`sums` has each row's effects summed over all classes."""
    everyone = np.arange(len(rows.given))
    right = of(everyone, rows.predicted)
    label = of(everyone, rows.given)
    rest = sums - right - label * (rows.given != rows.predicted)
    return Expansion(value, np.array([right, label, rest / rows.n_others().clip(1)]).T, of)


class MeanLoss:
    """Log-loss or the Brier score, as scikit-learn defines them."""

    def __init__(self, rows: Rows, metric: str, probabilities: Array) -> None:
        table = probabilities.astype(np.float64)
        if metric == "log_loss":
            losses = -np.log(np.maximum(table, np.finfo(probabilities.dtype).eps))
        else:
            losses = np.sum(table**2, axis=1, keepdims=True) - 2 * table + 1
            losses /= 2 if rows.n_classes == 2 else 1
        self.most = np.inf
        self._weights = rows.weights
        self._at_zero = _expansion(0, rows, lambda i, k: losses[i, k], losses.sum(axis=1))

    def expand(self, chances: Array, checked: Array, truth: Array, reach: Array) -> Expansion:
        effects = self._at_zero.effects
        value = self._weights @ np.sum(chances * effects, axis=1)
        return Expansion(value, effects, self._at_zero.effects_of)


class Ratios:
    """A mean over classes of their right predictions, over their true or predicted rows."""

    most = 1.0

    def __init__(self, rows: Rows, metric: str, *, only_class_1: bool) -> None:
        self._rows = rows
        self._metric = metric
        self._only_class_1 = only_class_1
        self._predictions = np.bincount(rows.predicted, rows.weights, rows.n_classes)

    def expand(self, chances: Array, checked: Array, truth: Array, reach: Array) -> Expansion:
        rows = self._rows
        counts = self._counts(slice(None), rows.weights, chances)

        def surprise(weights: Array) -> Array:
            """What the checks found, less what their chances led to expect."""
            is_hit = truth == rows.predicted[checked]
            found = [
                np.bincount(truth, each, rows.n_classes) for each in (weights * is_hit, weights)
            ]
            return np.asarray(found - self._counts(checked, weights, chances[checked]))

        # The chances ignore that classes differ, so the ratios are expanded about better counts.
        # These follow the checks fully on their own rows, and on the others as far as a class has
        # checks enough to be believed.
        inferred = surprise(reach)
        n_checks = len(checked) * np.maximum(counts[1], counts[1] + inferred[1])
        moved = surprise(rows.weights[checked]) + inferred * n_checks / (n_checks + ENOUGH_CHECKS)
        hits = np.maximum(counts[0] + moved[0], 0)
        totals = np.maximum(counts[1] + moved[1], hits)
        value, per_hit, per_row = self._ratios(hits, totals)

        def effects_of(some: Array, classes: Array) -> Array:
            return np.asarray(
                per_row[classes] + per_hit[classes] * (classes == rows.predicted[some])
            )

        sums = per_row.sum() + per_hit[rows.predicted]
        return _expansion(
            value + per_hit @ (counts[0] - hits) + per_row @ (counts[1] - totals),
            rows,
            effects_of,
            sums,
        )

    def _counts(self, some: Array | slice, weights: Array, chances: Array) -> Array:
        """(2, K): the expected weight of each class's hits, and of its true rows, among some."""
        rows = self._rows
        given = rows.given[some]
        predicted = rows.predicted[some]
        hits = np.bincount(predicted, weights * chances[:, PREDICTION], rows.n_classes)
        # OTHER is spread over all classes, and taken back from those that the row names.
        each = weights * chances[:, OTHER] / rows.n_others()[some].clip(1)
        on_label = (weights * chances[:, LABEL] - each) * (given != predicted)
        totals = hits + each.sum() - np.bincount(predicted, each, rows.n_classes)
        return np.stack([hits, totals + np.bincount(given, on_label, rows.n_classes)])

    def _ratios(self, hits: Array, totals: Array) -> tuple[float, Array, Array]:
        """The metric, and its derivatives by each class's hits and by its total."""
        if self._metric == "accuracy":
            return hits.sum(), np.ones(len(hits)), np.zeros(len(hits))
        totals = np.where(totals > _ROUNDING, totals, 0)
        of_totals = {"precision": 0, "f1": 0.5}.get(self._metric, 1)
        below = of_totals * totals + (1 - of_totals) * self._predictions
        counted = (
            totals if self._metric == "balanced_accuracy" else totals + self._predictions
        ) > 0
        if self._only_class_1:
            counted = np.array([False, True])
        inverse = np.divide(1, below, out=np.zeros(len(hits)), where=below > 0)
        per_hit = counted / counted.sum() * inverse
        return per_hit @ hits, per_hit, -of_totals * per_hit * hits * inverse
