"""Applies every bound to one fitted model."""

from math import isclose
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_real
from halfspaces._typing import Matrix, MatrixLike
from halfspaces.bounds._certificate import Bound, Certificate
from halfspaces.bounds._preprocessing import DataDependentError
from halfspaces.bounds._sample import make_sample
from halfspaces.metrics._errors import upper_limit
from halfspaces.metrics._planes import Model, Planes, as_one_plane


def certify(
    model: Model,
    X: MatrixLike,
    y: ArrayLike,
    *,
    delta: float = 0.05,
    holdout: tuple[MatrixLike, ArrayLike] | None = None,
    intercept: float | None = None,
    gamma: float | None = None,
    gamma_max: float | None = None,
    intercept_scale: float = 1.0,
    fixed_preprocessing: bool = False,
) -> Certificate:
    """Bound the risk of a two-class linear model, given the rows X, y that it was fitted on.

    The risk is against labels as noisy as y. `delta` is split equally among the bounds that are
    tried, so the tightest is valid too; one that the rows rule out keeps its share. All options
    must be chosen without looking at the rows. A training score of exactly 0 counts as a mistake.

    Parameters
    ----------
    model
        A fitted linear classifier, alone or inside a Pipeline or a parameter search; or weights
        of shape (d,), with y in {-1, +1}. Give the pipeline and its raw rows, not its last step
        and rows that were scaled by their own statistics.
    holdout
        (X, y) that had no part in fitting or choosing the model. Adds an exact binomial bound.
    intercept
        Goes with an array of weights. None says that the model was fitted without one.
    gamma
        Adds the margin bound at this width, which must not come from the rows.
    gamma_max
        The uniform margin bound tries gamma_max / 2^k. By default it tries 1, 1/2, 2, 1/4, ...
        The width at place k = 0, 1, ... gets 1 / ((k + 1)(k + 2)) of that bound's delta.
    intercept_scale
        With an intercept, the margin bounds see rows (x, c) and unit weights along (w, b / c),
        where c is this number. It does best at or below the typical length of a row.
        An intercept that was fitted counts even if it came out as 0.
    fixed_preprocessing
        Says that a Pipeline's transformers were settled without these rows. Otherwise scalers, PCA
        and feature selection are folded into the hyperplane, and any other step that may have
        learnt from the rows leaves only the holdout bound.
    """
    delta = check_real("delta", delta, 0, 1)
    gamma = None if gamma is None else check_real("gamma", gamma)
    gamma_max = None if gamma_max is None else check_real("gamma_max", gamma_max)
    plane = as_one_plane(model, intercept)

    names = ["vc", "realizable_vc", "uniform_margin"] + ([] if gamma is None else ["margin"])
    bounds = []
    skipped = {}
    share = delta
    try:
        sample = make_sample(plane, X, y, intercept_scale, fixed_preprocessing)
    except DataDependentError as reason:
        skipped = dict.fromkeys(names, str(reason))
    else:
        # A bound that the rows rule out keeps its share: the split must not depend on them.
        share = delta / (len(names) + (holdout is not None))
        bounds.append(sample.vc(share))
        if sample.error == 0:
            bounds.append(sample.realizable_vc(share))
        else:
            skipped["realizable_vc"] = "the model makes training errors"
        bounds.append(min(sample.uniform_margins(gamma_max, share), key=lambda bound: bound.value))
        if gamma is not None and isclose(gamma, getattr(plane.estimator, "margin_", 0.0)):
            skipped["margin"] = "gamma is the model's own margin_, which depends on the rows"
        elif gamma is not None:
            bounds.append(sample.margin(gamma, share))
    if holdout is not None:
        # In a search the rows choose the steps, and so whether the other bounds are tried.
        share = delta / (len(names) + 1) if plane.searched else share
        bounds.append(_holdout_bound(plane, X, holdout, share))
    return Certificate({bound.name: bound for bound in bounds}, skipped, delta)


def _holdout_bound(
    plane: Planes, training: MatrixLike, holdout: tuple[MatrixLike, ArrayLike], delta: float
) -> Bound:
    if not isinstance(holdout, tuple | list) or len(holdout) != 2:
        raise TypeError(f"holdout must be a pair (X, y); got {type(holdout).__name__}")
    X, y = holdout
    rows = plane.rows(X)
    n = rows.shape[0]
    if _same(rows, plane.rows(training)):
        raise ValueError("holdout repeats the training rows; give rows that the model has not seen")
    if plane.estimator is None:
        predicted = np.concatenate([np.where(s[:, 0] >= 0, 1, -1) for _, s in plane.scores(rows)])
    else:
        predicted = plane.signs(plane.estimator.predict(plane.transform(X)), n)
    mistakes = int(np.count_nonzero(predicted != plane.signs(y, n)))
    limit = float(upper_limit(mistakes, n, delta))
    return Bound("holdout", mistakes / n, 0.0, limit - mistakes / n, n, delta)


def _same(first: Matrix, second: Matrix) -> bool:
    if first.shape != second.shape or type(first) is not type(second):
        return False
    differs: Any = first != second
    return not differs.sum()
