"""Checked labels, in the audit and in the fit."""

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import halfspaces as hs
from conftest import blobs, documents, halfspace
from conftest import fit_to_checks as fit


def biased(n=2000, n_classes=2, seed=0):
    """Labels from the wrong halfspaces, which a model learns perfectly: a quarter or more err."""
    rng = np.random.default_rng(seed)
    X, (right, bias) = rng.normal(size=(n, 8)), np.linalg.qr(rng.normal(size=(2, 8, 8)))[0]
    scores = X @ right[:, :n_classes]
    return X, (scores + X @ bias[:, :n_classes]).argmax(axis=1), scores.argmax(axis=1)


def checked(truth, rows):
    return {int(row): truth[row] for row in rows}


def audit(X, y, verified=None, **options):
    return hs.find_label_errors(X, y, 0, verified=verified, **options)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_few_checks_undo_a_systematic_error(n_classes, storage):
    X, y, truth = biased(n_classes=n_classes)
    X, verified = storage(X), checked(truth, range(200))
    overwritten = fit(X, np.r_[truth[:200], y[200:]]).score(X, truth)
    assert fit(X, y, verified).score(X, truth) > max(0.85, overwritten + 0.1)

    report = audit(X, y, verified)
    assert report.noise_rate == pytest.approx(np.mean(y != truth), abs=0.05)
    assert average_precision_score((y != truth)[200:], -report.quality[200:]) > 0.85
    assert report.suspects.min() >= 200
    assert_array_equal(report.suggested_labels[:200], truth[:200])
    assert_array_equal(report.probabilities[:200], np.eye(n_classes)[truth[:200]])
    assert not report.to_frame(top=1800)["is_verified"].any()


def test_text_whose_classes_were_swapped():
    X, truth = documents(1500, 3)
    y = np.array([1, 0, 2])[truth]
    assert fit(X[:1000], y[:1000], checked(truth, range(60))).score(X[1000:], truth[1000:]) > 0.8


def test_only_the_most_suspect_rows():
    X, truth = blobs(2000, 6, 4)
    y = hs.noise.flip_labels(X, truth, "confused", 0.2, seed=0)
    verified = checked(truth, audit(X, y).suspects[:200])
    assert fit(X, y, verified).score(X, truth) > fit(X, y).score(X, truth) - 0.005
    report = audit(X, y, verified)
    low, high = report.noise_rate_interval
    assert 0.09 < low < 0.2 < 0.7 < high
    assert report.noise_rate == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("m", [1, 5, 200])
@pytest.mark.parametrize("offset", [0, 5])
def test_checks_that_find_no_error_do_no_harm(m, offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 10))
    y = rng.logistic(size=len(X)) < 2 * X[:, 0] - offset
    plain, informed = (
        log_loss(y[2000:], fit(X[:2000], y[:2000], verified).predict_proba(X[2000:]))
        for verified in (None, checked(y, range(m)))
    )
    assert informed < plain + 0.01


def test_one_slip_does_not_overturn_the_other_labels():
    X, y = blobs(300, 4, 3)
    assert fit(X, y, {0: 1}).score(X, y) > 0.97


def test_the_first_rows_count_as_a_random_sample():
    X, truth = halfspace(20_000, 4)
    y = hs.noise.flip_labels(X, truth, rate=0.1, seed=0)
    low, high = audit(X, y, checked(truth, range(300))).noise_rate_interval
    assert 0.04 < low < 0.1 < high < 0.18


def test_with_every_row_verified_the_given_labels_do_not_matter():
    X, y, truth = biased(n_classes=3)
    assert_allclose(fit(X, y, truth).coef_, fit(X, truth).coef_)
    report = audit(X, y, truth)
    assert report.noise_rate_interval == pytest.approx([np.mean(y != truth)] * 2)
    assert report.noise_rate == pytest.approx(np.mean(y != truth))
    assert len(report.suspects) == len(report.next_batch(10)) == 0


