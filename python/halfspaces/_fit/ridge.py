"""Logistic regression at several ridge penalties, run to convergence."""

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.minimise import Effort, minimise
from halfspaces._fit.models import NO_FOLD, Losses, Models, scores_per_model
from halfspaces._fit.pool import Family
from halfspaces._fit.training import Training
from halfspaces._typing import Array


def ridge_family(training: Training, start: Models, *, fit_intercept: bool) -> Family:
    """`start` has a model for each fold."""
    priors = np.array(tuning.RIDGE_PRIORS)

    def train(start: Models, priors: Array, held_out: Array) -> Models:
        losses = Losses(np.zeros(len(start), np.float32), np.repeat(held_out, len(priors)))
        return _fit(training, start, losses, np.tile(priors, len(held_out)), fit_intercept)

    def refit(chosen: Array) -> Models:
        return train(models.mean_over_folds(chosen, len(start)), priors[chosen], NO_FOLD)

    copies = start[np.repeat(np.arange(len(start)), len(priors))]
    models = train(copies, priors, training.folds.numbers)
    return Family(["logistic"] * len(priors), np.full(len(priors), np.nan), models, refit)


def is_affordable(training: Training) -> bool:
    """Whether the tens of passes that a converged fit takes cost little."""
    rows = training.rows
    size = rows.n_rows * rows.values_per_row + tuning.RIDGE_ROWS_PER_WEIGHT * training.n_features
    return size * scores_per_model(rows.n_classes) <= tuning.RIDGE_WORK


def _fit(
    training: Training, start: Models, losses: Losses, priors: Array, fit_intercept: bool
) -> Models:
    """Under model k's penalty, the log-odds have the prior standard deviation `priors[k]`."""
    # Copies of a row do not weaken the penalty. Uneven weights do not strengthen it, or a few heavy
    # rows would leave the light ones no say.
    whitener, n = training.whitener, training.rows.n_rows * training.independence
    count, n_scores = start.bias.shape
    strength = whitener.standardised_squared_norm / priors[:, None] ** 2 / n
    penalty = np.column_stack([strength * whitener.penalties, np.full(count, 1e-3 / n)])
    shares = training.rows.shares
    curvature = tuning.CURVATURE * (1 - shares @ shares) / max(n_scores, 2)
    unit = (curvature * np.r_[whitener.variances, 1] + penalty) ** -0.5
    unit[:, -1] *= fit_intercept
    penalty, unit = np.repeat(penalty, n_scores, axis=1), np.repeat(unit, n_scores, axis=1)

    def objective(points: Array, running: Array) -> tuple[Array, Array]:
        scale = unit[running]
        points = points * scale
        models = Models.unpacked(points, n_scores)
        values, gradients = training.gradients(models, losses[running], whole=True)
        pull = penalty[running] * points
        penalties = np.einsum("ij,ij->i", pull, points) / 2
        return values + penalties, (gradients.packed() + pull) * scale

    first = np.divide(start.packed(), unit, out=np.zeros(unit.shape), where=unit > 0)
    effort = Effort(tuning.RIDGE_ROUNDS, tuning.RIDGE_TOLERANCE / n, reach=1.0)
    return Models.unpacked(minimise(objective, first, effort)[0] * unit, n_scores)
