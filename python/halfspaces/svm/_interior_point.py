"""Mehrotra's predictor-corrector method (1992) for the support vector machine.

With m the margins, s = max(0, m - 1) and the slacks xi = max(0, 1 - m), the optimum has

    w = sum a_i y_i x_i      sum a_i y_i = 0      m - 1 = s - xi      a s = 0      (c - a) xi = 0

Newton's method solves these with a small mu in place of the last two zeros, while mu shrinks and
a, c - a, s and xi stay positive. The hard margin has no upper bound c, and no xi.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from halfspaces._typing import Array
from halfspaces.svm._design import Design
from halfspaces.svm._newton import NewtonSystem

import os
# A point is worth assessing once the products a s and (c - a) xi sum to this share of the
# objective. At the second share, only rounding is left.
_NEARLY_OPTIMAL = float(os.environ.get("NO",1e-10))
_EXHAUSTED = 1e-16
# The share of the way to the nearest bound that a step may go.
_STEP_SHARE = float(os.environ.get("SS",0.995))
# Multipliers start at half their cost, but at most at this number over a typical |x|^2. Starting
# too high costs a few steps, and starting too low costs many.
_LARGEST_START = float(os.environ.get("LS",1e4))
_S0=float(os.environ.get("S0",1))
_A0=float(os.environ.get("A0",.5))


@dataclass
class _Point:
    """`distances` has the rows a and c - a, and `slacks` has their partners s and xi."""

    plane: Array
    distances: Array
    slacks: Array


@dataclass(frozen=True)
class _Step:
    """The plane's change, and the changes of the rest as shares of their present values."""

    plane: Array
    distances: Array
    slacks: Array

    def longest(self, share: float) -> float:
        """The length, at most 1, that goes this share of the way to the nearest bound."""
        return share / max(share, -float(self.distances.min()), -float(self.slacks.min()))


class InteriorPoint:
    """One run. `n_iter` counts its steps."""

    def __init__(self, design: Design, costs: Array | None, system: NewtonSystem) -> None:
        self.n_iter = 0
        self._system = system
        self._costs = costs
        # How each row of the distances moves as a rises.
        self._directions = np.array([1.0] if costs is None else [1.0, -1.0])
        self._point = self._start(design)

    def candidates(self, max_iter: int) -> Iterator[tuple[Array, Array]]:
        """(w, a) at each point that is nearly optimal, and at the last."""
        point = self._point
        while self.n_iter < max_iter and self._advance():
            self.n_iter += 1
            # At the optimum, the objective is between a half of sum a and all of it.
            gap = np.vdot(point.distances, point.slacks) / point.distances[0].sum()
            if not gap > _EXHAUSTED:
                break
            if gap <= _NEARLY_OPTIMAL:
                yield self._system.weights(point.plane), point.distances[0]
        yield self._system.weights(point.plane), point.distances[0]

    def _start(self, design: Design) -> _Point:
        start = np.full(len(design.signs), _LARGEST_START / _typical_square(design))
        if self._costs is None:
            distances = start[None]
        else:
            start = np.minimum(start, self._costs *_A0)
            distances = np.array([start, self._costs - start])
        return _Point(np.zeros(self._system.n_coordinates), distances, _S0*start / distances)

    def _advance(self) -> bool:
        """Takes a step, unless rounding or overflow prevents it."""
        point = self._point
        products = point.distances * point.slacks
        inverses = 1 / point.distances
        try:
            self._system.factor((point.slacks * inverses).sum(axis=0))
        except np.linalg.LinAlgError:
            return False
        shortfall = 1 - self._system.margins(point.plane)
        rates = self._directions[:, None] * inverses

        # The predictor aims at products of zero. How far it gets sets the corrector's mu.
        plane, change = self._system.solve(point.plane, point.distances[0], shortfall)
        shares = rates * change
        predictor = _Step(plane, shares, -1 - shares)
        length = predictor.longest(1)
        second_order = products * predictor.distances * predictor.slacks
        total = products.sum()
        reached = 1 - length + length**2 * second_order.sum() / total
        targets = reached**3 * total / products.size - second_order

        residual = shortfall + (rates * targets).sum(axis=0)
        plane, change = self._system.solve(point.plane, point.distances[0], residual)
        if not np.isfinite(change.sum()):
            return False
        shares = rates * change
        corrector = _Step(plane, shares, targets / products - 1 - shares)
        length = corrector.longest(_STEP_SHARE)
        point.plane = point.plane + length * corrector.plane
        point.distances = point.distances * (1 + length * corrector.distances)
        point.slacks = point.slacks * (1 + length * corrector.slacks)
        return True


def _typical_square(design: Design) -> float:
    """The median of |x|^2 over the rows that are not zero."""
    signed = design.signed
    if isinstance(signed, np.ndarray):
        squares = np.einsum("ij,ij->i", signed, signed)
    else:
        squares = (signed * signed).sum(axis=1)
    return float(np.median(squares[squares > 0])) if squares.any() else 1.0
