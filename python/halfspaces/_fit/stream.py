"""The fit, for rows that come in batches.

The parts are in streams/.

- A stream keeps a random *sample* of its rows (reservoir.py).
- Whenever it has grown enough there is a *renewal*: the sample is fitted as `fit` would, and that
  fit is blended with the model so far (renew.py). So early batches, however small or one-sided,
  leave no mark.
- In the *period* between two renewals (period.py), candidates start from that blend and learn from
  every row (online.py).
- Now and then they are *judged*: blended anew by their scores on the sample (judge.py). Each has a
  copy for every fold, and a row's fold never changes, so those scores are held out as in `fit`.

Nothing here changes in place: a batch turns one Stream into the next.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import Fit
from halfspaces._fit.settings import Settings
from halfspaces._fit.streams import reservoir
from halfspaces._fit.streams.coordinates import Linear
from halfspaces._fit.streams.judge import Sample
from halfspaces._fit.streams.period import Period
from halfspaces._fit.streams.renew import renew
from halfspaces._fit.streams.reservoir import Batch
from halfspaces._typing import Array, Matrix

# More batches than this are joined into one.
_MOST_PARTS = 32
# A class that has decayed to this share of another's weight is gone.
_NEGLIGIBLE = 1e-12
_LEAST_RATIO = 1e-100


@dataclass(frozen=True)
class Options:
    settings: Settings
    half_life: float  # In rows; infinite if old rows count as much as new ones.
    class_factors: Callable[[Array], Array]  # From the classes' total weights.

    def factors(self, totals: Array) -> Array:
        """The weight of each class's rows; 0 if it has none."""
        return self.class_factors(_relative(totals))

    def decayed_count(self, n_rows: int) -> float:
        """How many rows the latest `n_rows` count as: the sum of 2^(-age / half_life)."""
        rate = math.log(2) / self.half_life
        return math.expm1(-rate * n_rows) / math.expm1(-rate) if rate else n_rows


@dataclass(frozen=True, eq=False)
class Schedule:
    counts: Array  # Of each class's rows at the last renewal.
    gap: int  # How many more rows call for the next.
    judged_at: int  # The number of rows when the candidates were last judged.


@dataclass(frozen=True, eq=False)
class Stream:
    seed: int
    counts: Array  # Per class: rows of positive weight, and their decayed weight.
    totals: Array
    kept: tuple[Batch, ...] = ()  # The sample, and then rows that are yet to be merged into it.
    waiting: tuple[Batch, ...] = ()  # Rows that are yet to be learnt from.
    period: Period | None = None  # None until two classes have been seen, and so is `schedule`.
    schedule: Schedule | None = None
    inherited: Linear | None = None  # The model that a stream read from format 1 had reached.
    # The model of an earlier `fit`, and its number of rows.
    earlier: Linear | None = None
    earlier_rows: int = 0

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())


def advance(stream: Stream, X: Matrix, codes: Array, weights: Array, options: Options) -> Stream:
    """The stream after one more batch. Its `period` is the same object unless it has learnt."""
    if not weights.all():
        rows = np.flatnonzero(weights)
        if len(rows) == 0:
            return stream
        X, codes, weights = X[rows], codes[rows], weights[rows]
    times = np.arange(stream.n_rows, stream.n_rows + len(codes))
    keys = reservoir.uniform_hash((times + stream.seed).view(np.uint64))
    batch = Batch(X, codes, weights, keys, times)
    counts = stream.counts + np.bincount(codes, minlength=len(stream.counts))
    totals = _totals_after(stream.totals, batch, options.half_life)
    factors = options.factors(totals)

    waiting = stream.waiting
    if _can_wait(stream, batch, np.flatnonzero(factors), options):
        waiting = (reservoir.join(waiting),) if len(waiting) >= _MOST_PARTS else waiting
        return replace(stream, counts=counts, totals=totals, waiting=(*waiting, batch.copy()))
    stream = replace(stream, counts=counts, totals=totals, waiting=())
    return _learn(stream, reservoir.join((*waiting, batch)), factors, options)


