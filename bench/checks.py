"""Checks that what was timed is right."""

from typing import Any

import numpy as np

from halfspaces._typing import Array, Matrix


def accuracy(model: Any, X: Matrix, y: Array) -> float:
    return 100 * float(np.mean(model.predict(X) == y))


def assert_predicts_by_its_coefficients(model: Any, X: Matrix) -> None:
    scores = X @ model.coef_.T.astype(float) + model.intercept_
    tolerance = 1e-4 * np.abs(scores).max()
    np.testing.assert_allclose(model.decision_function(X).ravel(), scores.ravel(), atol=tolerance)
