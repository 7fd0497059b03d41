"""Starts a period of a stream from a fit to its sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.arrays import sparse_if_mostly_zero
from halfspaces._fit.blocks import Block
from halfspaces._fit.calibrate import Blend
from halfspaces._fit.descend import descend
from halfspaces._fit.fit import fit_prepared
from halfspaces._fit.folds import given_folds
from halfspaces._fit.ladder import make_ladder
from halfspaces._fit.prepare import prepare
from halfspaces._fit.result import Fit
from halfspaces._fit.sample import Rows, entries_of, values_per_row
from halfspaces._fit.settings import Settings
from halfspaces._fit.streams.coordinates import Coordinates, Linear
from halfspaces._fit.streams.judge import (
    Sample,
    family,
    fold_numbers,
    in_folds,
    judge,
    row_hashes,
)
from halfspaces._fit.streams.online import start_online
from halfspaces._fit.streams.period import Period, Ranges
from halfspaces._fit.whiten import whiten
from halfspaces._input.columns import columns_in_use, narrowed
from halfspaces._typing import Array, Matrix


class _SampleFit(NamedTuple):
    fit: Fit
    copies: Linear
    keys: Array  # Each row's hash or random key, from which its fold follows.
    # As in `Period`.
    held_out: bool
    independence: float


def renew(
    sample: Sample,
    present: Array,
    model_so_far: Callable[[], Linear | None],
    settings: Settings,
    rng: np.random.Generator,
) -> Period:
    """The model so far competes with the fit if it has seen more rows than the sample holds.

    It can be large, so `model_so_far` builds it only then.
    """
    X = sparse_if_mostly_zero(sample.data)
    fit, copies, keys, held_out, independence = _fit_sample(sample, X, settings, rng)
    earlier = model_so_far() if held_out and not sample.is_whole else None

    rows, columns = _narrowed_rows(sample, X, earlier, rng)
    # The whitener's shrinkage is set by the rows of the whole stream, and not of the sample alone.
    scale = max(sample.n_rows / rows.n_rows, 1)
    whole = replace(rows, n_effective=tuning.LOOK_AHEAD * independence * rows.n_effective * scale)
    # Claiming more rows than the sample has keeps the directions outside its span, for later rows.
    if not rows.is_sparse:
        whole = replace(whole, counts=rows.counts * scale + 1)
    coordinates = Coordinates(whiten(whole, settings, rng), columns)
    training = in_folds(rows, coordinates, keys, independence, settings.threads)

    start, noise, search = coordinates.lower(copies), fit.noise, fit.search
    if earlier is not None:
        old = coordinates.lower(earlier)
        del earlier, copies
        old = old[np.arange(tuning.N_FOLDS) % len(old)]
        width = np.array([search.best_sigma])
        fresh = family([str(search.loss[search.share.argmax()])], width, start)
        n_sigmoids = int(len(present) == 2 and settings.sigma is None)
        pool, blend = judge(training, fresh, family(["earlier"], width, old), n_sigmoids, settings)
        start, noise, search = pool.blended(blend), blend.noise, pool.search(blend)

    training = replace(
        training, folds=replace(training.folds, n_effective=whole.n_effective / tuning.LOOK_AHEAD)
    )
    ladder = make_ladder(
        training, partial(descend, rng), start.normalised(), fit_intercept=settings.fit_intercept
    )
    online = start_online(start, ladder, noise, settings.sigma, sample.n_rows)
    # Until they are judged, the candidates that go on learning make half the model.
    norm, count = float(start.norms().mean()), len(online.rates)
    slopes = np.r_[1, np.full(count, norm / count)] / 2 if norm > 1e-6 else np.eye(count + 1)[0]
    return Period(
        present=present,
        coordinates=coordinates,
        ranges=Ranges.over(X, coordinates.filled),
        start=start,
        start_width=search.best_sigma,
        online=online,
        blend=Blend(slopes, np.zeros(start.bias.shape[1]), noise),
        search=search,
        held_out=held_out,
        hashed=keys is not sample.keys,
        independence=independence,
    )


def _fit_sample(
    sample: Sample, X: Matrix, settings: Settings, rng: np.random.Generator
) -> _SampleFit:
    """In the stream's lasting folds; but few rows get those of `fit`, stratified by class."""
    rows, columns = _narrowed_rows(sample, X, None, rng)
    settings = replace(settings, verbose=False, keep_copies=True)
    training = prepare(rows, settings, rng)
    coordinates = Coordinates(training.whitener, columns)
    independence = training.independence

    keys = row_hashes(coordinates.narrowed(X), columns, settings.threads)
    if training.whitener.is_discrete or len(np.unique(keys)) < tuning.LEAST_DISTINCT_ROWS:
        keys = sample.keys  # Such rows are identical by chance, and need not share a fold.
    few = sample.is_whole and rows.n_rows < tuning.LASTING_FOLDS_ROWS
    held_out = training.folds.count > 0 and not few
    if held_out:
        numbers = fold_numbers(keys[sample.data.row_numbers()])
        training = replace(
            training,
            folds=given_folds(numbers, rows.n_classes, training.folds.n_effective),
            sample=training.sample.map(Block.with_folds, [numbers]),
        )
    fit = fit_prepared(training, settings, partial(descend, rng))
    if held_out:
        assert fit.copies is not None
        copies = coordinates.lift(fit.copies)
    else:
        coef, intercept = fit.coef[None, :, : len(columns)], fit.intercept[None]
        copies = Linear(
            coef.repeat(tuning.N_FOLDS, 0), intercept.repeat(tuning.N_FOLDS, 0), columns
        )
    return _SampleFit(fit, copies, keys, held_out, independence)


def _narrowed_rows(
    sample: Sample, X: Matrix, earlier: Linear | None, rng: np.random.Generator
) -> tuple[Rows, Array]:
    """The sample, if sparse in the columns that it or `earlier` uses; and those columns."""
    (n, d), entries = X.shape, entries_of(X)
    if isinstance(X, np.ndarray) or values_per_row(d, entries / n) == d:
        return sample.rows(X, rng), np.arange(d)
    used = columns_in_use(X)
    if earlier is not None:
        used[earlier.columns] = True
    columns = np.flatnonzero(used)
    width = len(columns) + 1
    # Padded until the fit treats the rows as sparse, since only those can take new columns.
    while values_per_row(width, entries / n) == width:
        width *= 2
    return sample.rows(narrowed(X, columns, width), rng), columns
