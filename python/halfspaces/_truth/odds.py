"""Raises or lowers the odds that labels are wrong, so that a count of errors comes out right."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy.special import expit

from halfspaces import _core
from halfspaces._truth import tuning
from halfspaces._truth.tables import one_hot
from halfspaces._typing import Array


def tilt(chances: Array, labels: Array, factor: Array | float) -> None:
    """Multiplies each row's odds of a wrong label, in (rows, K) chances of the true classes."""
    is_label = one_hot(labels, chances.shape[1])
    multipliers = ~is_label * np.reshape(factor, (-1, 1))
    multipliers += is_label
    chances *= multipliers
    chances /= chances.sum(axis=1, keepdims=True)


def odds_factor(chance_wrong: Array, weights: Array, wanted: Array) -> float:
    """The factor under which the first chances of a wrong label have the sum of the `wanted`."""
    logits = _logits(chance_wrong)
    n_errors = weights @ wanted

    def excess(shift: float) -> float:
        return float(weights @ expit(logits + shift) - n_errors + shift / tuning.SHIFT_VARIANCE)

    reach = tuning.SHIFT_VARIANCE * weights.sum()
    return float(np.exp(scipy.optimize.brentq(excess, -reach, reach, xtol=1e-6)))


def recalibration(held_out: Array, wrong: Array) -> Callable[[Array], Array]:
    """From chances of a wrong label to the logarithms of the factors that calibrate their odds.

    It is the line in the log-odds that suits the checks' `held_out` chances.
    """
    design = np.column_stack([_logits(held_out), np.ones(len(wrong))]).astype(np.float32)
    no_folds = np.zeros(len(wrong), np.int32)
    prior = [1], [tuning.SLOPE_VARIANCE], [tuning.SHIFT_VARIANCE]
    slope, offset, _ = _core.tied_ridge(design, wrong, 2, no_folds, [-1], *prior)
    return lambda chance_wrong: (slope - 1) * _logits(chance_wrong) + offset


def _logits(chances: Array) -> Array:
    clipped = chances.clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(clipped / (1 - clipped)))
