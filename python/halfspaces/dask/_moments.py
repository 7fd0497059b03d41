"""Estimates a Frame from sums over the partitions, as `_recipe.moments` does from rows at hand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from dask.delayed import Delayed

from halfspaces._legacy import whitening
from halfspaces._legacy.frame import Frame
from halfspaces._legacy.moments import FrameOptions
from halfspaces._typing import Array
from halfspaces.dask._quantiles import Quantiles
from halfspaces.dask._rounds import combine
from halfspaces.dask._shards import Shard

_SUBSPACE_ROUNDS = 4


def estimate_frame(
    shards: Sequence[Delayed],
    sample: Sequence[Delayed],
    rows_per_head: float,
    options: FrameOptions,
    rng: np.random.Generator,
) -> Frame:
    fenced = whitening.fenced_columns(*_locate(shards, sample, centred=options.centred))
    d = fenced.shape[1]
    frame = whitening.unrotated_frame(fenced)
    sums = combine(partial(_first_moments, frame), sample)
    mean = sums[1:] / sums[0] if options.centred else np.zeros(d)
    centred = _Centred(frame, mean, sums[0])

    variance = combine(centred.variance, sample)
    column_map = whitening.standardised_columns(fenced, mean, variance)
    scale = column_map[2] / whitening.FENCE
    trace = float(variance @ scale**2)
    if options.whiten is False or trace == 0:
        return whitening.unrotated_frame(column_map, max(trace, 1.0))

    if d <= whitening.FULL_RANK_COLUMNS:
        spectrum = whitening.full_spectrum(combine(partial(centred.times, scale, None), sample))
    else:  # Subspace iteration, which forms no d x d matrix.
        image = rng.standard_normal((d, whitening.LOW_RANK))
        for _ in range(_SUBSPACE_ROUNDS):
            basis = np.linalg.qr(image)[0]
            image = combine(partial(centred.times, scale, basis), sample)
        within = whitening.full_spectrum(basis.T @ image)
        spectrum = whitening.Spectrum(within.values, basis @ within.vectors, trace)
    return whitening.whitened_frame(
        column_map, spectrum, rows_per_head, force=options.whiten is True
    )


def _locate(
    shards: Sequence[Delayed], sample: Sequence[Delayed], *, centred: bool
) -> tuple[Array, Array]:
    """The distributed `whitening.robust_location`."""
    centre = combine(_values, sample).at(0.5)
    centre = centre if centred else np.zeros_like(centre)
    spread = combine(partial(_distances, centre), sample).at(0.9).copy()
    flat = np.flatnonzero(spread == 0)
    if len(flat):  # They may yet vary in rows that the sample missed.
        spread[flat] = combine(partial(_reach, flat, centre[flat]), shards, _larger)
    return centre, spread


def _values(shard: Shard) -> Quantiles:
    return Quantiles.of(shard.X.astype(np.float64), np.full(shard.X.shape[1], len(shard.X)))


def _distances(centre: Array, shard: Shard) -> Quantiles:
    distances = whitening.distances_from(shard.X.astype(np.float64), centre)
    return Quantiles.of(distances, np.count_nonzero(distances, axis=0))


def _reach(columns: Array, centre: Array, shard: Shard) -> Array:
    values = shard.X[:, columns][shard.notes.weights > 0].astype(np.float64)
    reach: Array = whitening.distances_from(values, centre).max(axis=0, initial=0)
    return reach


def _larger(a: Array, b: Array) -> Array:
    return np.maximum(a, b)


def _first_moments(frame: Frame, shard: Shard) -> Array:
    """The weight of the rows, then their weighted sum."""
    sums = np.zeros(1 + frame.n_features)
    for Z, notes in shard.blocks(frame):
        weights = whitening.calm(Z) * notes.weights.astype(np.float64)
        sums += np.r_[weights.sum(), weights @ Z]
    return sums


@dataclass(frozen=True)
class _Centred:
    """A partition's terms in the second moments about the mean."""

    frame: Frame
    mean: Array
    total_weight: float

    def variance(self, shard: Shard) -> Array:
        squares = (np.einsum("ij,ij->j", Z, Z) for Z in self._blocks(shard))
        return sum(squares, np.zeros(len(self.mean)))

    def times(self, scale: Array, basis: Array | None, shard: Shard) -> Array:
        """The moments of the scaled columns, times `basis` if there is one."""
        total = np.zeros((len(scale), len(scale)) if basis is None else basis.shape)
        for Z in self._blocks(shard):
            Z *= scale
            total += Z.T @ (Z if basis is None else Z @ basis)
        return total

    def _blocks(self, shard: Shard) -> Iterator[Array]:
        for Z, notes in shard.blocks(self.frame):
            weights = notes.weights * whitening.calm(Z) / self.total_weight
            yield (Z - self.mean) * np.sqrt(weights)[:, None]
