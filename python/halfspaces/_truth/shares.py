"""Known class shares: each class's log-odds are shifted until its mean probability is its share.

For probabilities p, the shifts b minimise the convex function  mean log(p · exp b) - shares · b,
whose gradient is the mean shifted probability less the shares.
"""

from dataclasses import replace

import numpy as np

from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import ABSENT, Fit
from halfspaces._input.features import linear_scores
from halfspaces._input.targets import check_two_or_more_weighted
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.scores import check_memory, noise_between, relative_weights
from halfspaces._truth.tables import blocks, counted_noise, likeliest, normalised
from halfspaces._typing import Array

# The prior variance of a shift, in squared nats. Without it, a share that is off by one row drives
# the boundary across the whole gap between classes that lie apart.
_SHIFT_VARIANCE = 10
_TRACE = 1e-30  # Added to each, so that a finite shift can reach any shares.
_TOLERANCE = 1e-3  # In nats. Newton's error after a step is of the order of the step's square.
_MOST_STEPS = 500  # Only a guard against an endless loop.


def shift(chances: Array, weights: Array, shares: Array) -> None:
    """Gives (n, K) chances the weighted mean `shares`."""
    factors = np.exp(_shifts(chances, weights, shares))
    for part in blocks(*chances.shape):
        chances[part] = normalised(chances[part] * factors)


def evidence_with_shares(evidence: Evidence, shares: Array) -> Evidence:
    """The evidence, shifted to the shares, so that checks need not learn the class sizes again."""
    codes = evidence.codes
    weights = evidence.weights
    truth = evidence.for_all(evidence.posterior)
    shift(truth, weights, shares)
    scores = evidence.logs + _shifts(evidence.for_all(evidence.probabilities), weights, shares)
    noise = (
        evidence.noise
        if evidence.noise_source == "stated"
        else counted_noise(truth, codes, weights)
    )
    shifted = Evidence.of(codes, weights, scores, noise, evidence.noise_source, evidence.threads)
    plain = evidence.plain and evidence_with_shares(evidence.plain, shares)
    return replace(shifted, is_hard=evidence.is_hard, has_known_shares=True, plain=plain)


def _shifts(chances: Array, weights: Array, shares: Array) -> Array:
    """b, by Newton's method on all rows. Where classes lie apart, a sample would miss b by far.

    A step whose entries span δ is shortened to span log(1 + δ). That always lowers the objective,
    by the self-concordance bound of Bach (2010), so no line search is needed.
    The chances get their floor in place.
    """
    chances += _TRACE
    n_classes = len(shares)
    roots = np.sqrt(weights / weights.sum())
    ridge = 1 / (_SHIFT_VARIANCE * np.count_nonzero(weights > 0))
    shifts = np.zeros(n_classes)
    for _ in range(_MOST_STEPS):
        factors = np.exp(shifts - shifts.max())
        products = np.zeros((n_classes, n_classes))
        for part in blocks(*chances.shape):
            block = chances[part]
            block = np.multiply(block, (roots[part] / (block @ factors))[:, None], order="F")
            products += block.T @ block
        # The mean of q qᵀ over the shifted rows q. Each q sums to 1, so its rows sum to the mean q.
        products *= np.outer(factors, factors)
        means = products.sum(axis=1)
        hessian = np.diag(means + ridge) - products
        step = np.linalg.solve(hessian, shares - means - ridge * shifts)
        span = np.ptp(step) + 1e-300
        shifts += step * np.log1p(span) / span
        if span < _TOLERANCE:
            break
    return shifts


def with_shares(fit: Fit, data: Labelled, shares: Array, factors: Array, threads: int) -> Fit:
    """Shifts a fit that had no class weights. `factors` then multiply the odds of each class."""
    check_two_or_more_weighted(int(np.count_nonzero(factors)))
    check_memory(len(data.codes), data.n_classes, audits=2)
    weights = relative_weights(data.weights, len(data.codes))
    scores = linear_scores(data.X, fit.coef, fit.intercept, threads)
    if data.n_classes == 2:
        scores = np.vstack([np.zeros_like(scores.T), scores.T]).T
    evidence = Evidence.of(data.codes, weights, scores, fit.noise.dense(), threads=threads)
    del scores
    shifts = _shifts(evidence.for_all(evidence.probabilities), weights, shares)
    shifts += np.log(factors, out=np.full(len(factors), ABSENT), where=factors > 0)
    shifts -= shifts.max()
    predicted = evidence.for_all(lambda part: likeliest(evidence.logs[part] + shifts))
    is_constant = bool(np.ptp(predicted[weights > 0]) == 0)
    del predicted
    truth = evidence.for_all(evidence.posterior)
    shift(truth, weights, shares)
    return replace(
        fit,
        intercept=fit.intercept + (np.diff(shifts) if data.n_classes == 2 else shifts),
        noise=noise_between(truth, data),
        is_constant=is_constant,
    )