def current_fit(stream: Stream, n_features: int, options: Options) -> tuple[Fit, float] | None:
    """The model of a stream that has a period, and the share that an earlier `fit` has in it.

    None as long as that fit stands alone, since the stream cannot yet speak for every class.
    """
    period, earlier = stream.period, stream.earlier
    assert period is not None
    if earlier is not None and len(period.present) < len(stream.counts):
        return None
    model, n_rows = period.coordinates.lift(period.model()), stream.earlier_rows + stream.n_rows
    fit = Fit(
        coef=model.coef[0],
        intercept=model.intercept[0],
        noise=period.blend.noise,
        search=period.search,
        n_rows=n_rows,
        is_constant=False,
        scores=None,
    ).for_classes(options.factors(stream.totals))
    share = 1 - options.decayed_count(stream.n_rows) / options.decayed_count(n_rows)
    coef, intercept = np.zeros((len(fit.coef), n_features)), (1 - share) * fit.intercept
    for row, values in zip(coef, (1 - share) * fit.coef, strict=True):
        row[model.columns] = values
    if earlier is not None:
        coef[:, earlier.columns] += share * earlier.coef[0]
        intercept += share * earlier.intercept[0]
    return replace(fit, coef=coef, intercept=intercept), share


def _relative(totals: Array) -> Array:
    """Only ratios of weights matter. The floor keeps those finite."""
    ratios: Array = np.maximum(totals / (totals.max() or 1), _LEAST_RATIO * (totals > 0))
    return ratios


def _totals_after(totals: Array, batch: Batch, half_life: float) -> Array:
    weights = batch.weights
    if half_life < math.inf:
        totals, weights = totals * 2 ** (-len(batch) / half_life), _decayed(batch, half_life)
    with np.errstate(over="ignore"):
        totals = totals + np.bincount(batch.codes, weights, len(totals))
        if not math.isfinite(totals.sum()):
            raise ValueError("the sum of sample_weight overflows; scale the weights down")
    if half_life < math.inf:
        totals[totals < _NEGLIGIBLE * totals.max()] = 0
    return totals


def _decayed(batch: Batch, half_life: float) -> Array:
    logs = reservoir.log_decay(batch.times, int(batch.times[-1]), half_life)
    weights: Array = batch.weights * np.exp2(logs)
    return weights


def _can_wait(stream: Stream, batch: Batch, present: Array, options: Options) -> bool:
    """Learning costs a pass over the models, so few rows wait for more, unless a class is new."""
    period, n_rows = stream.period, int(batch.times[-1]) + 1
    if period is None or not np.array_equal(present, period.present):
        return False
    # This many rows hold as many values as the model.
    worthwhile = period.start.weights.size / batch.values_per_row / tuning.N_FOLDS
    least = min(tuning.WAITING_SHARE * n_rows, tuning.WAITING_ROWS)
    least = max(least, min(tuning.WIDE_WAITING_SHARE * options.decayed_count(n_rows), worthwhile))
    return n_rows - int((stream.waiting or (batch,))[0].times[0]) < least


def _learn(stream: Stream, batch: Batch, factors: Array, options: Options) -> Stream:
    """`batch` has been counted, and may be a view of the caller's arrays."""
    n_rows, settings, present = stream.n_rows, options.settings, np.flatnonzero(factors)
    n_decayed, rng = options.decayed_count(n_rows), np.random.default_rng([stream.seed, n_rows])
    period, schedule, kept = stream.period, stream.schedule, (*stream.kept, batch)
    if len(present) < 2:
        return replace(stream, kept=_stored(kept, options.half_life))

    # Rows outside a column's range are in effect a new stream, once the sample has enough of them.
    # Renewals then start again at short gaps.
    gap, sample = None, None
    if period is not None:
        ranges = period.ranges.after(batch.X, period.coordinates.filled)
        period, outside = replace(period, ranges=ranges), int(ranges.n_outside.max(initial=0))
        if outside * min(len(kept[0]) / n_decayed, 1) >= tuning.OUT_OF_RANGE_ROWS:
            gap = outside

    # Renew, if it is time. The gap to the next renewal doubles, up to a share of the stream.
    if period is None or gap or _is_stale(stream, present):
        kept = (reservoir.merge(kept, options.half_life),)
        sample = _as_sample(kept[0], stream, factors, options)
        so_far = partial(_model_so_far, stream, present)
        period = renew(sample, present, so_far, _with_mean_weight(stream, options), rng)
        gap = gap or (n_rows if schedule is None else 2 * schedule.gap + len(batch))
        gap = min(gap, math.ceil(_growths(period, kept[0]).renewal * n_decayed))
        schedule = Schedule(stream.counts, gap, n_rows - len(batch) * (not sample.is_whole))

    # Descend on the batch, unless a renewal has just fitted all of its rows.
    assert schedule is not None
    if sample is None or not sample.is_whole:
        rows = replace(batch, weights=_decayed(batch, options.half_life))
        rows = reservoir.balanced(rows, kept[0], stream.totals, rng)
        data = _as_labelled(rows, stream.totals, factors, n_decayed)
        period = period.after(data, rows.keys, n_decayed, settings, rng) if data.n_rows else period

    # Judge the candidates, if it is time.
    is_due = n_rows - schedule.judged_at >= _growths(period, kept[0]).judging * n_decayed
    if period.held_out and is_due:
        if sample is None:
            kept = (reservoir.merge(kept, options.half_life),)
            sample = _as_sample(kept[0], stream, factors, options)
        period, schedule = period.judged(sample, settings, rng), replace(schedule, judged_at=n_rows)
    kept = _stored(kept, options.half_life) if sample is None else kept
    return replace(stream, kept=kept, period=period, schedule=schedule, inherited=None)


