"""What a user of the second release could have saved or pickled still opens, whole."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import halfspaces as hs
from conftest import sample_of
from reference import descend

FOLDER = Path(__file__).parents[1] / "fixtures/release_2"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
X, SIGNS, WIDE = EXPECTED["X"], EXPECTED["signs"], sp.csr_array(EXPECTED["wide"])
FRAME = pd.DataFrame(X, columns=list("abcd"))
ROWS = {"three_classes": FRAME, "verified": FRAME, "wide_stream": WIDE, "soft_margin": WIDE}
# The labels that each stream was given, and the true ones.
STREAMS = {
    "stream": ("missed", "signs"),
    "wide_stream": ("shifted", "three"),
    "fit_then_stream": ("shifted", "three"),
}
CLASSIFIERS = ["two_classes", "three_classes", "verified", "dask", "one_class_stream", *STREAMS]


def unpickle(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def load(name):
    return hs.load(FOLDER / f"{name}.npz")


both_ways = pytest.mark.parametrize("read", [unpickle, load])


@both_ways
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers_predict_as_they_did(name, read):
    model, rows = read(name), ROWS.get(name, X)[:50]
    for twin in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(twin.decision_function(rows), EXPECTED[name], atol=1e-4)
        probabilities = np.asarray(twin.predict_proba(rows))
        assert_allclose(probabilities, EXPECTED[f"{name}_probabilities"], atol=1e-5)
        assert_allclose(twin.noise_matrix_, EXPECTED[f"{name}_noise"], atol=1e-7)


@both_ways
@pytest.mark.parametrize("name", ["separator", "hard_margin", "soft_margin"])
def test_svms_score_as_they_did(name, read):
    assert_allclose(read(name).decision_function(ROWS.get(name, X)[:50]), EXPECTED[name], atol=1e-4)


@both_ways
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_goes_on_with_its_counts_sample_and_waiting_rows(name, read):
    model, rows = read(name), ROWS.get(name, X)
    y, truth = (EXPECTED[key] for key in STREAMS[name])
    seen, before = model.n_samples_seen_, model.score(rows, truth)
    assert_array_equal(model._stream.counts, np.unique(y[:600], return_counts=True)[1])
    assert (sp.csr_array(sample_of(model).X) != sp.csr_array(rows[:600])).nnz == 0
    coef = model.coef_
    for part in (slice(600, 601), slice(601, 640), slice(640, None)):
        assert model.partial_fit(rows[part], y[part]).score(rows, truth) > before - 0.04
    assert not np.array_equal(model.coef_, coef)
    assert model.n_samples_seen_ == seen + 300


@both_ways
def test_a_stream_of_one_class_goes_on(read):
    model = read("one_class_stream").partial_fit(X, SIGNS)
    assert model.n_samples_seen_ == 920
    assert model.score(X, SIGNS) > 0.95


@both_ways
def test_an_unfitted_classifier_keeps_its_parameters(read):
    expected = hs.HalfspaceClassifier(0.1, n_jobs=2, half_life=100).get_params()
    assert read("unfitted").get_params() == expected


@both_ways
def test_a_learner_that_stopped_inside_a_block_of_long_rows_goes_on(read):
    rows = EXPECTED["long"].astype(np.float64)
    sgd = read("sgd_in_block").update(rows[7:], SIGNS[7:14])
    path = descend(rows, SIGNS[:14], 0.3, 1e-4)
    assert_allclose(sgd.weights[0], path.weights[-1], atol=1e-12)
    assert_allclose(sgd.averaged_weights[0], path.average()[0], atol=1e-12)


@both_ways
def test_a_learner_that_stopped_inside_a_batch_goes_on(read):
    sgd = read("sgd_in_batch").update(X[50:100], SIGNS[50:100])
    for k, sigma in enumerate([0.5, 0.2]):
        path = descend(X[:100].astype(float), SIGNS[:100], sigma, 0.01, batch=4, bias_step=0.01)
        assert_allclose(sgd.weights[k], path.weights[-1], atol=1e-10)
        assert_allclose(sgd.averaged_bias[k], path.average()[1], atol=1e-10)


@pytest.mark.parametrize(
    "name", ["report", "report_verified", "report_sparse", "report_without_rows"]
)
def test_a_label_report(name):
    report = unpickle(name)
    assert type(report) is type(hs.find_label_errors(X[:50], SIGNS[:50], 0))
    n_verified = {"report_verified": 40, "report_sparse": 1}.get(name, 0)
    for twin in (report, pickle.loads(pickle.dumps(report))):
        table = twin.to_frame()
        assert_array_equal(table["quality"], EXPECTED[f"{name}_quality"])
        assert table["is_verified"].sum() == n_verified
        assert_array_equal(twin.suspects, EXPECTED[f"{name}_suspects"])
        assert_allclose(twin.confusions()["rows"], EXPECTED[f"{name}_confusions"])
        assert twin.noise_rate == EXPECTED[f"{name}_rate"]
        assert (twin.noise_rate_interval is None) == (n_verified == 0)
        assert f"{len(twin.suspects)} suspects" in repr(twin)

        # A later release may choose other rows, but they must still be worth checking.
        batch, then = twin.next_batch(20), EXPECTED[f"{name}_batch"]
        assert len(set(batch)) == 20
        assert not table["is_verified"].to_numpy()[batch].any()
        assert twin.quality[batch].mean() < (twin.quality[then].mean() + twin.quality.mean()) / 2


def test_a_lone_search():
    search = unpickle("search")
    assert type(search) is type(load("three_classes").search_)
    assert_array_equal(search.sigma, EXPECTED["search_sigma"])
    assert_array_equal(search.share, EXPECTED["search_share"])
    assert search.best_sigma == EXPECTED["search_best_sigma"]
    assert repr(search) == repr(load("three_classes").search_)


def test_a_problem_and_its_search():
    rows, labels = unpickle("problem").sample(20)
    assert_allclose(rows, EXPECTED["problem_rows"], rtol=1e-4, atol=1e-5)
    assert_array_equal(labels, EXPECTED["problem_labels"])
    result = unpickle("search_result")
    assert_array_equal(result.weights, EXPECTED["result_weights"])
    assert result.error == min(candidate.error for candidate in result.candidates)


def test_marginals_noises_and_the_results_of_metrics_and_bounds():
    assert [repr(value) for value in unpickle("values")] == EXPECTED["values"].tolist()
