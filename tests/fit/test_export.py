"""to_sklearn and to_onnx."""

import json
import pickle

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import halfspaces as hs

X = np.random.default_rng(0).standard_normal((600, 4))
CODES = X[:, :3].argmax(axis=1)
CASES = {
    "two classes": (np.where(CODES > 0, 7, -2), None),
    "booleans": (CODES > 0, None),
    "three names": (np.array(["ant", "bee", "cicada"])[CODES], None),
    "text of pandas": (pd.Series(CODES).map({0: "é", 1: "01", 2: ""}), None),
    "bytes": (CODES.astype(np.uint8), None),
    "an absent class": (CODES, CODES != 1),
}


def new(**options):
    return hs.HalfspaceClassifier(random_state=0, **options)


def through_onnx(model, rows):
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_scikit_learn_and_onnx_predict_the_same(case, dtype):
    rows = X.astype(dtype)
    model = new().fit(rows, *CASES[case])
    exported = model.to_sklearn()
    assert type(exported) is LogisticRegression
    assert exported.predict_proba(rows).dtype == model.predict_proba(rows).dtype
    assert_array_equal(exported.predict(rows), model.predict(rows), strict=True)
    assert_array_equal(exported.predict(sp.csr_array(rows)), model.predict(rows))
    assert_allclose(exported.predict_proba(rows), model.predict_proba(rows), atol=1e-4)
    labels, probabilities = through_onnx(model, rows)
    assert_array_equal(labels, model.predict(rows))
    assert probabilities.dtype == dtype
    assert_allclose(probabilities, model.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_score_of_zero_gets_the_same_class(n_classes, dtype):
    model = new(fit_intercept=False).fit(X.astype(dtype), np.minimum(CODES, n_classes - 1))
    empty = np.zeros((1, 4), dtype)
    assert not model.decision_function(empty).any()
    assert model.to_sklearn().predict(empty) == model.predict(empty)
    assert through_onnx(model, empty)[0] == model.predict(empty)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_boundary_is_kept_to_the_last_bit(dtype):
    model = new().fit(X[:, :1], CODES > 0)
    model.coef_, model.intercept_ = np.ones((1, 1), dtype), np.array([-3], dtype)
    rows = np.nextafter(dtype(3), np.array([[0], [3], [9]], dtype))
    assert model.to_sklearn().predict(rows).tolist() == [False, True, True]
    assert model.predict(rows).tolist() == [False, True, True]
    assert through_onnx(model, rows)[0].tolist() == [False, True, True]


def test_onnx_is_right_on_columns_with_large_offsets():
    model = new().fit(rows := X + 1e9, CODES)
    labels, probabilities = through_onnx(model, rows)
    assert_array_equal(labels, model.predict(rows))
    assert np.mean(labels == CODES) > 0.95
    assert_allclose(probabilities, model.predict_proba(rows), atol=1e-3)


def test_a_stream_becomes_a_small_copy_with_its_column_names():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = new().partial_fit(frame, CODES, classes=[0, 1, 2, 3])
    exported, expected = model.to_sklearn(), model.predict(frame)
    model.coef_[:] = 0
    assert_array_equal(exported.predict(frame), expected)
    stored = pickle.dumps(exported)
    assert len(stored) < 2000
    assert b"halfspaces" not in stored
    with pytest.raises(ValueError, match="same order"):
        exported.predict(frame[list("dcba")])


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        new().to_sklearn()
    with pytest.raises(NotFittedError):
        new().to_onnx()


def test_the_graph_carries_the_names_of_the_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=['a "b"', "é,"])
    graph = hs.HalfspaceClassifier(random_state=0).fit(frame, frame["é,"] > 0).to_onnx()
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    names = session.get_modelmeta().custom_metadata_map["feature_names"]
    assert json.loads(names) == list(frame.columns)
