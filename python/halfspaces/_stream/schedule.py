"""When a stream's sample is fitted again."""

import math
from dataclasses import replace

import numpy as np

from halfspaces import _core
from halfspaces._stream.options import Options
from halfspaces._stream.reservoir import Batch
from halfspaces._stream.state import Period, Stream
from halfspaces._typing import Array

# A stream is refitted when it has grown by this share.
_GROWTH = 0.25
# To save time, it may grow by this share once the sample and the model hold so many values.
_COSTLY_GROWTH = 1.0
_COSTLY_VALUES = 1 << 18
# So it may if the sample has so many rows, and so many for each weight, and no row fades. The
# descent then learns as well as a refit. With fewer, as on text, fewer refits cost accuracy.
_AMPLE_ROWS = 4000
_AMPLE_ROWS_PER_WEIGHT = 100
# It may grow by this share once it is also so many times as long as that sample. A refit then has
# no more rows than the last one, and adjusts little. Before that, refits narrow the loss.
_OUTGROWN_GROWTH = 3.0
_OUTGROWN_LENGTH = 3
# A class brings a refit early if it outgrows the others by this share of its rows, beyond so many
# standard deviations of chance. The last fit's intercepts no longer suit the stream then.
_CLASS_GROWTH = 1 / 8
_CLASS_DEVIATIONS = 3
# It does not before this share of the usual gap has passed, which bounds the number of refits.
_LEAST_SHARE_OF_GAP = 1 / 32
# Rows beyond a column's range bring a refit once the sample is expected to hold this many of them.
_OUT_OF_RANGE_ROWS = 8
# For each row that enters the sample, only so many are checked against those ranges, to save time.
_RANGE_CHECKS_PER_SAMPLED_ROW = 2


def is_stale(stream: Stream, period: Period, present: Array, options: Options) -> bool:
    """Whether the classes or the stated noise have changed, or the stream or a class has grown."""
    if stream.noise_name != options.noise_name:
        return True
    n_fitted = int(period.counts.sum())
    n_added = stream.n_rows - n_fitted
    if n_added >= period.gap or present.tolist() != period.online.classes.tolist():
        return True
    if n_added < _LEAST_SHARE_OF_GAP * min(period.gap, n_fitted):
        return False
    expected = period.counts * (n_added / n_fitted)
    allowed = _CLASS_GROWTH * period.counts + _CLASS_DEVIATIONS * np.sqrt(2 * expected)
    return bool((stream.counts - period.counts > expected + allowed)[present].any())


def has_lost_its_constant(period: Period, batch: Batch) -> bool:
    """Whether the column that has served as the intercept has another value in this batch."""
    if period.online.constant is None:
        return False
    column, value = period.online.constant
    values = batch.X[:, [column]]
    return not np.allclose([values.min(), values.max()], value, atol=0)


def growth(stream: Stream, sample: Batch, n_heads: int, n_weights: int, options: Options) -> float:
    """The share by which the stream may grow before its next refit."""
    n_ample = max(_AMPLE_ROWS, _AMPLE_ROWS_PER_WEIGHT * sample.X.shape[1] * n_heads)
    if len(sample) >= n_ample and options.half_life == math.inf:
        has_outgrown = stream.n_rows >= _OUTGROWN_LENGTH * len(sample)
        return _OUTGROWN_GROWTH if has_outgrown else _COSTLY_GROWTH
    work = len(sample) * sample.values_per_row * n_heads + n_weights
    return _COSTLY_GROWTH if work > _COSTLY_VALUES else _GROWTH


def with_rows_outside(period: Period, batch: Batch, sampled_share: float) -> Period:
    """With the batch's rows counted where they lie beyond a column's bounds.

    Such rows matter only once the sample has several, so a long stream checks every few rows.
    """
    if not (isinstance(batch.X, np.ndarray) and period.bounds.size):
        return period
    stride = max(int(1 / (_RANGE_CHECKS_PER_SAMPLED_ROW * sampled_share)), 1)
    first = int(batch.keys[0] * stride)
    if first >= len(batch):
        return period
    beyond = _core.count_outside(batch.X[first::stride], period.bounds)
    if not np.count_nonzero(beyond):
        return period
    return replace(period, n_outside=period.n_outside + stride * beyond)


def gap_after_leaving_range(period: Period, sampled_share: float) -> int:
    """The number of rows until the next refit if a column has left its bounds, and otherwise 0.

    Rows beyond the bounds are in effect a new stream, so refits start again at short gaps.
    """
    outside = int(period.n_outside.max(initial=0))
    return outside if outside * sampled_share >= _OUT_OF_RANGE_ROWS else 0
