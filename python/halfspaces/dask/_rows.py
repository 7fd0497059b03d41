"""Training rows in the partitions of a Dask collection."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from halfspaces._input.features import as_matrix
from halfspaces._legacy import whitening
from halfspaces._legacy.frame import Frame
from halfspaces._legacy.moments import FrameOptions
from halfspaces._legacy.protocol import Census, Models, Stage, Statistic
from halfspaces._legacy.sample import MAX_ROWS, ROWS_PER_CLASS
from halfspaces._typing import Array
from halfspaces.dask import _descent
from halfspaces.dask._labels import Labels
from halfspaces.dask._moments import estimate_frame
from halfspaces.dask._partitions import SPARSE, Partitions, located
from halfspaces.dask._rounds import combine, keep, task
from halfspaces.dask._shards import HANDS, Notes, Shard, View, tamed_notes


@dataclass(frozen=True)
class DaskRows:
    """Workers keep a sample of their own rows, which serves every round but the ladder's."""

    frame: Frame
    shards: list[Delayed]
    sample: list[Delayed]
    class_counts: Array
    dtype: np.dtype[Any]
    hands: Array  # Whether each is in use.

    @classmethod
    def prepare(
        cls,
        X: Partitions,
        labels: Labels,
        class_factors: Array,
        options: FrameOptions,
        rng: np.random.Generator,
    ) -> "DaskRows":
        """Classes whose factor is 0 are left out, and the others renumbered."""
        present = class_factors > 0
        counts = labels.counts * present
        class_counts, n_rows = counts.sum(axis=0), counts.sum()
        factors = class_factors * n_rows / (labels.totals.sum(axis=0) @ class_factors)
        n_effective = n_rows**2 / (labels.squares.sum(axis=0) @ factors**2)
        rows_per_head = n_effective / (present.sum() - 1)
        chances = np.maximum(MAX_ROWS / n_rows, ROWS_PER_CLASS / class_counts[present])
        draw = partial(
            _draw, int(rng.integers(2**62)), np.minimum(chances, 1), class_counts[present]
        )

        # The place of each partition's first row of each class, were the rows sorted by class.
        places = np.cumsum(counts, axis=0) - counts + np.cumsum(class_counts) - class_counts
        starts = X.edges[:-1].tolist()
        rows = [task(partial(_read, at), part) for at, part in zip(X.places, X.parts, strict=True)]
        shards = [
            task(Shard, part, task(partial(_notes, factors, first), targets))
            for part, first, targets in zip(rows, places, labels.parts, strict=True)
        ]
        sample = keep(
            [task(partial(draw, s), part) for s, part in zip(starts, shards, strict=True)]
        )
        dtype = combine(_dtype, sample, np.promote_types)
        is_small = n_rows <= MAX_ROWS
        frame = estimate_frame(sample if is_small else shards, sample, rows_per_head, options, rng)

        sample = keep([task(partial(_tamed, frame), part) for part in sample])
        if is_small:
            shards = sample
        else:
            notes = keep([task(partial(tamed_notes, frame), shard) for shard in shards])
            shards = [task(Shard, *pair) for pair in zip(rows, notes, strict=True)]
        return cls(frame, shards, sample, class_counts[present], dtype, np.ones(HANDS, bool))

    def census(self) -> Census:
        sums = combine(partial(self._view.class_sums, len(self.class_counts)), self.sample)
        means = self._rotate(sums[:, 2:] / np.where(sums[:, 1] > 0, sums[:, 1], 1)[:, None])
        n_rows = round(self.class_counts.sum() * self.hands.mean())
        return Census(n_rows, sums[:, 0] / sums[:, 0].sum(), means)

    def descend(self, stage: Stage, tick: Callable[[int], object]) -> Models:
        parts, ticks = self._holding(stage.n_rows), [stage.n_rows]

        def gradients(models: Models, lanes: list[int]) -> Models:
            losses, sigma = np.array(stage.losses)[lanes], stage.sigma[lanes]
            job = partial(
                self._view.pulls, self._turned(models), losses, sigma, stage.class_factors
            )
            sums = combine(job, parts)
            means = sums[..., :-1] / (-sigma[:, None, None] * sums[..., -1:])
            ticks.append(-(stage.n_rows // _descent.MAX_ROUNDS))
            tick(-ticks[-1])
            return Models(self._rotate(means[..., :-1]), means[..., -1])

        models = _descent.descend(stage, gradients)
        tick(sum(ticks))
        return models

    def total(self, models: Models, statistic: Statistic, enough: int) -> Array:
        job = partial(self._view.total, self._turned(models), statistic)
        total: Array = combine(job, self._holding(enough))
        return total

    def split(self, fold: int, n_folds: int) -> tuple["DaskRows", "DaskRows"]:
        inside = np.arange(HANDS) % n_folds == fold
        return replace(self, hands=self.hands & ~inside), replace(self, hands=self.hands & inside)

    def _holding(self, n_rows: int) -> list[Delayed]:
        return self.sample if n_rows <= MAX_ROWS else self.shards

    @cached_property
    def _view(self) -> View:
        return View(whitening.unrotated_frame(self.frame.column_map), self.hands)

    def _rotate(self, vectors: Array) -> Array:
        """The frame's rotation is symmetric, so it serves rows, weights and gradients alike."""
        return self.frame._scale_head(vectors, self.frame.gains)

    def _turned(self, models: Models) -> Models:
        """The models that give the same scores on rows that are not rotated."""
        return Models(self._rotate(models.weights), models.bias)


def _read(place: str, part: Any) -> Array:
    with located(place):
        rows = as_matrix(part)
    if not isinstance(rows, np.ndarray):
        raise ValueError(SPARSE)
    return rows


def _notes(factors: Array, places: Array, targets: tuple[Array, Array]) -> Notes:
    codes, weights = targets
    weights = (weights * factors[codes]).astype(np.float32)
    hands = np.zeros(len(codes), np.uint8)
    for code in np.unique(codes):
        members = np.flatnonzero((codes == code) & (weights > 0))
        hands[members] = (places[code] + np.arange(len(members))) % HANDS
    numbers = np.maximum(np.cumsum(factors > 0) - 1, 0).astype(codes.dtype)
    return Notes(numbers[codes], weights, hands, np.ones(len(codes), np.float32))


def _draw(seed: int, chances: Array, class_counts: Array, start: int, shard: Shard) -> Shard:
    """The shard's part of the sample. A row's luck depends on its number, not on its partition."""
    luck = np.random.Generator(np.random.PCG64(seed).advance(start)).random(len(shard.X))
    rows = np.flatnonzero((luck < chances[shard.notes.codes]) & (shard.notes.weights > 0))
    notes = shard.notes[rows]
    scales = (chances @ class_counts / class_counts.sum() / chances).astype(np.float32)
    return Shard(shard.X[rows], replace(notes, weights=notes.weights * scales[notes.codes]))


def _tamed(frame: Frame, shard: Shard) -> Shard:
    return Shard(shard.X, tamed_notes(frame, shard))


def _dtype(shard: Shard) -> np.dtype[Any]:
    return shard.X.dtype
