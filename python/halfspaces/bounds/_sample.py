"""Reduces a model and its training rows to what the bounds need."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import frexp, hypot, ldexp, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm

from halfspaces._input.checks import check_flag, check_real
from halfspaces._input.features import linear_scores
from halfspaces._typing import Array, MatrixLike
from halfspaces.bounds._certificate import Bound
from halfspaces.bounds._formulas import margin_terms, realizable_terms, vc_terms
from halfspaces.bounds._preprocessing import in_fixed_space
from halfspaces.bounds._rademacher import rms_radius
from halfspaces.metrics._planes import Planes


@dataclass(frozen=True)
class Sample:
    """Margins of a unit vector through the origin, and the radius of the rows in that space."""

    margins: Array
    radius: float
    vc_dim: int

    @property
    def error(self) -> float:
        """A score of 0 counts as a mistake, so the bounds hold however a model breaks ties."""
        return float(np.mean(self.margins <= 0))

    def vc(self, delta: float) -> Bound:
        n = len(self.margins)
        return Bound("vc", *vc_terms(self.error, n, self.vc_dim, delta), n, delta, self.vc_dim)

    def realizable_vc(self, delta: float) -> Bound:
        n = len(self.margins)
        return Bound(
            "realizable_vc", *realizable_terms(n, self.vc_dim, delta), n, delta, self.vc_dim
        )

    def margin(self, gamma: float, delta: float, place: int | None = None) -> Bound:
        n = len(self.margins)
        loss = 1 - float(np.mean(np.clip(self.margins, 0, gamma) / gamma))
        terms = margin_terms(loss, n, self.radius, gamma, delta, place)
        name = "margin" if place is None else "uniform_margin"
        return Bound(name, *terms, n, delta, gamma=gamma, radius=self.radius)

    def uniform_margins(self, gamma_max: float | None, delta: float) -> Iterator[Bound]:
        """The bound at widths from the list gamma_max / 2^k, or else from 1, 1/2, 2, 1/4, 4, ...

        The list does not depend on the rows, so they may decide which part of it is looked at.
        Below radius / sqrt(n) the complexity term alone exceeds 1.
        """
        radius = self.radius or 1.0
        top = 1.0 if gamma_max is None else gamma_max
        low = frexp(radius / sqrt(len(self.margins)))[1] - frexp(top)[1]
        high = frexp(radius)[1] - frexp(top)[1] + 1
        if gamma_max is not None:
            low = min(low, 0)
            high = min(high, 0)
        for power in range(low, high + 1):
            place = -power if gamma_max is not None else 2 * abs(power) - (power < 0)
            yield self.margin(ldexp(top, power), delta, place)


def make_sample(
    given: Planes, X: MatrixLike, y: ArrayLike, intercept_scale: float, fixed_preprocessing: bool
) -> Sample:
    """Raises DataDependentError where the bounds do not apply to the model's preprocessing."""
    intercept_scale = check_real("intercept_scale", intercept_scale)
    is_fixed = check_flag("fixed_preprocessing", fixed_preprocessing)
    plane = given if is_fixed else in_fixed_space(given)
    rows = plane.rows(X)
    signs = plane.signs(y, rows.shape[0])
    weights = plane.weights.astype(np.float64)
    scores = linear_scores(rows, weights, plane.bias)[:, 0]
    if given.estimator is not None:
        _check_same_classifier(given, X, scores)

    # An intercept that merely came out as 0 was still free: only the model's form can rule it out.
    homogeneous = given.homogeneous and len(plane.steps) == len(given.steps)
    # <w, x> + b = <(w, b / c), (x, c)>, with c = intercept_scale.
    length = hypot(norm(weights[0]), plane.bias[0] / intercept_scale)
    radius = hypot(rms_radius(rows), 0 if homogeneous else intercept_scale)
    return Sample(signs * scores / (length or 1), radius, rows.shape[1] + (not homogeneous))


def _check_same_classifier(given: Planes, X: MatrixLike, scores: Array) -> None:
    """A bound on the hyperplane says nothing of a model that predicts by another rule."""
    predicted = given.signs(given.estimator.predict(given.transform(X)), len(scores))
    # Rounding may move a row that is all but on the hyperplane.
    clear = np.abs(scores) > 1e-3 * np.abs(scores).mean() + 1e-5 * abs(given.bias[0])
    if (predicted * scores < 0)[clear].any():
        raise ValueError(
            f"this {type(given.estimator).__name__} does not predict by the sign of "
            "X @ coef_ + intercept_, so it cannot be certified as a linear model"
        )
