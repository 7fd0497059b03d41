"""A bounded random sample of a stream's rows.

Every row draws a key, uniform in (0, 1). Its priority is its decay 2^(-age / half_life) over that
key, and the rows of highest priority stay. With p the least priority that stayed, a row is kept
with the chance min(1, decay / p), so it stands for the weight max(decay, p).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from halfspaces._input.features import rows_of
from halfspaces._input.stack import stacked
from halfspaces._typing import Array, Matrix

# The sample has at most this many rows and values, which bounds memory and the cost of a refit.
_SAMPLE_ROWS = 20_000
_SAMPLE_VALUES = 1 << 21
# Dense rows may take so many values to reach this many rows for each column. Fewer hardly show a
# direction of small variance, which the descent between refits refines but does not find.
_WIDE_SAMPLE_VALUES = 1 << 26
_ROWS_PER_COLUMN = 8
# With more dense columns than this, those values hold under four rows for each, and the covariances
# that a stored stream keeps in their place grow too large.
MOST_DENSE_COLUMNS = 4096
# However wide the rows are, it has this many.
_FEWEST_SAMPLE_ROWS = 256
# It keeps this many rows of each class, or a rare one would be lost.
ROWS_PER_CLASS = 64
# Rows older than so many half-lives have under 1% of the weight, and are sampled ever more thinly.
_HALF_LIVES_KEPT = 7
# New rows are merged into the sample once they are this share of it. More is faster, but takes more
# memory.
_UNMERGED_SHARE = 1 / 4
# So many batches of rows that are held back are joined into one, as each costs time in every call.
MOST_PARTS = 32
# A class is too common in a batch for chance at this many standard deviations above its share.
_SKEW_DEVIATIONS = 3
# Such a batch is topped up to at most this multiple of its size, which bounds the work.
_MOST_REPLAYED = 4

# Making a generator is slow, so that waits until it is needed.
Seed = Sequence[int] | np.random.Generator


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of positive weight, in the order of their arrival."""

    X: Matrix
    codes: Array
    weights: Array
    keys: Array  # Uniform in (0, 1).
    times: Array  # How many rows came before each.

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def values_per_row(self) -> float:
        return max(self.X.size / len(self), 1)  # The size of sparse rows is that of their entries.

    def copy(self, rows: Array | None = None) -> "Batch":
        """Of all rows or some, in memory of its own and in floating point."""
        each = (self.codes, self.weights, self.keys, self.times)
        if rows is not None:
            return Batch(_gathered([(self.X, rows)]), *(values.take(rows) for values in each))
        X = self.X.copy()
        if isinstance(X, np.ndarray) and X.dtype != np.float32:
            X = X.astype(np.float64, copy=False)
        return Batch(X, *(values.copy() for values in each))


def log_decay(times: Array, now: int, half_life: float) -> Array:
    """The binary logarithm of the decay of rows of those times; `now` is that of the latest."""
    logs: Array = (times - now) / half_life
    return logs


def decayed(batch: Batch, half_life: float) -> Batch:
    """With the rows' weights as of the last of them."""
    if half_life == math.inf:
        return batch
    logs = log_decay(batch.times, int(batch.times[-1]), half_life)
    return replace(batch, weights=batch.weights * np.exp2(logs))


