"""Files written when format 1 was new still load, predict and go on learning."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import halfspaces as hs
from halfspaces._io import schema
from reference import descend
from test_storage import through_file
from test_storage_estimators import assert_same

FOLDER = Path(__file__).parents[1] / "fixtures/format_1"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
X, SIGNS = EXPECTED["X"], EXPECTED["signs"]
ESTIMATORS = [name.removesuffix("_labels") for name in EXPECTED if name.endswith("_labels")]


def load(name):
    return hs.load(FOLDER / f"{name}.npz")


def test_every_class_has_a_file():
    classes = {type(load(name)).__name__ for name in ["sgd", *ESTIMATORS]}
    assert classes == set(schema.MODELS)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_predict_as_they_did(name):
    model = load(name)
    rows = pd.DataFrame(X, columns=list("abcd")) if name == "classifier" else X
    np.testing.assert_allclose(model.decision_function(rows), EXPECTED[name], atol=1e-9)
    assert model.predict(rows).astype(str).tolist() == EXPECTED[f"{name}_labels"].tolist()
    assert_same(through_file(model), model)


@pytest.mark.parametrize("name", ["stream", "sparse_stream"])
def test_streams_go_on(name):
    model = load(name)
    labels, seen = model.predict(X), model.n_samples_seen_
    for part in (slice(0, 5), slice(5, None)):  # The second batch is large enough to renew it.
        assert model.partial_fit(X[part], labels[part]).score(X, labels) > 0.85
    assert model.n_samples_seen_ == seen + len(X)


@pytest.mark.parametrize("pickled", [False, True])
def test_the_learner_goes_on(pickled):
    sgd = pickle.loads((FOLDER / "sgd.pickle").read_bytes()) if pickled else load("sgd")
    sgd.update(X[50:], SIGNS[50:])
    for k, sigma in enumerate([0.5, 0.2]):
        path = descend(X, SIGNS, sigma, 0.01, batch=4, bias_step=0.01)
        np.testing.assert_allclose(sgd.iterates[:, k], path.weights[4::5], atol=1e-10)
        np.testing.assert_allclose(sgd.averaged_weights[k], path.average()[0], atol=1e-10)
        np.testing.assert_allclose(sgd.averaged_bias[k], path.average()[1], atol=1e-10)
