"""Signed distances y (<w, x> + b) / |w| from a hyperplane, and their summaries."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_flag, check_real
from halfspaces._typing import Array, MatrixLike
from halfspaces.metrics._planes import Model, Planes, as_one_plane, as_planes


def margins(
    model: Model,
    X: MatrixLike,
    y: ArrayLike,
    *,
    intercept: ArrayLike | None = None,
    normalize: bool = True,
) -> Array:
    """Each row's distance from the hyperplane, negative on the wrong side: (n,), or (n, K).

    With `normalize=False`, y (<w, x> + b) without the division by |w|.
    """
    planes = as_planes(model, intercept)
    planes = planes.unit() if check_flag("normalize", normalize) else planes
    values = np.concatenate(list(_signed_scores(planes, X, y)))
    return values[:, 0] if planes.single else values


def geometric_margin(
    model: Model, X: MatrixLike, y: ArrayLike, *, intercept: ArrayLike | None = None
) -> Any:
    """The smallest of the `margins`: positive only if the hyperplane separates the rows."""
    planes = as_planes(model, intercept).unit()
    return planes.result(np.min([t.min(axis=0) for t in _signed_scores(planes, X, y)], axis=0))


def margin_error(
    model: Model, X: MatrixLike, y: ArrayLike, *, gamma: float, intercept: ArrayLike | None = None
) -> Any:
    """The share of rows whose margin is below `gamma`."""
    gamma = check_real("gamma", gamma)
    return mean_over_rows(lambda t: t < gamma, as_planes(model, intercept).unit(), X, y)


def canonical_scaling(
    model: Model, X: MatrixLike, *, intercept: float | None = None
) -> tuple[Array, float]:
    """The same hyperplane as (w, b) with min |<w, x> + b| = 1: the nearest row is 1 / |w| away."""
    plane = as_one_plane(model, intercept).unit()
    nearest = min(float(np.abs(scores).min()) for _, scores in plane.scores(plane.rows(X)))
    if nearest < np.finfo(float).tiny:
        raise ValueError("a row of X lies on the hyperplane, so no scaling makes it canonical")
    return plane.weights[0] / nearest, float(plane.bias[0]) / nearest


def mean_over_rows(
    function: Callable[[Array], Array], planes: Planes, X: MatrixLike, y: ArrayLike
) -> Any:
    """The mean of function(y * score), for each hyperplane."""
    total, n_rows = np.zeros(len(planes.weights)), 0
    for block in _signed_scores(planes, X, y):
        with np.errstate(over="ignore"):  # A margin over a tiny width is rightly infinite.
            total += function(block).sum(axis=0)
        n_rows += len(block)
    return planes.result(total / n_rows)


def _signed_scores(planes: Planes, X: MatrixLike, y: ArrayLike) -> Iterator[Array]:
    rows = planes.rows(X)
    signs = planes.signs(y, rows.shape[0])
    for part, scores in planes.scores(rows):
        yield np.multiply(scores, signs[part, None], dtype=np.float64)
