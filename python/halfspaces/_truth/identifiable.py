"""How far the labels alone can be believed about their own errors."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, rel_entr, xlogy

from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import PROBABILITY_FLOOR, SIGNIFICANT_NATS, Chances, Evidence
from halfspaces._truth.sampling import SAMPLE_ROWS, uniform_sample
from halfspaces._truth.tables import counted_noise, likeliest, one_hot, take_rows
from halfspaces._typing import Array

# Overlap between classes is believed with this many rows of the second largest class for each
# column, which is a usual rule for a logistic fit that needs no shrinkage.
_AMPLE_ROWS_PER_COLUMN = 50
# The least odds of a wrong label where the noise matrix cannot be trusted: with no rows to a
# column, and with ample rows. Without them, most systematic errors pass for overlap.
_HIDDEN_ERROR_ODDS = (0.95, 0.5)
# Hidden errors flatten the scores, and this power undoes that. Clean tables look noisier without.
_SHARPENING = 1.5
# Trust in the noise matrix rises from 0 to 1 as it explains these shares of the contradicted
# labels. Otherwise hidden errors would be added to random flips that it has already counted.
_EXPLAINED_RANGE = (0.5, 0.75)
# The likelihood gain asked of the scores is kept within these shares of the labels' entropy.
# Otherwise a small table could never pass, and a huge one would pass on a useless signal.
_SIGNAL_RANGE = (0.01, 0.25)
_PROJECTIONS = 16  # The random directions along which lack of fit is sought.


def predicts_labels(evidence: Evidence) -> bool:
    """Whether the scores give the labels a clearly higher likelihood than their shares do."""
    shares = evidence.shares

    def gains(rows: Array) -> Array:
        codes = evidence.codes[rows]
        chances = np.sum(evidence.probabilities(rows) * take_rows(evidence.noise.T, codes), axis=1)
        ratios = chances / np.maximum(shares[codes], 1e-300)
        return np.asarray(np.log(ratios + PROBABILITY_FLOOR * (1 - ratios)))

    sample = evidence.sample
    gain = np.average(evidence.for_rows(gains, sample.rows), weights=sample.weights)
    entropy = -xlogy(shares, shares).sum()
    by_chance = SIGNIFICANT_NATS / np.count_nonzero(evidence.weights > 0)
    return bool(gain > np.clip(by_chance, *np.multiply(entropy, _SIGNAL_RANGE)))


def have_other_shares(codes: Array, shares: Array) -> bool:
    """Whether these classes or labels are no random draws with those shares, by a G-test."""
    counts = np.bincount(codes, minlength=len(shares))
    statistic = 2 * rel_entr(counts, len(codes) * shares).sum()
    return bool(chdtrc(len(shares) - 1, statistic) < np.exp(-SIGNIFICANT_NATS))


def from_labels_alone(evidence: Evidence, directions: Directions | None) -> Chances:
    """The chances of the true classes, without checks.

    The likelihood tells noise from overlap only through the shape of the logistic curve. That can
    be believed if there are rows enough to pin the model down, and they show no lack of fit.
    Otherwise a label that the model contradicts may as well be an error as be overlap, unless
    the noise matrix already explains most such labels. Hard predictions trace no curve at all, so
    their noise is counted from the labels that they contradict.
    """
    if evidence.noise_source == "stated":
        return evidence.posterior
    if not predicts_labels(evidence):
        return replace(evidence, noise=np.eye(len(evidence.noise))).posterior
    if evidence.is_hard and trust_in_noise_matrix(evidence) < 1:
        predicted = one_hot(likeliest(evidence.logs), len(evidence.noise)).astype(np.float32)
        noise = counted_noise(predicted, evidence.codes, evidence.weights)
        counted = replace(evidence, noise=noise)
        return lambda rows: counted.posterior(rows, min(_HIDDEN_ERROR_ODDS), _SHARPENING)
    if evidence.noise_source == "estimated":
        return evidence.posterior
    rows_per_column = 0.0
    trust = trust_in_noise_matrix(evidence)
    if trust < 1 and directions is not None:
        counts = np.bincount(evidence.codes[evidence.weights > 0])
        rows_per_column = np.sort(counts)[-2] / directions.X.shape[1]
        if rows_per_column >= _AMPLE_ROWS_PER_COLUMN:
            # Trust falls gradually, so that a result near the threshold does not swing the audit.
            excess = _lack_of_fit(evidence, directions) / SIGNIFICANT_NATS - 1
            trust = max(trust, float(np.clip(1 - excess, 0, 1)))
    if trust == 1:
        return evidence.posterior
    # The more rows there are to a column, the likelier a contradicted label is to be mere overlap.
    ampleness = np.log1p(rows_per_column) / np.log(_AMPLE_ROWS_PER_COLUMN)
    odds = float(np.interp(ampleness, [0, 1], _HIDDEN_ERROR_ODDS))
    if trust == 0:
        return lambda rows: evidence.posterior(rows, odds, _SHARPENING)
    return lambda rows: (
        trust * evidence.posterior(rows) + (1 - trust) * evidence.posterior(rows, odds, _SHARPENING)
    )


def trust_in_noise_matrix(evidence: Evidence) -> float:
    """From 0 to 1: how fully the noise matrix explains the labels that the scores contradict."""
    explained = evidence.visible_errors / (evidence.contradicted + 1e-9 / len(evidence.codes))
    return float(np.interp(explained, _EXPLAINED_RANGE, [0, 1]))


def _lack_of_fit(evidence: Evidence, directions: Directions) -> float:
    """-log p of a score test for a curved boundary.

    It asks whether the commonest label's residuals follow the squares of random projections.
    """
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
