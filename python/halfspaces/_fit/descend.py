"""Projected SGD over rows that are in this process."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from halfspaces import _core
from halfspaces._fit import order, tuning
from halfspaces._fit.blocks import Block
from halfspaces._fit.models import Models, Stage
from halfspaces._fit.parts import OnePart
from halfspaces._fit.training import Training
from halfspaces._fit.whitener import Rotation
from halfspaces._typing import Array

_REPORT_ROWS = 1 << 16
_TILE_ROWS = 16
# The descent of fewer scores than this uses one thread, so others gather the next rows meanwhile.
_OVERLAPPED_SCORES = 32


def descend(
    rng: np.random.Generator,
    training: Training,
    start: Models,
    stage: Stage,
    tick: Callable[[int], object],
) -> Models:
    rotation = training.pending_rotation
    squared_norm = training.whitener.mean_squared_norm
    batch = batch_rows(squared_norm, stage.visits, sparse=training.rows.is_sparse)
    if rotation is not None:  # Its cost is shared by the batch.
        batch = min(2 * len(rotation.scales), tuning.ROTATED_BATCH)
    ladder = _core.Ladder(
        stage,
        training.for_blocks(start),
        *_preconditioner(rotation),
        n_classes=training.rows.n_classes,
        dense=not training.rows.is_sparse,
        batch=batch,
        threads=training.threads,
    )
    in_sample = training.rows.n_sampled >= min(stage.visits, training.rows.n_rows)
    overlap = training.threads > 1 and start.bias.size < _OVERLAPPED_SCORES and not in_sample
    assert isinstance(training.sample, OnePart)
    blocks: Iterable[tuple[Block, int]] = [(training.sample.value, stage.visits)]
    if not in_sample:
        blocks = _windows(replace(training, threads=training.threads - overlap), stage.visits, rng)
    left = float(stage.visits)  # The step falls in proportion to it.
    for block, visits in blocks:
        targets = block.targets.reweighted(stage.class_factors)
        rows, weights = order.epochs(targets.weights, visits, rng)
        targets = replace(targets, weights=weights)
        for first in range(0, len(rows), _REPORT_ROWS):
            some = rows[first : first + _REPORT_ROWS]
            after = left - visits * len(some) / len(rows)
            pace = left / stage.visits, after / stage.visits
            ladder.update(block, targets, some, pace, background=overlap)
            tick(round(left) - round(after))
            left = after
    return training.from_blocks(Models(*ladder.read()))


def batch_rows(mean_squared_norm: float, visits: int, *, sparse: bool) -> int:
    """As many as leave the descent stable, in whole tiles. Sparse rows gain nothing from more."""
    stable = min(tuning.BATCH_PER_NORM * mean_squared_norm, visits / tuning.LEAST_STEPS)
    most = _TILE_ROWS if sparse else tuning.DENSE_BATCH
    return min(_TILE_ROWS * max(math.ceil(int(stable) / _TILE_ROWS), 1), most)


def _preconditioner(rotation: Rotation | None) -> tuple[Array | None, Array | None]:
    """The square of the rotation, in the form that the native descent takes."""
    if rotation is None:
        return None, None
    (basis,), squares = rotation.factors, rotation.scales**2
    if rotation.complete:
        return (basis * squares) @ basis.T, None
    return np.ascontiguousarray(basis.T), basis * (squares - 1)


def _windows(
    training: Training, visits: int, rng: np.random.Generator
) -> Iterator[tuple[Block, int]]:
    """Blocks of all rows, and how many visits to pay each."""
    rows, whole = training.rows, training.rows.whole
    assert isinstance(whole, OnePart)
    reader, table = training.reader, training.folds.table()
    size = order.window_rows(rows.n_rows, rows.values_per_row)
    while visits > 0:
        for positions in order.windows(rows.n_rows, size, rng):
            block = reader.block(whole.value, whole.value.row_numbers(positions), table)
            yield block, min(visits, len(positions))
            visits -= len(positions)
            if visits <= 0:
                return
