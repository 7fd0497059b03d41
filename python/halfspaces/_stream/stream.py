"""What a stream learns from each batch, and when it is fitted again.

A stream keeps a random sample of its rows (reservoir.py). From time to time (schedule.py), the
sample is fitted as `fit` would, with the model so far as one more candidate. So early batches,
however small or one-sided, leave no mark. In between, that model descends on every row.
A stream that was stored without its rows learns by a summary instead (summary.py).

Nothing here changes in place: a batch turns one Stream into the next.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halfspaces import _core
from halfspaces._fit.blas import one_blas_thread
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.result import ABSENT, Fit
from halfspaces._input.features import rows_of
from halfspaces._input.size import check_model_size
from halfspaces._stream import judging, reservoir, schedule, summary
from halfspaces._stream.average import averaged
from halfspaces._stream.linear import Linear, Scores
from halfspaces._stream.options import Options, relative
from halfspaces._stream.reservoir import Batch
from halfspaces._stream.state import Period, Stream, weights_in
from halfspaces._stream.stored import can_replace_summary, summary_after
from halfspaces._typing import Array, Matrix
from halfspaces._warn import warn

# A class that has decayed to this share of another's weight is gone.
_NEGLIGIBLE = 1e-12
# Learning from one value of a row costs about as much as a pass over so many weights.
_WEIGHTS_PER_VALUE = 4
# Rows wait until there are this many, so that single rows share the cost of an update.
_WAITING_ROWS = 16
# But no more than this share of the stream waits, or a short stream's model would lag.
_WAITING_SHARE = 1 / 8
# So many rows of the sample are enough to compare the stream's model with that of an earlier fit.
_PROBE_ROWS = 512


class Update(NamedTuple):
    model: Scores
    fit: Fit | None  # Of the sample, if it has just been fitted.
    noise: NoiseModel | None  # If it has changed.
    earlier_share: float = 0  # That of an earlier `fit` in the model.


def advance(
    stream: Stream, X: Matrix, codes: Array, weights: Array, options: Options
) -> tuple[Stream, Update | None]:
    """The stream after one more batch, and its model if that has changed."""
    if not weights.all():
        rows = np.flatnonzero(weights)
        if len(rows) == 0:
            return stream, None
        X = rows_of(X, rows)
        codes = codes[rows]
        weights = weights[rows]
    times = np.arange(stream.n_rows, stream.n_rows + len(codes))
    keys = _core.sampling_keys(stream.seed + stream.n_rows, len(codes))
    batch = Batch(X, codes, weights, keys, times)
    counts = stream.counts + np.bincount(codes, minlength=len(stream.counts))
    totals = _totals_after(stream.totals, batch, options.half_life)
    factors = options.factors(totals)

    waiting = stream.waiting
    if _can_wait(stream, batch, factors, options):
        waiting = (reservoir.join(waiting),) if len(waiting) >= reservoir.MOST_PARTS else waiting
        return replace(stream, counts=counts, totals=totals, waiting=(*waiting, batch.copy())), None
    stream = replace(stream, counts=counts, totals=totals, waiting=())
    return _learn(stream, reservoir.join((*waiting, batch)), factors, options)


def _totals_after(totals: Array, batch: Batch, half_life: float) -> Array:
    weights = batch.weights
    if half_life < math.inf:
        totals = totals * 2 ** (-len(batch) / half_life)
        weights = reservoir.decayed(batch, half_life).weights
    with np.errstate(over="ignore"):
        totals = totals + np.bincount(batch.codes, weights, len(totals))
        if not math.isfinite(totals.sum()):
            raise ValueError("the sum of sample_weight overflows; scale the weights down")
    if half_life < math.inf:
        totals[totals < _NEGLIGIBLE * totals.max()] = 0
    return totals


def _can_wait(stream: Stream, batch: Batch, factors: Array, options: Options) -> bool:
    """An update costs a pass over the model, so a few rows wait for more.

    They do not if they bring a new class, or if the stated noise has changed.
    """
    n_rows = int(batch.times[-1]) + 1
    if stream.noise_name != options.noise_name:
        return False
    if stream.summary is not None:
        # A model that is loaded for each batch must show what it has learnt from that batch.
        known = np.flatnonzero(stream.summary.moments.weights)
        n_weights = max(stream.summary.plain.coef.size, stream.summary.moments.within.size)
        n_rows -= stream.dropped_rows
    elif stream.period is not None:
        known = stream.period.online.classes
        n_weights = stream.period.online.n_weights
    else:
        return False
    worthwhile = max(_WAITING_ROWS, n_weights / batch.values_per_row / _WEIGHTS_PER_VALUE)
    least = min(_WAITING_SHARE * options.decayed_count(n_rows), worthwhile)
    n_waiting = sum(map(len, stream.waiting)) + len(batch)
    return n_waiting < least and np.array_equal(np.flatnonzero(factors), known)


def _learn(
    stream: Stream, batch: Batch, factors: Array, options: Options
) -> tuple[Stream, Update | None]:
    """`batch` has been counted, and may be a view of the caller's arrays."""
    _warn_of_width(stream, batch, options)
    present = factors.nonzero()[0]
    with_batch = (*stream.kept, batch)
    if stream.summary is not None and not can_replace_summary(stream, with_batch, present, options):
        with one_blas_thread():
            return _learn_by_summary(_with_sampled(stream, batch, options), batch, factors, options)
    if len(present) < 2:
        return _with_update(_with_sampled(stream, batch, options), None, options)

    n_sampled = len(with_batch[0])
    sampled_share = min(n_sampled / options.decayed_count(stream.n_rows), 1)
    period = stream.period and schedule.with_rows_outside(stream.period, batch, sampled_share)
    first_gap = schedule.gap_after_leaving_range(period, sampled_share) if period else 0
    if period and schedule.has_lost_its_constant(period, batch):
        first_gap = len(batch)
    fit = None
    if period is None or first_gap or schedule.is_stale(stream, period, present, options):
        kept: tuple[Batch, ...] = (reservoir.merge(with_batch, options.half_life),)
        with one_blas_thread():
            fit, period = _refitted(stream, kept[0], first_gap, len(batch), factors, options)
    else:
        kept = reservoir.with_batch(stream.kept, batch, options.half_life)

    online = period.online
    # A fit that has seen all of the batch's rows leaves nothing to learn from them.
    if fit is None or not _is_whole(stream, kept[0], options):
        online = _descended(online, stream, batch, kept[0], factors, options)
    stream = replace(
        stream,
        kept=kept,
        period=replace(period, online=online),
        inherited=None,
        summary=None,
        noise_name=options.noise_name,
    )
    linear = Linear.of_core(online.linear(), len(present))
    model = linear.expanded(batch.X.shape[1], present, len(factors))
    return _with_update(stream, Update(model, fit, fit.noise if fit else None), options)