def _stored(parts: tuple[Batch, ...], half_life: float) -> tuple[Batch, ...]:
    """The parts, sharing no memory with the caller. A merge copies the sample, so it waits."""
    unmerged = sum(map(len, parts[1:] or parts))
    if len(parts) > _MOST_PARTS or unmerged > tuning.UNMERGED_SHARE * len(parts[0]):
        return (reservoir.merge(parts, half_life),)
    return (*parts[:-1], parts[-1].copy())


def _is_stale(stream: Stream, present: Array) -> bool:
    """Whether the classes have changed, the stream has grown enough, or one class outgrew it."""
    period, schedule = stream.period, stream.schedule
    assert period is not None and schedule is not None
    added = stream.counts - schedule.counts
    if added.sum() >= schedule.gap or not np.array_equal(present, period.present):
        return True
    expected = schedule.counts * (added.sum() / schedule.counts.sum())
    allowed = tuning.CLASS_GROWTH * schedule.counts + tuning.SKEW_SPREADS * np.sqrt(2 * expected)
    has_outgrown = (added > expected + allowed)[present].any()
    return bool(has_outgrown and added.sum() >= tuning.LEAST_GAP_SHARE * schedule.gap)


class _Growths(NamedTuple):
    """By what share of its rows a stream grows before the next of each."""

    renewal: float
    judging: float


def _growths(period: Period, sample: Batch) -> _Growths:
    work = len(sample) * sample.values_per_row * period.start.bias.shape[1]
    if work + period.start.weights.size > tuning.COSTLY_WORK:
        return _Growths(*tuning.COSTLY_GROWTHS)
    if period.held_out:
        return _Growths(*tuning.GROWTHS)
    return _Growths(tuning.FEW_ROWS_GROWTH, math.inf)


def _model_so_far(stream: Stream, present: Array) -> Linear | None:
    if (period := stream.period) is not None and period.held_out:
        return period.coordinates.lift(period.copies()).between_classes(period.present, present)
    every = np.arange(len(stream.counts))
    return None if stream.inherited is None else stream.inherited.between_classes(every, present)


def _with_mean_weight(stream: Stream, options: Options) -> Settings:
    mean = float(stream.totals.sum()) / options.decayed_count(stream.n_rows)
    return replace(options.settings, mean_weight=min(mean, 1 / _NEGLIGIBLE))


def _as_sample(rows: Batch, stream: Stream, factors: Array, options: Options) -> Sample:
    totals = _relative(factors * _relative(stream.totals))
    weights = reservoir.represented_weights(rows, totals, options.half_life)
    data = Labelled(rows.X, rows.codes, len(factors), weights)
    data = data.weighted(weights.max(), np.sign(factors))
    is_whole = len(rows) == stream.n_rows or (
        options.half_life < math.inf and len(rows) < reservoir.capacity(rows)
    )
    return Sample(data, rows.keys, options.decayed_count(stream.n_rows), is_whole)


def _as_labelled(batch: Batch, totals: Array, factors: Array, n_decayed: float) -> Labelled:
    """Its weights are divided by the mean weight of the whole stream."""
    mean = factors @ _relative(totals) / n_decayed
    weights = (batch.weights / totals.max() * factors[batch.codes] / mean).clip(max=n_decayed)
    return Labelled(batch.X, batch.codes, len(factors), weights).weighted(1.0, np.sign(factors))
