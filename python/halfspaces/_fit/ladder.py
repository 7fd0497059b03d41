"""The candidates that descend on the sphere: their losses, widths, steps and numbers of visits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.models import NO_FOLD, Losses, Models, Stage
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.pool import Family
from halfspaces._fit.training import Descend, Training
from halfspaces._typing import Array

SIGMOID, LOGISTIC = 1.0, 0.0


class Rung(NamedTuple):
    noise: float  # See `Losses`.
    width: float  # In standard deviations of the score.


class Visits(NamedTuple):
    """How many rows each kind of stage visits."""

    warm_up: int
    ladder: int
    refinement: int


@dataclass
class Ladder:
    training: Training
    descend: Descend
    start: Models  # Where every descent goes back to, for each fold.
    unit: float  # The standard deviation of the score of weights of norm 1.
    visits: Visits
    fit_intercept: bool
    start_of_all: Callable[[], Models] | None = None  # The same from all rows.
    report: Callable[[int], object] | None = None
    visited: int = 0

    @property
    def warm_ups(self) -> list[Rung]:
        two = self.training.rows.n_classes == 2
        return list(map(Rung._make, tuning.WARM_UPS if two else tuning.MULTICLASS_WARM_UPS))

    @property
    def total_visits(self) -> int:
        return (
            len(self.warm_ups) * self.visits.warm_up + self.visits.ladder + self.visits.refinement
        )

    @property
    def _stops_short(self) -> bool:
        """That regularises. With many rows it no longer helps, and a narrow rung would."""
        return self.training.rows_per_parameter <= tuning.PLENTY

    def finish(self) -> None:
        """Reports the visits that proved needless."""
        self._tick(self.total_visits)

    def sigmoid_rungs(self, n_rows: int) -> list[Rung]:
        """The widths that the sigmoid reading of two classes mixes. They narrow as rows grow."""
        if self.training.rows.n_classes > 2:
            return []
        n = min(n_rows, self.training.folds.n_effective)
        enough = max(tuning.MANY_ROWS, tuning.PLENTY * self.training.whitener.mean_squared_norm)
        width = tuning.SIGMOID_WIDTH * min(1, (n / enough) ** (-1 / 3))
        return [Rung(SIGMOID, width * factor) for factor in (2, 1, 0.5)]

    def width_of(self, calibrated: Models) -> float:
        """The width at which models of norm 1 are as steep as these; at most 1."""
        return 1 / max(self.unit * float(calibrated.norms().mean()), 1)

    def warm_up(self, start: Models, rung: Rung) -> Family:
        """With the classes weighted equally, or a wide loss would give up a small one."""
        shares = self.training.rows.shares
        return self.family(start, [rung], self.visits.warm_up, factors=1 / len(shares) / shares)

    def family(
        self,
        start: Models,
        rungs: Sequence[Rung],
        visits: int,
        noise: NoiseModel | None = None,
        factors: Array | None = None,
        *,
        thorough: bool = False,
    ) -> Family:
        """`start` has a model for each fold, or each fold and rung. `thorough` lengthens steps."""
        folds, (rates, widths) = self.training.folds.numbers, np.array(rungs).T
        matrix = None if noise is None else noise.matrix
        weights = np.ones(self.training.rows.n_classes) if factors is None else factors

        def train(start: Models, chosen: Array, held_out: Array) -> Models:
            rate, width = (np.tile(each[chosen], len(held_out)) for each in (rates, widths))
            losses = Losses(rate.astype(np.float32), np.repeat(held_out, len(chosen)), matrix)
            step = self._steps(rate, width, visits, thorough)
            stage = Stage(losses, self.unit * width, step, visits, weights, self.fit_intercept)
            return self.descend(self.training, start, stage, self._tick)

        each = len(start) // len(folds)
        places = np.arange(len(folds))[:, None] * each + np.arange(len(rungs)) % each

        def refit(chosen: Array) -> Models:
            starts, own = np.unique(chosen % each, return_inverse=True)
            mean = start.mean_over_folds(starts, len(folds))
            return train(self._for_all_rows(mean).normalised()[own], chosen, NO_FOLD)

        models = train(start[places.ravel()], np.arange(len(rungs)), folds)
        return Family(loss_names(rates, noisy=bool(noise)), widths, models, refit)

    def _for_all_rows(self, start: Models) -> Models:
        """Swaps the part of a start that is one fold's class means for those of all rows.

        A descent that stops short remembers its start, which would otherwise lack the held-out
        rows. One that does not has left the means behind, and the swap would only add their noise.
        """
        if not self._stops_short or self.training.folds.count != 1 or self.start_of_all is None:
            return start
        own = self.start.weights
        along = np.einsum("jmh,jh->m", start.weights, own[:, 0])
        swapped = along[:, None] * (self.start_of_all().weights - own)
        swapped += start.weights
        return Models(swapped, start.bias)

    def _tick(self, n_rows: int) -> None:
        counted = min(n_rows, self.total_visits - self.visited)
        self.visited += counted
        if self.report is not None:
            self.report(counted)

    def _steps(self, rates: Array, widths: Array, visits: int, thorough: bool) -> Array:
        rows, squared_norm = self.training.rows, self.training.whitener.mean_squared_norm
        pace = tuning.PACE if rows.n_classes == 2 else tuning.MULTICLASS_PACE
        if rows.is_sparse:
            pace = tuning.SPARSE_PACE
        travel = tuning.LEAST_TRAVEL / visits if thorough or not self._stops_short else 0
        longest = tuning.MOST_TRAVEL / min(visits, rows.n_rows)
        return step_sizes(rates, self.unit * widths, pace / squared_norm, (travel, longest))


def loss_names(rates: Array, *, noisy: bool) -> list[str]:
    """`noisy` says that the losses share a noise model, besides their own rates."""
    return [
        "sigmoid" if rate == SIGMOID else "noisy" if rate or noisy else "logistic" for rate in rates
    ]


def step_sizes(rates: Array, sigma: Array, pace: float, bounds: tuple[float, float]) -> Array:
    """pace * sigma^2, lengthened towards the first bound, and cut to the second times sigma."""
    steps = pace * sigma**2 / np.where(rates == SIGMOID, 1, 2)  # The logistic loss is steeper.
    steps = np.clip(bounds[0], steps, tuning.MOST_BOOST * steps)
    # Longer steps than it takes to get there only add noise.
    shortened: Array = np.minimum(steps, bounds[1] * sigma)
    return shortened


def make_ladder(
    training: Training, descend: Descend, start: Models, *, fit_intercept: bool
) -> Ladder:
    rows = training.rows
    # On whitened rows every direction has a spread of about 1. Sparse rows are not whitened.
    unit = (2 / (rows.n_classes - 1)) ** 0.5 if rows.n_classes > 2 else 1.0
    if rows.is_sparse:
        unit = float(training.held_out(start).centres_and_spreads(centred=True)[1][0]) or unit
    return Ladder(training, descend, start, unit, _plan_visits(training), fit_intercept)


def _plan_visits(training: Training) -> Visits:
    rows, squared_norm = training.rows, training.whitener.mean_squared_norm
    n = rows.n_rows
    least = int(
        min(tuning.VISITS, tuning.MOST_EPOCHS * n, tuning.VISIT_VALUES / rows.values_per_row)
    )
    warm_up = int(max(least * tuning.WARM_UP_SHARE, min(n, 10 * squared_norm)))
    # Far more rows than it takes to tell the losses apart are left for the second round.
    enough = max(least, int(tuning.VISITS_PER_PARAMETER * squared_norm * (rows.n_classes - 1)))
    return Visits(warm_up, max(least, n) if n <= 2 * enough else enough, max(least, n))