def _warn_of_width(stream: Stream, batch: Batch, options: Options) -> None:
    if not isinstance(batch.X, np.ndarray) or batch.X.shape[1] <= reservoir.MOST_DENSE_COLUMNS:
        return
    if stream.dropped_rows or options.decayed_count(stream.n_rows) > reservoir.capacity(batch):
        warn(
            f"X has over {reservoir.MOST_DENSE_COLUMNS:,} dense columns, and partial_fit cannot "
            "keep enough of such rows to learn how the columns are correlated. If they are, that "
            "costs accuracy. Use fit, on a memory map if need be, or reduce the columns first."
        )


def _with_sampled(stream: Stream, batch: Batch, options: Options) -> Stream:
    return replace(stream, kept=reservoir.with_batch(stream.kept, batch, options.half_life))


def _descended(
    online: _core.StreamModel,
    stream: Stream,
    batch: Batch,
    sample: Batch,
    factors: Array,
    options: Options,
) -> _core.StreamModel:
    rows = reservoir.decayed(batch, options.half_life)
    rows = reservoir.balanced(rows, sample, stream.totals, stream.batch_seed)
    rows = replace(rows, weights=weights_in(stream, rows, factors, options))
    n_decayed = options.decayed_count(stream.n_rows)
    if options.half_life < math.inf:
        judged: Batch | None = judging.of_batch(rows)
    else:
        judged = judging.of_sample(stream, sample, batch, factors, options)
    return online.advanced(rows, judged, options.settings, n_decayed, stream.seed + stream.n_rows)


