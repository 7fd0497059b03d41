"""Rows and hyperplanes in two dimensions."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_int
from halfspaces._input.features import as_matrix, linear_scores
from halfspaces._synthetic.problem import Problem
from halfspaces._typing import Array, MatrixLike
from halfspaces.bounds._preprocessing import fold_affine_steps
from halfspaces.metrics._planes import Model, Planes, as_one_plane
from halfspaces.plot._style import BLUE, GREEN, ORANGE, PINK, RED, SKY, axes_or_new, finish, plain


def boundaries(
    X: MatrixLike,
    y: ArrayLike,
    models: Mapping[str, Model],
    *,
    truth: Problem | Model | None = None,
    max_rows: int = 3000,
    ax: Axes | None = None,
) -> Axes:
    """The labelled rows, and a line for each named model: weights, or a fitted linear classifier.

    `truth`, a Problem or a model, is dashed, and the rows whose label it contradicts are ringed
    as flipped. Of more than `max_rows` rows, a random subset is drawn.

    Rows of more than two features are projected: on a Problem's (w_star, u) plane, where its
    noise aims, or else on the plane of the first two different weight vectors. A line is then
    where a hyperplane cuts the parallel plane through the rows' mean.
    """
    max_rows = check_int("max_rows", max_rows)
    if not isinstance(models, Mapping):
        raise TypeError("models must map names to models, as in {'SVM': svm}")
    named = {str(name): _read(model) for name, model in models.items()}
    targets = (
        [] if truth is None else [_read(truth.w_star if isinstance(truth, Problem) else truth)]
    )
    planes = [*targets, *named.values()]
    if not planes:
        raise ValueError("there is no boundary to draw; give a model or the truth")
    rows = as_matrix(X)
    for plane in planes:
        plane.rows(X)
    if rows.shape[1] < 2:
        raise ValueError("X must have at least 2 features; for one, use margin_distribution")
    labeller = next((plane for plane in planes if plane.estimator is not None), planes[0])
    signs = labeller.signs(y, rows.shape[0])
    if len(signs) > max_rows:
        chosen = np.random.default_rng(0).choice(len(signs), max_rows, replace=False)
        rows = rows[chosen]
        signs = signs[chosen]

    basis, titles = _view(planes, truth)
    points = linear_scores(rows, basis)
    # One far row would set the axes' limits, and hide the spread of the rest.
    offsets = np.abs(points - np.median(points, axis=0))
    reach = 3 * np.quantile(offsets, 0.99, axis=0)
    near = ((offsets <= reach) | (reach == 0)).all(axis=1)
    rows = rows[np.flatnonzero(near)]
    signs = signs[near]
    points = points[near]

    ax = axes_or_new(ax)
    classes = getattr(labeller.estimator, "classes_", ("−1", "+1"))
    for sign, name, colour, marker in zip((-1, 1), classes, (ORANGE, SKY), "vo", strict=True):
        x1, x2 = points[signs == sign].T
        ax.scatter(
            x1, x2, s=9, c=colour, marker=marker, lw=0, alpha=0.8, label=plain(f"y = {name}")
        )
    for target in targets:
        scores = linear_scores(rows, target.weights, target.bias)[:, 0]
        x1, x2 = points[(scores >= 0) != (signs > 0)].T
        ax.scatter(x1, x2, s=26, facecolors="none", edgecolors="k", lw=0.5, label="flipped")

    mean = np.asarray(rows.mean(axis=0, dtype=np.float64)).ravel()
    for (name, plane), colour in zip(named.items(), cycle((BLUE, RED, GREEN, PINK))):
        _draw_line(ax, plane, basis, mean, name, colour, "-")
    for target in targets:
        _draw_line(ax, target, basis, mean, "truth", "k", "--")
    if not near.all():
        ax.plot([], [], " ", label=f"far rows left out: {np.sum(~near)}")
    if np.ptp(points, axis=0).max() < 5 * np.ptp(points, axis=0).min():
        ax.set_aspect("equal", adjustable="datalim")
    return finish(ax, *titles)


def _read(model: Model) -> Planes:
    plane = fold_affine_steps(as_one_plane(model))
    if plane.steps:
        step = type(plane.steps[-1]).__name__
        raise ValueError(f"the boundary after {step} may not be straight; transform X first")
    return plane.unit()


def _view(planes: list[Planes], truth: object) -> tuple[Array, tuple[str, str]]:
    """Two orthonormal directions, and their names."""
    first = planes[0].weights[0]
    if len(first) == 2:
        return np.eye(2), ("$x_1$", "$x_2$")
    if isinstance(truth, Problem):
        return np.array([first, truth.u]), ("along $w^*$", "along $u$")
    fallback = np.eye(1, len(first), int(np.argmin(np.abs(first))))[0]
    for direction in [*(plane.weights[0] for plane in planes[1:]), fallback]:
        second = direction - (direction @ first) * first
        if np.linalg.norm(second) > 1e-6:
            break
    basis = np.array([first, second / np.linalg.norm(second)])
    return basis, ("along the first weights", "across them")


def _draw_line(
    ax: Axes, plane: Planes, basis: Array, mean: Array, label: str, colour: str, style: str
) -> None:
    normal = basis @ plane.weights[0]
    length = np.linalg.norm(normal)
    if length < 1e-9:
        ax.plot([], [], " ", label=plain(f"{label} (parallel to this view)"))
        return
    nearest = basis @ mean - (plane.weights[0] @ mean + plane.bias[0]) * normal / length**2
    along = np.array([-normal[1], normal[0]]) * max(np.abs(nearest).max(), 1)
    # A line would add its two points to the limits, which belong to the rows.
    limits = ax.dataLim.frozen()
    ax.axline(
        tuple(nearest), tuple(nearest + along), c=colour, ls=style, lw=1.8, label=plain(label)
    )
    ax.dataLim.set(limits)
