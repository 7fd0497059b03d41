"""Convex learners with no intercept and no penalty, solved to convergence by Newton's method."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

import halfspaces as hs

Array = NDArray[Any]
# A loss of the margin, with its first and second derivatives.
Loss = Callable[[Array], tuple[Array, Array, Array]]
# Rows, labels, and one weight for all rows or for each.
Chunks = Callable[[], Iterable[tuple[Array, Array, Any]]]


def logistic(margin: Array) -> tuple[Array, Array, Array]:
    wrong = expit(-margin)
    return np.maximum(-margin, 0) + np.log1p(np.exp(-np.abs(margin))), -wrong, wrong * (1 - wrong)


def hinge(margin: Array, width: float = 0.05) -> tuple[Array, Array, Array]:
    """The corner is rounded, which moves the minimiser by O(width^2)."""
    pull = np.clip((1 - margin) / width + 0.5, 0, 1)
    value = np.maximum(1 - margin - width / 2, 0) + width * pull**2 / 2
    return value, -pull, ((pull > 0) & (pull < 1)) / margin.dtype.type(width)


def squared_hinge(margin: Array) -> tuple[Array, Array, Array]:
    slack = np.maximum(1 - margin, 0)
    return slack**2, -2 * slack, 2 * np.sign(slack)


LOSSES: dict[str, Loss] = {"logistic": logistic, "hinge": hinge, "squared hinge": squared_hinge}


def _expand(loss: Loss, chunks: Chunks, w: Array) -> tuple[float, Array]:
    """The objective at w, and Newton's step."""
    value, gradient, hessian = 0.0, np.zeros(len(w)), 1e-9 * np.eye(len(w))
    for X, y, weight in chunks():
        losses, slopes, curvatures = (weight * part for part in loss(y * (X @ w.astype(X.dtype))))
        value += losses.sum(dtype=np.float64)
        gradient += (y * slopes) @ X
        curved = np.flatnonzero(curvatures > 1e-6 * curvatures.max())
        scaled = X[curved] * np.sqrt(curvatures[curved])[:, None]
        hessian += scaled.T @ scaled
    return value, -np.linalg.solve(hessian, gradient)


def minimise(loss: Loss, chunks: Chunks, w: Array) -> Array:
    value, step = _expand(loss, chunks, w)
    for _ in range(200):
        size = np.linalg.norm(step) / np.linalg.norm(w)
        if size < 1e-4:
            return w + step
        step = step / max(size, 1)
        trial, following = _expand(loss, chunks, w + step)
        if trial <= value * (1 + 1e-7):
            w, value, step = w + step, trial, following
        else:
            step = step / 2
    raise RuntimeError("Newton's method did not converge")


def fit(loss: Loss, problem: hs.Problem, n: int) -> Array:
    """The minimiser on n rows, which are drawn again for each pass. Fewer rows give the start."""
    buffer = np.empty((2**14, problem.n_features), np.float32)

    def chunks() -> Iterable[tuple[Array, Array, Any]]:
        for start in range(0, n, len(buffer)):
            out = buffer[: n - start]
            yield *problem.sample(len(out), out=out, start=start), 1

    if n >= 500_000:
        return minimise(loss, chunks, fit(loss, problem, n // 10))
    return minimise(loss, chunks, sum(y @ X for X, y, _ in chunks()).astype(np.float64) / n)


def fit_population(loss: Loss, problem: hs.Problem) -> Array:
    """The minimiser on unlimited rows with TailFlips, from a polar grid in the plane of attack."""
    rate, tilt = problem.noise.rate, problem.noise.angle
    edges = np.concatenate([[0], np.geomspace(0.01, 1e5, 600)])
    beyond = problem.marginal.tail(edges)
    # The share of each ring that lies in the relabelled tail.
    far = -np.diff(np.minimum(beyond, rate / (0.5 + tilt / np.pi)))
    near = -np.diff(beyond) - far
    radii = np.tile((edges[1:] + edges[:-1]) / 2, 2)
    angles = (np.arange(400) + 0.5) * np.pi / 400 - np.pi / 2  # Where <w_star, x> > 0.
    X = radii[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    y = np.repeat([np.ones_like(angles), np.sign(angles - tilt)], len(near), axis=0)
    weight = np.repeat(np.concatenate([near, far]), len(angles))
    used = weight > 1e-30
    grid = [(X.reshape(-1, 2)[used], y.ravel()[used], weight[used])]
    a, b = minimise(loss, lambda: grid, np.array([1.0, 0.0]))
    return a * problem.w_star + b * problem.u
