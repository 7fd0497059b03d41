"""A fitted model as scikit-learn's own, for serving."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from halfspaces._linear import LinearClassifier
from halfspaces._typing import Array


def as_logistic_regression(model: LinearClassifier) -> LogisticRegression:
    """A LogisticRegression with copies of the model's coefficients, classes and column names."""
    check_is_fitted(model)
    exported = LogisticRegression(fit_intercept=getattr(model, "fit_intercept", True))
    precision = np.float32 if model.coef_.dtype == np.float32 else np.float64
    exported.coef_ = np.array(model.coef_, precision, order="C")
    intercept: Array = np.array(model.intercept_, precision, ndmin=1)
    if len(model.classes_) == 2:
        # A score of 0 means classes_[1] here and classes_[0] there; s + b >= 0 is s + next(b) > 0.
        # For b = 0 that would be subnormal, which ONNX may flush to zero, so it is at least `tiny`.
        intercept = np.maximum(
            np.nextafter(intercept, precision(np.inf)), intercept + np.finfo(np.float32).tiny
        )
    exported.intercept_ = intercept
    exported.classes_ = model.classes_.copy()
    exported.n_features_in_ = model.n_features_in_
    exported.n_iter_ = np.zeros(1, np.int32)
    if hasattr(model, "feature_names_in_"):
        exported.feature_names_in_ = model.feature_names_in_.copy()
    return exported
