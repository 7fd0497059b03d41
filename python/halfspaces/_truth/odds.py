"""Raises or lowers the odds that labels are wrong, so that a count of errors comes out right."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy.special import expit

from halfspaces import _core
from halfspaces._truth.tables import one_hot
from halfspaces._typing import Array

# The prior variances of the line that recalibrates the log-odds of a wrong label. Without its
# slope, a model that fits noise miscounts the errors.
_OFFSET_VARIANCE = 10
_SLOPE_VARIANCE = 0.1
# That of its slope in the logarithm of a row's weight. Heavy rows may be wrong more often.
_WEIGHT_VARIANCE = 1


def tilt(chances: Array, labels: Array, factor: Array | float) -> None:
    """Multiplies each row's odds of a wrong label, in (rows, K) chances of the true classes."""
    is_label = one_hot(labels, chances.shape[1])
    multipliers = ~is_label * np.reshape(factor, (-1, 1))
    multipliers += is_label
    chances *= multipliers
    chances /= chances.sum(axis=1, keepdims=True)


def odds_factor(chance_wrong: Array, weights: Array, wanted: Array) -> float:
    """The factor on the odds that gives `chance_wrong` the same weighted sum as `wanted`."""
    logits = _logits(chance_wrong)
    n_errors = weights @ wanted

    def excess(shift: float) -> float:
        return float(weights @ expit(logits + shift) - n_errors + shift / _OFFSET_VARIANCE)

    bound = _OFFSET_VARIANCE * weights.sum()
    return float(np.exp(scipy.optimize.brentq(excess, -bound, bound, xtol=1e-6)))


def recalibration(held_out: Array, weights: Array, wrong: Array) -> Callable[[Array, Array], Array]:
    """A function from chances of a wrong label, and weights, to shifts that calibrate the log-odds.

    It comes from a logistic regression of `wrong` on the log-odds of the `held_out` chances, and on
    the logarithms of those rows' `weights`.
    """
    centre = np.log(weights).mean()

    def heaviness(of_rows: Array) -> Array:
        return np.asarray(np.log(of_rows.clip(weights.min(), weights.max())) - centre)

    columns = [_logits(held_out), np.ones(len(wrong)), heaviness(weights)]
    design = np.column_stack(columns).astype(np.float32)
    no_folds = np.zeros(len(wrong), np.int32)
    prior = [1], [_SLOPE_VARIANCE], [_OFFSET_VARIANCE, _WEIGHT_VARIANCE]
    slope, offset, by_weight, _ = _core.tied_ridge(design, wrong, 2, no_folds, [-1], *prior)

    def shifts(chance_wrong: Array, of_rows: Array) -> Array:
        shift: Array = (slope - 1) * _logits(chance_wrong) + offset
        return shift + by_weight * heaviness(of_rows) if by_weight else shift

    return shifts


def _logits(chances: Array) -> Array:
    clipped = chances.clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(clipped / (1 - clipped)))