def test_a_class_with_no_verified_row_is_kept():
    X, truth = blobs(1200, 6, 4)
    y = hs.noise.flip_labels(X, truth, rate=0.1, seed=0)
    model = fit(X, y, checked(truth, np.flatnonzero(truth != 3)[:150]))
    assert model.score(X[truth == 3], truth[truth == 3]) > 0.9


@pytest.mark.parametrize("m", [1, 150])
def test_a_new_class_is_declared_by_one_row_of_y(m):
    X, codes = blobs(1200, 6, 3)
    truth, y = np.array(["a new one", "b", "c"])[codes], np.array(["b", "b", "c"])[codes]
    with pytest.raises(ValueError, match="To declare a new class, give it to one of its rows in y"):
        fit(X, y, checked(truth, range(m)))
    y = np.r_[truth[:1], y[1:]]
    model, report = (use(X, y, checked(truth, range(m))) for use in (fit, audit))
    assert model.classes_.tolist() == report.classes.tolist() == ["a new one", "b", "c"]
    assert model.noise_matrix_.shape == (3, 3)
    assert report.suggested_labels[0] == "a new one"
    assert_array_equal(report.labels, y)
    assert model.score(X, truth) > (0.95 if m > 1 else 0.64)


def test_the_noise_matrix_is_that_of_the_given_labels():
    X, y, truth = biased(n_classes=3)
    expected = pd.crosstab(truth, y, normalize="index")
    assert_allclose(fit(X, y, checked(truth, range(400))).noise_matrix_, expected, atol=0.06)


def test_class_weights_apply_to_the_true_classes():
    rng = np.random.default_rng(0)
    truth = np.arange(4000) % 10 == 0
    X = rng.normal(size=(4000, 3)) + truth[:, None]
    y, verified = truth | (rng.random(4000) < 0.2), checked(truth, range(400))
    model = hs.HalfspaceClassifier(class_weight="balanced", random_state=0)
    predicted = model.fit(X, y, verified=verified).predict(X)
    assert predicted[truth].mean() == pytest.approx(1 - predicted[~truth].mean(), abs=0.12)
    assert fit(X, y, verified).predict(X)[truth].mean() < 0.5


def test_a_verified_row_of_weight_0_has_no_effect():
    X, y, truth = biased()
    weights, lies = np.arange(2000) >= 100, np.r_[1 - truth[:100], truth[100:]]
    honest, lying = (
        fit(X, y, checked(t, range(200)), sample_weight=weights) for t in (truth, lies)
    )
    assert_array_equal(honest.coef_, lying.coef_)


@pytest.mark.parametrize("classes", [[3, 7], [False, True], ["cat", "dog"], [1.0, 2.0]])
def test_every_form_means_the_same(classes):
    X, y, truth = biased(300)
    y, truth, known = np.array(classes)[y], np.array(classes)[truth], np.arange(300) % 5 == 0
    series = pd.Series(truth)
    expected = audit(X, y, checked(truth, np.flatnonzero(known)))
    forms = [
        [label if is_known else None for label, is_known in zip(truth, known, strict=True)],
        [label if is_known else np.nan for label, is_known in zip(truth, known, strict=True)],
        np.ma.array(truth, mask=~known),
        series.where(known),
        series.where(known).to_dict(),
        series.convert_dtypes().where(known),
        series.astype("category").where(known),
        series[known][::-1],
        pd.concat([series[known], series[known]]),
        pd.read_csv(io.StringIO(series.where(known).to_csv()), index_col=0).iloc[:, 0],
    ]
    for form in forms:
        report = audit(X, y, form)
        assert_array_equal(report.probabilities, expected.probabilities)
        assert report.suggested_labels.dtype == y.dtype


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(300)[::-1],
        pd.Index([f"row {i}" for i in range(300)]),
        pd.MultiIndex.from_product([range(100), list("abc")]),
    ],
)
def test_rows_are_labels_of_the_index(index):
    X, y, truth = biased(300)
    series = pd.Series(truth, index)
    gaps = series.where(np.arange(300) < 60)
    expected = audit(X, y, checked(truth, range(60))).probabilities
    for form in (series.iloc[:60], series.iloc[:60].to_dict(), gaps, gaps.iloc[::-1]):
        assert_array_equal(audit(X, pd.Series(y, index), form).probabilities, expected)
    assert_allclose(audit(pd.DataFrame(X, index), y, gaps).probabilities, expected, atol=1e-4)


