"""Raises or lowers the odds that labels are wrong, so that a count of errors comes out right."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy.special import expit

from halfspaces import _core
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.tables import Rows, one_hot
from halfspaces._typing import Array

# A logistic regression recalibrates the log-odds of a wrong label. This is its offset's prior
# variance, which is wide enough to leave the count of errors to the checks.
_OFFSET_VARIANCE = 10
# The prior variance of its slopes in the log-odds, with and without checks. At 0, a model that
# fits noise miscounts the errors. A higher one makes the count less steady.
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


def recalibration(held_out: Array, traits: Array, wrong: Array) -> Callable[[Array, Array], Array]:
    """A function from chances of a wrong label, and traits, to shifts that calibrate the log-odds.

    It comes from a logistic regression of `wrong` on the log-odds of the `held_out` chances, and on
    those rows' `traits_of`. A trait has no further effect beyond the range of those rows.
    """
    centre = traits.mean(axis=0)
    design = np.c_[_logits(held_out), np.ones(len(wrong)), traits - centre].astype(np.float32)
    no_folds = np.zeros(len(wrong), np.int32)
    prior = [1], [_SLOPE_VARIANCE], [_OFFSET_VARIANCE, _WEIGHT_VARIANCE, _SLOPE_VARIANCE]
    slope, offset, *by_trait, _ = _core.tied_ridge(design, wrong, 2, no_folds, [-1], *prior)

    def shifts(chance_wrong: Array, of_rows: Array) -> Array:
        within = of_rows.clip(traits.min(axis=0), traits.max(axis=0)) - centre
        return np.asarray((slope - 1) * _logits(chance_wrong) + offset + within @ by_trait)

    return shifts


def traits_of(evidence: Evidence, rows: Rows) -> Array:
    """(rows, 2): the logarithm of the weight, and the log-odds of a wrong label without checks.

    Rows are often picked by the second. Without it, the rows that look safe get too many errors.
    """
    suspicion = 1 - evidence.own(evidence.posterior(rows), rows)
    return np.column_stack([np.log(evidence.weights[rows] + 1e-300), _logits(suspicion)])


def _logits(chances: Array) -> Array:
    clipped = chances.clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(clipped / (1 - clipped)))
