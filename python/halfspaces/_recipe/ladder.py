"""The steps of a fit, on rows that are already in a frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from tqdm.auto import tqdm

from halfspaces._recipe import calibration, statistics
from halfspaces._recipe.frame import Frame
from halfspaces._recipe.plan import Lane, Plan, Settings, make_plan
from halfspaces._recipe.protocol import Census, Models, Statistic, TrainingRows
from halfspaces._typing import Array

N_FOLDS = 3
_CONTEST_ROWS = 100_000  # More would change the choice only among equally good candidates.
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


# Candidates, and the rows on which to judge them.
Trial = tuple[Models, TrainingRows]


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
    n_classes = len(census.class_shares)
    plan = make_plan(rows.frame, census.n_rows, n_classes, settings)
    # In a whitened frame every unit vector has a spread of about 1. Sparse rows are not whitened.
    unit = np.sqrt(2 / (n_classes - 1)) if n_classes > 2 else 1.0
    if not rows.frame.is_dense:
        unit = spreads([(_start(census, plan), rows)])[0]

    n_folds = N_FOLDS if plan.cross_fit else 0
    if not settings.audit:
        n_folds = min(n_folds, -(-N_FOLDS * _HELD_OUT_ROWS // census.n_rows))
    share = 1 - 1 / N_FOLDS
    visits = (len(plan.warm_up) * plan.warm_up_rows + plan.ladder_rows) * (1 + n_folds * share)
    with tqdm(
        total=round(visits), unit="row", unit_scale=True, disable=not settings.verbose
    ) as bar:
        candidates = _descend(rows, census, plan, unit, 1.0, bar.update)
        trials: list[Trial] = []
        for fold in range(n_folds):
            outside, inside = rows.split(fold, N_FOLDS)
            trials.append(
                (_descend(outside, outside.census(), plan, unit, share, bar.update), inside)
            )
    trials = trials or [(candidates, rows)]

    moments = compare(trials, census.n_rows, plan.open_contest)
    shares, errors = statistics.shares(moments, plan.eligible), statistics.mean_losses(moments)[1]
    if not plan.open_contest and settings.sigma is None:
        shares = _borrow_from_logistic(candidates, shares, rows, census.n_rows)
    model = candidates.mix(shares)
    blends = [(models.mix(shares), judges) for models, judges in trials]
    losses, sigmas = zip(*plan.candidates, strict=True)
    counts = rows.total(model, statistics.predicted_counts, calibration.ROWS)
    return Fit(
        frame=rows.frame,
        model=model,
        unit=float(unit),
        calibration=calibrate(blends, n_classes),
        search=WidthSearch(np.array(sigmas), np.array(losses), errors, shares, n_folds > 0),
        is_constant=bool(np.count_nonzero(counts) < 2),
        trials=trials,
    )


def spreads(trials: list[Trial]) -> Array:
    return statistics.score_spread(_total(trials, statistics.score_moments, calibration.ROWS))


def calibrate(trials: list[Trial], n_classes: int) -> calibration.Calibration:
    spread = float(spreads(trials)[0])
    table = _total(trials, partial(calibration.log_likelihoods, spread), calibration.ROWS)
    return calibration.calibrate(table, spread, n_classes)


def compare(trials: list[Trial], n_rows: int, open_contest: bool) -> Array:
    """The `loss_moments` of the candidates.

    The plain error is too noisy to choose by, so it is smoothed, less so as rows grow. Among the
    similar lanes of a closed contest more smoothing pays: it prefers the wider margin.
    """
    widths = (1 if open_contest else 4) * n_rows ** (-1 / 3) * spreads(trials)
    return _total(trials, partial(statistics.loss_moments, widths), _CONTEST_ROWS)


def _total(trials: list[Trial], statistic: Statistic, enough: int) -> Array:
    sums = [rows.total(models, statistic, enough // len(trials)) for models, rows in trials]
    total: Array = np.sum(sums, axis=0)
    return total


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


def _borrow_from_logistic(
    candidates: Models, shares: Array, rows: TrainingRows, n_rows: int
) -> Array:
    """Moves up to half way to the last candidate, the logistic lane.

    On clean rows that lane is the less noisy estimate; under attack it is biased. As in Stein's
    estimator, the move is about as long as the sampling error, so it fades as rows grow and where
    the two disagree.
    """
    logistic = np.eye(len(shares))[-1]
    pair = Models.join([candidates.mix(shares), candidates.mix(shares - logistic)])
    moments = rows.total(pair, statistics.score_moments, calibration.ROWS)
    gap = moments[2, 1, 0] / moments[0, 1, 0] / statistics.score_spread(moments)[0] ** 2
    move = min(0.5, 3 * rows.frame.energy / n_rows / max(gap, 1e-12))
    blend: Array = (1 - move) * shares + move * logistic
    return blend