@pytest.mark.parametrize("nothing", [{}, [None] * 300, pd.Series([], dtype=float), {3: np.nan}])
def test_an_empty_sheet_is_no_sheet(nothing):
    X, y, _ = biased(300)
    assert_array_equal(fit(X, y, nothing).coef_, fit(X, y).coef_)
    assert audit(X, y, nothing).noise_rate_interval is None


@pytest.mark.parametrize(
    ("index", "verified", "message"),
    [
        (None, {300: 1}, "unknown row 300"),
        (None, {-1: 1}, "unknown row -1"),
        (None, {"a": 1}, "unknown row 'a'"),
        (range(1000, 1300), {5: 1}, "unknown row 5"),
        ([8, *range(8, 307)], {8: 1}, "row 8, which is in the index more than once"),
        (None, pd.Series([0, 1, 1], [4, 9, 4]), "row 4 two labels, 0 and 1"),
        (None, {4: "one", 7: "?", 9: "one"}, r"'one' at rows \[4, 9\]; '\?' at rows \[7\]"),
        (None, {4: 2}, r"2 at rows \[4\]"),
        (None, {4: 0.5}, r"0.5 at rows \[4\]"),
        (None, {4: [0, 1]}, r"\[0, 1\]' at rows \[4\]"),
        (None, [4, 9], "one entry a row"),
        (None, pd.DataFrame({"checked": [1, 0]}), "got a DataFrame"),
        (None, [1] + [-1] * 299, "mark unchecked rows with NaN"),
        (None, pd.Series(np.ones(300))[::-1], "to_numpy"),
    ],
)
def test_a_bad_sheet_is_named_and_changes_nothing(index, verified, message):
    X, y, _ = biased(300)
    y = y if index is None else pd.Series(y, index)
    model = fit(X, y)
    before = model.coef_
    for use in (model.fit, hs.find_label_errors):
        with pytest.raises(ValueError, match=message):
            use(X, y, verified=verified)
    assert model.coef_ is before


def test_pipelines_and_cross_validation_pass_it_on():
    X, y, truth = biased(900)
    verified = np.where(np.arange(900) % 4 == 0, truth, np.nan)
    pipeline = make_pipeline(StandardScaler(), hs.HalfspaceClassifier(random_state=0))
    assert pipeline.fit(X, y, halfspaceclassifier__verified=verified).score(X, truth) > 0.9
    true_class = {tuple(row): label for row, label in zip(X, truth, strict=True)}

    def accuracy(model, rows, _):
        return model.score(rows, [true_class[tuple(row)] for row in rows])

    with sklearn.config_context(enable_metadata_routing=True):
        pipeline[-1].set_fit_request(verified=True)
        scores = cross_val_score(
            pipeline, X, y, cv=3, scoring=accuracy, params={"verified": verified}
        )
    assert scores.min() > 0.9


def test_next_batch_finds_errors_and_keeps_the_interval_narrow():
    X, y, truth = biased(n_classes=4)
    verified = {}
    for _ in range(4):
        batch = audit(X, y, verified).next_batch(50)
        assert len(set(batch) - set(verified)) == 50
        verified |= checked(truth, batch)
    report, wrong = audit(X, y, verified), y != truth
    low, high = report.noise_rate_interval
    assert low < wrong.mean() < high < low + 0.3
    assert wrong[list(verified)].mean() > wrong.mean() + 0.1
    assert sorted([*report.next_batch(10**6), *verified]) == list(range(2000))


def test_the_example_gains_from_its_sheets():
    path = Path(__file__).parents[2] / "examples/verify_labels.py"
    shown = subprocess.run([sys.executable, path], capture_output=True, text=True, check=True)
    given, overwritten, verified, best = map(float, re.findall(r"accuracy.*: (.*)%", shown.stdout))
    assert verified > overwritten + 5
    assert verified - given > 0.6 * (best - given)


