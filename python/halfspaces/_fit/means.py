"""Candidates that need only the class means. Having little to fit, they are hard to mislead."""

from functools import partial

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.models import NO_FOLD, Models
from halfspaces._fit.pool import Family
from halfspaces._fit.training import Training
from halfspaces._fit.whitener import Whitener
from halfspaces._typing import Array


def means_family(training: Training, *, fit_intercept: bool) -> Family:
    """Each class's mean against the others'; then discriminants, or less of the rare columns."""
    sums, totals = training.class_sums()
    shrinkages = [None, *_shrinkages(training)]
    all_totals = totals.sum(axis=0)

    def train(chosen: Array, folds: Array) -> Models:
        parts = []
        for fold in folds:
            counts = np.maximum(all_totals - totals[fold] * (fold >= 0), 1e-6 * all_totals + 1e-30)
            means = (sums.sum(axis=0) - (sums[fold] if fold >= 0 else 0)) / counts[:, None]
            middle = means.mean(axis=0)
            for shrinkage in (shrinkages[k] for k in chosen):
                weights = means - middle
                if shrinkage is None:
                    bias = -weights @ middle
                elif training.rows.is_sparse:
                    rarity = np.maximum(1 - training.whitener.variances, 0)
                    weights /= (1 + shrinkage * rarity).astype(np.float32)
                    bias = -weights @ middle
                else:
                    weights = _discriminant(weights, counts, training.whitener, shrinkage)
                    bias = np.log(counts / counts.max()) - np.sum(weights * (means + middle), 1) / 2
                if len(means) == 2:
                    weights, bias = weights[1:] - weights[:1], bias[1:] - bias[:1]
                parts.append(Models(weights.T[:, None], bias[None] * fit_intercept))
        return Models.join(parts).normalised()

    models = train(np.arange(len(shrinkages)), training.folds.numbers)
    favour = max(tuning.MEANS_FAVOUR * min(1, tuning.PLENTY / training.rows_per_parameter), 1)
    sigma = np.full(len(shrinkages), np.inf)
    return Family(["means"] * len(sigma), sigma, models, partial(train, folds=NO_FOLD), favour)


def _shrinkages(training: Training) -> list[float]:
    """For two classes, the whitener's own shrinkage already makes the means a discriminant."""
    rows, rotation = training.rows, training.whitener.rotation
    if rows.is_sparse:
        return [tuning.RARE_COLUMN_SHRINKAGE]
    if rotation is None or not rotation.complete or rows.n_classes == 2:
        return []
    least = tuning.DISCRIMINANT_SHRINKAGE * rows.n_features / training.folds.n_effective
    return [least, least + 1]


def _discriminant(contrasts: Array, totals: Array, whitener: Whitener, shrinkage: float) -> Array:
    """The contrasts times the inverse of the shrunk covariance within classes.

    That is the covariance of all rows, diagonal here, less the covariance of the class means.
    """
    scales = ((whitener.variances + shrinkage * whitener.penalties) ** -0.5).astype(np.float32)
    scaled, shares = contrasts * scales, totals / totals.sum()
    between = (scaled - shares @ scaled) * np.sqrt(shares)[:, None]
    _, singular, directions = np.linalg.svd(between, full_matrices=False)
    gains = 1 / (1 - np.minimum(singular**2, tuning.MOST_BETWEEN)) - 1
    scaled += (scaled @ directions.T * gains) @ directions
    result: Array = scaled * scales
    return result
