"""Which candidates a fit trains, in its first round and in its second."""

import numpy as np

from halfspaces._fit import ridge, tuning
from halfspaces._fit.calibrate import Blend
from halfspaces._fit.ladder import SIGMOID, Ladder, Rung
from halfspaces._fit.models import Models
from halfspaces._fit.pool import Pool
from halfspaces._fit.select import Verdict


def add_fixed_width(pool: Pool, ladder: Ladder, sigma: float) -> None:
    start = ladder.start
    for rung in ladder.warm_ups:
        if rung.width >= sigma:
            start = ladder.warm_up(start, rung).models
    pool.add(ladder.family(start, [Rung(SIGMOID, sigma)], ladder.visits.refinement), n_sigmoids=1)


def add_first_round(pool: Pool, ladder: Ladder) -> None:
    """The warm-ups, the ladder of losses and widths, and converged logistic regressions."""
    training, start = ladder.training, ladder.start
    for rung in ladder.warm_ups:
        family = ladder.warm_up(start, rung)
        if training.rows.n_classes > 2:
            pool.add(family)
        start = family.models
    sigmoids = ladder.sigmoid_rungs(ladder.visits.ladder)
    others = list(map(Rung._make, tuning.RUNGS if sigmoids else tuning.MULTICLASS_RUNGS))
    if start.is_large:
        others = others[-3:]
    family = ladder.family(start, [*sigmoids, *others], ladder.visits.ladder)
    pool.add(family, n_sigmoids=len(sigmoids))
    if ridge.is_affordable(training):
        # The last rung is logistic, and near the answer.
        last = family.member(-1).scaled(tuning.RIDGE_START / family.sigma[-1] / ladder.unit)
        pool.add(ridge.ridge_family(training, last, fit_intercept=ladder.fit_intercept))


def needs_second_round(ladder: Ladder, verdict: Verdict) -> bool:
    """If rows are still unread, or plenty and yet no candidate has the loss that they call for."""
    training = ladder.training
    if ladder.visits.ladder < training.rows.n_rows:
        return True
    to_sigmoid = verdict.sigmoid_credit if training.rows.n_classes == 2 else 0
    is_noisy = verdict.noise_credit * (1 - to_sigmoid) > 0.5
    return training.rows_per_parameter > tuning.SECOND_ROUND_PLENTY and (
        is_noisy or not ridge.is_affordable(training)
    )


def add_second_round(pool: Pool, ladder: Ladder, verdict: Verdict) -> None:
    """From the best blend, under its noise model, at its width and at narrower ones."""
    rows = ladder.training.rows
    best = verdict.noisy if verdict.noise_credit > 0.5 else verdict.clean
    start = pool.blended(best)
    width = ladder.width_of(start)
    narrowings = tuning.NARROWINGS if rows.n_classes == 2 else tuning.MULTICLASS_NARROWINGS
    rungs = [Rung(best.noise.rate, width * factor) for factor in narrowings]
    sigmoids = ladder.sigmoid_rungs(rows.n_rows) if ladder.visits.ladder < rows.n_rows else []
    if sigmoids:  # They go on from their own mix, which owes nothing to the likelihood.
        own = pool.blended(Blend(pool.sigmoid_shares(), np.zeros(1), best.noise))
        sources = len(start) * np.repeat([0, 1], [len(sigmoids), len(rungs)])
        start = Models.join([own, start])[np.add.outer(np.arange(len(start)), sources).ravel()]
    visits = ladder.visits.refinement
    family = ladder.family(
        start.normalised(), [*sigmoids, *rungs], visits, best.noise, thorough=True
    )
    pool.add(family, n_sigmoids=len(sigmoids))
