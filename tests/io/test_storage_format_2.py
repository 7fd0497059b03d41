"""Files written when format 2 was new still load, predict and go on learning."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import halfspaces as hs
from conftest import sample_of
from test_storage_bad_files import edited, parts, refused

FOLDER = Path(__file__).parents[1] / "fixtures/format_2"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
STREAMS = ["stream.npz", "stream.pickle", "wide_stream.npz", "fit_then_stream.npz"]


def opened(file):
    path = FOLDER / file
    model = hs.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())
    return model, path.stem, sp.csr_array(EXPECTED["wide"]) if "wide" in file else EXPECTED["X"]


@pytest.mark.parametrize("file", ["classifier.npz", *STREAMS])
def test_models_score_as_they_did(file):
    model, name, X = opened(file)
    assert_allclose(model.decision_function(X), EXPECTED[name], atol=1e-3)
    assert_allclose(model.noise_matrix_, EXPECTED[f"{name}_noise"])
    assert model.half_life == (5000 if name == "wide_stream" else None)


@pytest.mark.parametrize("file", STREAMS)
def test_streams_go_on_with_their_counts_and_sample(file):
    model, name, X = opened(file)
    y, truth = (
        EXPECTED[key] for key in (["missed", "signs"] if name == "stream" else ["three"] * 2)
    )
    seen, before = model.n_samples_seen_, model.score(X, truth)
    assert_array_equal(model._stream.counts, np.unique(y[:1200], return_counts=True)[1])
    assert (sp.csr_array(sample_of(model).X) != sp.csr_array(X[:1200])).nnz == 0
    for part in (slice(1200, 1220), slice(1220, None), slice(None)):
        coef = model.coef_
        assert model.partial_fit(X[part], y[part]).score(X, truth) > before - 0.02
    assert not np.array_equal(model.coef_, coef)
    assert model.n_samples_seen_ == seen + 1800


@pytest.mark.parametrize("file", ["format_2/wide_stream", "release_1/fit_then_stream"])
def test_an_array_of_a_stream_cannot_lose_an_entry(file):
    data = (FOLDER.parent / f"{file}.npz").read_bytes()
    # Of a period nothing is read. Sparse rows are checked as any input is.
    arrays = {
        name: array
        for name, array in parts(data)[1].items()
        if name.startswith("_stream")
        and not name.startswith("_stream.period")
        and not name.endswith((".X.0", ".X.1"))
    }
    assert len(arrays) >= 8
    for name, array in arrays.items():
        refused(edited(data, arrays={name: array[:-1]}), "_stream")
