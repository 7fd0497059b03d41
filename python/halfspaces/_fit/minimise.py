"""Quasi-Newton descent of several objectives that are evaluated together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from halfspaces import _core
from halfspaces._typing import Array

# From the points of the problems that are still running, and their numbers: values and gradients.
Objective = Callable[[Array, Array], tuple[Iterable[float], Iterable[Array]]]


@dataclass(frozen=True)
class Effort:
    rounds: int
    tolerance: float  # A problem is done when a step promises less than this.
    reach: float  # The longest first step.
    memory: int = 8


def minimise(objective: Objective, start: Array, effort: Effort) -> tuple[Array, Array]:
    """The best point found from each row of `start`, and its value."""
    problems = [
        _core.Minimiser(row, effort.memory, effort.tolerance, effort.reach) for row in start
    ]
    running, points = list(range(len(start))), start
    for _ in range(effort.rounds):
        found = zip(running, *objective(points, np.array(running)), strict=True)
        running = [k for k, value, gradient in found if problems[k].step(value, gradient)]
        if not running:
            break
        points = np.array([problems[k].trial() for k in running])
    return np.array([each.best() for each in problems]), np.array([e.least() for e in problems])
