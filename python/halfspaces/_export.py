"""A fitted model as scikit-learn's own or as an ONNX graph, for serving."""

import json
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from halfspaces._input.checks import import_extra
from halfspaces._linear import LinearClassifier

_OPSET = 13  # The first in which Softmax has its present meaning.


def as_logistic_regression(model: LinearClassifier) -> LogisticRegression:
    """A LogisticRegression with copies of the model's coefficients, classes and column names."""
    check_is_fitted(model)
    exported = LogisticRegression(fit_intercept=getattr(model, "fit_intercept", True))
    exported.coef_ = model.coef_.copy()
    intercept = model.intercept_.copy()
    if len(model.classes_) == 2:
        # A score of 0 means classes_[1] here and classes_[0] there; s + b >= 0 is s + next(b) > 0.
        # For b = 0 that would be subnormal, which a runtime may flush to zero, hence `tiny`.
        intercept = np.maximum(
            np.nextafter(intercept, intercept + np.inf), intercept + np.finfo(np.float32).tiny
        )
    exported.intercept_ = intercept
    exported.classes_ = model.classes_.copy()
    exported.n_features_in_ = model.n_features_in_
    exported.n_iter_ = np.zeros(1, np.int32)
    if hasattr(model, "feature_names_in_"):
        exported.feature_names_in_ = model.feature_names_in_.copy()
    return exported


def as_onnx(model: LinearClassifier) -> Any:
    """A graph from "X" to "label" and "probabilities", in the precision of the coefficients."""
    check_is_fitted(model)
    onnx = import_extra("onnx", "onnx")
    make = onnx.helper
    coef = model.coef_
    intercept = model.intercept_
    classes = model.classes_
    if is_binary := len(classes) == 2:  # The first class scores 0, and a tie goes to the second.
        coef = np.pad(coef, [(1, 0), (0, 0)])
        intercept = np.pad(intercept, (1, 0))
    if classes.dtype.kind not in "biuf":
        classes = np.array([c if isinstance(c, bytes) else str(c) for c in classes], object)
    arrays = {"coef": coef, "intercept": intercept, "classes": classes}
    held = {name: onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()}
    real = held["coef"].data_type
    label = held["classes"].data_type
    steps = [
        make.make_node("Gemm", ["X", "coef", "intercept"], ["scores"], transB=1),
        make.make_node("Softmax", ["scores"], ["probabilities"]),
        make.make_node(
            "ArgMax", ["scores"], ["best"], axis=1, keepdims=0, select_last_index=int(is_binary)
        ),
        make.make_node("Gather", ["classes", "best"], ["label"]),
    ]
    inputs = [make.make_tensor_value_info("X", real, ["rows", coef.shape[1]])]
    outputs = [
        make.make_tensor_value_info("label", label, ["rows"]),
        make.make_tensor_value_info("probabilities", real, ["rows", len(classes)]),
    ]
    graph = make.make_graph(steps, type(model).__name__, inputs, outputs, list(held.values()))
    exported = make.make_model_gen_version(
        graph, producer_name="halfspaces", opset_imports=[make.make_opsetid("", _OPSET)]
    )
    if hasattr(model, "feature_names_in_"):
        names = json.dumps(model.feature_names_in_.tolist())
        make.set_model_props(exported, {"feature_names": names})
    return exported
