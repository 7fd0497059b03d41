"""The recipe for rows that come in batches.

A stream keeps a random sample of its rows. Whenever a class has grown by half, the whole recipe is
run on that sample, which renews the frame and offers a fresh model. In between, the ladder's lanes
learn from every row, and the sample judges them. So early batches, however small or one-sided,
leave no mark on the scaling or the width.

Nothing here changes in place: a batch turns one Stream into the next.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from halfspaces._input.features import as_sparse
from halfspaces._input.targets import class_totals
from halfspaces._legacy import contest, ladder, order, reservoir
from halfspaces._legacy.frame import Frame
from halfspaces._legacy.labelled import Labelled
from halfspaces._legacy.lanes import Lanes
from halfspaces._legacy.local import LocalRows
from halfspaces._legacy.moments import FrameOptions
from halfspaces._legacy.plan import Settings, make_plan
from halfspaces._legacy.protocol import Models, Stage
from halfspaces._legacy.reservoir import Reservoir
from halfspaces._legacy.sample import values_per_row
from halfspaces._legacy.workers import Workers
from halfspaces._typing import Array, Matrix


@dataclass(frozen=True, eq=False)
class Period:
    """What is learnt between two renewals. Its candidates are `start`, then the lanes' means."""

    counts: Array  # Of each class's rows at the renewal.
    present: Array  # The classes that its models know.
    frame: Frame
    start: Models
    step: Array  # Per lane.
    unit: float
    current: Models
    mean: Models
    n_rows: int  # Behind `mean`.
    search: ladder.WidthSearch  # The latest verdict on the candidates.
    judged_at: int
    sharpness: float  # The calibrated slope for scores of spread 1.
    slope: float

    @property
    def candidates(self) -> Models:
        return Models.join([self.start, self.mean])

    def lifted(self) -> tuple[Array, Array]:
        """The blend of the candidates, in the caller's units and not yet calibrated."""
        model = self.candidates.mix(self.search.share)
        return self.frame.lift(model.weights[0], model.bias[0])


@dataclass(frozen=True, eq=False)
class Stream:
    seed: int
    counts: Array  # Per class: rows of positive weight, and their weight.
    totals: Array
    sample: Reservoir | None = None
    period: Period | None = None  # None until two classes have been seen.
    # The model of an earlier `fit`, and its number of rows.
    earlier: Models | None = None
    earlier_rows: int = 0


@dataclass(frozen=True)
class Context:
    settings: Settings
    frame_options: FrameOptions
    class_factors: Callable[[Array], Array]  # From the classes' total weights.
    workers: Workers


def advance(stream: Stream, X: Matrix, codes: Array, weights: Array, context: Context) -> Stream:
    """The stream after one more batch."""
    if not weights.all():
        rows = np.flatnonzero(weights)
        if len(rows) == 0:
            return stream
        X, codes, weights = X[rows], codes[rows], weights[rows]
    rng = np.random.default_rng([stream.seed, int(stream.counts.sum())])
    sample = reservoir.merge(stream.sample, Reservoir(X, codes, weights, rng.random(len(codes))))
    counts = stream.counts + np.bincount(codes, minlength=len(stream.counts))
    with np.errstate(over="ignore"):
        totals = stream.totals + class_totals(codes, len(counts), weights)
        if not np.isfinite(totals.sum()):
            raise ValueError("the sum of sample_weight overflows; scale the weights down")
    stream = replace(stream, sample=sample, counts=counts, totals=totals)
    return replace(stream, period=_next_period(stream, X, codes, weights, context, rng))


