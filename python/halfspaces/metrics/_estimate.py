"""Estimates a metric from a stratified sample of checks, with its interval.

Rows are put in cells by their stratum, by whether label and prediction agree, and by the predicted
class. A cell's checks give its unchecked rows their chances of each outcome, and so a first value.
What those chances miss, such as that rare classes fare worse, shows in the checks' residuals, whose
weighted sum is added. This is the difference estimator of survey sampling.

The interval is Clopper and Pearson's, carried over to several cells. Imagined checks are added,
which turn out badly for one end and well for the other. The end is then a quantile of the beta
distribution, or for a loss the gamma, that has the posterior's mean and variance.
"""

from typing import Any

import numpy as np
from scipy.special import betaincinv, gammaincinv

from halfspaces._input.targets import listed
from halfspaces._truth.tables import normalised, numbered_pairs, take_rows
from halfspaces._typing import Array
from halfspaces.metrics._formulas import (
    ENOUGH_CHECKS,
    LABEL,
    LOSSES,
    OTHER,
    PREDICTION,
    Expansion,
    Formula,
    MeanLoss,
    Ratios,
    Rows,
)
from halfspaces.metrics._sample import Sample
from halfspaces.metrics._scored_rows import ScoredRows

# Shared among the cells, as many as Agresti and Coull add. With one, a cell of few checks that
# happen to be alike looks too certain.
_IMAGINED_CHECKS = 2
_TAIL = 0.025
# A class is rare if the average one is predicted so many times as often.
_RARE_CLASS = 4


class Estimator:
    def __init__(self, scored: ScoredRows, sample: Sample, metric: str, pos_label: Any) -> None:
        positive = _positive(metric, pos_label, scored.classes)
        kept = scored.weights > 0
        labels = np.stack([scored.given, scored.predicted, scored.truth])[:, kept]
        given, predicted, truth = labels if positive is None else 1 * (labels == positive)
        # Even if labels and predictions name a single class, the truth may be another.
        n_classes = max(len(scored.classes), 2) if positive is None else 2
        weights = scored.weights[kept] / scored.weights.sum()
        self._rows = Rows(given, predicted, weights, n_classes)
        self._formula: Formula = Ratios(self._rows, metric, only_class_1=positive is not None)
        if scored.probabilities is not None:
            self._formula = MeanLoss(self._rows, metric, scored.probabilities[kept])
        self._is_loss = metric in LOSSES

        is_checked = sample.checked[kept]
        self._checked = np.flatnonzero(is_checked)
        self._truth = truth[is_checked]
        self._outcomes = self._rows.outcomes(self._checked, self._truth)
        is_class_mean = metric != "accuracy" and not self._is_loss
        self._cells = _cells(
            self._rows, sample.strata[kept], is_checked, is_class_mean=is_class_mean
        )
        self._open = weights * ~is_checked  # The weight whose true class is unknown.
        self._agrees = self._by_cell(given == predicted) > 0
        self._unchecked = self._by_cell(self._open)
        # A cell's checks count by their weights, which sum to their effective number.
        own = weights * is_checked
        scale = self._by_cell(own) / np.maximum(self._by_cell(own**2), 1e-300)
        self._counts = (own * scale[self._cells])[is_checked]
        self._seen = np.zeros((len(scale), 3))
        np.add.at(self._seen, (self._cells[is_checked], self._outcomes), self._counts)
        self._value, _, self._expansion = self._posterior(self._borrowed())

    def value(self) -> float:
        return self._value

    def limit(self, *, upper: bool) -> float:
        mean, variance, _ = self._posterior(self._imagined(upper=upper))
        level = 1 - _TAIL if upper else _TAIL
        room = mean if self._is_loss else mean * (1 - mean)
        if min(variance, room) < 1e-15:
            return mean
        if self._is_loss:
            return float(gammaincinv(mean**2 / variance, level) * variance / mean)
        size = max(room / variance - 1, 1e-3)
        return float(betaincinv(mean * size, (1 - mean) * size, level))

    def _borrowed(self) -> Array:
        """(cells, 3): a cell with no checks follows those of its kind, and the others get 0."""
        added = np.zeros(self._seen.shape)
        for agrees, guess in (True, [1.0, 0, 0]), (False, [1.0, 1, 0]):
            kind = self._agrees == agrees
            seen = self._seen[kind].sum(axis=0)
            added[kind & ~self._seen.any(axis=1)] = seen if seen.any() else guess
        return added

    def _imagined(self, *, upper: bool) -> Array:
        """(cells, 3): shared in proportion to how far one more check would move the score."""
        effects = np.column_stack(
            [self._by_cell(self._open * e) for e in self._expansion.effects.T]
        )
        # The worst outcome is a class that nobody named, where there is one.
        worst = np.where(self._agrees | (self._rows.n_classes > 2), OTHER, LABEL)
        span = np.abs(effects[:, PREDICTION] - effects[np.arange(len(worst)), worst])
        sizes = self._seen.sum(axis=1)
        # Any part of a check decides a cell that has none, so such a cell needs no share.
        moves = np.where(sizes > 0, span / (sizes + 1), 0) + 1e-15
        outcomes = np.where(upper != self._is_loss, PREDICTION, worst)
        return np.asarray(np.eye(3)[outcomes] * _IMAGINED_CHECKS * normalised(moves)[:, None])

    def _posterior(self, added: Array) -> tuple[float, float, Expansion]:
        """The metric's mean and variance, with (cells, 3) more checks of each outcome."""
        checked = self._checked
        cells = self._cells[checked]
        sizes = (self._seen + added).sum(axis=1)
        expected = take_rows((self._seen + added) / sizes[:, None], self._cells)
        # Imagined checks speak only for the unchecked rows.
        chances = expected.copy(order="F")
        chances[checked] = normalised(self._seen[cells])
        weights = self._rows.weights[checked]
        shares = self._counts / sizes[cells]  # Each check's part in its cell.
        reach = shares * self._unchecked[cells]
        expansion = self._formula.expand(chances, checked, self._truth, reach)

        found = expansion.effects_of(checked, self._truth)
        usual = np.sum(expected * expansion.effects, axis=1)
        centred = expansion.effects - usual[:, None]
        residuals = found - usual[checked]
        # An imagined check is a typical unchecked row of its cell.
        typical = np.column_stack([self._by_cell(self._open * each) for each in centred.T])
        typical /= np.maximum(self._unchecked, 1e-300)[:, None]
        parts = added / sizes[:, None]
        means = np.bincount(cells, shares * residuals, len(sizes)) + np.sum(parts * typical, axis=1)
        squares = np.bincount(cells, shares * residuals**2, len(sizes))
        spreads = np.maximum(squares + np.sum(parts * typical**2, axis=1) - means**2, 0)
        # As for a beta-binomial: the cell's mean is uncertain, and so is each row about that mean.
        factors = (self._unchecked**2 + sizes * self._by_cell(self._open**2)) / (sizes + 1)
        known = weights @ (found - np.sum(chances[checked] * expansion.effects[checked], axis=1))
        mean = expansion.value + known + self._unchecked @ means
        mean = float(np.clip(round(mean, 12), 0, self._formula.most))
        return mean, factors @ spreads, expansion

    def _by_cell(self, values: Array) -> Array:
        return np.bincount(self._cells, values)


