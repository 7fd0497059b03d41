"""A stage of the fit as a bounded number of rounds.

SGD inside a partition goes astray when the partition holds one class. A sum of gradients does not
care how the rows are spread, so each round takes the exact gradient of every model, and a
quasi-Newton step makes up for there being few rounds.

SGD follows the gradient flow for a limited time T, and stopping there is what keeps it from
overfitting. A penalty stands in for that: a model minimises

    mean loss((w, b) / sigma) + |(w, b) - start|^2 / (2 T)    over w = v / |v|.
"""

from collections.abc import Callable

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.minimise import Effort, minimise
from halfspaces._fit.models import Models, Stage
from halfspaces._fit.training import Training
from halfspaces._typing import Array


def descend(
    training: Training, start: Models, stage: Stage, tick: Callable[[int], object]
) -> Models:
    rows, (d, count, n_scores) = training.rows, start.weights.shape
    whole = rows.n_sampled < min(stage.visits, rows.n_rows)
    # One candidate at a wide sigma, such as a warm-up, has an easy objective.
    is_easy = np.ptp(stage.sigma) == 0 and stage.sigma[0] >= tuning.DASK_WIDE
    rounds = tuning.DASK_EASY_ROUNDS if is_easy else tuning.DASK_ROUNDS
    first, w = start.packed().astype(np.float64), np.s_[:, : d * n_scores]
    sigma, time = stage.sigma[:, None], tuning.DASK_TIME * stage.visits * stage.step[:, None]
    # Moves are measured in units that make the curvature about 1. On whitened rows that of the
    # loss is about 1 / (4 sigma), and that of the penalty is 1 / T.
    variances = np.repeat(np.r_[training.whitener.variances, 1], n_scores)
    unit = (variances / (4 * sigma) + 1 / time) ** -0.5
    unit[:, -n_scores:] *= stage.fit_intercept
    unreported = stage.visits

    def on_sphere(moves: Array, chosen: Array) -> tuple[Array, Array]:
        points = first[chosen] + moves * unit[chosen]
        norms = np.linalg.norm(points[w], axis=1, keepdims=True)
        points[w] /= norms
        return points, norms

    def objective(moves: Array, running: Array) -> tuple[Array, Array]:
        nonlocal unreported
        points, norms = on_sphere(moves, running)
        models, losses = Models.unpacked(points / sigma[running], n_scores), stage.losses[running]
        values, found = training.gradients(models, losses, whole=whole, factors=stage.class_factors)
        away = points - first[running]
        slopes = found.packed() / sigma[running] + away / time[running]
        slopes[w] -= np.einsum("ij,ij->i", slopes[w], points[w])[:, None] * points[w]
        slopes[w] /= norms
        tick(stage.visits // rounds)
        unreported -= stage.visits // rounds
        penalties = np.einsum("ij,ij->i", away, away) / (2 * time[running, 0])
        return values + penalties, slopes * unit[running]

    n = training.folds.n_effective * (1 if whole else rows.n_sampled / rows.n_rows)
    effort = Effort(rounds, tuning.DASK_TOLERANCE / n, reach=tuning.DASK_FIRST_STEP)
    moves = minimise(objective, np.zeros(first.shape), effort)[0]
    tick(unreported)
    return Models.unpacked(on_sphere(moves, np.arange(count))[0], n_scores)
