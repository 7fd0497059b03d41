"""Estimates the Whitener: robust scaling of each column, then a rotation if it is worth one."""

from dataclasses import replace
from functools import partial

import numpy as np

from halfspaces import _core
from halfspaces._fit import spectrum, tuning
from halfspaces._fit.blocks import dense_rows, standardised
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.sample import Rows
from halfspaces._fit.settings import Settings
from halfspaces._fit.whitener import Rotation, Whitener
from halfspaces._typing import Array


def whiten(rows: Rows, settings: Settings, rng: np.random.Generator) -> Whitener:
    if not rows.is_sparse:
        return _dense_whitener(rows, None, settings, rng)
    counts, log_sizes = rows.whole.total(_column_sizes).T
    column_map, variances = _sparse_columns(counts, log_sizes, rows.n_rows)
    filled = np.flatnonzero(counts > rows.n_rows / 2)
    rotation = None
    if len(filled):
        dense = _dense_whitener(rows, filled, settings, rng)
        column_map[:, filled], variances[filled] = dense.column_map, dense.variances
        rotation = dense.rotation
    variety, squared_norm = counts / rows.n_rows, max(float(variances.sum()), 1.0)
    penalties = np.ones(len(counts))
    return Whitener(column_map, filled, rotation, variances, penalties, squared_norm, variety)


def _column_sizes(part: Labelled) -> Array:
    assert not isinstance(part.X, np.ndarray)
    return _core.column_sizes(part.X, part.row_numbers())


def _sparse_columns(counts: Array, log_sizes: Array, n_rows: int) -> tuple[Array, Array]:
    """The column map of sparse columns, and their mean squares under it.

    A column counts as filled a little more often than it is, with entries of ordinary size, so
    that rare columns stay weak. This is the shrinkage of `_rotated` for a diagonal covariance.
    """
    used = counts > 0
    log_size = log_sizes / np.maximum(counts, 1)
    typical = np.median(log_size[used]) if used.any() else 0.0
    log_size[~used] = typical  # Later rows of a stream may fill these.
    meant = np.log(tuning.MEANT_RATIO)
    ordinary = np.exp(np.clip(typical - log_size, -meant, meant))
    density = counts / n_rows
    extra = tuning.EXTRA_DENSITY + tuning.EXTRA_ROWS / n_rows
    entry = 1 / np.sqrt(density + extra * ordinary**2)
    factor = entry * np.exp(-np.maximum(log_size, -660))
    return np.stack([np.zeros_like(factor), factor, tuning.FENCE * entry]), density * entry**2


def _dense_whitener(
    rows: Rows, columns: Array | None, settings: Settings, rng: np.random.Generator
) -> Whitener:
    """Of X[:, columns], as if there were no others."""
    d = rows.n_features if columns is None else len(columns)
    centre, spread, variety = _locate(rows, columns, d, centred=settings.fit_intercept)
    factor = np.divide(1, spread, out=np.zeros(d), where=spread > 1e-290)
    fenced = spectrum.Columns(columns, np.stack([centre, factor, np.full(d, tuning.FENCE)]))

    share = np.clip(tuning.MOMENT_VALUES / d, 512, tuning.SAMPLE_ROWS) / rows.n_sampled
    sums = rows.sample.total(partial(_moments, fenced, share))
    mean = sums[1] / sums[0] if settings.fit_intercept else np.zeros(d)
    variance = np.maximum(sums[2] / sums[0] - mean**2, 0)
    deviation = np.sqrt(np.maximum(variance, tuning.LEAST_VARIANCE))
    shift = np.divide(mean, factor, out=np.zeros(d), where=factor > 0)
    column_map = np.stack([centre + shift, factor / deviation, tuning.FENCE / deviation])
    variances = variance / deviation**2
    trace = float(variances.sum())
    plain = Whitener(column_map, None, None, variances, np.ones(d), max(trace, 1.0), variety)
    if settings.whiten is False or trace == 0:
        return plain
    scaled = spectrum.Columns(columns, column_map)
    found = spectrum.estimate(rows, scaled, variances, rng, force=settings.whiten is True)
    return plain if found is None else _rotated(plain, found, rows.rows_per_score)


