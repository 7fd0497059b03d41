"""How far the labels alone can be believed about their own errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, xlogy

from halfspaces._truth import tuning
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import Evidence, Rows, sample_rows
from halfspaces._typing import Array

_PROJECTIONS = 16
_LARGEST_SAMPLE = 50_000


def predicts_labels(evidence: Evidence) -> bool:
    """Whether the scores give the labels a clearly higher likelihood than their shares do."""
    weights, shares, codes = evidence.weights, evidence.shares, evidence.codes
    chance = evidence.for_all(
        lambda rows: np.sum(evidence.probabilities(rows) * evidence.noise.T[codes[rows]], axis=1)
    )
    entropy = -xlogy(shares, shares).sum()
    ratios = chance / np.maximum(shares[codes], 1e-300)
    gain = np.average(np.log(ratios + tuning.LEAST_CHANCE * (1 - ratios)), weights=weights)
    by_chance = tuning.SIGNIFICANT_NATS / np.count_nonzero(weights)
    return bool(gain > np.clip(by_chance, *np.multiply(entropy, tuning.SIGNAL_RANGE)))


def from_labels_alone(evidence: Evidence, directions: Directions | None) -> Callable[[Rows], Array]:
    """From rows to the chances of their true classes.

    The likelihood tells noise from overlap only through the shape of the logistic curve. That can
    be believed if there are rows enough to pin the model down, and they show no lack of fit.
    Otherwise a label that the model contradicts may as well be an error as be overlap, unless
    the noise matrix already explains most such labels.
    """
    if evidence.belief == "stated":
        return evidence.posterior
    if not predicts_labels(evidence):
        return replace(evidence, noise=np.eye(len(evidence.noise))).posterior
    if evidence.belief == "estimated":
        return evidence.posterior
    rows_per_column = 0.0
    belief = belief_in_matrix(evidence)
    if directions is not None:
        counts = np.bincount(evidence.codes[evidence.weights > 0])
        rows_per_column = np.sort(counts)[-2] / directions.X.shape[1]
        if rows_per_column >= tuning.ROWS_PER_COLUMN:
            # It fades, so that a result near the threshold does not swing the whole list.
            excess = _lack_of_fit(evidence, directions) / tuning.SIGNIFICANT_NATS - 1
            belief = max(belief, float(np.clip(1 - excess, 0, 1)))
    if belief == 1:
        return evidence.posterior
    # The more rows there are to a column, the likelier a contradicted label is to be mere overlap.
    plenty = np.log1p(rows_per_column) / np.log(tuning.ROWS_PER_COLUMN)
    odds = float(np.interp(plenty, [0, 1], tuning.HIDDEN_NOISE))
    return lambda rows: (
        belief * evidence.posterior(rows)
        + (1 - belief) * evidence.posterior(rows, odds, tuning.SHARPENING)
    )


def belief_in_matrix(evidence: Evidence) -> float:
    """From 0 to 1: how fully the noise matrix explains the labels that the scores contradict."""
    contradicted = evidence.weights @ (evidence.own(evidence.logs) < 0)
    right = evidence.for_all(lambda rows: evidence.own(evidence.posterior(rows), rows))
    explained = evidence.weights @ (1 - right) / (contradicted + 1e-9)
    return float(np.interp(explained, tuning.EXPLAINED_RANGE, [0, 1]))


def _lack_of_fit(evidence: Evidence, directions: Directions) -> float:
    """In nats, by a score test: do the commonest label's residuals follow squared projections?"""
    rng = np.random.default_rng(0)  # The same test, whatever the caller's seed.
    rows = sample_rows(evidence.weights, _LARGEST_SAMPLE)
    label = evidence.shares.argmax()
    expected = evidence.for_all(
        lambda part: evidence.probabilities(part) @ evidence.noise[:, label]
    )
    residuals = (((evidence.codes == label) - expected) * evidence.weights)[rows]
    axes = rng.standard_normal((directions.X.shape[1], _PROJECTIONS))
    squares = directions.times(axes, rows).astype(np.float64) ** 2
    terms = residuals[:, None] * (squares - squares.mean(axis=0))
    # The statistic is the explained sum of squares in a regression of ones on the terms.
    coefficients, _, rank, _ = np.linalg.lstsq(terms, np.ones(len(rows)), rcond=1e-5)
    level = chdtrc(max(rank, 1), terms.sum(axis=0) @ coefficients)
    return float(-np.log(level + 1e-300))
