"""Turns scores into probabilities of the true class, from labels that may be wrong.

The model: the true class follows softmax(slope * scores), and the label is then replaced by
another class with probability `noise`. Without the second step, wrong labels would flatten the
probabilities. Both numbers come from a grid, so one pass over the scores is enough.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import log_softmax

from halfspaces._legacy import contest
from halfspaces._legacy.statistics import margins, score_moments, sigmoid
from halfspaces._typing import Array

_SLOPES = 2.0 ** np.arange(-4, 7.1, 0.5)  # Per standard deviation of the score.
# As shares of the noise at which labels say nothing.
_NOISES = np.array([0, 0.004, 0.015, 0.04, 0.08, 0.13, 0.2, 0.28, 0.38, 0.48, 0.6, 0.75])
_NEWTON_STEPS = 8


@dataclass(frozen=True)
class Calibration:
    slope: float
    noise: float
    log_likelihood: float  # Per row.


def label_probabilities(scores: Array, codes: Array) -> Array:
    """(K, rows): the softmax probability of each row's label."""
    if scores.shape[1] == 1:
        return sigmoid(margins(scores, codes))
    limit = 80 if scores.dtype == np.float32 else 700
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -limit))
    probabilities: Array = odds[:, codes, np.arange(len(codes))] / odds.sum(axis=1)
    return probabilities


def _log_likelihoods(spread: float, scores: Array, codes: Array, weights: Array) -> Array:
    """The sums over rows for the first model, on the grid (slopes, noises); then the weight."""
    chance = 1 / max(scores.shape[1], 2)
    weights, noises = weights.astype(np.float32), _NOISES.astype(np.float32)[:, None]
    table = np.empty((len(_SLOPES), len(_NOISES)))
    for row, slope in zip(table, _SLOPES, strict=True):
        (clean,) = label_probabilities(scores[:1] * np.float32(slope / spread), codes)
        row[:] = np.log(clean * (1 - noises) + (noises * chance + np.float32(1e-7))) @ weights
    return np.vstack([table, np.full(len(_NOISES), weights.sum())])


def calibrate(trials: list[contest.Trial], n_classes: int, memorised: float) -> Calibration:
    """`memorised` counts the parameters that were fitted to the very rows of the trials."""
    spread = float(contest.spreads(trials)[0])
    sums = contest.total(trials, partial(_log_likelihoods, spread))
    table, rows = sums[:-1], sums[-1, 0]
    # Where the signal is weak, a steep slope with much noise fits as well as a gentle one with
    # none, and better on rows that the fit has sharpened its boundary to. So noise must earn its
    # place. The prior on the slope keeps it finite on separable rows.
    doubt = (_NOISES > 0) * (2 + 10 * _NOISES + min(memorised, rows / 50) / 2)
    posterior = table - 0.005 * _SLOPES[:, None] ** 2
    log_slopes, heights = np.array([_peak(np.log2(_SLOPES), column) for column in posterior.T]).T
    noise, height = 0.0, heights[0]
    if (heights - doubt).argmax() > 0:
        noise, height = _peak(_NOISES, heights)
    slope = 2 ** np.interp(noise, _NOISES, log_slopes) / spread
    return Calibration(float(slope), noise * (1 - 1 / n_classes), float(height / rows))


def fit_offsets(trials: list[contest.Trial], heads: int) -> tuple[Array, Calibration]:
    """What to add to each head's score, and the slope, if all labels are taken as right.

    This is Newton's method on a logistic regression of the labels on the scores.
    """
    total, first, _ = contest.total(trials, score_moments)[:, 0]
    centre, spread = first / total, float(contest.spreads(trials)[0])
    line = np.zeros(1 + heads)  # The slope, then the offsets, for standardised scores.
    for _ in range(_NEWTON_STEPS):
        statistic = partial(_newton_sums, line, centre, spread)
        sums = contest.total(trials, statistic, contest.FULL_ROWS)
        (likelihood, weight), gradient, hessian = sums[0, :2], sums[1], sums[2:]
        step = np.linalg.solve(hessian + 0.01 * np.eye(len(line)), gradient - 0.01 * line)
        line += step / max(1, np.abs(step).max() / 2)
    slope = max(line[0], _SLOPES[0]) / spread
    return line[1:] / slope - centre, Calibration(float(slope), 0.0, float(likelihood / weight))


def _newton_sums(
    line: Array, centre: Array, spread: float, scores: Array, codes: Array, weights: Array
) -> Array:
    """Rows: the log-likelihood and the weight; its gradient in `line`; minus its Hessian."""
    heads = scores.shape[1]
    z = np.clip((scores[0] - centre[:, None]) / spread, -30, 30)
    logits = line[0] * z + line[1:, None]
    if heads == 1:  # The other class has score 0, and no offset.
        z, logits = (np.vstack([np.zeros(len(codes)), values]) for values in (z, logits))
    logs = log_softmax(logits, axis=0)
    p, own = np.exp(logs), np.arange(len(z))[:, None] == codes
    z = z - np.sum(p * z, axis=0)
    weighted = (p * weights)[-heads:]
    sums = np.zeros((3 + heads, 1 + heads))
    sums[0, :2] = np.sum(logs * own, axis=0) @ weights, weights.sum()
    sums[1] = np.r_[np.sum(z * own, axis=0) @ weights, (own - p)[-heads:] @ weights]
    sums[2, 0] = np.sum(p * z**2, axis=0) @ weights
    sums[2, 1:] = sums[3:, 0] = np.sum(weighted * z[-heads:], axis=1)
    sums[3:, 1:] = np.diag(weighted.sum(axis=1)) - weighted @ p[-heads:].T
    return sums


def _peak(x: Array, y: Array) -> tuple[float, float]:
    """The top of the parabola through the highest point and its neighbours."""
    top = int(y.argmax())
    if top in (0, len(x) - 1):
        return float(x[top]), float(y[top])
    (x0, x1, x2), (y0, y1, y2) = x[top - 1 : top + 2], y[top - 1 : top + 2]
    left, right = (y1 - y0) / (x1 - x0), (y2 - y1) / (x2 - x1)
    curvature = (right - left) / (x2 - x0)  # Negative, since y0 < y1 >= y2.
    best = (x0 + x1) / 2 - left / (2 * curvature)
    return float(best), float(y0 + (best - x0) * (left + curvature * (best - x1)))
