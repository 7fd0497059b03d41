"""Estimates a Frame from rows that are at hand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from halfspaces._legacy import whitening
from halfspaces._legacy.frame import Frame, filled_columns
from halfspaces._legacy.sample import Sample, values_per_row
from halfspaces._typing import Array, Csr, Matrix

_BLOCK_VALUES = 1 << 20
_PILOT_ROWS = 1024


@dataclass(frozen=True)
class FrameOptions:
    centred: bool
    whiten: bool | None  # None decides from the data.
    stands_for: float = 1.0  # How many training rows there are for each row at hand.


def estimate_frame(
    X: Matrix, active: Array | None, sample: Sample, options: FrameOptions, rng: np.random.Generator
) -> Frame:
    """`active` lists the rows of positive weight; None means all."""
    d = X.shape[1]
    if isinstance(X, np.ndarray) or values_per_row(X) == d:
        return _dense_frame(X, np.arange(d), active, sample, options, rng)

    counts, log_sizes = np.zeros(d), np.zeros(d)
    # Each block adds two arrays of length d, so it should hold at least that many entries.
    for block in _blocks(X, active, max(_BLOCK_VALUES, d)):
        assert not isinstance(block, np.ndarray)
        nonzero = block.data != 0
        columns = block.indices[nonzero]
        counts += np.bincount(columns, minlength=d)
        log_sizes += np.bincount(columns, np.log(np.abs(block.data[nonzero]), dtype=float), d)
    n_rows = X.shape[0] if active is None else len(active)
    column_map, squares = whitening.sparse_columns(counts, log_sizes, n_rows)
    head = np.flatnonzero(counts > n_rows / 2)
    squares[head] = 0
    if len(head) == 0:
        dense = whitening.unrotated_frame(column_map[:, head], 0.0)
    else:
        dense = _dense_frame(X, head, active, sample, options, rng)
        column_map[:, head] = dense.column_map
    energy = max(dense.energy + float(squares.sum()), 1.0)
    return replace(dense, column_map=column_map, head=head, energy=energy)


def _blocks(X: Matrix, active: Array | None, values: int) -> Iterator[Matrix]:
    step = max(1, int(values / values_per_row(X)))
    for start in range(0, X.shape[0] if active is None else len(active), step):
        yield X[start : start + step] if active is None else X[active[start : start + step]]


def _columns(block: Array | Csr, columns: Array) -> Array:
    if not isinstance(block, np.ndarray):
        return filled_columns(block, columns)
    return block if len(columns) == block.shape[1] else block[:, columns]


def _dense_frame(
    X: Matrix,
    columns: Array,
    active: Array | None,
    sample: Sample,
    options: FrameOptions,
    rng: np.random.Generator,
) -> Frame:
    """The frame of X[:, columns]."""
    n_pilot = min(len(sample.rows), _PILOT_ROWS, max(128, _BLOCK_VALUES // len(columns)))
    pilot = _columns(X[np.sort(rng.choice(sample.rows, n_pilot, replace=False))], columns)
    centre, spread = whitening.robust_location(pilot, centred=options.centred)
    flat = np.flatnonzero(spread == 0)
    if len(flat):  # They may yet vary in rows that the pilot missed.
        for block in _blocks(X, active, _BLOCK_VALUES):
            values = _columns(block, columns[flat])
            extremes = np.array([values.min(axis=0), values.max(axis=0)], np.float64)
            reach = whitening.distances_from(extremes, centre[flat]).max(axis=0)
            spread[flat] = np.maximum(spread[flat], reach)

    fenced = whitening.fenced_columns(centre, spread)
    if len(columns) == X.shape[1]:
        Z = whitening.unrotated_frame(fenced).apply(X, sample.rows)
    else:
        head = _columns(X[sample.rows], columns)
        Z = whitening.unrotated_frame(fenced).apply(head, np.arange(len(head)))
    assert isinstance(Z, np.ndarray)

    weights = sample.weights.astype(np.float32) * whitening.calm(Z)
    weights /= weights.sum()
    mean = weights @ Z if options.centred else np.zeros(len(columns), np.float32)
    Z -= mean
    Z *= np.sqrt(weights)[:, None]
    variance = np.einsum("ij,ij->j", Z, Z).astype(np.float64)
    column_map = whitening.standardised_columns(fenced, mean, variance)
    scale = column_map[2] / whitening.FENCE
    trace = float(variance @ scale**2)
    if options.whiten is False or trace == 0:
        return whitening.unrotated_frame(column_map, max(trace, 1.0))

    if len(columns) <= whitening.FULL_RANK_COLUMNS:
        spectrum = whitening.full_spectrum((Z.T @ Z) * np.outer(scale, scale))
    else:
        Z *= scale.astype(np.float32)
        rank = min(whitening.LOW_RANK, len(Z))
        _, singular, vectors = randomized_svd(
            Z, rank, n_iter=2, random_state=int(rng.integers(2**32))
        )
        spectrum = whitening.Spectrum(singular.astype(np.float64) ** 2, vectors.T, trace)
    return whitening.whitened_frame(
        column_map,
        spectrum,
        sample.rows_per_head * options.stands_for,
        force=options.whiten is True,
    )
