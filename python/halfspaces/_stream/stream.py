"""What a stream learns from each batch, and when it is fitted again.

A stream keeps a random sample of its rows (reservoir.py). Whenever it has grown enough, the sample
is fitted as `fit` would, with the model so far as one more candidate. So early batches, however
small or one-sided, leave no mark. In between, that model descends on every row, in the core.

Nothing here changes in place: a batch turns one Stream into the next.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from halfspaces import _core
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import ABSENT, Fit, with_absent
from halfspaces._fit.settings import Settings
from halfspaces._input.size import check_model_size
from halfspaces._stream import reservoir, tuning
from halfspaces._stream.linear import Linear
from halfspaces._stream.reservoir import Batch
from halfspaces._typing import Array, Matrix

# More batches than this are joined into one.
_MOST_PARTS = 32
# A class that has decayed to this share of another's weight is gone.
_NEGLIGIBLE = 1e-12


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
class Period:
    """What a stream holds from one fit of its sample to the next."""

    online: dict[str, Any]  # The core's model, as numbers and arrays; see csrc/fit/stream.hpp.
    counts: Array  # Of each class's rows at that fit.
    gap: int  # How many more rows call for the next.
    # Of dense rows: each column's range in the sample, extended by its length on each side; and
    # how many rows since were beyond that.
    bounds: Array
    n_outside: Array

    @property
    def present(self) -> Array:
        """The classes that the model knows."""
        return np.flatnonzero(self.online["numbers"] >= 0)


@dataclass(frozen=True, eq=False)
class Stream:
    seed: int
    counts: Array  # Per class: rows of positive weight, and their decayed weight.
    totals: Array
    kept: tuple[Batch, ...] = ()  # The sample, and then rows that are yet to be merged into it.
    waiting: tuple[Batch, ...] = ()  # Rows that are yet to be learnt from.
    period: Period | None = None  # None until two classes have been seen.
    inherited: Linear | None = None  # The model so far, of a stream from an earlier file format.
    # The model of an earlier `fit`, and its number of rows.
    earlier: Linear | None = None
    earlier_rows: int = 0

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())


class Update(NamedTuple):
    coef: Array
    intercept: Array
    fit: Fit | None  # Of the sample, if it has just been fitted.
    earlier_share: float  # That of an earlier `fit` in the model.


def advance(
    stream: Stream, X: Matrix, codes: Array, weights: Array, options: Options
) -> tuple[Stream, Update | None]:
    """The stream after one more batch, and its model if that has changed."""
    if not weights.all():
        rows = np.flatnonzero(weights)
        if len(rows) == 0:
            return stream, None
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
        return replace(stream, counts=counts, totals=totals, waiting=(*waiting, batch.copy())), None
    stream = replace(stream, counts=counts, totals=totals, waiting=())
    return _learn(stream, reservoir.join((*waiting, batch)), factors, options)


def _relative(totals: Array) -> Array:
    """Only ratios of weights matter. The floor keeps those finite."""
    ratios: Array = np.maximum(totals / (totals.max() or 1), 1e-100 * (totals > 0))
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
    """Learning costs a pass over the model, so few rows wait for more, unless a class is new."""
    period, n_rows = stream.period, int(batch.times[-1]) + 1
    if period is None or not np.array_equal(present, period.present):
        return False
    worthwhile = max(tuning.WAITING_ROWS, len(period.online["mean"]) / batch.values_per_row / 4)
    least = min(tuning.LAGGING_SHARE * options.decayed_count(n_rows), worthwhile)
    return bool(n_rows - int((stream.waiting or (batch,))[0].times[0]) < least)


def _learn(
    stream: Stream, batch: Batch, factors: Array, options: Options
) -> tuple[Stream, Update | None]:
    """`batch` has been counted, and may be a view of the caller's arrays."""
    present, period, kept = np.flatnonzero(factors), stream.period, (*stream.kept, batch)
    if len(present) < 2:
        return replace(stream, kept=_stored(kept, options.half_life)), None
    rng = np.random.default_rng([stream.seed, stream.n_rows])
    n_decayed, fit, gap = options.decayed_count(stream.n_rows), None, None

    # Rows outside a column's range are in effect a new stream, once the sample has enough of them.
    # Fits then start again at short gaps.
    if period is not None and isinstance(batch.X, np.ndarray) and period.bounds.size:
        beyond = ((period.bounds[0] > batch.X) | (period.bounds[1] < batch.X)).sum(axis=0)
        period = replace(period, n_outside=period.n_outside + beyond)
        outside = int(period.n_outside.max())
        if outside * min(len(kept[0]) / n_decayed, 1) >= tuning.OUT_OF_RANGE_ROWS:
            gap = outside

    if period is None or gap or _is_stale(stream, period, present):
        kept = (reservoir.merge(kept, options.half_life),)
        gap = gap or (stream.n_rows if period is None else 2 * period.gap + len(batch))
        fit, period = _refitted(stream, kept[0], gap, factors, options)
    else:
        kept = _stored(kept, options.half_life)
    # A fit that has seen all of the batch's rows leaves nothing to learn from them.
    rows = replace(batch, weights=_decayed(batch, options.half_life))
    if fit is not None and _is_whole(stream, kept[0], options):
        rows = rows.copy(np.arange(0))
    else:
        rows = reservoir.balanced(rows, kept[0], stream.totals, rng)
    mean = factors @ _relative(stream.totals) / n_decayed
    weights = (rows.weights / stream.totals.max() * factors[rows.codes] / mean).clip(max=n_decayed)
    data = Labelled(rows.X, rows.codes, len(factors), weights)
    seed = int(rng.integers(2**62))
    online, model = _core.advance(period.online, data, options.settings, n_decayed, seed)
    stream = replace(stream, kept=kept, period=replace(period, online=online), inherited=None)
    return stream, _update(stream, Linear.of_core(model, len(present)), fit, options)


