"""Fits to something better than the labels: to corrected ones, or to each row's likely class."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from halfspaces._audit.evidence import counted_noise
from halfspaces._audit.scores import relative_weights
from halfspaces._audit.verified import Verified
from halfspaces._fit.arrays import fit_arrays
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.result import Fit
from halfspaces._fit.settings import Settings
from halfspaces._input.targets import class_totals
from halfspaces._typing import Array

# From each class's total weight to the factor on its rows.
ClassFactors = Callable[[Array], Array]


def fit_corrected(
    data: Labelled,
    verified: Verified,
    settings: Settings,
    rng: np.random.Generator,
    class_factors: ClassFactors,
) -> Fit:
    """With the checked labels, if there are any, in place of the given ones."""
    codes = data.codes.copy() if len(verified.rows) else data.codes
    codes[verified.rows] = verified.codes
    totals = class_totals(codes, data.n_classes, data.weights)
    if len(verified.rows) and np.count_nonzero(totals) < 2:
        raise ValueError("verified gives every row the same class; a fit needs two or more")
    fit = fit_arrays(replace(data, codes=codes), settings, rng, class_factors(totals))
    if not covers_all(verified, data):
        return fit
    truth = codes[:, None] == np.arange(data.n_classes)
    weights = relative_weights(data.weights, len(codes))
    return replace(fit, noise=noise_between(truth, data.codes, weights))


def covers_all(verified: Verified, data: Labelled) -> bool:
    n_used = len(data.codes) if data.weights is None else np.count_nonzero(data.weights)
    return bool(len(verified.rows) == n_used)


def fit_to_classes(
    data: Labelled,
    truth: Array,
    settings: Settings,
    rng: np.random.Generator,
    class_factors: ClassFactors,
) -> Fit:
    """To (n, K) chances of the true classes, which it overwrites, in place of the labels."""
    weights = relative_weights(data.weights, len(data.codes))
    # A class's weight applies to each row's share in that class.
    factors = class_factors(weights @ truth)
    truth *= factors / (factors.max() or 1)
    mass = truth.sum(axis=1)
    truth /= np.maximum(mass, 1e-300)[:, None]
    mass *= weights
    soft = truth.astype(np.float32)
    # Folds and class means go by the codes, so a class that is never the likeliest needs a row.
    codes = soft.argmax(axis=1).astype(data.codes.dtype)
    lacking = np.flatnonzero((class_totals(codes, data.n_classes, mass) == 0) & (mass @ soft > 0))
    codes[(soft[:, lacking] * mass[:, None]).argmax(axis=0)] = lacking
    # The fit reads large weights as counts, so they keep their size, short of overflow.
    scale = 1 if data.weights is None else min(data.weights.max(), 1e100) / weights.max()
    targets = replace(data, codes=codes, weights=mass * scale, soft=soft)
    return fit_arrays(targets, settings, rng)


def noise_between(truth: Array, codes: Array, weights: Array) -> NoiseModel:
    matrix = np.ascontiguousarray(counted_noise(truth, codes, weights), np.float32)
    return NoiseModel(len(matrix), 0.0, matrix)
