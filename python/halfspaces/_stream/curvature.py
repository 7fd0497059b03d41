"""How firmly the rows so far hold a model in place: the Fisher information of their labels.

Weights are ordered by column and then by head. The columns are those of Moments, taken from a
centre, and the intercept comes last.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import softmax

from halfspaces._stream.linear import per_class
from halfspaces._stream.moments import LEAST_SPREAD, Moments, root_of
from halfspaces._typing import Array

_LEAST_CHANCE = 1e-100
# Up to this many weights and classes keep the curvature of every pair of weights. More would take
# too much memory and time.
_JOINT_WEIGHTS = 700
_JOINT_CLASSES = 32
# That begins at so many rows for each column. A sum over fewer could be taken apart into its rows.
_JOINT_ROWS_PER_COLUMN = 4
# The precision of the prior on the log-odds along one whitened direction, and on an intercept. They
# keep the first few rows from being fitted exactly.
PRIOR_PRECISION = 1.0
_INTERCEPT_PRECISION = 0.2
# Times the square of columns over rows, this is how far that prior treats the columns as
# uncorrelated, so that it does not lift directions that are mere noise.
_SHRINKAGE = 4.0
# In that prior a column counts as set in so many more rows, or a rare one would be blown up.
_EXTRA_ROWS = 20


@dataclass(frozen=True)
class Precision:
    """See csrc/fit/proximal.hpp."""

    root: Array
    scales: Array
    stiffness: float


class Information:
    """What each row's label says about its scores, under a noise matrix."""

    def __init__(self, scores: Array, noise: Array, weights: Array) -> None:
        self._n_heads = scores.shape[1]
        # Stored by column, because NumPy is slow to sum short rows.
        self._scores = np.asfortranarray(per_class(scores.T).T)
        self._chances = softmax(self._scores, axis=1)
        self._noise = noise
        self._weights = weights
        self._inverses = 1 / (self._chances @ noise + _LEAST_CHANCE)  # Of the labels' chances.

    def of_heads(self) -> Array:
        each = self._chances**2 * (self._inverses @ (self._noise**2).T - 1)
        totals: Array = self._weights @ each.clip(0)
        return totals[-self._n_heads :]

    def of_stretch(self) -> float:
        mean = (self._chances * self._scores).sum(axis=1, keepdims=True)
        slopes = (self._chances * (self._scores - mean)) @ self._noise
        return float(self._weights @ (slopes**2 * self._inverses).sum(axis=1))

    def of_weights(self, rows: Array) -> Array:
        """(columns, heads, columns, heads), for more than two classes whose labels are right.

        It is a sum over the pairs of classes, each of which holds the difference of two scores.
        """
        joint = np.zeros((rows.shape[1], self._n_heads) * 2)
        roots = np.sqrt(self._chances)
        root_weights = np.sqrt(self._weights)
        scaled = np.empty_like(rows)
        for h, k in combinations(range(self._n_heads), 2):
            np.multiply(rows, (root_weights * roots[:, h] * roots[:, k])[:, None], out=scaled)
            block = scaled.T @ scaled
            joint[:, h, :, k] = joint[:, k, :, h] = -block
            joint[:, h, :, h] += block
            joint[:, k, :, k] += block
        return joint


def centre_of(moments: Moments, fit_intercept: bool) -> Array:
    return moments.mean * fit_intercept


def free_columns(moments: Moments, fit_intercept: bool) -> Array:
    """Those that vary, and then the intercept. Without one, a constant column may serve as it."""
    varies = (moments.variances_about(moments.mean) > LEAST_SPREAD**2) & (moments.filled > 0)
    constants = np.flatnonzero(~varies & (np.abs(moments.mean) > LEAST_SPREAD))
    if len(constants) and not fit_intercept:
        sizes = np.abs(moments.mean * moments.units)[constants]
        varies[constants[np.abs(np.log(sizes)).argmin()]] = True  # The nearest to 1, as in a fit.
    return np.flatnonzero(np.append(varies, fit_intercept))


def has_joint(moments: Moments) -> bool:
    """Among many classes, each pair's boundary is held by other rows, which one scale misses."""
    n_classes, n_columns = moments.means.shape
    is_small = n_classes * (n_columns + 1) <= _JOINT_WEIGHTS
    has_rows = moments.weights.sum() >= _JOINT_ROWS_PER_COLUMN * (n_columns + 1)
    return bool(2 < n_classes <= _JOINT_CLASSES and is_small and has_rows)


def separable_joint(heads: Array, moments: Moments, fit_intercept: bool) -> Array:
    """As if a row's information did not depend on where it lies."""
    columns = _with_intercept(moments.about(centre_of(moments, fit_intercept)))
    joint: Array = columns[:, None, :, None] * np.diag(heads)[None, :, None, :]
    return joint


def moved_joint(joint: Array, old: Moments, new: Moments, fit_intercept: bool) -> Array:
    """From the units and centre of the old moments to those of the new."""
    ratios = old.units / new.units
    change = np.diag(np.append(ratios, 1))
    change[:-1, -1] = ratios * centre_of(old, fit_intercept) - centre_of(new, fit_intercept)
    moved: Array = np.einsum("ai,ihjk,bj->ahbk", change, joint, change, optimize=True)
    return np.ascontiguousarray(moved)


def precision_of(
    heads: Array, stretch: float, joint: Array | None, moments: Moments, fit_intercept: bool
) -> Precision:
    """Of the weights of the free columns: the information so far, and a prior."""
    free = free_columns(moments, fit_intercept)
    centre = centre_of(moments, fit_intercept)
    inflation = 1 + _EXTRA_ROWS / np.maximum(moments.weights.sum() * moments.filled, 1)
    stiffness = stretch + PRIOR_PRECISION
    if moments.within.ndim == 1:
        variances = moments.variances_about(centre)
        prior = np.append(PRIOR_PRECISION * variances * inflation, _INTERCEPT_PRECISION)
        each = np.outer(np.append(variances, 1)[free], heads) + prior[free, None]
        return Precision(np.sqrt(each), np.ones(1), stiffness)

    # The prior is a multiple of the columns' covariances, plus a diagonal. That leaves out their
    # means, or without an intercept it would hold columns far from zero in place.
    squares = moments.variances_about(moments.mean) * inflation
    shrinkage = _SHRINKAGE * (len(free) / moments.weights.sum()) ** 2
    multiple = PRIOR_PRECISION / (1 + shrinkage)
    diagonal = np.append(multiple * shrinkage * squares, _INTERCEPT_PRECISION - multiple)[free]
    columns = _with_intercept(moments.about(centre))
    if len(free) < len(columns):
        columns = columns[np.ix_(free, free)]
    if joint is None:
        columns *= heads.mean() + multiple
        scales = (heads + PRIOR_PRECISION) / (heads.mean() + PRIOR_PRECISION)
        return Precision(root_of(columns, diagonal), scales, stiffness)
    matrix = joint[free][:, :, free].reshape(len(free) * len(heads), -1)
    matrix += np.kron(multiple * columns, np.eye(len(heads)))
    return Precision(root_of(matrix, np.repeat(diagonal, len(heads))), np.ones(1), stiffness)


def _with_intercept(covariances: Array) -> Array:
    padded = np.pad(covariances, (0, 1))
    padded[-1, -1] = 1
    return padded
