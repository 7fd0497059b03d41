"""The principal directions of standardised rows, by the cheapest route that their shape allows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.blocks import standardised
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.parts import OnePart
from halfspaces._fit.sample import Rows
from halfspaces._typing import Array

_SUBSPACE_ROUNDS = 3


@dataclass(frozen=True)
class Columns:
    """Some columns of X, or all of them, and their scaling."""

    chosen: Array | None
    column_map: Array

    def of(self, part: Labelled, rows: Array) -> tuple[Array, float]:
        """Those rows times the roots of their bulk weights, and the sum of the weights."""
        Z = standardised(part.X, rows, self.chosen, self.column_map)[0]
        weights = bulk_weights(Z, self.column_map[2] / tuning.FENCE)
        if weights.min(initial=1) < 1:
            Z *= np.sqrt(weights)[:, None]
        return Z, float(weights.sum())


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues, and factors whose product holds the eigenvectors in its columns."""

    values: Array
    factors: tuple[Array, ...]
    complete: bool  # Whether they span the rows.


def bulk_weights(Z: Array, spreads: Array | float) -> Array:
    """Row weights for moments: 1, unless an entry is several spreads from its column's centre.

    The scaling then suits the bulk of the rows, whether the rest are sentinels or a heavy tail.
    """
    reach = np.asarray(tuning.BULK_SPREADS * spreads, np.float32)
    if max(Z.max(initial=0), -Z.min(initial=0)) <= reach.min():
        return np.ones(len(Z), np.float32)
    peaks = np.maximum(Z.max(axis=1), -Z.min(axis=1)) / reach.min()
    if reach.ndim:
        far = np.flatnonzero(peaks > 1)
        peaks[far] = (np.abs(Z[far]) / reach).max(axis=1)
    weights: Array = np.maximum(peaks, 1) ** -4
    return weights


def estimate(
    rows: Rows, columns: Columns, variances: Array, rng: np.random.Generator, *, force: bool
) -> Spectrum | None:
    """None if the columns are so nearly uncorrelated that a rotation would not repay its cost."""
    d, n = len(variances), rows.n_sampled
    in_hand = isinstance(rows.sample, OnePart) and n == rows.n_rows and columns.chosen is None
    in_span = in_hand and n < d and n <= tuning.FULL_RANK_COLUMNS
    if not force and d > tuning.ALWAYS_ROTATED and not _correlated(rows, columns, variances):
        return None
    if in_span:
        return rows.sample.each(partial(_row_span, columns))[0]

    rank = d if d <= tuning.FULL_RANK_COLUMNS else tuning.LOW_RANK
    share = tuning.ROWS_PER_DIRECTION * max(rank, 64) / n
    if rank == d:
        values, vectors = _eigenpairs(rows.sample.total(partial(_products, columns, share, None)))
        return Spectrum(values, (vectors,), complete=True)
    # Subspace iteration, which forms no d x d matrix.
    image = rng.standard_normal((d, min(rank, n)), np.float32)
    for _ in range(_SUBSPACE_ROUNDS):
        basis = np.linalg.qr(image)[0]
        sums = rows.sample.total(partial(_products, columns, share, basis))
        image = sums[1:]
    values, vectors = _eigenpairs(np.vstack([sums[:1], basis.T @ image]))
    strong = values > (0 if force else tuning.STRONG_DIRECTION)
    return Spectrum(values[strong], (basis @ vectors[:, strong],), complete=False)


def _eigenpairs(sums: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(sums[1:].astype(np.float64) / sums[0, 0])
    return np.maximum(values, 0), np.ascontiguousarray(vectors, np.float32)


def _products(columns: Columns, share: float, basis: Array | None, part: Labelled) -> Array:
    """A row of the weight, above the second moments times `basis` if there is one."""
    d, rows = columns.column_map.shape[1], part.thinned(share)
    sums = np.zeros((1 + d, d if basis is None else basis.shape[1]), np.float32)
    step = max(256, tuning.BLOCK_VALUES // d)
    for start in range(0, len(rows), step):
        Z, weight = columns.of(part, rows[start : start + step])
        sums[0] += weight
        sums[1:] += Z.T @ (Z if basis is None else Z @ basis)
    return sums


def _correlated(rows: Rows, columns: Columns, variances: Array) -> bool:
    """The product of two rows has the sum of squared eigenvalues for its mean square."""
    share = np.clip(tuning.PROBE_VALUES / len(variances), 64, 384) / rows.n_sampled
    squares, pairs = rows.sample.total(partial(_squared_products, columns, share))
    return bool(
        pairs < tuning.LEAST_PAIRS or squares > pairs * tuning.CORRELATED * (variances @ variances)
    )


def _squared_products(columns: Columns, share: float, part: Labelled) -> Array:
    Z, weight = columns.of(part, part.thinned(share))
    gram = Z @ Z.T
    products = gram[~np.isclose(gram, gram.diagonal(), rtol=1e-5)]  # Not with itself, or a copy.
    # Centring a few rows makes their products negative, whatever the columns are like.
    products -= min(products.sum() / max(len(products), 1), 0)
    return np.array([products @ products, len(products) * (weight / max(len(Z), 1)) ** 2])


def _row_span(columns: Columns, part: Labelled) -> Spectrum:
    """With fewer rows than columns, every useful model lies in the span of the rows."""
    Z, weight = columns.of(part, part.row_numbers())
    values, vectors = np.linalg.eigh((Z @ Z.T).astype(np.float64))
    kept = values > 1e-6 * values[-1]
    mixing = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
    return Spectrum(values[kept] / weight, (Z.T, mixing), complete=True)