def join(parts: Sequence[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    X = stacked([part.X for part in parts])
    each = zip(*((part.codes, part.weights, part.keys, part.times) for part in parts), strict=True)
    return Batch(X, *map(np.concatenate, each))


def capacity(rows: Batch) -> int:
    width = rows.values_per_row
    room = _SAMPLE_VALUES / width
    if isinstance(rows.X, np.ndarray):
        room = max(room, min(_ROWS_PER_COLUMN * width, _WIDE_SAMPLE_VALUES / width))
    return int(min(max(room, _FEWEST_SAMPLE_ROWS), _SAMPLE_ROWS))


def with_batch(kept: tuple[Batch, ...], batch: Batch, half_life: float) -> tuple[Batch, ...]:
    """The sample, followed by copies of the rows that may enter it.

    A merge copies the whole sample, so it waits until there are many such rows.
    """
    if not kept:
        return (merge([batch], half_life),)
    sample, *unmerged = kept
    priorities = _log_priorities(batch, int(sample.times[-1]), half_life)
    cutoffs = _cutoffs(sample, half_life).take(batch.codes, mode="clip")
    entering = (priorities > cutoffs).nonzero()[0]
    if len(entering) == 0:
        return kept
    if sum(map(len, unmerged)) + len(entering) > _UNMERGED_SHARE * len(sample):
        return (merge([*kept, batch], half_life),)
    if len(unmerged) >= MOST_PARTS:
        unmerged = [join(unmerged)]
    return (sample, *unmerged, batch.copy(entering))


def merge(parts: Sequence[Batch], half_life: float) -> Batch:
    """The sample of all the parts, which shares no memory with them. Rare classes get more."""
    now = int(parts[-1].times[-1])
    size = capacity(max(parts, key=len))
    priorities = np.concatenate([_log_priorities(part, now, half_life) for part in parts])
    codes = np.concatenate([part.codes for part in parts])
    stay = priorities > -_HALF_LIVES_KEPT
    if len(stay) > size:
        stay &= priorities > np.partition(priorities, -size - 1)[-size - 1]
    # A class that would be left with few rows keeps those of its highest priorities.
    counts = np.bincount(codes)
    short = np.bincount(codes[stay], minlength=len(counts)) < counts.clip(0, ROWS_PER_CLASS)
    if short.any():
        members = np.flatnonzero(short[codes])
        members = members[np.lexsort((-priorities[members], codes[members]))]
        ranks = np.arange(len(members)) - np.searchsorted(codes[members], codes[members])
        stay[members[ranks < ROWS_PER_CLASS]] = True
    masks = np.split(stay, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
    chosen = [(part.X, np.flatnonzero(mask)) for part, mask in zip(parts, masks, strict=True)]
    rows = np.flatnonzero(stay)
    each = zip(*((part.codes, part.weights, part.keys, part.times) for part in parts), strict=True)
    X = _gathered([(X, own) for X, own in chosen if len(own)])
    return Batch(X, *(np.concatenate(values).take(rows) for values in each))


def represented_weights(sample: Batch, totals: Array, half_life: float) -> Array:
    """What each row of the sample stands for, given each class's total weight."""
    now = int(sample.times[-1])
    codes = sample.codes
    least = np.full(len(totals), np.inf)
    np.minimum.at(least, codes, _log_priorities(sample, now, half_life))
    logs = np.maximum(log_decay(sample.times, now, half_life), least[codes])
    logs += np.log2(sample.weights)
    largest = np.full(len(totals), -np.inf)
    np.maximum.at(largest, codes, logs)
    weights = np.exp2(logs - largest[codes])
    represented: Array = weights * totals[codes] / np.bincount(codes, weights)[codes]
    return represented


def balanced(batch: Batch, sample: Batch, totals: Array, seed: Seed) -> Batch:
    """A batch whose classes are far from their shares in `totals`, topped up from the sample.

    Steps on a run of one class would otherwise push the boundary away from it.
    """
    unit = batch.weights.max()
    weights = batch.weights / unit
    shares = totals / totals.sum()
    found = np.bincount(batch.codes, weights, len(totals))
    expected = found.sum() * shares
    spreads = np.sqrt(np.square(weights).sum() * shares * (1 - shares))
    over = found > expected + _SKEW_DEVIATIONS * spreads + 1
    if not np.count_nonzero(over):
        return batch
    # The batch grows until its most common class has its share; past a limit, that class is cut.
    wanted = expected / max((expected[over] / found[over]).min(), 1 / _MOST_REPLAYED)
    lacking = (wanted - found).clip(0)
    chances = lacking[sample.codes] / np.bincount(sample.codes)[sample.codes]
    count = int(np.ceil(chances.sum() / weights.mean()))
    cuts = np.divide(wanted, found, out=np.ones(len(found)), where=over & (found > wanted))
    batch = replace(batch, weights=batch.weights * cuts[batch.codes])
    if count == 0:
        return batch
    rng = np.random.default_rng(seed)
    extra = sample.copy(rng.choice(len(sample), count, p=chances / chances.sum()))
    return join([batch, replace(extra, weights=np.full(count, unit * chances.sum() / count))])


def _gathered(chosen: Sequence[tuple[Matrix, Array]]) -> Matrix:
    """Some rows of each matrix, one after another, in floating point. Dense ones move only once."""
    dense = [(X, rows) for X, rows in chosen if isinstance(X, np.ndarray)]
    if len(dense) < len(chosen):
        picked = [rows_of(X, rows) for X, rows in chosen]
        return picked[0] if len(picked) == 1 else stacked(picked)
    dtype = np.float32 if all(X.dtype == np.float32 for X, _ in dense) else np.float64
    gathered = np.empty((sum(len(rows) for _, rows in dense), dense[0][0].shape[1]), dtype)
    start = 0
    for X, rows in dense:
        own = gathered[start : start + len(rows)]
        if X.dtype == dtype and X.flags.c_contiguous and X.flags.aligned:
            X.take(rows, axis=0, out=own, mode="clip")  # The default mode copies twice.
        else:
            own[:] = rows_of(X, rows)
        start += len(rows)
    return gathered


def _cutoffs(sample: Batch, half_life: float) -> Array:
    """For each class, the log-priority that a row must beat to have a chance in the next merge.

    A last entry stands for the classes beyond the sample's. The sample remembers the result.
    """
    known: dict[float, Array] = vars(sample).setdefault("_cutoffs", {})
    if half_life not in known:
        counts = np.append(np.bincount(sample.codes), 0)
        cutoffs = np.full(len(counts), -np.inf)
        size = capacity(sample)
        if len(sample) >= size:
            priorities = _log_priorities(sample, int(sample.times[-1]), half_life)
            # The rows that a rare class keeps may lie below the cutoff of the others.
            cutoffs[counts >= ROWS_PER_CLASS] = np.partition(priorities, -size)[-size]
            np.minimum.at(cutoffs, sample.codes, priorities)
        known[half_life] = cutoffs
    return known[half_life]


def _log_priorities(rows: Batch, now: int, half_life: float) -> Array:
    priorities: Array = -np.log2(rows.keys)
    if half_life < math.inf:
        priorities += log_decay(rows.times, now, half_life)
    return priorities
