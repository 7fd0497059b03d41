"""Serves the rows of a Dask collection to the native fit: a sample of them, and sums over all."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.base import compute

from halfspaces import _core
from halfspaces._fit.blas import one_blas_thread
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import Fit
from halfspaces._fit.settings import Settings
from halfspaces._input.features import as_matrix
from halfspaces._input.size import check_model_size, warn_of_an_id
from halfspaces._input.stack import stacked
from halfspaces._input.targets import check_two_or_more_weighted
from halfspaces._progress import shares_done
from halfspaces._typing import Array
from halfspaces.dask._labels import Encoded, Labels
from halfspaces.dask._partitions import Partitions, located
from halfspaces.dask._rounds import combine, task


def fit_partitions(
    X: Partitions, labels: Labels, settings: Settings, rng: np.random.Generator, factors: Array
) -> tuple[Fit, np.dtype[Any]]:
    """As `fit_arrays`; also gives the type of the rows."""
    check_two_or_more_weighted(int(np.count_nonzero(factors)))
    warn_of_an_id(X.n_rows, int(np.count_nonzero(factors)))
    rows = _Rows(X, labels, factors)
    with shares_done(settings.verbose) as report, one_blas_thread():
        seed = int(rng.integers(2**62))
        found = _core.fit_served(rows, replace(settings, threads=1), factors, seed, report)
    return Fit.of(found, len(factors)), rows.dtype


class _Rows:
    """What csrc/fit/data/rows.hpp asks for. Each call is one round of tasks over the partitions."""

    dtype: np.dtype[Any]

    def __init__(self, X: Partitions, labels: Labels, factors: Array) -> None:
        self.n_features = X.collection.shape[1]
        self.largest_weight = labels.heaviest
        self._factors = factors
        self._parts = [
            (partial(_labelled, len(factors), X.places[i]), X.parts[i], labels.parts[i])
            for i in np.flatnonzero(labels.counts @ (factors > 0))
        ]

    def sample(self, shares: Array, seed: int) -> Labelled:
        tasks = [
            task(partial(_sample, read, self._factors, shares, seed + number), *inputs)
            for number, (read, *inputs) in enumerate(self._parts)
        ]
        parts = compute(*tasks)
        codes, weights, groups = (
            None if each[0] is None else np.concatenate(each)
            for each in zip(*((p.codes, p.weights, p.groups) for p in parts), strict=True)
        )
        X = stacked([part.X for part in parts])
        check_model_size(X, int(np.count_nonzero(self._factors)))
        self.dtype = X.dtype
        return Labelled(X, np.asarray(codes), len(self._factors), weights, groups)

    def total(self, request: dict[str, Any]) -> Array:
        job = partial(_answer, request, self._factors)
        sums = combine([task(partial(job, read), *inputs) for read, *inputs in self._parts])
        total: Array = (sums if isinstance(sums, np.ndarray) else sums.toarray())[0]
        return total


def _labelled(n_classes: int, place: str, part: Any, labels: Encoded) -> Labelled:
    with located(place):
        return Labelled(as_matrix(part), labels.codes, n_classes, labels.weights, labels.groups)


def _sample(read: Any, factors: Array, shares: Array, seed: int, *inputs: Any) -> Labelled:
    data = read(*inputs)
    rows = _core.sample_rows(data, factors, shares, seed)
    weights, groups = (None if x is None else x[rows] for x in (data.weights, data.groups))
    return Labelled(data.X[rows], data.codes[rows], data.n_classes, weights, groups)


def _answer(request: dict[str, Any], factors: Array, read: Any, *inputs: Any) -> Any:
    """As one row; sparse if mostly zeros, as the sums over the columns of hashed text are."""
    sums = _core.answer(request, read(*inputs), factors)[None]
    return sp.csr_array(sums) if np.count_nonzero(sums) < sums.size / 2 else sums