def _learn_by_summary(
    stream: Stream, batch: Batch, factors: Array, options: Options
) -> tuple[Stream, Update | None]:
    assert stream.summary is not None
    rng = np.random.default_rng(stream.batch_seed)
    after = summary_after(stream, stream.summary, batch, options, rng)
    stream = replace(stream, summary=after, noise_name=options.noise_name)
    if np.count_nonzero(factors) < 2:
        return _with_update(stream, None, options)
    coef, intercept = summary.model_of(after, options.settings)
    if len(factors) > 2:
        coef = coef * (factors > 0)[:, None]
        intercept = np.where(factors > 0, intercept, ABSENT)
    update = Update(Scores(coef, intercept), None, after.noise.model)
    return _with_update(stream, update, options)


def _is_whole(stream: Stream, sample: Batch, options: Options) -> bool:
    """Whether the sample holds every row since the stream was stored that has not decayed away."""
    if len(sample) == stream.n_rows - stream.dropped_rows:
        return True
    return options.half_life < math.inf and len(sample) < reservoir.capacity(sample)


def _refitted(
    stream: Stream, sample: Batch, first_gap: int, n_new: int, factors: Array, options: Options
) -> tuple[Fit, Period]:
    """The model so far is a candidate if it has seen more rows than the sample holds.

    `first_gap` is not 0 if refits start again at short gaps. The latest batch has `n_new` rows.
    """
    present = np.flatnonzero(factors)
    n_decayed = options.decayed_count(stream.n_rows)
    check_model_size(sample.X, len(present))
    earlier: Linear | _core.StreamModel | None = None
    period = stream.period
    if not _is_whole(stream, sample, options):
        if period is not None and np.array_equal(present, period.online.classes):
            earlier = period.online
        elif len(present) == len(factors):
            earlier = stream.inherited
            if stream.summary is not None:
                earlier = Linear.of(*summary.model_of(stream.summary, options.settings))
    # The fit takes large weights for counts of rows, so their mean is kept, within a safe range.
    weights = reservoir.represented_weights(sample, relative(stream.totals), options.half_life)
    weights *= np.clip(stream.totals.sum() / n_decayed, 1, 1 / _NEGLIGIBLE) / weights.mean()
    data = Labelled(sample.X, sample.codes, len(factors), weights)
    model, online = _core.renew(data, options.settings, factors, stream.seed, earlier)

    growth = schedule.growth(stream, sample, len(model["intercept"]), online.n_weights, options)
    # After a new start the gaps are short, and lengthen with each refit.
    longest = stream.n_rows if period is None else max(2, 1 + growth) * period.gap + n_new
    gap = math.ceil(min(first_gap or longest, growth * n_decayed))

    bounds = np.empty((2, 0))
    if isinstance(sample.X, np.ndarray) and not online.is_sparse:
        low, high = _core.column_ranges(sample.X).reshape(2, -1)
        with np.errstate(over="ignore"):
            bounds = np.array([low - (high - low), high + (high - low)])
    n_outside = np.zeros(bounds.shape[1], np.int64)
    return Fit.of(model, len(factors)), Period(online, stream.counts, gap, bounds, n_outside)


def _with_update(
    stream: Stream, own: Update | None, options: Options
) -> tuple[Stream, Update | None]:
    """Averages the stream's own model, if it has one, with that of an earlier `fit`."""
    if stream.earlier is None or not options.factors(stream.totals).any():
        return stream, own
    all_rows = options.decayed_count(stream.earlier_rows + stream.n_rows)
    share = 1 - options.decayed_count(stream.n_rows) / all_rows
    if own is not None and share < _NEGLIGIBLE:
        return replace(stream, earlier=None), own
    with one_blas_thread():
        if stream.summary is not None:
            rows = stream.summary.moments.stand_ins(np.random.default_rng(stream.batch_seed))
        else:
            rows = _probe(stream)
        n_classes = len(stream.counts)
        earlier = stream.earlier.expanded(rows.X.shape[1], np.arange(n_classes), n_classes)
        own = own or Update(Scores(*map(np.zeros_like, earlier)), None, None)
        model = averaged(earlier, own.model, share, rows)
    return stream, own._replace(model=model, earlier_share=share)


def _probe(stream: Stream) -> Batch:
    """Some rows of the sample, of classes that still have weight."""
    parts = [part.copy(np.flatnonzero(stream.totals[part.codes])) for part in _thinned(stream.kept)]
    rows = reservoir.join(parts)
    return replace(rows, weights=np.ones(len(rows)))


def _thinned(parts: tuple[Batch, ...]) -> list[Batch]:
    stride = -(-sum(map(len, parts)) // _PROBE_ROWS)
    return [part.copy(np.arange(len(part) - 1, -1, -stride)) for part in parts]
