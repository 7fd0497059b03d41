"""Turns scores into probabilities of the true class, from labels that may be wrong.

The model: the true class follows softmax(slope * scores), and the label is then replaced by
another class with probability `noise`. Without the second step, wrong labels would flatten the
probabilities. Both numbers come from a grid, so one pass over the scores is enough.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize

from halfspaces._recipe import contest
from halfspaces._recipe.statistics import margins, score_moments
from halfspaces._typing import Array

_SLOPES = 2.0 ** np.arange(-4, 7.1, 0.5)  # Per standard deviation of the score.
# As shares of the noise at which labels say nothing.
_NOISES = np.array([0, 0.004, 0.015, 0.04, 0.08, 0.13, 0.2, 0.28, 0.38, 0.48, 0.6, 0.75])


@dataclass(frozen=True)
class Calibration:
    slope: float
    noise: float


def label_probabilities(scores: Array, codes: Array) -> Array:
    """(K, rows): the softmax probability of each row's label."""
    limit = 80 if scores.dtype == np.float32 else 700
    if scores.shape[1] == 1:
        logistic: Array = 1 / (1 + np.exp(np.clip(-margins(scores, codes), -limit, limit)))
        return logistic
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -limit))
    probabilities: Array = odds[:, codes, np.arange(len(codes))] / odds.sum(axis=1)
    return probabilities


def _log_likelihoods(spread: float, scores: Array, codes: Array, weights: Array) -> Array:
    """The sums over rows for the first model, on the grid (slopes, noises)."""
    chance = 1 / max(scores.shape[1], 2)
    weights, noises = weights.astype(np.float32), _NOISES.astype(np.float32)[:, None]
    table = np.empty((len(_SLOPES), len(_NOISES)))
    for row, slope in zip(table, _SLOPES, strict=True):
        (clean,) = label_probabilities(scores[:1] * np.float32(slope / spread), codes)
        row[:] = np.log(clean * (1 - noises) + (noises * chance + np.float32(1e-7))) @ weights
    return table


def calibrate(trials: list[contest.Trial], n_classes: int) -> Calibration:
    spread = float(contest.spreads(trials)[0])
    table = contest.total(trials, partial(_log_likelihoods, spread))
    # The prior keeps the slope finite on separable rows, and asks for evidence of any noise.
    posterior = table - 0.005 * _SLOPES[:, None] ** 2 - 2.0 * (_NOISES > 0)
    peaks = [_peak(np.log2(_SLOPES), column) for column in posterior.T]
    log_slopes, heights = np.array(peaks).T
    noise = _peak(_NOISES, heights)[0]
    slope = 2 ** np.interp(noise, _NOISES, log_slopes) / spread
    return Calibration(float(slope), noise * (1 - 1 / n_classes))


def fit_offset(trials: list[contest.Trial]) -> float:
    """What to add to the score of a two-class model so that 0 means even odds."""
    total, first, _ = contest.total(trials, score_moments)[:, 0, 0]
    mean, spread = first / total, float(contest.spreads(trials)[0])
    bins = np.linspace(-8, 8, 257)

    def histogram(scores: Array, codes: Array, weights: Array) -> Array:
        places = np.clip(np.rint(16 * (scores[0, 0] - mean) / spread) + 128, 0, 256).astype(int)
        return np.bincount(2 * places + codes, weights, 2 * len(bins)).reshape(-1, 2)

    counts = contest.total(trials, histogram, contest.FULL_ROWS)

    def loss(line: Array) -> float:
        logits = line[0] * bins + line[1]
        return float(np.sum(counts * np.logaddexp(0, np.c_[logits, -logits])) / counts.sum())

    bounds = [(_SLOPES[0], _SLOPES[-1]), (-50, 50)]
    slope, intercept = minimize(loss, [1.0, 0.0], method="L-BFGS-B", bounds=bounds).x
    return float(spread * intercept / slope - mean)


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
