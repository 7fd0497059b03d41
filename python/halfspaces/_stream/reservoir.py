"""A bounded random sample of a stream's rows.

Every row draws a key, uniform in (0, 1). Its priority is its decay 2^(-age / half_life) over that
key, and the rows of highest priority stay. With p the least priority that stayed, a row is kept
with the chance min(1, decay / p), so it stands for the weight max(decay, p).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from halfspaces._input.stack import stacked
from halfspaces._stream import tuning
from halfspaces._typing import Array, Matrix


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
        X = self.X.copy() if rows is None else self.X[rows]
        if isinstance(X, np.ndarray):
            X = np.ascontiguousarray(X, np.float32 if X.dtype == np.float32 else np.float64)
        each = self.codes, self.weights, self.keys, self.times
        return Batch(X, *(values.copy() if rows is None else values[rows] for values in each))


def log_decay(times: Array, now: int, half_life: float) -> Array:
    """The binary logarithm of the decay of rows of those times; `now` is that of the latest."""
    logs: Array = (times - now) / half_life
    return logs


def decayed(batch: Batch, half_life: float) -> Array:
    """The rows' weights as of the last of them."""
    logs = log_decay(batch.times, int(batch.times[-1]), half_life)
    weights: Array = batch.weights * np.exp2(logs)
    return weights


def join(parts: Sequence[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    X = stacked([part.X for part in parts])
    each = zip(*((part.codes, part.weights, part.keys, part.times) for part in parts), strict=True)
    return Batch(X, *map(np.concatenate, each))


def capacity(rows: Batch) -> int:
    room = tuning.SAMPLE_VALUES / rows.values_per_row
    return int(np.clip(room, 4 * tuning.ROWS_PER_CLASS, tuning.SAMPLE_ROWS))


def merge(parts: Sequence[Batch], half_life: float) -> Batch:
    """The sample of all the parts, which shares no memory with them. Rare classes get more."""
    now, size = int(parts[-1].times[-1]), capacity(max(parts, key=len))
    priorities = np.concatenate([_log_priorities(part, now, half_life) for part in parts])
    codes = np.concatenate([part.codes for part in parts])
    stay = priorities > -tuning.HALF_LIVES_KEPT
    if len(stay) > size:
        stay &= priorities > np.partition(priorities, -size - 1)[-size - 1]
    # A class that would be left with few rows keeps those of its highest priorities.
    counts = np.bincount(codes)
    short = np.bincount(codes[stay], minlength=len(counts)) < counts.clip(0, tuning.ROWS_PER_CLASS)
    members = np.flatnonzero(short[codes])
    members = members[np.lexsort((-priorities[members], codes[members]))]
    ranks = np.arange(len(members)) - np.searchsorted(codes[members], codes[members])
    stay[members[ranks < tuning.ROWS_PER_CLASS]] = True
    masks = np.split(stay, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
    return join([p.copy(np.flatnonzero(m)) for p, m in zip(parts, masks, strict=True) if m.any()])


def represented_weights(sample: Batch, totals: Array, half_life: float) -> Array:
    """What each row of the sample stands for, given each class's total weight."""
    now, codes = int(sample.times[-1]), sample.codes
    least = np.full(len(totals), np.inf)
    np.minimum.at(least, codes, _log_priorities(sample, now, half_life))
    logs = np.maximum(log_decay(sample.times, now, half_life), least[codes])
    logs += np.log2(sample.weights)
    largest = np.full(len(totals), -np.inf)
    np.maximum.at(largest, codes, logs)
    weights = np.exp2(logs - largest[codes])
    represented: Array = weights * totals[codes] / np.bincount(codes, weights)[codes]
    return represented


def balanced(batch: Batch, sample: Batch, totals: Array, rng: np.random.Generator) -> Batch:
    """A batch whose classes are far from their shares in `totals`, topped up from the sample.

    Steps on a run of one class would otherwise push the boundary away from it.
    """
    unit, shares = batch.weights.max(), totals / totals.sum()
    weights = batch.weights / unit
    found, expected = np.bincount(batch.codes, weights, len(totals)), weights.sum() * shares
    spreads = np.sqrt(weights @ weights * shares * (1 - shares))
    over = found > expected + tuning.SKEW_SPREADS * spreads + 1
    if not over.any():
        return batch
    # The batch grows until its most common class has its share; past a limit, that class is cut.
    wanted = expected / max((expected[over] / found[over]).min(), 1 / tuning.MOST_REPLAYED)
    lacking = (wanted - found).clip(0)
    chances = lacking[sample.codes] / np.bincount(sample.codes)[sample.codes]
    count = int(np.ceil(chances.sum() / weights.mean()))
    cuts = np.divide(wanted, found, out=np.ones(len(found)), where=over & (found > wanted))
    batch = replace(batch, weights=batch.weights * cuts[batch.codes])
    if count == 0:
        return batch
    extra = sample.copy(rng.choice(len(sample), count, p=chances / chances.sum()))
    return join([batch, replace(extra, weights=np.full(count, unit * chances.sum() / count))])


def _log_priorities(rows: Batch, now: int, half_life: float) -> Array:
    priorities: Array = log_decay(rows.times, now, half_life) - np.log2(rows.keys)
    return priorities
