"""Mehrotra's predictor-corrector method (1992) for the support vector machine.

With m the margins, s = max(0, m - 1) and the slacks xi = max(0, 1 - m), the optimum has

    w = sum a_i y_i x_i      sum a_i y_i = 0      m - 1 = s - xi      a s = 0      (c - a) xi = 0

Newton's method solves these with a small mu in place of the last two zeros, while mu shrinks and
a, c - a, s and xi stay positive. The hard margin has no upper bound c, and no xi.
"""

from dataclasses import dataclass

import numpy as np

from halfspaces._typing import Array
from halfspaces.svm._design import Design
from halfspaces.svm._newton import NewtonSystem
from halfspaces.svm._solution import NEGLIGIBLE_GAP, Solution, assess, finish, proves_overlap
from halfspaces.svm._working_set import WorkingSet, is_worth_narrowing

# Progress is the sum of the products a s and (c - a) xi, over the sum of a. At each of these
# shares of its first value, most rows should be on their final side, and a working set is tried.
_NARROWING_SHARES = (0.15, 0.015, 0.0015)
# At each of these values the point is assessed. After the last, only rounding is left.
_FINAL_GOALS = (1e-10, 1e-12, 1e-14, 1e-16)
# Below this progress, the Newton system is ill-conditioned enough to need a second solve.
_REFINED_BELOW = 1e-4
# The share of the way to the nearest bound that a step may go.
_STEP_SHARE = 0.999
# Until this little infeasibility is left, the products may have to grow.
_FEASIBLE = 1e-6
# A cautious step aims at this share of the mean product, and stays further from the bounds.
_CAUTIOUS_MU = 0.3
_CAUTIOUS_STEP_SHARE = 0.9
# Multipliers start at half their cost, but at most at this number over a typical |x|^2. Starting
# too high costs a few steps, and starting too low costs many.
_LARGEST_START = 1e12


@dataclass(frozen=True)
class _Step:
    """The plane's change, and the changes of the rest as shares of their present values."""

    plane: Array
    distances: Array
    slacks: Array

    def longest(self, share: float) -> float:
        """The length, at most 1, that goes this share of the way to the nearest bound."""
        return share / max(share, -float(self.distances.min()), -float(self.slacks.min()))


@dataclass(frozen=True)
class _Point:
    """`distances` has the rows a and c - a, and `slacks` has their partners s and xi."""

    plane: Array
    distances: Array
    slacks: Array
    infeasibility: float = 1.0  # The share that is left of the linear equations' first error.

    def moved(self, step: _Step, length: float) -> "_Point":
        return _Point(
            self.plane + length * step.plane,
            self.distances * (1 + length * step.distances),
            self.slacks * (1 + length * step.slacks),
            self.infeasibility * (1 - length),
        )


