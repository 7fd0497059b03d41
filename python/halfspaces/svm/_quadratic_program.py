"""Solves the support vector machine, and proves the answer by its duality gap.

    primal   minimise |w|^2 / 2 + sum c_i max(0, 1 - y_i (<w, x_i> + b))
    dual     maximise sum a_i - |sum a_i y_i x_i|^2 / 2,  0 <= a_i <= c_i,  sum a_i y_i = 0

The hard margin is c = infinity. Any feasible a bounds the optimum from below.

Coordinate descent is fast on sparse or wide rows, but can stall. The interior point method takes
a few dozen steps on anything, but each factors a matrix. So where factoring is dear, coordinate
descent goes first, for a part of the time that the other would take.
"""

import math

import numpy as np

from halfspaces import _core
from halfspaces._fit.blas import one_blas_thread
from halfspaces._typing import Array
from halfspaces.svm._design import Design
from halfspaces.svm._exceptions import SolverError, not_separable
from halfspaces.svm._interior_point import InteriorPoint
from halfspaces.svm._linear_program import find_separator
from halfspaces.svm._newton import OPERATIONS_PER_ENTRY, NewtonSystem, suitable_forms
from halfspaces.svm._solution import MAX_GAP, Solution, assess

# The passes of coordinate descent that count as one of `max_iter` iterations.
_PASSES_PER_ITERATION = 10
# Tolerances on the margins, to try in turn. The first leaves no slack that would be reported on a
# row of the margin. A large C multiplies what is left, and needs the others.
_MARGIN_TOLERANCES = (1e-7, 1e-9, 1e-11, 1e-13)
# For sharing out the time: the usual number of interior point steps.
_USUAL_STEPS = 15
# Coordinate descent seldom converges in fewer passes, or on dense rows that are taller than this.
_FEWEST_PASSES = 40
_MOST_ROWS_PER_COLUMN = 2


def solve_svm(design: Design, costs: Array | None, max_iter: int) -> tuple[Solution, int]:
    """The optimum and the number of iterations. `costs` holds c, or None for the hard margin."""
    search = _Search(design, costs, max_iter)
    # A run that fails may overflow. Its gap is then infinite.
    with one_blas_thread(), np.errstate(all="ignore"):
        solution = search.run()
    if solution is not None:
        return solution, search.n_iter
    if costs is None:
        # Without a proof either way, the margin is thin or absent, and the linear program decides.
        find_separator(design)
    raise SolverError(
        f"the solver stopped short, at a relative duality gap of {search.least_gap:.1e} where "
        f"{MAX_GAP:g} is needed; standardise X, raise max_iter (now {max_iter})"
        + ("" if costs is None else ", or lower C")
    )


class _Search:
    """Tries the solvers in turn. Each returns a proven solution, or None."""

    def __init__(self, design: Design, costs: Array | None, max_iter: int) -> None:
        self.n_iter = 0
        self.least_gap = np.inf
        self._design = design
        self._costs = costs
        self._max_iter = max_iter

    def run(self) -> Solution | None:
        if solution := self._coordinate_descent():
            return solution
        for form in suitable_forms(self._design):
            system = form(self._design)
            if solution := self._interior_point(system, self._costs):
                return solution
            # On separable rows a huge C is ill-conditioned, and gives the hard margin.
            if self._costs is not None and (solution := self._interior_point(system, None)):
                return solution
        return None

    def _coordinate_descent(self) -> Solution | None:
        design = self._design
        passes_left = min(_passes_worth_trying(design), _PASSES_PER_ITERATION * self._max_iter)
        if passes_left < _FEWEST_PASSES:
            return None
        multipliers = np.zeros(len(design.signs))
        bias = 0.0
        for tolerance in _MARGIN_TOLERANCES:
            multipliers, bias, passes, converged = _core.descend_svm_dual(
                design.signed,
                design.signs,
                np.full(len(multipliers), np.inf) if self._costs is None else self._costs,
                start=multipliers,
                bias=bias,
                fit_intercept=design.fit_intercept,
                tolerance=tolerance,
                passes=passes_left,
            )
            passes_left -= passes
            self.n_iter += math.ceil(passes / _PASSES_PER_ITERATION)
            if not converged:
                break
            solution = assess(design, self._costs, design.weights_of(multipliers), multipliers)
            if self._is_proven(solution):
                return solution
        return None

    def _interior_point(self, system: NewtonSystem, posed_costs: Array | None) -> Solution | None:
        method = InteriorPoint(self._design, posed_costs, system, self._max_iter)
        solution = method.run()
        self.n_iter += method.n_iter
        if self._costs is None and method.found_overlap:
            raise not_separable(self._design.fit_intercept)
        if posed_costs is not self._costs:
            solution = assess(self._design, self._costs, solution.weights, solution.multipliers)
        return solution if self._is_proven(solution) else None

    def _is_proven(self, solution: Solution) -> bool:
        self.least_gap = min(self.least_gap, solution.gap)
        return solution.gap <= MAX_GAP


def _passes_worth_trying(design: Design) -> float:
    """The passes of coordinate descent that take as long as the interior point method would."""
    n_rows, n_columns = design.signed.shape
    side = min(n_rows, n_columns)
    entries = design.signed.size
    is_tall = n_rows > n_columns
    if isinstance(design.signed, np.ndarray):
        if n_rows > _MOST_ROWS_PER_COLUMN * n_columns:
            return 0
        forming = entries * side / OPERATIONS_PER_ENTRY
    else:
        forming = entries**2 / max(n_rows, n_columns)
    factoring = side**3 / 3 / OPERATIONS_PER_ENTRY
    total = _USUAL_STEPS * factoring + (_USUAL_STEPS if is_tall else 1) * forming
    return float(total / (entries + n_rows))
