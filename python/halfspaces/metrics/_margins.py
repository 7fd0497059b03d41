"""Signed distances y (<w, x> + b) / |w| from a hyperplane, and losses that depend on them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from halfspaces._input.checks import check_choice, check_flag, check_real
from halfspaces._typing import Array, MatrixLike
from halfspaces.metrics._planes import Model, Planes, as_one_plane, as_planes

# Each loss of t = margin / sigma, and its slope -loss'(t).
_LOSSES: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "sigmoid": (lambda t: expit(-t), lambda t: expit(t) * expit(-t)),
    "ramp": (lambda t: np.clip(1 - t, 0, 1), lambda t: (t > 0) & (t < 1)),
    "logistic": (lambda t: np.logaddexp(0, -t), lambda t: expit(-t)),
    "hinge": (lambda t: np.maximum(1 - t, 0), lambda t: t < 1),
    "squared_hinge": (lambda t: np.maximum(1 - t, 0) ** 2, lambda t: 2 * np.maximum(1 - t, 0)),
}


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
    return _mean_over_rows(lambda t: t < gamma, as_planes(model, intercept).unit(), X, y)


def canonical_scaling(
    model: Model, X: MatrixLike, *, intercept: float | None = None
) -> tuple[Array, float]:
    """The same hyperplane as (w, b) with min |<w, x> + b| = 1: the nearest row is 1 / |w| away."""
    plane = as_one_plane(model, intercept).unit()
    nearest = min(float(np.abs(scores).min()) for _, scores in plane.scores(plane.rows(X)))
    if nearest < np.finfo(float).tiny:
        raise ValueError("a row of X lies on the hyperplane, so no scaling makes it canonical")
    return plane.weights[0] / nearest, float(plane.bias[0]) / nearest


def surrogate_loss(
    model: Model,
    X: MatrixLike,
    y: ArrayLike,
    *,
    loss: str = "sigmoid",
    sigma: float = 1.0,
    intercept: ArrayLike | None = None,
    normalize: bool = True,
) -> Any:
    """The mean loss of t = y (<w, x> + b) / (|w| sigma); `normalize=False` leaves out |w|.

    "sigmoid" is 1 / (1 + exp(t)), "ramp" is clip(1 - t, 0, 1), "logistic" is log(1 + exp(-t)),
    "hinge" is max(0, 1 - t) and "squared_hinge" is its square.
    """
    value, _ = _LOSSES[check_choice("loss", loss, _LOSSES)]
    sigma = check_real("sigma", sigma)
    planes = as_planes(model, intercept)
    planes = planes.unit() if check_flag("normalize", normalize) else planes
    return _mean_over_rows(lambda margin: value(margin / sigma), planes, X, y)


def hinge_loss(
    model: Model, X: MatrixLike, y: ArrayLike, *, intercept: ArrayLike | None = None
) -> Any:
    """The mean of max(0, 1 - y (<w, x> + b)), with w at its own scale: an SVM's mean slack."""
    return surrogate_loss(model, X, y, loss="hinge", intercept=intercept, normalize=False)


def ramp_loss(
    model: Model, X: MatrixLike, y: ArrayLike, *, gamma: float, intercept: ArrayLike | None = None
) -> Any:
    """The mean of a loss that is 1 for margins up to 0, and falls linearly to 0 at `gamma`."""
    gamma = check_real("gamma", gamma)
    return surrogate_loss(model, X, y, loss="ramp", sigma=gamma, intercept=intercept)


def gradient_norm(
    model: Model,
    X: MatrixLike,
    y: ArrayLike,
    *,
    sigma: float,
    loss: str = "sigmoid",
    intercept: ArrayLike | None = None,
) -> Any:
    """The length of the gradient of `surrogate_loss` along the unit sphere, at w / |w|.

    That gradient is the mean of y loss'(t) (x - <w, x> w) / sigma, with the intercept held fixed.
    """
    _, slope = _LOSSES[check_choice("loss", loss, _LOSSES)]
    sigma = check_real("sigma", sigma)
    planes = as_planes(model, intercept).unit()
    rows = planes.rows(X)
    signs = planes.signs(y, rows.shape[0])[:, None]
    total = np.zeros_like(planes.weights)
    # The product below converts its rows to float64, so a block is bounded by their size too.
    for part, scores in planes.scores(rows, by_row_size=True):
        with np.errstate(over="ignore"):
            pull = signs[part] * slope(signs[part] * scores / sigma)
        total += (rows[part].T @ pull.astype(np.float64)).T
    total -= (total * planes.weights).sum(axis=1, keepdims=True) * planes.weights
    return planes.result(np.hypot.reduce(total, axis=1, initial=0.0) / rows.shape[0] / sigma)


def _mean_over_rows(
    function: Callable[[Array], Array], planes: Planes, X: MatrixLike, y: ArrayLike
) -> Any:
    """The mean of function(y * score), for each hyperplane."""
    total = np.zeros(len(planes.weights))
    n_rows = 0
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
