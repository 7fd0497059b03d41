"""The means of a stream's classes and the covariances of its columns, which outlast its rows."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import scipy
import scipy.sparse as sp

from halfspaces import _core
from halfspaces._input.stack import stacked
from halfspaces._stream.reservoir import Batch
from halfspaces._typing import Array, Matrix

_LEAST_UNIT = 2.0**-1000
# Up to this many columns keep their covariances. More keep only their variances, so that a model
# which is stored to be served stays small.
_COVARIANCE_COLUMNS = 1024
# A wider stream may gain covariances later. Its rows until then count as uncorrelated, which would
# hold the directions of small variance in place. So its past counts by this power of its share.
_WIDE_RECENCY = 2
# A class's mean is blurred if one row has more than this share in it, or it would show that row.
_REVEALING_SHARE = 0.4
# Up to so many rows, each batch of one or two makes the moments forget this share of the past. In
# that time a blur that is 10,000 times a column's spread fades away.
_SETTLING_ROWS = 80
_SETTLING_SHARE = 0.25
# A batch's spread in a column leaves out this share of its values.
_FAR_SHARE = 0.1
# Beyond so many spreads a value would swamp the sums, and beyond so many it would overflow a step.
_SUMMED_SPREADS = 10
_LEARNT_SPREADS = 1e4
# A column whose spread is under this share of its size holds only rounding error.
LEAST_SPREAD = 1e-13
# So many rows are drawn from the moments to stand for the stream. More would only cost time.
_STAND_IN_ROWS = 512
# A diagonal grows by this share, or rounding could leave collinear columns a negative variance.
_ROUNDING = 1e-9
# A long sum of squares is off by up to this share of itself.
_SUM_ROUNDING = 1e-11


@dataclass(frozen=True, eq=False)
class Moments:
    """Each column is divided by its unit, a power of two, which keeps its squares finite."""

    units: Array
    weights: Array  # Of each class; they add up to the number of rows.
    means: Array  # (classes, columns)
    within: Array  # The covariances within the classes; of many columns, only the variances.
    filled: Array  # The share of each column that is not 0.

    @staticmethod
    def empty(n_classes: int, n_columns: int) -> "Moments":
        axes = 2 if n_columns <= _COVARIANCE_COLUMNS else 1
        return Moments(
            units=np.full(n_columns, _LEAST_UNIT),
            weights=np.zeros(n_classes),
            means=np.zeros((n_classes, n_columns)),
            within=np.zeros((n_columns,) * axes),
            filled=np.zeros(n_columns),
        )

    @property
    def mean(self) -> Array:
        mean: Array = self._shares @ self.means
        return mean

    def about(self, centre: Array) -> Array:
        """The mean products of all rows' distances from `centre`, shaped as `within` is."""
        moments = self._products(self.means - centre, self._shares)
        moments += self.within
        return moments

    def variances_about(self, centre: Array) -> Array:
        """The diagonal of `about`."""
        within = self.within if self.within.ndim == 1 else self.within.diagonal()
        variances: Array = within + self._shares @ (self.means - centre) ** 2
        return variances

    def variance_along(self, directions: Array) -> float:
        """The summed variances of the rows' products with each row of `directions`."""
        moved = directions * self.within if self.within.ndim == 1 else directions @ self.within
        between = self._shares @ ((self.means - self.mean) @ directions.T) ** 2
        return float((moved * directions).sum() + between.sum())

    def with_covariances(self) -> "Moments":
        """If only variances were kept, the rows so far count as uncorrelated."""
        return self if self.within.ndim == 2 else replace(self, within=np.diag(self.within))

    def scaled(self, X: Matrix) -> Matrix:
        """In the units. Only rows of many columns stay sparse."""
        if isinstance(X, np.ndarray):
            return np.divide(X, self.units, dtype=float)
        rows = sp.csr_array((X.data / self.units[X.indices], X.indices, X.indptr), shape=X.shape)
        return rows if self.within.ndim == 1 else rows.toarray()

    def tamed(self, rows: Batch) -> tuple[Batch, Batch]:
        """The rows with far values pulled in: a long way for learning, and further for sums.

        One wild value would swamp its column's variance, which would hold that weight in place.
        """
        if not isinstance(rows.X, np.ndarray) and self.within.ndim == 1:
            return rows, rows
        X = np.asarray(rows.X if isinstance(rows.X, np.ndarray) else rows.X.toarray(), float)
        has_past = self.weights.any()
        with np.errstate(over="ignore"):
            centre = self.mean * self.units if has_past else np.quantile(X, 0.5, 0, method="lower")
            squares = self.variances_about(self.mean) / np.where(self.filled > 0, self.filled, 1)
            past = np.sqrt(squares) * self.units
            distances = X - centre
            np.abs(distances, out=distances)
            # The spread is at least the past one, so most batches need no sorting.
            if (distances <= _SUMMED_SPREADS * past).all():
                unchanged = replace(rows, X=X)
                return unchanged, unchanged
            distances.sort(axis=0)
            # A quantile of the distances that are not 0; the largest, if it is the only one.
            n_far = np.ceil(_FAR_SHARE * (np.count_nonzero(distances, axis=0) - 1).clip(0))
            usual = distances[len(X) - 1 - n_far.astype(int), np.arange(X.shape[1])]
            is_alone = (n_far == 0) & (squares > LEAST_SPREAD**2)
            spread = np.where(is_alone, past, np.maximum(usual, past))
            to_learn, to_sum = (
                replace(rows, X=X.clip(centre - reach * spread, centre + reach * spread))
                for reach in (_LEARNT_SPREADS, _SUMMED_SPREADS)
            )
        return to_learn, to_sum

    def with_rows(self, rows: Batch) -> "Moments":
        old = self._in_units_of(rows.X)
        X = old.scaled(rows.X)
        is_settling = len(rows) * _REVEALING_SHARE < 1 and 0 < old.weights.sum() < _SETTLING_ROWS
        if is_settling:
            old = old._moved_towards(rows.weights @ X / rows.weights.sum())
        added = np.bincount(rows.codes, rows.weights, len(old.weights))
        weights = old.weights + added
        members = sp.csr_array(
            (rows.weights / added[rows.codes], (rows.codes, np.arange(len(rows)))),
            shape=(len(weights), len(rows)),
        )
        if isinstance(X, np.ndarray):
            # Measured from a row, or the rounding of a long sum would make a constant column vary.
            own_means = X[0] + members @ (X - X[0])
            scatter = self._products(X - own_means[rows.codes], rows.weights)
        else:
            own_means = (members @ X).toarray()
            squares = rows.weights @ X.power(2)
            scatter = squares - added @ own_means**2
            # Where a column is constant in each class, a row of it has the mean without rounding.
            constant = np.flatnonzero(scatter < _SUM_ROUNDING * squares)
            present, firsts = np.unique(rows.codes, return_index=True)
            own_means[np.ix_(present, constant)] = X[firsts][:, constant].toarray()
            scatter[constant] = 0

        # The update of Chan, Golub and LeVeque, in each class.
        shares = added / np.where(weights > 0, weights, 1)
        moves = own_means - old.means
        scatter += self._products(moves, old.weights * shares)
        kept = old.weights.sum() / weights.sum()
        kept_within = kept**old._recency
        merged = Moments(
            units=old.units,
            weights=weights,
            means=old.means + shares[:, None] * moves,
            within=kept_within * old.within + (1 - kept_within) / added.sum() * scatter,
            filled=kept * old.filled + rows.weights @ (X != 0) / weights.sum(),
        )
        own_shares = rows.weights / weights[rows.codes]
        own_shares += is_settling * _SETTLING_SHARE * (1 - own_shares)
        revealing = own_shares > _REVEALING_SHARE
        return merged._blurred(np.unique(rows.codes[revealing]))

    def stand_ins(self, rng: np.random.Generator) -> Batch:
        """Random rows with these moments, in the caller's units."""
        present = np.flatnonzero(self.weights)
        each = -(-_STAND_IN_ROWS // len(present))
        codes = np.repeat(present, each)
        X: Matrix
        with np.errstate(over="ignore"):
            if self.within.ndim == 2:
                root = root_of(self.within.copy(), np.finfo(float).tiny)
                draws = rng.standard_normal((len(codes), len(root))) @ root.T
                X = np.nan_to_num((self.means[codes] + draws) * self.units)
            else:
                X = stacked([self._wide_rows(int(k), each, rng) for k in present])
        weights = self.weights[codes] / each
        return Batch(X, codes, weights, np.ones(len(codes)), np.zeros(len(codes), np.int64))

    @property
    def _shares(self) -> Array:
        shares: Array = self.weights / (self.weights.sum() or 1)
        return shares

    @property
    def _recency(self) -> float:
        has_gained_pairs = self.within.ndim == 2 and len(self.within) > _COVARIANCE_COLUMNS
        return _WIDE_RECENCY if has_gained_pairs else 1

    def _products(self, rows: Array, weights: Array) -> Array:
        products: Array = weights @ rows**2 if self.within.ndim == 1 else rows.T * weights @ rows
        return products

    def _in_units_of(self, X: Matrix) -> "Moments":
        """With units that are large enough for these rows too."""
        peaks = self.units / 2
        if isinstance(X, np.ndarray):
            peaks = np.maximum(peaks, np.abs(_core.column_ranges(X)).reshape(2, -1).max(axis=0))
        else:
            np.maximum.at(peaks, X.indices, np.abs(X.data, dtype=float))
        units = np.ldexp(1.0, np.frexp(peaks)[1].clip(max=1023))
        units = np.maximum(units, self.units)
        if np.array_equal(units, self.units):
            return self
        ratios = self.units / units
        within = self.within * (ratios**2 if self.within.ndim == 1 else np.outer(ratios, ratios))
        return replace(self, units=units, means=self.means * ratios, within=within)

    def _moved_towards(self, point: Array) -> "Moments":
        """Forgets a part of the past. The first rows may be blurred by far more than they vary."""
        squares = (point - self.mean) ** 2
        within = (1 - _SETTLING_SHARE) * self.within
        within += _SETTLING_SHARE * (squares if within.ndim == 1 else np.diag(squares))
        means = self.means + _SETTLING_SHARE * (point - self.means) * (self.weights > 0)[:, None]
        return replace(self, means=means, within=within)

    def _blurred(self, classes: Array) -> "Moments":
        """With noise on the means of these classes. Its seed is their hash, which is not kept."""
        if len(classes) == 0:
            return self
        digest = hashlib.sha256(self.means[classes].tobytes()).digest()
        rng = np.random.default_rng(int.from_bytes(digest))
        # One or two rows have no spread that would hide them.
        has_spread = self.weights.sum() * _REVEALING_SHARE > 1
        spreads = np.sqrt(self.variances_about(self.mean * has_spread))
        means = self.means.copy()
        means[classes] += spreads * rng.standard_normal((len(classes), len(spreads)))
        return replace(self, means=means)

    def _wide_rows(self, k: int, n_rows: int, rng: np.random.Generator) -> sp.csr_array:
        """Of class k. A column that is mostly 0 gets entries of its usual size, now and then."""
        columns = np.flatnonzero(self.filled)
        means = self.means[k, columns]
        squares = self.within[columns] + self._shares @ self.means[:, columns] ** 2
        sizes = np.maximum(np.sqrt(squares / self.filled[columns]), np.abs(means)) + _LEAST_UNIT
        is_dense = self.filled[columns] > 0.5
        counts = np.where(is_dense, n_rows, rng.binomial(n_rows, np.abs(means) / sizes))
        values = np.repeat(np.where(is_dense, means, np.copysign(sizes, means)), counts)
        spreads = np.repeat(is_dense * np.sqrt(self.within[columns]), counts)
        values += spreads * rng.standard_normal(len(values))
        values = np.nan_to_num(values * np.repeat(self.units[columns], counts))
        starts = np.repeat(rng.integers(n_rows, size=len(columns)), counts)
        places = ((starts + np.arange(len(starts))) % n_rows, np.repeat(columns, counts))
        return sp.csr_array((values, places), shape=(n_rows, len(self.units)))


def root_of(matrix: Array, diagonal: Array | float) -> Array:
    """The lower Cholesky factor of their sum, in the memory of the matrix."""
    np.fill_diagonal(matrix, (matrix.diagonal() + diagonal) * (1 + _ROUNDING))
    root: Array = scipy.linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False).T
    return root
