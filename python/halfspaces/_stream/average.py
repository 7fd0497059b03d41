"""The mean of an earlier `fit` and the stream after it, each weighted by its number of rows."""

import math

import numpy as np
import scipy
from scipy.special import expit, logsumexp

from halfspaces._fit.result import ABSENT
from halfspaces._input.features import linear_scores
from halfspaces._stream.linear import Scores, per_class
from halfspaces._stream.reservoir import Batch
from halfspaces._typing import Array

# Log-odds this low stand for a chance of 0.
_NEVER = 50.0


def averaged(earlier: Scores, own: Scores, share: float, rows: Batch) -> Scores:
    """`share` is that of the earlier model, and `rows` stand for the stream.

    A model is as steep as its labels are clean, and a steep one would drown a flat one. So the
    boundaries are averaged at equal steepness, and the steepness has a geometric mean of its own.
    """
    is_binary = len(own.intercept) == 1
    old = _with_intercepts(earlier)
    new = _with_intercepts(own)
    old_knows = old[:, -1] != ABSENT
    new_knows = new[:, -1] != ABSENT
    if not new.any():  # A stream of one class has no boundary.
        new_knows = np.bincount(rows.codes, minlength=len(new)) > 0
    both = old_knows & new_knows
    old = _centred(old, both if both.any() else old_knows)
    new = _centred(new, both if both.any() else new_knows)

    old_steepness = _steepness(old[old_knows], rows)
    new_steepness = _steepness(new[new_knows], rows)
    if both.sum() >= 2:
        old_steepness = _steepness(old[both], rows)
        new_steepness = _steepness(new[both], rows)
    elif new_knows.sum() < 2:
        new_steepness = old_steepness
    steepness = old_steepness**share * new_steepness ** (1 - share)
    # A class that only one of them knows has that one's score.
    old_shares = np.where(both, share, old_knows)[:, None]
    mean = steepness * (old_shares * old / old_steepness + (1 - old_shares) * new / new_steepness)
    known = old_knows | new_knows
    missing = old_knows & ~new_knows
    if missing.any():
        scores = _scores(mean, rows)
        odds = logsumexp(scores[:, missing], axis=1) - logsumexp(scores[:, new_knows], axis=1)
        earlier_weight = share * missing.sum() / old_knows.sum()
        mean[missing, -1] += _fading(odds, rows.weights, 1 - share, earlier_weight, steepness)
    mean[~known] = 0
    mean[~known, -1] = ABSENT
    if is_binary:
        mean = np.diff(mean, axis=0)
    return Scores(mean[:, :-1], mean[:, -1])


def _with_intercepts(model: Scores) -> Array:
    """A row for each class, whose last entry is the intercept."""
    return per_class(np.column_stack([model.coef, model.intercept]))


def _centred(model: Array, classes: Array) -> Array:
    """Adding the same to every class's score changes nothing, so these get a mean of 0."""
    centred: Array = model - model[classes].mean(axis=0)
    return centred


def _scores(model: Array, rows: Batch) -> Array:
    scores = linear_scores(rows.X, np.ascontiguousarray(model[:, :-1]), model[:, -1])
    return scores.astype(float, copy=False)


def _steepness(model: Array, rows: Batch) -> float:
    """The usual gap between a row's highest and lowest scores. At least 1, for a flat model."""
    return max(float(np.median(np.ptp(_scores(model, rows), axis=1))), 1.0)


def _fading(
    odds: Array, weights: Array, stream_weight: float, earlier_weight: float, steepness: float
) -> float:
    """The offset of classes that the stream lacks, given their log-odds on its rows.

    Lowering it wins the stream's rows from those classes, and loses their own earlier rows, whose
    margins are taken to be exponential. At the best offset the two balance.
    """

    def excess(offset: float) -> float:
        wrongly_given = np.average(expit(odds + offset), weights=weights)
        lost = -math.expm1(offset / steepness)
        return float(stream_weight * wrongly_given - earlier_weight * lost)

    lowest = -max(odds.max(), 0) - _NEVER
    return (
        lowest
        if excess(lowest) >= 0
        else float(scipy.optimize.brentq(excess, lowest, 0, disp=False))
    )