def _locate(
    rows: Rows, columns: Array | None, d: int, *, centred: bool
) -> tuple[Array, Array, Array]:
    """Each column's median (or 0), and the 90th percentile of its nonzero distances from that.

    Up to a tenth of the entries can be arbitrary. The spread of a constant column is 0. Last comes
    the share of its distances that are nonzero.
    """
    share = np.clip(tuning.PILOT_VALUES / d, 31, 511) / rows.n_sampled
    pilot = rows.sample.map(partial(_pilot, columns, share))
    centre = _median(pilot.each(partial(_quantiles, 0.5, None)))[0] if centred else np.zeros(d)
    found, sizes = zip(*pilot.each(partial(_spreads, centre)), strict=True)
    spread, counts = _median(list(found))
    flat = np.flatnonzero(spread == 0)
    if len(flat):  # They may yet vary in rows that the pilot missed.
        where = flat if columns is None else columns[flat]
        extremes = np.vstack(rows.whole.each(partial(_extremes, where)))
        spread[flat] = _quantiles(1.0, centre[flat], extremes)[0]
    return centre, spread, counts / sum(sizes)


def _pilot(columns: Array | None, share: float, part: Labelled) -> Array:
    return dense_rows(part.X, part.thinned(share), columns)


def _spreads(centre: Array, values: Array) -> tuple[tuple[Array, Array], int]:
    return _quantiles(0.9, centre, values), len(values)


def _quantiles(level: float, centre: Array | None, values: Array) -> tuple[Array, Array]:
    if len(values) == 0:
        return np.zeros(values.shape[1]), np.zeros(values.shape[1])
    return _core.column_quantiles(values, level, centre)


def _median(found: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Of the parts' values, each counting by the entries behind it; and those counts' sum."""
    if len(found) == 1:
        return found[0]
    values, counts = np.array(found).transpose(1, 0, 2)
    order = values.argsort(axis=0, kind="stable")
    masses = np.take_along_axis(counts, order, 0).cumsum(axis=0)
    every = np.arange(values.shape[1])
    return values[order[(masses < masses[-1] / 2).sum(axis=0), every], every], masses[-1]


def _extremes(columns: Array, part: Labelled) -> Array:
    """Rows that hold the least and the greatest value of each column; none if there are no rows."""
    found = np.empty((0, len(columns)))
    step = max(1, tuning.BLOCK_VALUES // len(columns))
    for start in range(0, part.n_rows, step):
        rows = part.row_numbers(np.arange(start, min(start + step, part.n_rows)))
        if not isinstance(part.X, np.ndarray):
            values = dense_rows(part.X, rows, columns)
        elif part.rows is None:
            values = part.X[start : start + step, columns]
        else:
            values = part.X[np.ix_(rows, columns)]
        both = np.vstack([found, values.min(axis=0), values.max(axis=0)])
        found = np.array([both.min(axis=0), both.max(axis=0)])
    return found


def _moments(fenced: spectrum.Columns, share: float, part: Labelled) -> Array:
    """Per column: the rows' weight, and their weighted sums of values and of squares."""
    Z = standardised(part.X, part.thinned(share), fenced.chosen, fenced.column_map)[0]
    weights = spectrum.bulk_weights(Z, 1.0)
    first = weights @ Z
    return np.array([np.full(len(first), weights.sum()), first, weights @ np.square(Z, Z)], float)


def _rotated(plain: Whitener, found: spectrum.Spectrum, rows_per_score: float) -> Whitener:
    """Scales the direction of eigenvalue e by sqrt((1 + l) / (e + l)).

    The shrinkage l keeps weak directions, which few rows cannot pin down, weak.
    """
    d, values, slight = len(plain.variances), found.values, tuning.SLIGHT_SHRINKAGE
    scarcity = tuning.SHRINKAGE * d / rows_per_score + min(tuning.FEW_ROWS / rows_per_score, slight)
    shrinkage = max(scarcity * min(1, scarcity / slight), tuning.LEAST_SHRINKAGE)
    scales = np.sqrt((1 + shrinkage) / (values + shrinkage))
    if found.complete:
        rotation = Rotation(found.factors, scales.astype(np.float32), complete=True)
        return replace(plain, rotation=rotation, variances=values * scales**2, penalties=scales**2)
    # The directions outside the spectrum share what is left of the trace.
    left = max(float(plain.variances.sum() - values.sum()), 0)
    other = float(np.sqrt((1 + shrinkage) / (left / (d - len(values)) + shrinkage)))
    return replace(
        plain,
        column_map=plain.column_map * [[1], [other], [other]],
        rotation=Rotation(found.factors, (scales / other).astype(np.float32), complete=False),
        variances=np.full(d, (values @ scales**2 + left * other**2) / d),
        standardised_squared_norm=plain.standardised_squared_norm * other**2,
    )
