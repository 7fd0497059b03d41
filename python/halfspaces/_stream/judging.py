"""The rows on which a stream's descent is compared with its last fit.

A descent leans towards its latest rows. Unless old rows fade, it must also suit those, which the
latest rows of a sorted stream do not show. So it is judged on the sample.
"""

import math
from dataclasses import replace

import numpy as np

from halfspaces._stream.options import Options
from halfspaces._stream.reservoir import Batch
from halfspaces._stream.state import Stream, weights_in
from halfspaces._typing import Array

# To save time, at most so many rows are judged, each time that the stream has grown by this share.
_MOST_ROWS = 512
_GROWTH = 0.02


def of_batch(rows: Batch) -> Batch:
    """Some of the latest rows, evenly spaced."""
    return rows.copy(np.arange(0, len(rows), math.ceil(len(rows) / _MOST_ROWS)))


def of_sample(
    stream: Stream, sample: Batch, batch: Batch, factors: Array, options: Options
) -> Batch | None:
    """None if it is not yet time. The stream has counted the batch."""
    n_before = stream.n_rows - len(batch)
    if math.log1p(n_before) // _GROWTH == math.log1p(stream.n_rows) // _GROWTH:
        return None
    count = min(max(len(batch), _GROWTH * stream.n_rows), _MOST_ROWS)
    stride = math.ceil(len(sample) / count)
    first = int(batch.keys[0] * stride)  # A row's key serves as a random number.
    rows = sample.copy(np.arange(first, len(sample), stride))
    # A rare class has more than its share of the sample.
    sampled_shares = np.bincount(sample.codes)[rows.codes] / len(sample)
    shares = stream.counts[rows.codes] / stream.n_rows
    weights = weights_in(stream, rows, factors, options)
    return replace(rows, weights=weights * shares / sampled_shares)