def _is_whole(stream: Stream, sample: Batch, options: Options) -> bool:
    """Whether the sample holds every row of the stream that has not decayed away."""
    forgets = options.half_life < math.inf
    return len(sample) == stream.n_rows or (forgets and len(sample) < reservoir.capacity(sample))


def _refitted(
    stream: Stream, sample: Batch, gap: int, factors: Array, options: Options
) -> tuple[Fit, Period]:
    """The model so far is a candidate if it has seen more rows than the sample holds."""
    present, n_decayed = np.flatnonzero(factors), options.decayed_count(stream.n_rows)
    check_model_size(sample.X, len(present))
    earlier, period = None, stream.period
    if not _is_whole(stream, sample, options):
        if period is not None and np.array_equal(present, period.present):
            earlier = Linear.of_core(_core.stream_copies(period.online), len(present))
        elif len(present) == len(factors):
            earlier = stream.inherited
    # The fit reads large weights as counts, so they keep their size, short of overflow.
    weights = reservoir.represented_weights(sample, _relative(stream.totals), options.half_life)
    weights *= np.clip(stream.totals.sum() / n_decayed, 1, 1 / _NEGLIGIBLE) / weights.mean()
    data = Labelled(sample.X, sample.codes, len(factors), weights)
    model, online = _core.renew(data, options.settings, factors, stream.seed, earlier)

    work = len(sample) * sample.values_per_row * len(model["intercept"]) + len(online["mean"])
    growth = tuning.COSTLY_GROWTH if work > tuning.SAMPLE_VALUES / 8 else tuning.GROWTH
    bounds = np.empty((2, 0))
    if isinstance(sample.X, np.ndarray) and not online["is_sparse"]:
        low, high = sample.X.min(axis=0).astype(float), sample.X.max(axis=0).astype(float)
        with np.errstate(over="ignore"):
            bounds = np.array([low - (high - low), high + (high - low)])
    gap, n_outside = min(gap, math.ceil(growth * n_decayed)), np.zeros(bounds.shape[1], np.int64)
    return Fit.of(model, len(factors)), Period(online, stream.counts, gap, bounds, n_outside)


def _update(stream: Stream, model: Linear, fit: Fit | None, options: Options) -> Update | None:
    """None as long as an earlier `fit` stands alone, since the stream lacks some of its classes."""
    period, earlier, n_classes = stream.period, stream.earlier, len(stream.counts)
    assert period is not None
    intercept = with_absent(model.intercept[0], period.present, n_classes, ABSENT)
    coef = np.zeros((len(intercept), period.online["n_columns"]))
    own = with_absent(model.coef[0], period.present, n_classes, 0)
    for row, values in zip(coef, own, strict=True):
        row[model.columns] = values
    if earlier is None:
        return Update(coef, intercept, fit, 0)
    knows = earlier.intercept[0] != ABSENT
    if (knows & (intercept == ABSENT)).any():
        return None
    all_rows = options.decayed_count(stream.earlier_rows + stream.n_rows)
    share = 1 - options.decayed_count(stream.n_rows) / all_rows
    # A class that the earlier model never saw has the stream's score alone.
    shares = share * knows
    coef *= 1 - shares[:, None]
    coef[:, earlier.columns] += shares[:, None] * earlier.coef[0]
    intercept = intercept + shares * (earlier.intercept[0] - intercept)
    return Update(coef, intercept, fit, share)


def _stored(parts: tuple[Batch, ...], half_life: float) -> tuple[Batch, ...]:
    """The parts, sharing no memory with the caller. A merge copies the sample, so it waits."""
    unmerged = sum(map(len, parts[1:] or parts))
    if len(parts) > _MOST_PARTS or unmerged > tuning.LAGGING_SHARE * len(parts[0]):
        return (reservoir.merge(parts, half_life),)
    return (*parts[:-1], parts[-1].copy())


def _is_stale(stream: Stream, period: Period, present: Array) -> bool:
    """Whether the classes have changed, the stream has grown enough, or one class outgrew it."""
    added = stream.counts - period.counts
    if added.sum() >= period.gap or not np.array_equal(present, period.present):
        return True
    expected = period.counts * (added.sum() / period.counts.sum())
    allowed = tuning.LAGGING_SHARE * period.counts + tuning.SKEW_SPREADS * np.sqrt(2 * expected)
    has_outgrown = (added > expected + allowed)[present].any()
    return bool(has_outgrown and added.sum() >= period.gap / _MOST_PARTS)
