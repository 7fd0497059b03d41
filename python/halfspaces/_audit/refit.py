"""The fit with verified rows: audit the labels, then fit to each row's likely true class."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import numpy as np

from halfspaces._audit.checks import weigh_checks
from halfspaces._audit.directions import Directions
from halfspaces._audit.evidence import counted_noise
from halfspaces._audit.identifiable import belief_in_matrix
from halfspaces._audit.scores import check_memory, evidence_of_fit, relative_weights
from halfspaces._audit.tuning import VERIFIED_WEIGHT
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


def fit_verified(
    data: Labelled,
    verified: Verified,
    settings: Settings,
    rng: np.random.Generator,
    class_factors: ClassFactors,
) -> Fit:
    """`data` has the labels as first given."""
    weights = relative_weights(data.weights, len(data.codes))
    verified = verified.among(weights > 0)
    corrected = data.codes.copy()
    corrected[verified.rows] = verified.codes
    all_checked = len(verified.rows) == np.count_nonzero(weights)
    overwrite = all_checked or len(verified.rows) == 0
    if not overwrite:
        check_memory(len(weights), data.n_classes)
        evidence = evidence_of_fit(data, settings, deepcopy(rng))
        # Corrections alone do not say how common errors are. Unless the labels show that by
        # themselves, they only replace their own labels.
        overwrite = (corrected != data.codes)[verified.rows].all() and belief_in_matrix(
            evidence
        ) < 1
    if overwrite:
        if len(verified.rows) and np.ptp(corrected[weights > 0]) == 0:
            raise ValueError("verified gives every row the same class; a fit needs two or more")
        factors = class_factors(class_totals(corrected, data.n_classes, data.weights))
        fit = fit_arrays(replace(data, codes=corrected), settings, rng, factors)
        if not all_checked:
            return fit
        truth = corrected[:, None] == np.arange(data.n_classes)
        return replace(fit, noise=noise_between(truth, data.codes, weights))

    truth = weigh_checks(evidence, Directions(data.X, weights, rng), verified, rng).probabilities
    del evidence
    noise = noise_between(truth, data.codes, weights)
    truth[verified.rows] *= VERIFIED_WEIGHT
    return replace(fit_to_classes(data, truth, settings, rng, class_factors), noise=noise)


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
