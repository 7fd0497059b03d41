"""Training rows in an array, a memory map or a sparse matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from halfspaces._input.features import coefficient_dtype, linear_scores
from halfspaces._legacy import order
from halfspaces._legacy.frame import Frame, filled_columns
from halfspaces._legacy.labelled import Block, Labelled
from halfspaces._legacy.lanes import DENSE_BATCH, Lanes
from halfspaces._legacy.moments import FrameOptions, estimate_frame
from halfspaces._legacy.protocol import Census, Models, Stage, Statistic
from halfspaces._legacy.sample import MAX_ROWS, Sample, draw_sample, values_per_row
from halfspaces._legacy.workers import Workers
from halfspaces._typing import Array, Matrix

_BLOCK_VALUES = 1 << 19


@dataclass(frozen=True)
class LocalRows:
    """Keeps a sample in the frame's coordinates; any other row is transformed as it is needed."""

    data: Labelled
    active: Array | None  # The rows in use; None means all.
    frame: Frame
    sample: Sample
    Z: Matrix  # The sample's rows.
    workers: Workers
    rng: np.random.Generator
    fold_seed: int

    @classmethod
    def prepare(
        cls, data: Labelled, frame: Frame | FrameOptions, workers: Workers, rng: np.random.Generator
    ) -> "LocalRows":
        active = (
            None if data.weights is None or data.weights.all() else np.flatnonzero(data.weights)
        )
        sample = draw_sample(data, active, rng)
        if isinstance(frame, FrameOptions):
            frame = estimate_frame(data.X, active, sample, frame, rng)
        Z = frame.apply(data.X, sample.rows)
        return cls(data, active, frame, sample, Z, workers, rng, int(rng.integers(2**62)))

    @property
    def n_rows(self) -> int:
        return len(self.data.codes if self.active is None else self.active)

    def census(self) -> Census:
        codes, n_classes = self.data.codes[self.sample.rows], self.data.n_classes
        sums, totals = _class_sums((self.Z, codes, self.sample.weights * self._tame**2), n_classes)
        # With many parameters the sample's means are mostly noise, and the descent is slow to
        # leave a bad start.
        wanted = min(self.n_rows, int(50 * self.frame.energy))
        if wanted > 2 * len(codes):
            jobs = self._window_jobs(wanted, np.ones(n_classes, np.float32))
            for block in self.workers.stream(jobs):
                more_sums, more_totals = _class_sums(block, n_classes)
                sums, totals = sums + more_sums, totals + more_totals
        shares = np.bincount(codes, self.sample.weights, n_classes)
        means = sums / np.where(totals > 0, totals, 1)[:, None]
        return Census(self.n_rows, shares / shares.sum(), means)

    def descend(self, stage: Stage, tick: Callable[[int], object]) -> Models:
        lanes = Lanes(stage, self.frame, self.workers)
        factors = stage.class_factors.astype(np.float32)
        # A short stage would visit no more rows than the sample has anyway.
        cached = len(self.sample.rows) >= min(stage.n_rows, self.n_rows)
        jobs = self._sample_jobs if cached else self._window_jobs
        seen, half = 0, stage.n_rows // 2
        for Z, codes, weights in self.workers.stream(jobs(stage.n_rows, factors)):
            if seen <= half < seen + len(codes):
                cut = half - seen
                if cut:
                    lanes.update(Z[:cut], codes[:cut], weights[:cut])
                lanes.restart_average()
                lanes.update(Z[cut:], codes[cut:], weights[cut:])
            else:
                lanes.update(Z, codes, weights)
            tick(min(len(codes), max(stage.n_rows - seen, 0)))
            seen += len(codes)
        return lanes.averaged()

    def total(self, models: Models, statistic: Statistic, enough: int) -> Array:
        if enough <= MAX_ROWS or len(self.sample.rows) == self.n_rows:
            jobs = self._sample_totals(models, statistic, enough)
        else:
            jobs = self._window_totals(models, statistic, enough)
        total: Array = np.sum(self.workers.run(jobs), axis=0)
        return total

    def split(self, fold: int, n_folds: int) -> tuple["LocalRows", "LocalRows"]:
        rows = self.row_numbers(np.arange(self.n_rows))
        # Dealing each class out in turn gives every fold its share of it. The sample's rows go
        # first, so that holds for them too.
        shuffled = np.random.default_rng(self.fold_seed).permutation(rows)
        shuffled = shuffled[np.argsort(~np.isin(shuffled, self.sample.rows), kind="stable")]
        dealt = shuffled[np.argsort(self.data.codes[shuffled], kind="stable")]
        inside = np.zeros(len(self.data.codes), bool)
        inside[dealt[fold::n_folds]] = True
        return self._subset(rows, ~inside), self._subset(rows, inside)

    def _subset(self, rows: Array, chosen: Array) -> "LocalRows":
        kept = np.flatnonzero(chosen[self.sample.rows])
        sample = replace(
            self.sample, rows=self.sample.rows[kept], weights=self.sample.weights[kept]
        )
        return replace(self, active=rows[chosen[rows]], sample=sample, Z=self.Z[kept])

    def row_numbers(self, positions: Array) -> Array:
        return positions if self.active is None else self.active[positions]

    @cached_property
    def _tame(self) -> Array:
        return self.frame.tame(self.Z)

    def _sample_jobs(self, n_rows: int, factors: Array) -> Iterator[Callable[[], Block]]:
        codes = self.data.codes[self.sample.rows]
        weights = (self.sample.weights * self._tame * factors[codes]).astype(np.float32)
        picks, shares = order.epochs(weights, n_rows, self.rng)
        # A sparse update costs O(d) besides its rows, so its blocks are longer.
        values = _BLOCK_VALUES if self.frame.is_dense else 8 * _BLOCK_VALUES
        step = max(DENSE_BATCH, int(values / values_per_row(self.data.X)))

        def block(part: slice) -> Block:
            return self.Z[picks[part]], codes[picks[part]], shares[part]

        return (partial(block, slice(i, i + step)) for i in range(0, len(picks), step))

    def _windows(self, n_rows: int) -> Iterator[Array]:
        """Sorted row numbers, a window at a time and epoch after epoch, until there are n_rows."""
        size = order.window_rows(self.n_rows, values_per_row(self.data.X))
        while True:
            for positions in order.windows(self.n_rows, size, self.rng):
                yield self.row_numbers(positions)
                n_rows -= len(positions)
                if n_rows <= 0:
                    return

    def _window_jobs(self, n_rows: int, factors: Array) -> Iterator[Callable[[], Block]]:
        def block(rows: Array, seed: int) -> Block:
            return self.data.shuffled(self.frame, rows, factors, np.random.default_rng(seed))

        for rows in self._windows(n_rows):
            yield partial(block, rows, int(self.rng.integers(2**62)))

    def _sample_totals(
        self, models: Models, statistic: Statistic, enough: int
    ) -> Iterator[Callable[[], Array]]:
        picks = np.arange(len(self.sample.rows))
        if len(picks) > enough:
            picks = np.sort(np.random.default_rng(self.fold_seed).choice(picks, enough, False))
        weights = self.sample.weights * self._tame**2
        step = max(256, _BLOCK_VALUES // max(models.bias.size, int(values_per_row(self.data.X))))
        score = scorer(models.weights, models.bias, np.float32)

        def block(rows: Array) -> Array:
            Z = self.Z if len(rows) == len(weights) else self.Z[rows]
            return statistic(score(Z), self.data.codes[self.sample.rows[rows]], weights[rows])

        return (partial(block, picks[i : i + step]) for i in range(0, len(picks), step))

    def _window_totals(
        self, models: Models, statistic: Statistic, enough: int
    ) -> Iterator[Callable[[], Array]]:
        # Scoring the caller's rows as they are saves transforming them a second time.
        X = self.data.X
        score = scorer(*self.frame.lift(models.weights, models.bias), X.dtype)
        step = max(256, 2 * _BLOCK_VALUES // max(8 * models.bias.size, int(values_per_row(X))))
        if self.n_rows > 2 * enough:
            step = min(step, enough // 64)
        starts = np.arange(0, self.n_rows, step)
        # Evenly spaced blocks are a fair sample even of sorted rows, if there are many.
        starts = starts[:: max(1, self.n_rows // enough)]

        def block(start: int) -> Array:
            rows = self.row_numbers(np.arange(start, min(start + step, self.n_rows)))
            part = X[start : start + step] if self.active is None else X[rows]
            return statistic(score(part), self.data.codes[rows], self.data.weights_of(rows))

        return (partial(block, start) for start in starts.tolist())


def scorer(weights: Array, bias: Array, dtype: DTypeLike) -> Callable[[Matrix], Array]:
    """A function from rows to their float32 scores (K, heads, rows) under (K, heads, d) weights."""
    flat = weights.reshape(bias.size, -1).astype(coefficient_dtype(weights, dtype))

    def score(X: Matrix) -> Array:
        scores = np.clip(linear_scores(X, flat, bias.ravel()).T, -1e12, 1e12)
        return np.ascontiguousarray(scores, np.float32).reshape(*bias.shape, -1)

    return score


def _class_sums(block: Block, n_classes: int) -> tuple[Array, Array]:
    """Each class's weighted sum of rows, and its weight."""
    Z, codes, weights = block
    entries = weights.astype(np.float32), (codes, np.arange(len(codes)))
    sums = sp.csr_array(entries, (n_classes, len(codes))) @ Z
    if not isinstance(sums, np.ndarray):
        sums = filled_columns(sp.csr_array(sums), np.arange(Z.shape[1]))
    return sums, np.bincount(codes, weights, n_classes)
