"""What a user of the first release could have pickled still opens, whole."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import halfspaces as hs
from conftest import sample_of

FOLDER = Path(__file__).parents[1] / "fixtures/release_1"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
X, SIGNS, NOISY = EXPECTED["X"], EXPECTED["signs"], EXPECTED["noisy"].astype(object)
ROWS = {
    "classifier": pd.DataFrame(X, columns=list("abcd")),
    "wide_stream": sp.csr_array(EXPECTED["wide"]),
}
STREAMS = ["stream", "wide_stream", "fit_then_stream", "one_class_stream"]
FITS = ["classifier", "two_classes", "dask", "separator", "hard_margin", "soft_margin"]


def unpickle(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def load(name):
    return hs.load(FOLDER / f"{name}.npz")


@pytest.mark.parametrize("name", FITS + STREAMS)
def test_estimators_score_as_they_did(name):
    model = unpickle(name)
    for twin in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(twin.decision_function(ROWS.get(name, X)), EXPECTED[name], atol=1e-9)


@pytest.mark.parametrize("read", [unpickle, load])
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_goes_on_with_its_counts_and_sample(name, read):
    model, rows, labels = read(name), ROWS.get(name, X), NOISY if name == "stream" else SIGNS
    sample, seen = sample_of(model), model.n_samples_seen_
    assert_array_equal(model._stream.counts, EXPECTED[f"{name}_counts"])
    assert_array_equal(sp.csr_array(sample.X).toarray(), EXPECTED[f"{name}_sample"])
    assert_array_equal(sample.codes, EXPECTED[f"{name}_codes"])

    before = model.score(rows, labels)
    for part in (slice(270, 271), slice(271, 300), slice(300, None)):
        assert model.partial_fit(rows[part], labels[part]).score(rows, labels) > before - 0.03
    assert model.score(rows, labels) > 0.85
    assert model.n_samples_seen_ == seen + 330
    assert len(sample_of(model).codes) == len(sample.codes) + 330


def test_an_unfitted_classifier_keeps_its_parameters():
    expected = hs.HalfspaceClassifier(sigma=0.1, n_jobs=2).get_params()
    assert unpickle("unfitted").get_params() == expected


def test_a_problem_draws_the_same_rows():
    problem = unpickle("problem")
    rows, labels = problem.sample(50)
    assert type(problem) is hs.Problem
    assert_allclose(rows, EXPECTED["problem_rows"], rtol=1e-4, atol=1e-5)
    assert_array_equal(labels, EXPECTED["problem_labels"])
    assert problem.opt == EXPECTED["problem_opt"]


def test_a_search_result():
    result = unpickle("search_result")
    assert_array_equal(result.weights, EXPECTED["result_weights"])
    assert result.error == min(candidate.error for candidate in result.candidates)


@pytest.mark.parametrize("name", ["label_report", "label_report_of_arrays"])
def test_a_label_report(name):
    report = unpickle(name)
    assert type(report) is type(hs.find_label_errors(X, SIGNS))
    table = report.to_frame()
    assert_allclose(table["quality"], EXPECTED["report_quality"])
    assert_array_equal(report.suspects, EXPECTED["report_suspects"])
    assert_array_equal(table["label"], NOISY)
    assert table["is_suspect"].sum() == len(report.suspects)
    assert f"{len(report.suspects)} suspects" in repr(report)

    assert report.noise_rate_interval is None
    assert report.probabilities is None
    assert_array_equal(report.to_frame(top=5)["quality"], np.sort(report.quality)[:5])
    assert_array_equal(report.quality[report.next_batch(5)], np.sort(report.quality)[:5])
    assert report.confusions()["rows"].sum() == len(report.suspects)
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_a_lone_search():
    search = unpickle("search")
    assert type(search) is type(unpickle("classifier").search_)
    assert_array_equal(search.share, EXPECTED["search_share"])
    assert search.best_sigma == EXPECTED["search_best_sigma"]
    assert "sigmoid" in repr(search)


def test_results_of_metrics_and_bounds():
    model = unpickle("soft_margin")
    assert unpickle("error_rate").error == pytest.approx(1 - model.score(X, SIGNS))
    assert repr(unpickle("certificate")) == repr(hs.bounds.certify(model, X[60:], SIGNS[60:]))


@pytest.mark.parametrize("name", ["search", "label_report", "problem"])
def test_a_pickle_opens_before_the_package_is_imported(name):
    code = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer)).__name__)"
    data = (FOLDER / f"{name}.pickle").read_bytes()
    child = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True)
    assert child.stdout.decode().strip() == type(unpickle(name)).__name__, child.stderr
