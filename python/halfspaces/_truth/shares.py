"""Known class shares: each class's log-odds are shifted until its mean probability is its share.

For probabilities p, the shifts b minimise the convex function  mean log(p · exp b) - shares · b,
whose gradient is the mean shifted probability less the shares.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import ABSENT, Fit
from halfspaces._input.features import linear_scores
from halfspaces._input.targets import check_two_or_more_weighted
from halfspaces._truth import tuning
from halfspaces._truth.evidence import Evidence, counted_noise, normalised
from halfspaces._truth.scores import check_memory, noise_between, relative_weights
from halfspaces._typing import Array

# A probability of 0 is read as the first, so that shifts within the second can reach any shares.
_TINY, _WIDEST_SHIFT = 1e-30, 100


def shifted(chances: Array, weights: Array, shares: Array) -> Array:
    """(n, K) chances whose weighted mean is `shares`."""
    return normalised((chances + _TINY) * np.exp(_shifts(chances, weights, shares)))


def evidence_with_shares(evidence: Evidence, shares: Array) -> Evidence:
    """Checks start from this, so that they need not find out again what the shares have said."""
    codes, weights = evidence.codes, evidence.weights
    truth = shifted(evidence.for_all(evidence.posterior), weights, shares)
    scores = evidence.logs + _shifts(evidence.for_all(evidence.probabilities), weights, shares)
    noise = evidence.noise if evidence.belief == "stated" else counted_noise(truth, codes, weights)
    return replace(Evidence.of(codes, weights, scores, noise), belief=evidence.belief)


def _shifts(chances: Array, weights: Array, shares: Array) -> Array:
    chances, parts = chances + _TINY, weights / weights.sum()
    ridge = 1 / (tuning.SHIFT_VARIANCE * np.count_nonzero(weights))

    def objective(shifts: Array) -> tuple[float, Array]:
        sums = chances @ np.exp(shifts)
        value = parts @ np.log(sums) - shares @ shifts + ridge * shifts @ shifts / 2
        return value, (parts / sums) @ chances * np.exp(shifts) - shares + ridge * shifts

    bounds = [(-_WIDEST_SHIFT, _WIDEST_SHIFT)] * len(shares)
    options: Any = {"ftol": 0, "gtol": ridge / 100}
    start = np.zeros(len(shares))
    return np.asarray(minimize(objective, start, jac=True, bounds=bounds, options=options).x)


def with_shares(fit: Fit, data: Labelled, shares: Array, factors: Array) -> Fit:
    """From a fit without class weights. `factors` then multiply the odds of their classes."""
    check_two_or_more_weighted(int(np.count_nonzero(factors)))
    check_memory(len(data.codes), data.n_classes, audits=2)
    weights = relative_weights(data.weights, len(data.codes))
    scores = linear_scores(data.X, fit.coef, fit.intercept)
    if data.n_classes == 2:
        scores = np.column_stack([np.zeros_like(scores), scores])
    evidence = Evidence.of(data.codes, weights, scores, fit.noise.dense())
    shifts = _shifts(evidence.for_all(evidence.probabilities), weights, shares)
    shifts += np.log(factors, out=np.full(len(factors), ABSENT), where=factors > 0)
    shifts -= shifts.max()
    return replace(
        fit,
        intercept=fit.intercept + (np.diff(shifts) if data.n_classes == 2 else shifts),
        noise=noise_between(shifted(evidence.for_all(evidence.posterior), weights, shares), data),
        is_constant=bool(np.ptp((scores + shifts).argmax(axis=1)[weights > 0]) == 0),
    )
