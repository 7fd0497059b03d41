"""How far the labels alone can be believed about their own errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, xlogy

from halfspaces._truth import tuning
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.sampling import SAMPLE_ROWS, uniform_sample
from halfspaces._truth.tables import Rows, take_rows
from halfspaces._typing import Array

_PROJECTIONS = 16


def predicts_labels(evidence: Evidence) -> bool:
    """Whether the scores give the labels a clearly higher likelihood than their shares do."""
    shares = evidence.shares

    def gains(rows: Array) -> Array:
        codes = evidence.codes[rows]
        chances = np.sum(evidence.probabilities(rows) * take_rows(evidence.noise.T, codes), axis=1)
        ratios = chances / np.maximum(shares[codes], 1e-300)
        return np.asarray(np.log(ratios + tuning.LEAST_CHANCE * (1 - ratios)))

    sample = evidence.sample
    gain = np.average(evidence.for_rows(gains, sample.rows), weights=sample.weights)
    entropy = -xlogy(shares, shares).sum()
    by_chance = tuning.SIGNIFICANT_NATS / np.count_nonzero(evidence.weights > 0)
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
    if belief < 1 and directions is not None:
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
    if belief == 0:
        return lambda rows: evidence.posterior(rows, odds, tuning.SHARPENING)
    return lambda rows: (
        belief * evidence.posterior(rows)
        + (1 - belief) * evidence.posterior(rows, odds, tuning.SHARPENING)
    )


def belief_in_matrix(evidence: Evidence) -> float:
    """From 0 to 1: how fully the noise matrix explains the labels that the scores contradict."""
    explained = evidence.visible_errors / (evidence.contradicted + 1e-9 / len(evidence.codes))
    return float(np.interp(explained, tuning.EXPLAINED_RANGE, [0, 1]))


def _lack_of_fit(evidence: Evidence, directions: Directions) -> float:
    """In nats, by a score test: do the commonest label's residuals follow squared projections?"""
    rng = np.random.default_rng(0)  # The same test, whatever the caller's seed.
    rows = uniform_sample(evidence.weights, SAMPLE_ROWS)
    label = evidence.shares.argmax()
    expected = evidence.for_rows(
        lambda part: evidence.probabilities(part) @ evidence.noise[:, label], rows
    )
    residuals = ((evidence.codes[rows] == label) - expected) * evidence.weights[rows]
    axes = rng.standard_normal((directions.X.shape[1], _PROJECTIONS))
    squares = directions.times(axes, rows).astype(np.float64) ** 2
    terms = residuals[:, None] * (squares - squares.mean(axis=0))
    # The statistic is the explained sum of squares in a regression of ones on the terms.
    coefficients, _, rank, _ = np.linalg.lstsq(terms, np.ones(len(rows)), rcond=1e-5)
    level = chdtrc(max(rank, 1), terms.sum(axis=0) @ coefficients)
    return float(-np.log(level + 1e-300))
