"""The steps of a fit, on rows that are already in a frame."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tqdm.auto import tqdm

from halfspaces._recipe import calibration, contest, statistics
from halfspaces._recipe.contest import Trial
from halfspaces._recipe.frame import Frame
from halfspaces._recipe.plan import Lane, Plan, Settings, make_plan
from halfspaces._recipe.protocol import Census, Models, TrainingRows
from halfspaces._typing import Array

N_FOLDS = 3
_HELD_OUT_ROWS = 5000  # Folds are run until this many rows have been held out.


@dataclass(frozen=True)
class WidthSearch:
    """The candidates of a fit, one entry each, and their shares in the final model.

    `loss` is "sigmoid", "logistic", "means" for the start, or "earlier" for a stream's
    model so far. `error` is against the given labels,
    wrong ones included: on held-out rows if `held_out`, and otherwise on training rows.
    """

    sigma: Array
    loss: Array
    error: Array
    share: Array
    held_out: bool

    def __repr__(self) -> str:
        rows = zip(self.loss, self.sigma, self.error, self.share, strict=True)
        lines = [f"  {a:<9}{b:<11.4g}{c:<8.4f}{d:.2f}" for a, b, c, d in rows]
        header = f"WidthSearch(held_out={self.held_out})\n  loss     sigma      error   share"
        return "\n".join([header, *lines])

    @property
    def best_sigma(self) -> float:
        """The width with the largest share; a tie goes to the smaller error."""
        tried = np.flatnonzero(np.isfinite(self.sigma))
        return float(self.sigma[tried[np.lexsort((self.error[tried], -self.share[tried]))[0]]])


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
        unit = float(contest.spreads([(_start(census, plan), rows)])[0])

    candidates, held_out = _run_plan(rows, census, plan, unit, settings)
    trials = held_out or [(candidates, rows)]
    verdict = contest.judge(trials, plan.eligible, n_rows, open_contest=plan.open_contest)
    shares = verdict.shares
    losses, sigmas = (np.array(column) for column in zip(*plan.candidates, strict=True))
    if not plan.open_contest and settings.sigma is None:
        shares = contest.borrow_from_logistic((candidates, rows), verdict, sigmas, n_rows)

    offset = 0.0
    if n_classes == 2 and plan.fit_intercept and _gives_up_a_class(candidates.mix(shares), rows):
        # The sigmoid loss then says nothing on how the rows rank, nor on where the odds are even.
        if "logistic" in losses:
            shares = np.eye(len(losses))[np.argmax(losses == "logistic")]
        offset = calibration.fit_offset(_blends(trials, shares))
    model = candidates.mix(shares).shifted(offset)
    return Fit(
        frame=rows.frame,
        model=model,
        unit=unit,
        calibration=calibration.calibrate(_blends(trials, shares, offset), n_classes),
        search=WidthSearch(sigmas, losses, verdict.errors, shares, bool(held_out)),
        is_constant=bool(np.count_nonzero(_class_counts(model, rows)[0]) < 2),
        trials=[(models.shifted(offset), judges) for models, judges in trials],
    )


def _blends(trials: list[Trial], shares: Array, offset: float = 0.0) -> list[Trial]:
    return [(models.mix(shares).shifted(offset), rows) for models, rows in trials]


def _class_counts(model: Models, rows: TrainingRows) -> Array:
    return contest.total([(model, rows)], statistics.class_counts)


def _gives_up_a_class(model: Models, rows: TrainingRows) -> bool:
    predicted, labelled = _class_counts(model, rows)
    return bool((predicted < 0.05 * labelled).any())


def _run_plan(
    rows: TrainingRows, census: Census, plan: Plan, unit: float, settings: Settings
) -> tuple[Models, list[Trial]]:
    """The candidates from all rows, and those from outside each fold that is held out."""
    n_folds = N_FOLDS if plan.cross_fit else 0
    if not settings.audit:
        n_folds = min(n_folds, -(-N_FOLDS * _HELD_OUT_ROWS // census.n_rows))
    share = 1 - 1 / N_FOLDS
    visits = (len(plan.warm_up) * plan.warm_up_rows + plan.ladder_rows) * (1 + n_folds * share)
    bar = tqdm(total=round(visits), unit="row", unit_scale=True, disable=not settings.verbose)
    with bar:
        candidates = _descend(rows, census, plan, unit, 1.0, bar.update)
        trials: list[Trial] = []
        for fold in range(n_folds):
            outside, inside = rows.split(fold, N_FOLDS)
            models = _descend(outside, outside.census(), plan, unit, share, bar.update)
            trials.append((models, inside))
    return candidates, trials


def _start(census: Census, plan: Plan) -> Models:
    """Each class's mean against the others, with the boundary midway."""
    means = census.class_means.astype(np.float64)
    middle = means.mean(axis=0)
    weights = means[1:] - middle if len(means) == 2 else means - middle
    if np.linalg.norm(weights) < 1e-12:
        weights[0, 0] = 1
    weights /= np.linalg.norm(weights)
    bias = -weights @ middle if plan.fit_intercept else np.zeros(len(weights))
    return Models(weights[None], bias[None])


def _descend(
    rows: TrainingRows,
    census: Census,
    plan: Plan,
    unit: float,
    length: float,
    tick: Callable[[int], object],
) -> Models:
    """The plan's candidates, with every stage cut to the share `length` of its rows."""
    results = [_start(census, plan)]

    def run(lanes: tuple[Lane, ...], n_rows: int, factors: Array) -> None:
        stage = plan.stage(results[-1][:1], lanes, unit, round(length * n_rows), factors)
        results.append(rows.descend(stage, tick))

    shares = census.class_shares
    balanced = np.divide(1 / len(shares), shares, out=np.zeros(len(shares)), where=shares > 0)
    for lanes in plan.warm_up:
        run(lanes, plan.warm_up_rows, balanced)
    run(plan.ladder, plan.ladder_rows, np.ones(len(shares)))
    return Models.join(results)