class InteriorPoint:
    """One run, of at most `max_iter` steps. `n_iter` counts them, and those on working sets.

    A run for the hard margin stops early, with `found_overlap`, if it proves that there is none.
    """

    def __init__(
        self,
        design: Design,
        costs: Array | None,
        system: NewtonSystem,
        max_iter: int,
        start: _Point | None = None,
    ) -> None:
        self.n_iter = 0
        self.found_overlap = False
        self._design = design
        self._costs = costs
        self._system = system
        self._max_iter = max_iter
        self._steps_left = max_iter
        # How each row of the distances moves as a rises.
        self._directions = np.array([1.0] if costs is None else [1.0, -1.0])
        self._point = start or _start(design, costs, system.n_coordinates)

    def run(self) -> Solution:
        """The solution with the least gap, however large that is."""
        first_progress = self._progress()
        for share in _NARROWING_SHARES if is_worth_narrowing(self._design) else ():
            if not self._reach(share * first_progress):
                break
            solution = self._solve_working_set()
            if solution.gap <= NEGLIGIBLE_GAP:
                return solution

        solutions = []
        for goal in _FINAL_GOALS:
            is_reached = self._reach(goal)
            weights = self._system.weights(self._point.plane)
            solutions.append(finish(self._design, self._costs, weights, self._point.distances[0]))
            if solutions[-1].gap <= NEGLIGIBLE_GAP or not is_reached:
                break
        return min(solutions, key=lambda solution: solution.gap)

    def _progress(self) -> float:
        point = self._point
        return float(np.vdot(point.distances, point.slacks) / point.distances[0].sum())

    def _reach(self, goal: float) -> bool:
        while self._progress() > goal:
            if self.found_overlap or self._steps_left == 0:
                return False
            total_before = self._point.distances[0].sum()
            try:
                self._advance()
            except np.linalg.LinAlgError:
                return False
            self.n_iter += 1
            self._steps_left -= 1
            # Where the classes overlap, the hard margin's multipliers grow without limit.
            if self._costs is None and self._point.distances.sum() > total_before:
                self.found_overlap = proves_overlap(self._design, self._point.distances[0])
        return True

    def _solve_working_set(self) -> Solution:
        """Runs on from this point with fewer rows, and judges the result on all of them."""
        point = self._point
        subset = WorkingSet(self._design, self._costs, self._system.margins(point.plane))
        distances = subset.totals(point.distances)
        slacks = subset.totals(point.distances * point.slacks) / distances
        start = _Point(point.plane, distances, slacks)
        system = type(self._system)(subset.design)
        method = InteriorPoint(subset.design, subset.costs, system, self._max_iter, start)
        solution = method.run()
        self.n_iter += method.n_iter
        self.found_overlap = method.found_overlap  # Merged rows lie within their classes.
        multipliers = subset.spread(solution.multipliers)
        return assess(self._design, self._costs, solution.weights, multipliers)

    def _advance(self) -> None:
        """Takes a step, or raises LinAlgError if rounding or overflow prevents it."""
        point = self._point
        products = point.distances * point.slacks
        total = products.sum()
        rates = self._directions[:, None] / point.distances
        self._system.factor((point.slacks / point.distances).sum(axis=0))
        shortfall = 1 - self._system.margins(point.plane)
        is_late = self._progress() < _REFINED_BELOW

        def step_towards(targets: Array, refined: bool) -> _Step:
            residual = shortfall + (rates * targets).sum(axis=0)
            plane, change = self._system.solve(point.plane, point.distances[0], residual)
            if refined:
                repairs = self._system.refine(point.plane + plane, point.distances[0] + change)
                plane += repairs[0]
                change += repairs[1]
            if not np.isfinite(change.sum()):
                raise np.linalg.LinAlgError("the step overflowed")
            shares = rates * change
            return _Step(plane, shares, targets / products - 1 - shares)

        # The predictor aims at products of zero. How far it gets sets the corrector's mu.
        predictor = step_towards(np.zeros((len(products), 1)), refined=False)
        length = predictor.longest(1)
        second_order = products * predictor.distances * predictor.slacks
        reached = 1 - length + length**2 * second_order.sum() / total
        mean = total / products.size
        step = step_towards(min(reached, 1) ** 3 * mean - second_order, is_late)
        moved = point.moved(step, step.longest(_STEP_SHARE))
        if point.infeasibility < _FEASIBLE and np.vdot(moved.distances, moved.slacks) > total:
            # The corrector has misled, and could go round in circles. Even out the products.
            step = step_towards(np.full((len(products), 1), _CAUTIOUS_MU * mean), is_late)
            moved = point.moved(step, step.longest(_CAUTIOUS_STEP_SHARE))
        self._point = moved


def _start(design: Design, costs: Array | None, n_coordinates: int) -> _Point:
    """A plane of zeros. A long row expects a large margin, and so a small multiplier."""
    signed = design.signed
    if isinstance(signed, np.ndarray):
        squares = np.einsum("ij,ij->i", signed, signed)
    else:
        squares = (signed * signed).sum(axis=1)
    typical = np.median(squares[squares > 0]) if squares.any() else 1.0
    products = np.full(len(squares), _LARGEST_START / typical)
    if costs is not None:
        products = np.minimum(products, costs / 2)
    multipliers = products / np.sqrt(np.maximum(squares / typical, 1))
    distances = np.array([multipliers] if costs is None else [multipliers, costs - multipliers])
    return _Point(np.zeros(n_coordinates), distances, products / distances)