@pytest.mark.parametrize(("rate", "m"), [(0.15, 50), (0.3, 100)])
def test_a_small_batch_does_no_harm_where_the_noise_is_random(rate, m):
    gains = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, X_test = rng.normal(size=(2, 2000, 10))
        truth = (X.sum(axis=1) > 0).astype(int)
        y = truth ^ (rng.random(2000) < rate)
        models = fit(X, y, None), fit(X, y, checked(truth, audit(X, y, None).next_batch(m)))
        before, after = (model.score(X_test, X_test.sum(axis=1) > 0) for model in models)
        gains.append(after - before)
    assert np.mean(gains) > 0 and min(gains) > -0.02


def test_slips_in_a_sheet():
    X, codes = blobs(300, 4, 2)
    y = np.array(["cat", "dog"])[codes]
    assert fit(X, y, {0: " ", 1: y[1]}).classes_.tolist() == ["cat", "dog"]
    assert audit(X, y, {0: "Dog ", 1: " CAT"}).suggested_labels[:2].tolist() == ["dog", "cat"]
    with pytest.raises(ValueError, match="verified gives every row the same class"):
        fit(X, y, ["cat"] * 300)
    with pytest.raises(ValueError, match=r"1e\+30 at rows \[0\]"):
        fit(X, codes, {0: 1e30})


def test_checks_are_believed_where_the_features_are_weak():
    r = np.random.default_rng(0)
    truth = r.integers(2, size=1000)
    X = r.normal(size=(1000, 10))
    X[:, 0] += 0.5 * truth
    y = truth ^ (r.random(1000) < 0.25)
    report = audit(X, y, checked(truth, range(100)))
    assert report.noise_rate == pytest.approx(np.mean((y != truth)[:100]), abs=0.03)


@pytest.mark.filterwarnings("ignore:The fit is a constant classifier")
@pytest.mark.parametrize("pick", ["next_batch", "negatives"])
def test_checks_reach_the_probabilities_though_no_row_changes_class(pick):
    r = np.random.default_rng(0)
    X = r.normal(size=(20000, 10))
    truth = r.random(20000) < expit(X[:, 0] - 3.2)
    y = truth & (r.random(20000) > 0.4)
    negatives = r.choice(np.flatnonzero(~y), 300, replace=False)
    verified = checked(truth, negatives if pick == "negatives" else audit(X, y).next_batch(500))
    model = fit(X, y, verified)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.06, abs=0.012)
    assert model.noise_matrix_[1, 0] == pytest.approx(0.4, abs=0.15)
    assert audit(X, y, verified).noise_rate == pytest.approx(np.mean(y != truth), rel=0.6)


def test_many_checks_of_many_classes_are_worth_a_logistic_regression_on_them():
    r = np.random.default_rng(0)
    centres = r.normal(size=(30, 40))
    truth = r.integers(30, size=7000)
    X = centres[truth] + 1.3 * r.normal(size=(7000, 40))
    y = (X @ (centres + 1.3 * r.normal(size=centres.shape)).T).argmax(axis=1)
    model = fit(X[:5000], y[:5000], checked(truth, range(2000)))
    accuracy = model.score(X[5000:], truth[5000:])
    alone = LogisticRegression(max_iter=1000).fit(X[:2000], truth[:2000])
    assert accuracy > alone.score(X[5000:], truth[5000:]) - 0.01
    assert model.predict_proba(X[5000:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_the_layout_of_x_does_not_change_a_fit_with_checks():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 7))
    labels = 1 * (rows[:, 0] + rng.normal(size=500) > 0)
    checks = {row: int(labels[row]) for row in range(40)}
    by_rows = fit(rows, labels, verified=checks)
    by_columns = fit(np.asfortranarray(rows), labels, verified=checks)
    np.testing.assert_array_equal(by_columns.coef_, by_rows.coef_)
