"""Judges candidate models on rows, and gives each its share in the result."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from halfspaces._legacy import statistics
from halfspaces._legacy.protocol import Models, Statistic, TrainingRows
from halfspaces._typing import Array

GLANCE_ROWS = 4096  # Enough to estimate a number or two.
FULL_ROWS = 100_000  # More would change the choice only among equally good candidates.

# Candidates, and the rows on which to judge them.
Trial = tuple[Models, TrainingRows]


@dataclass(frozen=True)
class Verdict:
    shares: Array
    errors: Array


def total(trials: list[Trial], statistic: Statistic, enough: int = GLANCE_ROWS) -> Array:
    sums = [rows.total(models, statistic, enough // len(trials)) for models, rows in trials]
    result: Array = np.sum(sums, axis=0)
    return result


def spreads(trials: list[Trial]) -> Array:
    return statistics.score_spread(total(trials, statistics.score_moments))


def error_rates(trials: list[Trial]) -> Array:
    sums = total(trials, statistics.margin_sums, FULL_ROWS)
    rates: Array = sums[1] / sums[0]
    return rates


def judge(trials: list[Trial], eligible: Array, n_rows: int, *, open_contest: bool) -> Verdict:
    """The plain error is too noisy to choose by, so it is smoothed, less so as rows grow."""
    sums = total(trials, statistics.margin_sums)
    errors, width = sums[1] / sums[0], n_rows ** (-1 / 3)
    least, grain = errors[eligible].min(), 1 / min(n_rows, GLANCE_ROWS)
    standard_error = np.sqrt((least + grain) * grain)
    # Smoothing may not excuse a candidate that errs far more often than another.
    eligible = eligible & (errors <= (1 if open_contest else 4) * least + 3 * standard_error)
    if not open_contest:
        # Among the similar lanes of a ladder more smoothing pays, as it prefers the wider margin,
        # but not so much that it drowns the few errors of nearly separable rows.
        width = np.clip(15 * least, width / 2, 4 * width)
        outsiders = errors < 0.8 * least - 2 * standard_error
        eligible = outsiders if outsiders.any() else eligible
    # Under heavy tails the rows crowd near the boundary, well within a deviation of it. That shows
    # in the geometric mean of the margins, which for a normal score is 0.53 deviations or more.
    scales = spreads(trials)
    scales *= np.minimum(np.exp(sums[2] / sums[0]) / scales / 0.42, 1) ** 2
    moments = total(trials, partial(statistics.loss_moments, width * scales), FULL_ROWS)
    return Verdict(statistics.shares(moments, eligible), statistics.mean_losses(moments)[1])


def borrow_from_logistic(trial: Trial, verdict: Verdict, sigmas: Array, n_rows: int) -> Array:
    """Shares moved up to half way to the last candidate, the logistic lane.

    Where classes overlap and labels are clean, that lane is the less noisy estimate; under attack
    it is biased. As in Stein's estimator, the move is about as long as the sampling error, so it
    fades as rows grow, as errors vanish, and where the two models disagree.
    """
    (candidates, rows), shares = trial, verdict.shares
    logistic = np.eye(len(shares))[-1]
    pair = Models.join([candidates.mix(shares), candidates.mix(shares - logistic)])
    moments = total([(pair, rows)], statistics.score_moments)
    gap = moments[2, 1, 0] / moments[0, 1, 0] / statistics.score_spread(moments)[0] ** 2
    chosen = shares > 0
    # A narrower loss pins the boundary more tightly; the constants were set by experiment.
    sampling_error = 3 * (4 * shares[chosen] @ sigmas[chosen]) ** 2 * rows.frame.energy / n_rows
    move = min(0.5, sampling_error / max(gap, 1e-12)) * min(1, verdict.errors[chosen].min() / 0.06)
    blend: Array = (1 - move) * shares + move * logistic
    return blend
