"""The steps of a fit, on rows that are already in a frame."""

from dataclasses import dataclass

import numpy as np
from tqdm.auto import tqdm

from halfspaces._fit.search import WidthSearch as WidthSearch
from halfspaces._legacy import calibration, contest, statistics
from halfspaces._legacy.contest import Trial
from halfspaces._legacy.frame import Frame
from halfspaces._legacy.plan import Plan, Settings, make_plan
from halfspaces._legacy.protocol import Models, TrainingRows
from halfspaces._legacy.run import Run, class_means_model
from halfspaces._typing import Array

N_FOLDS = 3
_KEPT = 1 - 1 / N_FOLDS
_MAX_DEEPENINGS = 2
_HELD_OUT_ROWS = 5000  # Folds are run until this many rows have been held out.


@dataclass(frozen=True)
class Fit:
    frame: Frame
    model: Models
    unit: float  # What a width of 1 is in the frame.
    calibration: calibration.Calibration
    search: WidthSearch
    is_constant: bool  # On the training rows.
    trials: list[Trial]


def fit_recipe(rows: TrainingRows, settings: Settings) -> Fit:
    census = rows.census()
    n_rows, n_classes = census.n_rows, len(census.class_shares)
    plan = make_plan(rows.frame, n_rows, n_classes, settings)
    # In a whitened frame every unit vector has a spread of about 1. Sparse rows are not whitened.
    unit = float(np.sqrt(2 / (n_classes - 1))) if n_classes > 2 else 1.0
    if not rows.frame.is_dense:
        unit = float(contest.spreads([(class_means_model(census, plan), rows)])[0])

    folds = range(_n_folds(plan, n_rows, settings))
    runs = [Run(rows, rows, census, 1.0)]
    for outside, inside in (rows.split(fold, N_FOLDS) for fold in folds):
        runs.append(Run(outside, inside, outside.census(), _KEPT))
    length = sum(run.length for run in runs)

    def judge(plan: Plan) -> contest.Verdict:
        return contest.judge(_trials(runs), plan.eligible, n_rows, open_contest=plan.open_contest)

    visits = length * (len(plan.warm_up) * plan.warm_up_rows + plan.ladder_rows)
    bar = tqdm(total=round(visits), unit="row", unit_scale=True, disable=not settings.verbose)
    with bar:
        for run in runs:
            run.begin(plan, unit, bar.update)
        verdict = judge(plan)
        # If the narrowest lane wins outright, the ladder was too short.
        for _ in range(_MAX_DEEPENINGS if settings.sigma is None else 0):
            winner = int(verdict.shares.argmax())
            if verdict.shares[winner] < 0.6 or not plan.is_narrowest(winner):
                break
            plan = plan.deepened(winner)
            bar.total = (bar.total or 0) + round(length * plan.ladder_rows)
            for run in runs:
                run.deepen(plan, unit, winner, bar.update)
            verdict = judge(plan)
    return _finish(runs, plan, unit, verdict)


def _finish(runs: list[Run], plan: Plan, unit: float, verdict: contest.Verdict) -> Fit:
    """Blends the candidates and calibrates the blend."""
    candidates, rows, census, trials = runs[0].models, runs[0].rows, runs[0].census, _trials(runs)
    losses, sigmas = (np.array(column) for column in zip(*plan.candidates, strict=True))
    shares, n_classes, heads = verdict.shares, len(census.class_shares), candidates.bias.shape[1]
    if not plan.open_contest and losses[-1] == "logistic" and not plan.deeper:
        shares = contest.borrow_from_logistic((candidates, rows), verdict, sigmas, census.n_rows)
    memorised = 0 if len(runs) > 1 else heads * rows.frame.energy
    scaling = calibration.calibrate(_blends(trials, shares), n_classes, memorised)
    offsets = np.zeros(heads)

    if plan.fit_intercept and _gives_up_a_class(candidates.mix(shares), rows):
        # The sigmoid loss then says nothing on how that class's rows rank, nor on its odds. A
        # logistic lane with refitted biases does, and takes over if it explains the labels better.
        lanes = np.flatnonzero(losses == "logistic")
        convex = (
            np.eye(len(losses))[lanes[verdict.errors[lanes].argmin()]] if len(lanes) else shares
        )
        refit, rescaling = calibration.fit_offsets(_blends(trials, convex), heads)
        if rescaling.log_likelihood > scaling.log_likelihood - 0.005:
            shares, offsets, scaling = convex, refit, rescaling

    model = candidates.mix(shares).shifted(offsets)
    return Fit(
        frame=rows.frame,
        model=model,
        unit=unit,
        calibration=scaling,
        search=WidthSearch(sigmas, losses, verdict.errors, shares, len(runs) > 1),
        is_constant=bool(np.count_nonzero(_class_counts(model, rows)[0]) < 2),
        trials=[(models.shifted(offsets), judges) for models, judges in trials],
    )


def _n_folds(plan: Plan, n_rows: int, settings: Settings) -> int:
    enough = N_FOLDS if settings.audit else -(-N_FOLDS * _HELD_OUT_ROWS // n_rows)
    return min(N_FOLDS, enough) if plan.cross_fit else 0


def _trials(runs: list[Run]) -> list[Trial]:
    """The folds' candidates if there are folds, and otherwise those from all rows."""
    return [(run.models, run.judges) for run in runs[1:] or runs]


def _blends(trials: list[Trial], shares: Array) -> list[Trial]:
    return [(models.mix(shares), rows) for models, rows in trials]


def _class_counts(model: Models, rows: TrainingRows) -> Array:
    return contest.total([(model, rows)], statistics.class_counts)


def _gives_up_a_class(model: Models, rows: TrainingRows) -> bool:
    predicted, labelled = _class_counts(model, rows)
    return bool((predicted < 0.05 * labelled).any())
