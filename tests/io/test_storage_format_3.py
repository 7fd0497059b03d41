"""Files written when format 3 was new still load, predict and go on learning."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import halfspaces as hs
from conftest import sample_of
from reference import descend

FOLDER = Path(__file__).parents[1] / "fixtures/format_3"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
STREAMS = ["stream", "wide_stream", "fit_then_stream"]
CHECKPOINTS = ["stream.pickle", *(f"{name}.checkpoint.npz" for name in STREAMS)]


@pytest.mark.parametrize("file", [*CHECKPOINTS, *(f"{name}.npz" for name in STREAMS)])
def test_streams_score_as_they_did_and_go_on(file):
    path, name = FOLDER / file, file.partition(".")[0]
    model = hs.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())
    X = sp.csr_array(EXPECTED["wide"]) if name == "wide_stream" else EXPECTED["X"]
    y, truth = (EXPECTED[k] for k in (["missed", "signs"] if name == "stream" else ["three"] * 2))
    assert_allclose(model.decision_function(X[:50]), EXPECTED[name], atol=1e-3)
    assert_allclose(model.noise_matrix_, EXPECTED[f"{name}_noise"])
    if file in CHECKPOINTS:
        assert_array_equal(model._stream.counts, np.unique(y[:600], return_counts=True)[1])
        assert (sp.csr_array(sample_of(model).X) != sp.csr_array(X[:600])).nnz == 0

    seen, before = model.n_samples_seen_, model.score(X, truth)
    for part in (slice(600, 630), slice(630, None), slice(None)):
        coef = model.coef_
        assert model.partial_fit(X[part], y[part]).score(X, truth) > before - 0.03
        assert not np.array_equal(model.coef_, coef)
    assert model.n_samples_seen_ == seen + 1200


@pytest.mark.parametrize("file", ["sgd.npz", "sgd.checkpoint.npz"])
def test_a_learner_goes_on(file):
    X, y, weights = EXPECTED["X"][:100].astype(float), EXPECTED["signs"][:100], np.ones(100)
    weights[48:50] = "checkpoint" in file  # The rows of the unfinished batch.
    sgd = hs.load(FOLDER / file).update(X[50:], y[50:])
    for k, sigma in enumerate([0.5, 0.2]):
        path = descend(X, y, sigma, 0.01, batch=4, bias_step=0.01, weights=weights)
        assert_allclose(sgd.weights[k], path.weights[-1], atol=1e-10)
        assert_allclose(sgd.averaged_weights[k], path.average()[0], atol=1e-10)
        assert_allclose(sgd.averaged_bias[k], path.average()[1], atol=1e-10)
