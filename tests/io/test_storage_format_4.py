"""Files written when format 4 was new still load, predict and go on learning."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import halfspaces as hs
from test_storage import through_file, through_pickle
from test_storage_rows import reveals_a_row

FOLDER = Path(__file__).parents[1] / "fixtures/format_4"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
STREAMS = ["stream", "resumed_stream", "wide_stream", "fit_then_stream"]
FILES = [f"{name}{kind}.npz" for name in STREAMS for kind in ("", ".checkpoint")]


@pytest.mark.parametrize("file", ["stream.pickle", *FILES])
def test_streams_score_as_they_did_and_keep_what_they_learnt(file):
    path = FOLDER / file
    name = file.partition(".")[0]
    model = hs.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())
    X = sp.csr_array(EXPECTED["wide"]) if name == "wide_stream" else EXPECTED["X"]
    y = EXPECTED["missed" if name == "stream" else "three"]
    truth = EXPECTED["signs" if name == "stream" else "three"]
    assert_allclose(model.decision_function(X[:50]), EXPECTED[name], atol=1e-3)
    assert_allclose(model.noise_matrix_, EXPECTED[f"{name}_noise"])
    assert model._stream.n_rows == 600
    assert bool(model._stream.kept) == ("checkpoint" in file)

    coef = model.coef_
    before = model.score(X, truth)
    for part in (slice(600, 630), slice(630, None)):
        assert model.partial_fit(X[part], y[part]).score(X, truth) > before - 0.03
    assert not np.array_equal(model.coef_, coef)


def test_a_frame_and_a_masked_array():
    frame = hs.load(FOLDER / "stream.npz").noise_matrix
    assert list(frame.index) == list(frame.columns) == [-1, 1]
    assert_array_equal(frame, [[1, 0], [np.nan, np.nan]])
    assert hs.load(FOLDER / "masked.npz").noise_matrix.tolist() == [[1, 0], [None, None]]


@pytest.mark.parametrize("release", ["release_1", "release_2", "release_3"])
@pytest.mark.parametrize("name", ["stream", "fit_then_stream"])
def test_an_old_pickle_can_be_stored_again_with_or_without_its_rows(release, name):
    model = pickle.loads((FOLDER.parent / release / f"{name}.pickle").read_bytes())
    rows = model._stream.kept[0]
    X = rows.X
    y = model.classes_[rows.codes]
    assert reveals_a_row(model, X, checkpoint=True)
    assert not reveals_a_row(model, X)
    for twin in (through_pickle(model), through_file(model)):
        assert_array_equal(twin.predict(X), model.predict(X))
        assert twin.partial_fit(X[:60], y[:60]).score(X, model.predict(X)) > 0.85
