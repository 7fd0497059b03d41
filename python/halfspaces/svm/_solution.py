"""Turns a solver's last point into a solution, and measures its duality gap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lstsq

from halfspaces._typing import Array
from halfspaces.svm._design import Design, as_dense

# The largest duality gap, relative to the objective, that counts as a solution.
MAX_GAP = 1e-6
# A gap that is not worth more work.
NEGLIGIBLE_GAP = 1e-9
# Means agree if they differ by this share of the size of their terms, as NotSeparableError allows.
_OVERLAP_TOLERANCE = 1e-10
# Rows outside the overlap keep small multipliers, which spoil the proof in columns of their own.
# It is tried without those below each of these shares of the largest.
_BYSTANDER_SHARES = (0, 1e-6, 1e-12)
# Polishing is a dense solve, cubic in the number of rows on the margin. Up to the first number it
# costs almost nothing, and up to the second it is tried if the gap is not negligible.
_ALWAYS_POLISHED = 64
_MAX_POLISHED = 500
# A multiplier that polishing shrinks to this share of itself is zero but for rounding.
_CANCELLED = 1e-6
# Margins are scaled to this much over 1, so that they stay there when a caller rounds otherwise.
_MARGIN_ROOM = 1e-12


@dataclass(frozen=True)
class Solution:
    weights: Array
    bias: float
    multipliers: Array
    objective: float
    gap: float


def finish(design: Design, costs: Array | None, weights: Array, multipliers: Array) -> Solution:
    """An interior point only nears its bounds; put it on them where that keeps the gap small."""
    plain = assess(design, costs, weights, multipliers)
    if not np.isfinite(plain.gap):
        return plain
    # Of a multiplier's distance to its bound and its constraint's slack, one tends to zero.
    excess = design.margins(plain.weights, plain.bias) - 1
    snapped = np.where(multipliers / multipliers.max() > excess, multipliers, 0.0)
    free = snapped > 0
    if costs is not None:
        capped = (costs - multipliers) / costs < -excess
        snapped[capped] = costs[capped]
        free[capped] = False
    best = assess(design, costs, weights, snapped)
    if free.sum() <= (_ALWAYS_POLISHED if best.gap <= NEGLIGIBLE_GAP else _MAX_POLISHED):
        moved = _polish(design, snapped, free, plain.bias)
        polished = assess(design, costs, design.weights_of(moved), moved)
        best = polished if polished.gap <= best.gap else best
    return best if best.gap <= max(plain.gap, MAX_GAP) else plain


def assess(design: Design, costs: Array | None, weights: Array, multipliers: Array) -> Solution:
    """Makes both sides feasible and measures their gap, without using the solver's own figures."""
    scores = design.signed @ weights
    bias = _best_bias(design, costs, scores)
    margins = scores + design.signs * bias
    least = margins.min() * (1 - _MARGIN_ROOM)
    objective = np.inf if costs is None else weights @ weights / 2 + costs @ (1 - margins).clip(0)
    # Scaling a separator to a least margin of 1 removes every slack, however large C is.
    if least > 0 and (weights @ weights) / least**2 / 2 < objective:
        weights = weights / least
        bias /= least
        objective = weights @ weights / 2

    multipliers = _balanced(design, np.clip(multipliers, 0, costs))
    dual_weights = design.weights_of(multipliers)
    gap = 1 - (multipliers.sum() - dual_weights @ dual_weights / 2) / objective
    gap = max(float(gap), 0.0) if np.isfinite(gap) and np.isfinite(objective) else np.inf
    return Solution(weights, float(bias), multipliers, float(objective), gap)


def proves_overlap(design: Design, multipliers: Array) -> bool:
    """Whether the classes' means, weighted by the multipliers, agree in every column.

    No hyperplane can then separate the classes (Gordan's theorem).
    """
    magnitudes: Any = abs(design.signed)
    for share in _BYSTANDER_SHARES:
        kept = _balanced(design, np.where(multipliers > share * multipliers.max(), multipliers, 0))
        sizes = kept @ magnitudes
        agree = np.abs(design.weights_of(kept)) <= _OVERLAP_TOLERANCE * sizes
        if agree.all() and np.isfinite(sizes).all() and kept.any():
            return True
    return False


def _balanced(design: Design, multipliers: Array) -> Array:
    """Shrinks the multipliers of the heavier class until sum a_i y_i = 0."""
    if not design.fit_intercept:
        return multipliers
    is_positive = design.signs > 0
    positive = multipliers @ is_positive
    negative = multipliers @ ~is_positive
    if positive > negative:
        return multipliers * np.where(is_positive, negative / positive, 1)
    if negative > positive:
        return multipliers * np.where(is_positive, 1, positive / negative)
    return multipliers


def _polish(design: Design, multipliers: Array, free: Array, bias: float) -> Array:
    """Moves the `free` multipliers so that their rows have a margin of exactly 1."""
    polished = multipliers.copy()
    if free.any():
        rows: Any = design.signed[np.flatnonzero(free)]
        signs = design.signs[free]
        gram = as_dense(rows @ rows.T)
        residual = 1 - rows @ design.weights_of(multipliers) - signs * bias
        if design.fit_intercept:
            size = gram.diagonal().mean() or 1.0
            gram = np.block([[gram, size * signs[:, None]], [size * signs, np.zeros(1)]])
            residual = np.append(residual, -size * (design.signs @ multipliers))
        if np.isfinite(residual).all():
            step = lstsq(gram, residual, cond=1e-13, lapack_driver="gelsy")[0]
            polished[free] += step[: len(signs)]
    return np.where(polished > _CANCELLED * multipliers, polished, 0)


def _best_bias(design: Design, costs: Array | None, scores: Array) -> float:
    """The best b for these margins without b; where an interval is optimal, its middle."""
    if not design.fit_intercept:
        return 0.0
    # Row i has a margin of 1 at b = kinks[i], where the objective's slope rises by c_i.
    kinks = design.signs * (1 - scores)
    positive = design.signs > 0
    if costs is None:
        return float(kinks[positive].max() + kinks[~positive].min()) / 2
    order = np.argsort(kinks)
    slopes = np.cumsum(costs[order]) - costs[positive].sum()
    rounding = 1e-6 * costs.min()
    ends = np.searchsorted(slopes, [-rounding, rounding]).clip(max=len(order) - 1)
    return float(kinks[order[ends]].mean())