def _next_period(
    stream: Stream,
    X: Matrix,
    codes: Array,
    weights: Array,
    context: Context,
    rng: np.random.Generator,
) -> Period | None:
    factors, n_rows = context.class_factors(stream.totals), int(stream.counts.sum())
    period = stream.period
    present = np.flatnonzero((factors > 0) & (stream.totals > 0))
    if len(present) < 2:
        return period
    # Scaled so that the stream's rows have mean weight 1.
    largest = stream.totals.max()
    weights = weights / largest * (n_rows * factors / (factors @ (stream.totals / largest)))[codes]
    numbers = np.searchsorted(present, codes).clip(max=len(present) - 1)
    batch = Labelled(X, numbers, len(present), weights.astype(np.float32))

    def sample_rows(frame: Frame | None) -> LocalRows:
        sample = stream.sample
        assert sample is not None
        # The sample stands for each class in that class's share of the whole stream.
        held = class_totals(sample.codes, len(factors), sample.weights)
        raised = factors * np.divide(stream.totals, held, out=np.zeros(len(held)), where=held > 0)
        data = Labelled.weighted(sample.X, sample.codes, sample.weights, raised)[0]
        options = replace(context.frame_options, stands_for=n_rows / len(data.codes))
        return LocalRows.prepare(data, frame or options, context.workers, rng)

    if period is not None and not np.array_equal(period.present, present):
        period = None
    if period is None or (stream.counts > 1.5 * period.counts).any():
        rows = sample_rows(None)
        complete = len(rows.data.codes) == n_rows
        period = _renew(None if complete else period, rows, stream.counts, present, context)
        if complete:
            return period
    period = _learn(period, batch, context, rng)
    if n_rows > 1.05 * period.judged_at or period.n_rows == len(codes):
        period = _judge(period, sample_rows(period.frame), n_rows)
    return period


def _renew(
    old: Period | None, rows: LocalRows, counts: Array, present: Array, context: Context
) -> Period:
    """A period that starts from a fit to the sample, or from the old model if that is as good."""
    fit = ladder.fit_recipe(rows, replace(context.settings, verbose=False))
    start, sigma = fit.model, fit.search.best_sigma
    sharpness = fit.calibration.slope * float(contest.spreads([(start, rows)])[0])
    if old is not None:
        weights, bias = rows.frame.lower(*old.lifted())
        norm = np.linalg.norm(weights)
        carried = Models(weights[None] / (norm or 1), bias[None] / (norm or 1))
        error = contest.error_rates([(carried, rows)])[0]
        # The old model has seen more rows, and the fresh one is flattered by its own sample.
        flattery = min(0.01, 2 * rows.frame.energy / rows.n_rows)
        if norm > 0 and error < fit.search.error @ fit.search.share + flattery:
            start, sigma = carried, old.search.best_sigma

    n_rows, settings = int(counts.sum()), context.settings
    plan = make_plan(rows.frame, n_rows, len(present), settings)
    lanes = tuple(lane for lane in plan.ladder if plan.open_contest or lane[0] == "sigmoid")
    losses, widths = zip(("earlier", sigma), *lanes, strict=True)
    copies = start[[0] * len(lanes)]
    share = np.eye(len(losses))[0]
    search = ladder.WidthSearch(np.array(widths), np.array(losses), share, share, held_out=False)
    step = plan.stage(start, lanes, fit.unit, n_rows // 3, np.ones(len(present))).step
    period = Period(
        counts,
        present,
        rows.frame,
        start,
        step,
        fit.unit,
        copies,
        copies,
        0,
        search,
        0,
        sharpness,
        1.0,
    )
    return _judge(period, rows, n_rows)


def _learn(period: Period, batch: Labelled, context: Context, rng: np.random.Generator) -> Period:
    frame, n_rows = period.frame, len(batch.codes)
    if not frame.is_dense:
        batch = replace(batch, X=as_sparse(batch.X))
    losses, sigma = tuple(period.search.loss[1:].tolist()), period.unit * period.search.sigma[1:]
    same = np.ones(batch.n_classes, np.float32)
    stage = Stage(
        period.current, losses, sigma, period.step, n_rows, same, context.settings.fit_intercept
    )
    lanes = Lanes(stage, frame, context.workers)
    for rows in order.windows(n_rows, order.window_rows(n_rows, values_per_row(batch.X)), rng):
        lanes.update(*batch.shuffled(frame, rows, same, rng))
    lanes.finish_batch()
    recent, share = lanes.averaged(), n_rows / (period.n_rows + n_rows)
    mean = Models(
        (1 - share) * period.mean.weights + share * recent.weights,
        (1 - share) * period.mean.bias + share * recent.bias,
    )
    return replace(period, current=lanes.current(), mean=mean, n_rows=period.n_rows + n_rows)


def _judge(period: Period, rows: LocalRows, n_rows: int) -> Period:
    candidates = period.candidates
    everyone, open_contest = np.ones(len(candidates), bool), "logistic" in period.search.loss
    verdict = contest.judge([(candidates, rows)], everyone, n_rows, open_contest=open_contest)
    search = replace(period.search, error=verdict.errors, share=verdict.shares)
    spread = float(contest.spreads([(candidates.mix(verdict.shares), rows)])[0])
    return replace(period, search=search, judged_at=n_rows, slope=period.sharpness / spread)