def _cells(rows: Rows, strata: Array, is_checked: Array, *, is_class_mean: bool) -> Array:
    """A number for each row. Of many predicted classes, those with few checks share a cell."""
    coarse = 2 * strata + (rows.given == rows.predicted)
    fine = numbered_pairs(coarse, rows.predicted)
    is_alone = (np.bincount(fine, is_checked)[fine] >= ENOUGH_CHECKS) | (rows.n_classes == 2)
    if is_class_mean:
        # A rarely predicted class counts as much as any, and fares too differently to share a cell.
        sizes = np.bincount(rows.predicted)[rows.predicted]
        is_rare = sizes * rows.n_classes * _RARE_CLASS < len(sizes)
        coarse = np.where(is_rare, coarse.max() + 1 + fine, coarse)
    # What is left over would have no check, or too few, if only the best-checked cells left.
    left = np.bincount(coarse, is_checked & ~is_alone)[coarse]
    has_left = np.bincount(coarse, ~is_alone)[coarse] > 0
    is_alone &= ~has_left | (left > 0)
    return numbered_pairs(~is_alone, np.where(is_alone, fine.max() - fine, coarse))


def _positive(metric: str, pos_label: Any, classes: Array) -> int | None:
    """The class that is scored against the rest, if any."""
    if metric in LOSSES and pos_label is not None:
        raise ValueError(f"{metric} is of all classes and takes no pos_label; got {pos_label!r}")
    if metric not in ("precision", "recall", "f1") or (pos_label is None and len(classes) > 2):
        return None
    wanted = 1 if pos_label is None else pos_label
    if wanted not in classes.tolist():
        raise ValueError(f"pos_label must be one of {listed(classes)}; got {pos_label!r}")
    return int(classes.tolist().index(wanted))
