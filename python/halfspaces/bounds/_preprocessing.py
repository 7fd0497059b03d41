"""Finds a space, fixed before the rows were seen, in which a pipeline is a hyperplane.

The bounds hold for all hyperplanes of a fixed space at once. A step fitted on the training rows
makes its output space depend on them; but if the step is affine, the whole is also a hyperplane
of the step's input space, however it was fitted.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import preprocessing as pre
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import SelectorMixin

from halfspaces._typing import Array
from halfspaces.metrics._planes import Planes

# These learn nothing from the values that they are fitted on. Types are compared exactly, since a
# subclass may do anything; so may the function of a FunctionTransformer.
_STATELESS = (pre.Binarizer, pre.Normalizer, pre.PolynomialFeatures, HashingVectorizer)


class DataDependentError(ValueError):
    """No fixed space is known in which the model is a hyperplane."""


def fold_affine_steps(plane: Planes) -> Planes:
    """The same classifier, with its trailing affine steps made part of the hyperplane."""
    steps = list(plane.steps)
    weights = plane.weights[0].astype(np.float64)
    bias = plane.bias
    while steps and (folded := _fold(steps[-1], weights)) is not None:
        weights = folded[0]
        bias = bias + folded[1]
        columns = tuple(getattr(steps.pop(), "feature_names_in_", ()))
        plane = replace(plane, columns=columns)
    return replace(plane, weights=weights[None], bias=bias, steps=tuple(steps))


def in_fixed_space(plane: Planes) -> Planes:
    """Folds what is affine; the rest must be stateless."""
    plane = fold_affine_steps(plane)
    for step in plane.steps:
        if plane.searched or type(step) not in _STATELESS:
            raise DataDependentError(
                f"the pipeline's {type(step).__name__} may depend on the training rows. Certify "
                "it on a holdout, or pass fixed_preprocessing=True if it was settled without them"
            )
    return plane


def _fold(step: Any, w: Array) -> tuple[Array, float] | None:
    """(v, c) with <w, step(x)> = <v, x> + c, or None if the step is not known to be affine."""
    kind = type(step)
    centre = None
    if getattr(step, "clip", False):
        return None
    if kind is pre.MinMaxScaler:
        return w * step.scale_, float(w @ step.min_)
    if kind is pre.StandardScaler:
        v = w / step.scale_ if step.with_std else w
        centre = step.mean_ if step.with_mean else None
    elif kind is pre.RobustScaler:
        v = w / step.scale_ if step.with_scaling else w
        centre = step.center_
    elif kind is pre.MaxAbsScaler:
        v = w / step.scale_
    elif kind is PCA:
        spread = np.sqrt(step.explained_variance_) if step.whiten else np.ones(1)
        v = w / np.maximum(spread, np.finfo(spread.dtype).eps) @ step.components_
        centre = step.mean_
    elif kind is TruncatedSVD:
        v = w @ step.components_
    elif isinstance(step, SelectorMixin):
        v = np.zeros(len(step.get_support()))
        v[step.get_support()] = w
    else:
        return None
    return v, 0.0 if centre is None else -float(v @ centre)
