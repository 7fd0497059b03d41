"""Candidates that need only the class means. Having little to fit, they are hard to mislead."""

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.models import NO_FOLD, Models
from halfspaces._fit.pool import Family
from halfspaces._fit.training import Training
from halfspaces._fit.whitener import Whitener
from halfspaces._typing import Array


def means_family(training: Training, *, fit_intercept: bool) -> Family:
    """First the nearest class mean, and then linear discriminants. All take classes as equal."""
    sums, totals = training.class_sums()
    rotation = training.whitener.rotation
    is_diagonal = rotation is not None and rotation.complete and not training.rows.is_sparse
    shrinkages = [None, *(tuning.DISCRIMINANT_SHRINKAGES if is_diagonal else ())]

    def train(chosen: Array, folds: Array) -> Models:
        parts = []
        for fold in folds:
            kept = np.arange(len(totals)) != fold
            weights = np.maximum(totals[kept].sum(axis=0), 1e-30)
            means = sums[kept].sum(axis=0) / weights[:, None]
            for shrinkage in (shrinkages[k] for k in chosen):
                contrasts = means - means.mean(axis=0)
                if shrinkage is not None:
                    contrasts = _discriminant(contrasts, weights, training.whitener, shrinkage)
                parts.append(_midway(contrasts, means, fit_intercept, shrinkage))
        return Models.join(parts).normalised()

    models = train(np.arange(len(shrinkages)), training.folds.numbers)
    sigma = np.full(len(shrinkages), np.inf)
    return Family(["means"] * len(sigma), sigma, models, lambda chosen, _: train(chosen, NO_FOLD))


def _midway(weights: Array, means: Array, fit_intercept: bool, shrinkage: float | None) -> Models:
    """With each boundary half way between two means."""
    bias = -np.einsum("kj,kj->k", weights, means + means.mean(axis=0)) / 2 * fit_intercept
    if shrinkage is None and tuning.CENTRE_BIAS:
        bias = -weights @ means.mean(axis=0) * fit_intercept
    if len(means) == 2:
        weights, bias = weights[1:] - weights[:1], bias[1:] - bias[:1]
    return Models(weights.T[:, None], bias[None])


def _discriminant(contrasts: Array, totals: Array, whitener: Whitener, shrinkage: float) -> Array:
    """The contrasts times the inverse of the shrunk covariance within classes.

    That is the covariance of all rows, diagonal here, less the covariance of the class means.
    """
    scales = ((whitener.variances + shrinkage * whitener.penalties) ** -0.5).astype(np.float32)
    scaled, shares = contrasts * scales, totals / totals.sum()
    if len(totals) > 2:  # For two classes the means' covariance changes only the length.
        between = (scaled - shares @ scaled) * np.sqrt(shares)[:, None]
        _, singular, directions = np.linalg.svd(between, full_matrices=False)
        gains = 1 / (1 - np.minimum(singular**2, 0.95)) - 1
        scaled += (scaled @ directions.T * gains) @ directions
    result: Array = scaled * scales
    return result
