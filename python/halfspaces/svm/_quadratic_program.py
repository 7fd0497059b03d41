"""Solves the support vector machine, and proves the answer by its duality gap.

    primal   minimise |w|^2 / 2 + sum c_i max(0, 1 - y_i (<w, x_i> + b))
    dual     maximise sum a_i - |sum a_i y_i x_i|^2 / 2,  0 <= a_i <= c_i,  sum a_i y_i = 0

The hard margin is c = infinity. Any feasible a bounds the optimum from below.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import clarabel
import numpy as np
import scipy.sparse as sp
from scipy.linalg import lstsq

from halfspaces._typing import Array
from halfspaces.svm._design import Design
from halfspaces.svm._exceptions import SolverError

# The largest duality gap, relative to the objective, that counts as a solution.
_MAX_GAP = 1e-6
# Polishing is a dense solve, cubic in the number of rows on the margin.
_MAX_POLISHED = 500


@dataclass(frozen=True)
class Solution:
    weights: Array
    bias: float
    multipliers: Array
    objective: float
    gap: float


def solve_svm(design: Design, costs: Array | None, max_iter: int) -> tuple[Solution, int]:
    """The optimum and the number of iterations. `costs` holds c, or None for the hard margin."""
    n_iter, least_gap = 0, np.inf
    # On separable rows a huge C is ill-conditioned, and has the solution of the hard margin.
    posed_costs = [None] if costs is None else [costs, None]
    for scales, posed in product(design.column_scales(), posed_costs):
        # Clarabel's tolerances are absolute below 1, so the objective is measured in a unit near
        # the optimum: first a guess, then from the value that the previous run reached.
        unit = scales.max() ** -2.0 if posed is None else posed.mean()
        for _ in range(3):
            weights, multipliers, status, steps = _run(design, posed, scales, unit, max_iter)
            n_iter += steps
            with np.errstate(all="ignore"):  # A failed run may return anything.
                best = _finish(design, costs, weights, multipliers)
            if best.gap <= _MAX_GAP:
                return best, n_iter
            least_gap = min(least_gap, best.gap)
            if status == "MaxIterations":
                break
            unit = best.objective / 100 if 0 < best.objective < np.inf else unit * 1e8
    raise SolverError(
        f"Clarabel stopped short, at a relative duality gap of {least_gap:.1e} where {_MAX_GAP:g} "
        f"is needed; standardise X, raise max_iter (now {max_iter})"
        + ("" if costs is None else ", or lower C")
    )


def _run(
    design: Design, costs: Array | None, scales: Array, unit: float, max_iter: int
) -> tuple[Array, Array, str, int]:
    """Variables: w * scales, then b, then one slack per row."""
    # A column too small to matter keeps a curvature of 1, in place of a huge one.
    scales = np.maximum(scales, unit**-0.5)
    margins, sizes = design.constraints(scales)
    n_rows, n_variables = margins.shape
    linear, matrix, limits = np.zeros(n_variables), -margins.tocsc(), -1 / sizes
    if costs is not None:
        blocks: Any = [[matrix, sp.diags_array(-1 / sizes)], [None, -sp.eye_array(n_rows)]]
        matrix = sp.block_array(blocks, format="csc")
        linear, limits = np.r_[linear, costs / unit], np.r_[limits, np.zeros(n_rows)]
    curvature = np.zeros(len(linear))
    curvature[: len(scales)] = (scales * unit**0.5) ** -2.0

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_iter = max_iter
    settings.max_threads = 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    quadratic, cones = sp.diags_array(curvature).tocsc(), [clarabel.NonnegativeConeT(len(limits))]
    result = clarabel.DefaultSolver(quadratic, linear, matrix, limits, cones, settings).solve()
    weights, _ = design.split(np.array(result.x), scales)
    multipliers = unit * np.array(result.z[:n_rows]) / sizes
    return weights, multipliers, str(result.status), result.iterations


def _finish(design: Design, costs: Array | None, weights: Array, multipliers: Array) -> Solution:
    """An interior point only nears its bounds; put it on them where that keeps the gap small."""
    plain = _assess(design, costs, weights, multipliers)
    if not np.isfinite(plain.gap):
        return plain
    # Of a multiplier's distance to its bound and its constraint's slack, one tends to zero.
    excess = design.margins(plain.weights, plain.bias) - 1
    size = multipliers.max()
    snapped = np.where(multipliers / size > excess, multipliers, 0.0)
    free = snapped > 0
    if costs is not None:
        capped = (costs - multipliers) / costs < -excess
        snapped[capped], free[capped] = costs[capped], False
    candidates = [_assess(design, costs, weights, snapped)]
    if free.sum() <= _MAX_POLISHED:
        candidates.append(_assess(design, costs, *_polish(design, snapped, free, plain.bias)))
    best = min(candidates, key=lambda candidate: candidate.gap)
    return best if best.gap <= max(plain.gap, _MAX_GAP) else plain


def _polish(design: Design, multipliers: Array, free: Array, bias: float) -> tuple[Array, Array]:
    """Moves the `free` multipliers so that their rows have a margin of exactly 1."""
    polished = multipliers.copy()
    if free.any():
        rows, signs = design.signed[np.flatnonzero(free)], design.signs[free]
        gram = (rows @ rows.T).toarray()
        residual = 1 - design.margins(design.signed.T @ multipliers, bias)[free]
        if design.fit_intercept:
            size = gram.diagonal().mean() or 1.0
            gram = np.block([[gram, size * signs[:, None]], [size * signs, np.zeros(1)]])
            residual = np.r_[residual, -size * (design.signs @ multipliers)]
        if np.isfinite(residual).all():
            polished[free] += lstsq(gram, residual, cond=1e-13)[0][: len(signs)]
    return design.signed.T @ polished, polished


def _assess(design: Design, costs: Array | None, weights: Array, multipliers: Array) -> Solution:
    """Makes both sides feasible and measures their gap, without using the solver's own figures."""
    bias = _best_bias(design, costs, weights)
    margins = design.margins(weights, bias)
    least = margins.min()
    objective = np.inf if costs is None else weights @ weights / 2 + costs @ (1 - margins).clip(0)
    # Scaling a separator to a least margin of 1 removes every slack, however large C is.
    if least > 0 and (weights @ weights) / least**2 / 2 < objective:
        weights, bias = weights / least, bias / least
        objective = weights @ weights / 2

    multipliers = np.clip(multipliers, 0, costs)
    if design.fit_intercept:
        excess = design.signs @ multipliers
        heavy = design.signs * excess > 0
        multipliers[heavy] *= 1 - abs(excess) / multipliers[heavy].sum()
    pull = design.signed.T @ multipliers
    gap = 1 - (multipliers.sum() - pull @ pull / 2) / objective
    gap = max(float(gap), 0.0) if np.isfinite(gap) and np.isfinite(objective) else np.inf
    return Solution(weights, float(bias), multipliers, float(objective), gap)


def _best_bias(design: Design, costs: Array | None, weights: Array) -> float:
    """The best b for this w; where an interval is optimal, its middle."""
    if not design.fit_intercept:
        return 0.0
    # Row i has a margin of 1 at b = kinks[i], where the objective's slope rises by c_i.
    kinks = design.signs * (1 - design.signed @ weights)
    positive = design.signs > 0
    if costs is None:
        return float(kinks[positive].max() + kinks[~positive].min()) / 2
    order = np.argsort(kinks)
    slopes = np.cumsum(costs[order]) - costs[positive].sum()
    rounding = 1e-6 * costs.min()
    ends = np.searchsorted(slopes, [-rounding, rounding]).clip(max=len(order) - 1)
    return float(kinks[order[ends]].mean())
