"""What a stream learns between two fits to its sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from halfspaces._fit import order, tuning
from halfspaces._fit.blocks import dense_rows
from halfspaces._fit.calibrate import Blend
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.models import Models
from halfspaces._fit.sample import entries_of, values_per_row
from halfspaces._fit.search import WidthSearch
from halfspaces._fit.settings import Settings
from halfspaces._fit.streams.coordinates import Coordinates
from halfspaces._fit.streams.judge import Sample, family, in_folds, judge, row_hashes, whitened
from halfspaces._fit.streams.online import Online, widened
from halfspaces._typing import Array, Matrix


@dataclass(frozen=True, eq=False)
class Ranges:
    """Notices a column that leaves its range, as a constant one does that begins to vary."""

    bounds: Array  # (2, filled columns): the sample's range, extended by its length on each side.
    n_outside: Array  # How many rows since were beyond them, in each column.

    @staticmethod
    def over(X: Matrix, columns: Array) -> "Ranges":
        ends = [[part.min(axis=0), part.max(axis=0)] for part in _filled_parts(X, columns)]
        low, high = np.min(ends, axis=(0, 1)).astype(float), np.max(ends, axis=(0, 1)).astype(float)
        with np.errstate(over="ignore"):
            bounds = np.array([low - (high - low), high + (high - low)])
        return Ranges(bounds, np.zeros(len(columns), np.int64))

    def after(self, X: Matrix, columns: Array) -> "Ranges":
        low, high = self.bounds
        beyond = (((part < low) | (part > high)).sum(axis=0) for part in _filled_parts(X, columns))
        return Ranges(self.bounds, sum(beyond, self.n_outside))


@dataclass(frozen=True, eq=False)
class Period:
    """The model is a blend of `start` and of the means of the candidates that go on from it."""

    present: Array  # The classes that its models know.
    coordinates: Coordinates
    ranges: Ranges
    start: Models  # A copy for each fold.
    start_width: float
    online: Online
    blend: Blend
    search: WidthSearch
    held_out: bool  # Whether each copy is free of its fold's rows, so that it can be judged.
    hashed: bool  # Whether a row's fold follows from its values, and not from its random key.
    independence: float  # See `Calibrator`.

    def copies(self) -> Models:
        """The blend, for each fold."""
        each = np.eye(tuning.N_FOLDS)
        return self._mixed(each, np.kron(each, self.blend.slopes[1:]))

    def model(self) -> Models:
        """The mean of those copies."""
        each = np.full((1, tuning.N_FOLDS), 1 / tuning.N_FOLDS)
        return self._mixed(each, np.tile(self.blend.slopes[1:], (1, tuning.N_FOLDS)) * each[0, 0])

    def after(
        self,
        data: Labelled,
        keys: Array,
        n_rows: float,
        settings: Settings,
        rng: np.random.Generator,
    ) -> "Period":
        """Having learnt from more rows of a stream that counts as `n_rows` rows of weight 1."""
        period = self.covering(data.X)
        coordinates = period.coordinates
        data = replace(data, X=coordinates.narrowed(data.X))
        keys = row_hashes(data.X, coordinates.columns, settings.threads) if self.hashed else keys
        online, whitener = period.online, coordinates.whitener
        values = values_per_row(data.X.shape[1], entries_of(data.X) / data.X.shape[0])
        # The running mean sees the iterate only at the end of each window.
        size = max(
            n_rows / tuning.ITERATES_AVERAGED,
            tuning.WINDOW_PER_WEIGHT * online.mean.weights.size / values,
            tuning.LEAST_WINDOW_ROWS,
        )
        size = min(size, order.window_rows(data.n_rows, values))
        whole = data.n_rows <= size
        for positions in [None] if whole else order.windows(data.n_rows, int(size), rng):
            block = whitened(data, positions, keys, coordinates, settings.threads)
            online = online.after(block, whitener.mean_squared_norm, n_rows, settings, rng)
        return replace(period, online=online)

    def judged(self, sample: Sample, settings: Settings, rng: np.random.Generator) -> "Period":
        """With the blend chosen anew."""
        period, threads = self.covering(sample.data.X), settings.threads
        coordinates, online = period.coordinates, period.online
        X = coordinates.narrowed(sample.data.X)
        keys = row_hashes(X, coordinates.columns, threads) if self.hashed else sample.keys
        pool, blend = judge(
            in_folds(sample.rows(X, rng), coordinates, keys, self.independence, threads),
            family(["earlier"], np.array([self.start_width]), period.start),
            family(online.losses, online.widths, online.mean),
            online.n_sigmoids if settings.sigma is None else 0,
            settings,
        )
        return replace(period, blend=replace(blend, loss=0.0), search=pool.search(blend))

    def covering(self, X: Matrix) -> "Period":
        """With a coordinate for every column that X uses."""
        coordinates, places = self.coordinates.widened(X)
        start, online = widened(self.start, places), self.online.widened(places)
        return replace(self, coordinates=coordinates, start=start, online=online)

    def _mixed(self, of_start: Array, of_online: Array) -> Models:
        """The arguments are the shares of `Models.mixed`, for each of the blend's two sources."""
        first = self.start.mixed(self.blend.slopes[0] * of_start)
        rest = self.online.mean.mixed(of_online)
        return Models(first.weights + rest.weights, first.bias + rest.bias + self.blend.offsets)


def _filled_parts(X: Matrix, columns: Array) -> Iterator[Array]:
    """X[:, columns], as dense blocks of rows."""
    step = max(1, tuning.BLOCK_VALUES // max(len(columns), 1))
    for start in range(0, X.shape[0], step):
        if isinstance(X, np.ndarray):
            part = X[start : start + step]
            yield part if len(columns) == X.shape[1] else part[:, columns]
        else:
            yield dense_rows(X, np.arange(start, min(start + step, X.shape[0])), columns)
