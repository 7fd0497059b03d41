"""What a stream holds between batches."""

from dataclasses import dataclass, field

import numpy as np

from halfspaces import _core
from halfspaces._stream.linear import Linear
from halfspaces._stream.options import Options, relative
from halfspaces._stream.reservoir import Batch
from halfspaces._stream.summary import Summary
from halfspaces._typing import Array


@dataclass(frozen=True, eq=False)
class Period:
    """What a stream holds from one fit of its sample to the next."""

    online: _core.StreamModel  # The model, which descends on each batch.
    counts: Array  # Of each class's rows at that fit.
    gap: int  # The number of rows from that fit to the next.
    # Of dense rows: each column's range in the sample, extended by its length on each side; and
    # how many rows since were beyond that.
    bounds: Array
    n_outside: Array


@dataclass(frozen=True, eq=False)
class Stream:
    seed: int
    counts: Array  # Each class's number of rows of positive weight.
    totals: Array  # Each class's decayed weight.
    kept: tuple[Batch, ...] = ()  # The sample, and then rows that are yet to be merged into it.
    waiting: tuple[Batch, ...] = ()  # Rows that are yet to be learnt from.
    period: Period | None = None  # None until two classes have been seen.
    inherited: Linear | None = None  # The model so far, of a stream from an earlier file format.
    # The model of an earlier `fit`, and its number of rows.
    earlier: Linear | None = None
    earlier_rows: int = 0
    # How many rows had come when it was last stored without them. A summary then stands for all
    # rows, and takes the place of the period, until the new sample can.
    dropped_rows: int = 0
    summary: Summary | None = None
    noise_name: str = ""  # That of the options under which the model last learnt.
    n_rows: int = field(init=False)  # The sum of the counts.

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_rows", int(self.counts.sum()))

    @property
    def batch_seed(self) -> tuple[int, int]:
        """For the random choices that the latest batch needs."""
        return self.seed, self.n_rows

    @property
    def has_model(self) -> bool:
        has_learnt = self.summary is not None and self.summary.plain.heads.any()
        return bool(self.period or self.earlier or self.inherited or has_learnt)


def weights_in(stream: Stream, rows: Batch, factors: Array, options: Options) -> Array:
    """Each row's weight times its class's factor, scaled so that the stream's mean is 1."""
    n_decayed = options.decayed_count(stream.n_rows)
    mean = (factors * relative(stream.totals)).sum() / n_decayed
    scales = factors / (mean or 1)
    weights = rows.weights / stream.totals.max() * scales.take(rows.codes)
    bounded: Array = np.minimum(weights, n_decayed)
    return bounded
