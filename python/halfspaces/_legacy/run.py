"""Carries out a plan's stages on one set of rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from halfspaces._legacy.plan import Lane, Plan
from halfspaces._legacy.protocol import Census, Models, TrainingRows
from halfspaces._typing import Array

Tick = Callable[[int], object]


@dataclass
class Run:
    rows: TrainingRows
    judges: TrainingRows  # The rows held out from it, or else its own.
    census: Census
    length: float  # The share of the plan's visits that it makes.
    results: list[Models] = field(default_factory=list)

    @property
    def models(self) -> Models:
        """In the order of `Plan.candidates`."""
        return Models.join(self.results)

    def begin(self, plan: Plan, unit: float, tick: Tick) -> None:
        """The start, the warm-up and the ladder."""
        shares = self.census.class_shares
        balanced = np.divide(1 / len(shares), shares, out=np.zeros(len(shares)), where=shares > 0)
        self.results.append(class_means_model(self.census, plan))
        for lanes in plan.warm_up:
            visits = round(self.length * plan.warm_up_rows)
            stage = plan.stage(self.results[-1][:1], lanes, unit, visits, balanced)
            self.results.append(self.rows.descend(stage, tick))
        self._ladder(plan, unit, self.results[-1][:1], plan.ladder, tick)

    def deepen(self, plan: Plan, unit: float, winner: int, tick: Tick) -> None:
        """The plan's latest extension of the ladder, from candidate `winner`."""
        self._ladder(plan, unit, self.models[[winner]], plan.deeper[-1], tick)

    def _ladder(
        self, plan: Plan, unit: float, start: Models, lanes: tuple[Lane, ...], tick: Tick
    ) -> None:
        equal: Array = np.ones(len(self.census.class_shares))
        stage = plan.stage(start, lanes, unit, round(self.length * plan.ladder_rows), equal)
        self.results.append(self.rows.descend(stage, tick))


def class_means_model(census: Census, plan: Plan) -> Models:
    """Each class's mean against the others, with the boundary midway."""
    means = census.class_means.astype(np.float64)
    middle = means.mean(axis=0)
    weights = means[1:] - middle if len(means) == 2 else means - middle
    if np.linalg.norm(weights) < 1e-12:
        weights[0, 0] = 1
    weights /= np.linalg.norm(weights)
    bias = -weights @ middle if plan.fit_intercept else np.zeros(len(weights))
    return Models(weights[None], bias[None])
