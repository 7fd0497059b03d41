"""What a user of version 0.2 could have saved, pickled or had filled in still opens, whole."""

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
from sheets import both_formats, filled
from sheets import load as load_table
from sheets import save as save_table

FOLDER = Path(__file__).parents[1] / "fixtures/release_3"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
X = EXPECTED["X"]
SIGNS = EXPECTED["signs"]
WIDE = sp.csr_array(EXPECTED["wide"])
NAMES = np.array(["cat", "dog", "öwl"], object)
FRAME = pd.DataFrame(X, columns=list("abcd"), index=[f"row {i}" for i in range(len(X))])
ROWS = {"three_classes": FRAME, "verified": FRAME, "wide_stream": WIDE, "soft_margin": WIDE}
# The labels that each stream was given, and the true ones.
STREAMS = {
    "stream": ("missed", "signs"),
    "wide_stream": ("shifted", "three"),
    "fit_then_stream": ("shifted", "three"),
}
FITS = ["two_classes", "three_classes", "verified", "voted", "soft", "shares", "dask"]
N_AUDITED = 200


def unpickle(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def load(name):
    return hs.load(FOLDER / f"{name}.npz")


def resume(name):
    return hs.load(FOLDER / f"{name}.checkpoint.npz")


both_ways = pytest.mark.parametrize("read", [unpickle, load])


def check_classifier(model, name):
    rows = ROWS.get(name, X)[:50]
    assert_allclose(model.decision_function(rows), EXPECTED[f"{name}_scores"], atol=1e-4)
    assert_allclose(model.predict_proba(rows), EXPECTED[f"{name}_probabilities"], atol=1e-5)
    assert_allclose(model.noise_matrix_, EXPECTED[f"{name}_noise"], atol=1e-7)
    assert model.n_samples_seen_ == EXPECTED[f"{name}_seen"]
    if name != "one_class_stream":
        assert model.sigma_ == EXPECTED[f"{name}_sigma"]
        assert_array_equal(model.search_.share, EXPECTED[f"{name}_share"])


@both_ways
@pytest.mark.parametrize("name", [*FITS, *STREAMS, "one_class_stream"])
def test_classifiers_predict_as_they_did(name, read):
    model = read(name)
    check_classifier(model, name)
    check_classifier(pickle.loads(pickle.dumps(model)), name)


@both_ways
@pytest.mark.parametrize("name", ["separator", "hard_margin", "soft_margin"])
def test_svms_score_as_they_did(name, read):
    scores = read(name).decision_function(ROWS.get(name, X)[:50])
    assert_allclose(scores, EXPECTED[f"{name}_scores"], atol=1e-4)


@pytest.mark.parametrize("read", [unpickle, resume])
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_keeps_its_counts_sample_and_waiting_rows(name, read):
    model = read(name)
    y = EXPECTED[STREAMS[name][0]]
    check_classifier(model, name)
    assert_array_equal(model._stream.counts, np.unique(y[:600], return_counts=True)[1])
    assert (sp.csr_array(sample_of(model).X) != sp.csr_array(ROWS.get(name, X)[:600])).nnz == 0


@pytest.mark.parametrize("read", [unpickle, load, resume])
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_goes_on(name, read):
    model = read(name)
    rows = ROWS.get(name, X)
    y, truth = (EXPECTED[key] for key in STREAMS[name])
    before = model.score(rows, truth)
    coef = model.coef_
    for part in (slice(600, 601), slice(601, 640), slice(640, None)):
        assert model.partial_fit(rows[part], y[part]).score(rows, truth) > before - 0.04
    assert not np.array_equal(model.coef_, coef)
    assert model.n_samples_seen_ == EXPECTED[f"{name}_seen"] + 300


@pytest.mark.parametrize("read", [unpickle, load, resume])
def test_a_stream_of_one_class_goes_on(read):
    model = read("one_class_stream").partial_fit(X, SIGNS)
    assert model.n_samples_seen_ == 920
    assert model.score(X, SIGNS) > 0.95


@both_ways
def test_an_unfitted_classifier_keeps_its_parameters(read):
    twin = hs.HalfspaceClassifier(0.1, n_jobs=2, half_life=100, class_shares={0: 0.3, 1: 0.7})
    assert read("unfitted").get_params() == twin.get_params()


@pytest.mark.parametrize("read", [unpickle, load, resume])
def test_a_learner_that_stopped_inside_a_batch_goes_on(read):
    rows = X[:100].astype(float)
    weights = np.ones(100)
    weights[48:50] = read is not load  # The rows of the unfinished batch.
    sgd = read("sgd").update(rows[50:], SIGNS[50:100])
    for k, sigma in enumerate([0.5, 0.2]):
        path = descend(rows, SIGNS[:100], sigma, 0.01, batch=4, bias_step=0.01, weights=weights)
        assert_allclose(sgd.weights[k], path.weights[-1], atol=1e-10)
        assert_allclose(sgd.averaged_bias[k], path.average()[1], atol=1e-10)


@pytest.mark.parametrize(
    "name", ["report", "report_verified", "report_votes", "report_without_rows"]
)
def test_a_label_report(name):
    report = unpickle(name)
    assert type(report) is type(hs.find_label_errors(X[:50], SIGNS[:50], 0))
    for twin in (report, pickle.loads(pickle.dumps(report))):
        table = twin.to_frame()
        assert_array_equal(table["quality"], EXPECTED[f"{name}_quality"])
        assert table["is_verified"].sum() == (40 if name == "report_verified" else 0)
        assert_array_equal(twin.probabilities, EXPECTED[f"{name}_probabilities"])
        assert_array_equal(twin.suspects, EXPECTED[f"{name}_suspects"])
        assert_allclose(twin.confusions()["rows"], EXPECTED[f"{name}_confusions"])
        assert twin.noise_rate == EXPECTED[f"{name}_rate"]
        assert_array_equal(twin.noise_rate_interval, EXPECTED.get(f"{name}_interval"))
        assert f"{len(twin.suspects)} suspects" in repr(twin)

        # A later release may choose other rows, but they must still be worth checking.
        batch = twin.next_batch(20)
        then = twin.quality[EXPECTED[f"{name}_batch"]].mean()
        assert len(set(batch)) == 20
        assert not table["is_verified"].to_numpy()[batch].any()
        assert twin.quality[batch].mean() < (then + twin.quality.mean()) / 2


def test_a_report_of_votes_keeps_its_sources():
    accuracy = unpickle("report_votes").sources()["accuracy"]
    assert_array_equal(accuracy, EXPECTED["report_votes_accuracy"])


def answers_in(name):
    """The checks on the sheets of that report, by position."""
    classes = np.arange(3) if name == "report_votes" else NAMES
    return {row: classes[EXPECTED["three"][row]] for row in EXPECTED[f"{name}_batch"][:-2]}


def read_checks(report, path):
    verified = report.read_sheet(path, ignore=["unsure"])
    return {row: label for row, label in enumerate(verified) if label is not None}


@both_formats
@pytest.mark.parametrize("name", ["report", "report_verified", "report_votes"])
def test_a_filled_sheet_is_read_by_its_pickled_report(name, suffix):
    earlier = NAMES[EXPECTED["three"][:40]] if name == "report_verified" else []
    expected = dict(enumerate(earlier)) | answers_in(name)
    assert read_checks(unpickle(name), FOLDER / f"{name}{suffix}") == expected


@both_formats
@pytest.mark.parametrize(("name", "rows"), [("report", X), ("report_verified", FRAME)])
def test_a_filled_sheet_is_read_by_a_new_audit(name, rows, suffix):
    report = hs.find_label_errors(rows[:N_AUDITED], NAMES[EXPECTED["shifted"][:N_AUDITED]], 1)
    assert read_checks(report, FOLDER / f"{name}{suffix}") == answers_in(name)


@both_formats
@pytest.mark.parametrize("seed", [0, 1])
def test_a_filled_sheet_of_votes_is_read_by_a_new_audit(suffix, seed):
    votes = EXPECTED["votes"][:N_AUDITED]
    path = FOLDER / f"report_votes{suffix}"
    report = hs.find_label_errors(X[:N_AUDITED], None, seed, votes=votes)
    with pytest.warns(UserWarning, match="read by position"):
        assert read_checks(report, path) == answers_in("report_votes")
    backwards = hs.find_label_errors(X[:N_AUDITED][::-1], None, seed, votes=votes[::-1])
    with pytest.raises(ValueError, match="other data"):
        read_checks(backwards, path)


def edited(tmp_path, edit):
    table = load_table(FOLDER / "report.csv")
    edit(table)
    return save_table(tmp_path / "sheet.csv", table)


def test_a_class_that_was_found_on_an_old_sheet_can_be_declared(tmp_path):
    def answer_fox(table):
        table[1][-1] = "fox"

    row = EXPECTED["report_batch"][0]
    y = NAMES[EXPECTED["shifted"][:N_AUDITED]]
    y[row] = "fox"
    with pytest.warns(UserWarning, match=rf"relabelled .*\[{row}\]"):
        found = read_checks(hs.find_label_errors(X[:N_AUDITED], y, 0), edited(tmp_path, answer_fox))
    assert found == answers_in("report") | {row: "fox"}


def test_damage_to_an_old_sheet_is_refused(tmp_path):
    def split_at_the_semicolon(table):
        table[1][2:] = ["int x = 88", "", *table[1][3:-1]]

    def answer_beside_checked(table):
        table[-1].append("cat")

    def change_a_key(table):
        table[1][0] = table[1][0].replace("r88", "r89")

    def swap_two_keys(table):
        table[1][0], table[2][0] = table[2][0], table[1][0]

    for edit, message in {
        split_at_the_semicolon: "cells shift",
        answer_beside_checked: "typed in the column",
        change_a_key: "was changed",
        swap_two_keys: "only some columns sorted",
    }.items():
        with pytest.raises(ValueError, match=message):
            read_checks(unpickle("report"), edited(tmp_path, edit))


def test_an_old_sheet_is_refused_for_other_rows():
    report = hs.find_label_errors(X[1:201], NAMES[EXPECTED["shifted"][1:201]], 0)
    with pytest.raises(ValueError, match="other data"):
        read_checks(report, FOLDER / "report.csv")


def test_a_pickled_report_writes_sheets_that_a_new_audit_reads(tmp_path):
    filled(unpickle("report"), path := tmp_path / "sheet.csv", ["cat"], [7])
    report = hs.find_label_errors(X[:N_AUDITED], NAMES[EXPECTED["shifted"][:N_AUDITED]], 1)
    assert read_checks(report, path) == {7: "cat"}
