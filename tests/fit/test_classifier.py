"""Accuracy and the estimator contract of HalfspaceClassifier."""

import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import halfspaces as hs
from conftest import blobs, documents, fit, halfspace
from halfspaces.noise import flip_labels


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def excused(_):
    reason = "stochastic descent visits a repeated row at other times than a heavy one"
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore:The fit is a constant classifier")
@parametrize_with_checks([hs.HalfspaceClassifier()], expected_failed_checks=excused)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("load", "classes", "kind", "rate", "lead"),
    [
        (load_breast_cancer, 2, "far", 0.1, 0.03),
        (load_digits, 2, "far", 0.1, 0.03),
        (load_breast_cancer, 2, "random", 0.0, -0.015),
        (load_digits, 10, "random", 0.0, -0.01),
        (load_digits, 10, "confused", 0.2, 0.05),
    ],
)
def test_against_scaled_logistic_regression(load, classes, kind, rate, lead):
    X, y = load(return_X_y=True)
    y = y > y.max() / 2 if classes == 2 else y
    gaps = []
    for seed in range(10, 20 if load is load_breast_cancer else 13):
        train, test, clean, truth = train_test_split(X, y, stratify=y, random_state=seed)
        noisy = flip_labels(train, clean, kind, rate, seed)
        peer = logistic().fit(train, noisy)
        gaps.append(fit(train, noisy).score(test, truth) - peer.score(test, truth))
    assert np.mean(gaps) > lead


def test_many_rows_reach_the_target_under_tail_flips():
    problem = hs.Problem(hs.marginals.StudentT(10), hs.noise.TailFlips(0.05), seed=0)
    X, y = problem.sample(150_000)
    model = fit(X, y)
    assert hs.metrics.angle(model.coef_[0], problem.w_star) < 0.03
    assert hs.metrics.angle(LogisticRegression().fit(X, y).coef_[0], problem.w_star) > 0.2
    assert model.sigma_ < 0.25
    assert model.search_.held_out


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_attributes_are_shaped_as_in_logistic_regression(n_classes, dtype):
    X, y = blobs(600, 5, n_classes)
    X = (X * [1, 10, 100, 0.01, 1] + 50).astype(dtype)
    model, peer = fit(X, y), logistic().fit(X, y)[-1]
    assert (model.coef_.shape, model.intercept_.shape) == (peer.coef_.shape, peer.intercept_.shape)
    scores, probabilities = model.decision_function(X), model.predict_proba(X)
    assert model.coef_.dtype == scores.dtype == probabilities.dtype == dtype
    assert_allclose(scores, (X @ model.coef_.T + model.intercept_).squeeze(), atol=0.02)
    expected = softmax(scores, 1) if n_classes > 2 else expit(np.c_[-scores, scores])
    assert_allclose(probabilities, expected, atol=1e-6)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities, atol=1e-6)
    assert model.sigma_ in model.search_.sigma
    assert model.search_.share.sum() == pytest.approx(1)
    assert "sigmoid" in repr(model.search_)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("rate", [0.0, 0.2])
def test_probabilities_are_those_of_the_true_class(n_classes, rate):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30_000, 6))
    truth = softmax(2 * X[:, :n_classes], axis=1)
    y = (rng.random((len(X), 1)) > truth.cumsum(axis=1)).sum(axis=1)
    model = fit(
        X, flip_labels(X, y, "random", rate, seed=1), noise_matrix="estimate" if rate else None
    )
    assert np.abs(model.predict_proba(X) - truth).mean() < 0.025


def test_a_fixed_sigma_is_the_only_one_used():
    X, y = halfspace(2000, 5)
    model = fit(X, y, sigma=0.1)
    assert model.sigma_ == 0.1
    assert_array_equal(model.search_.sigma[model.search_.share > 0], [0.1])
    assert model.score(X, y) > 0.98


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_without_an_intercept(form, n_classes):
    X = np.random.default_rng(0).standard_normal((3000, 4)) * [1, 1, 1, 50] + [0.5, 0, 0, 0]
    y = X[:, :n_classes].argmax(axis=1)
    model = fit(form(X), y, fit_intercept=False)
    assert not model.intercept_.any()
    assert model.score(X, y) > 0.97


def weak_direction():
    rng = np.random.default_rng(0)
    common, signal = rng.standard_normal((2, 20_000))
    return np.c_[common, common + 0.05 * signal], signal + common / 2 > 0


def test_whitening_finds_a_weak_direction():
    X, y = weak_direction()
    assert fit(X, y).score(X, y) > 0.99
    assert fit(X, y, whiten=True).score(X, y) > 0.99
    assert fit(X, y, sigma=0.1).score(X, y) > 0.99
    assert fit(X, y, sigma=0.1, whiten=False).score(X, y) < 0.9


@pytest.mark.parametrize(
    "make", [lambda: halfspace(45_000, 12), lambda: blobs(900, 9, 5), documents]
)
def test_threads_change_no_bit(make):
    X, y = make()
    one = fit(X, y)
    for n_jobs in (2, 5, -1):
        many = fit(X, y, n_jobs=n_jobs)
        assert_array_equal(many.coef_, one.coef_)
        assert_array_equal(many.decision_function(X), one.decision_function(X))


def test_the_seed_decides_the_result():
    X, y = blobs(300, 4, 2)

    def coef(state):
        return hs.HalfspaceClassifier(random_state=state).fit(X, y).coef_

    for make in (int, np.random.RandomState, np.random.default_rng):
        assert_array_equal(coef(make(1)), coef(make(1)))
        assert not np.array_equal(coef(make(1)), coef(make(2)))


@pytest.mark.parametrize("n", [1500, 50_000])
def test_rows_of_zero_weight_have_no_effect(n):
    X, y = halfspace(n, 6)
    weights = (np.arange(n) % 3 > 0).astype(float)
    junk, wrong = np.where(weights[:, None] > 0, X, 1e6), np.where(weights > 0, y, 1 - y)
    assert_array_equal(fit(junk, wrong, weights).coef_, fit(X, y, weights).coef_)
    assert fit(junk, wrong, weights).score(X, y) > 0.98


@pytest.mark.parametrize("n", [2000, 50_000])
@pytest.mark.parametrize("heavy", [30, 1e6])
def test_heavy_rows_outvote_light_ones(n, heavy):
    X = np.random.default_rng(0).standard_normal((n, 4))
    chosen = np.arange(n) % 10 == 0
    y = np.where(chosen, X[:, 0] > 0, X[:, 1] > 0)
    assert fit(X, y, np.where(chosen, heavy, 1)).score(X, X[:, 0] > 0) > 0.93


def test_the_scale_of_the_weights_does_not_matter():
    X, y = blobs(500, 4, 2)
    weights = np.random.default_rng(0).integers(1, 4, 500).astype(float)
    for scale in (2.0**-900, 2.0**900):
        assert_array_equal(fit(X, y, scale * weights).coef_, fit(X, y, weights).coef_)


def test_class_weights_trade_accuracy_for_recall():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(6000) < 0.05, "rare", "usual")
    X = rng.standard_normal((6000, 3)) + 1.2 * (y == "rare")[:, None]

    def recall(class_weight):
        return recall_score(y, fit(X, y, class_weight=class_weight).predict(X), pos_label="rare")

    assert recall(None) < 0.5 < 0.8 < recall("balanced")
    assert recall({"rare": 19}) == pytest.approx(recall("balanced"), abs=0.03)


@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_class_without_weight_is_never_predicted(n_classes):
    X, y = blobs(900, 5, n_classes)
    model = fit(X, y, class_weight={1: 0})
    assert model.predict_proba(X)[:, 1].max() < 1e-9
    assert model.score(X[y != 1], y[y != 1]) > 0.9


def test_a_constant_fit_warns_and_still_ranks():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 3))
    truth = expit(0.8 * X[:, 0] - 4)
    y = rng.random(len(X)) < truth
    with pytest.warns(ConvergenceWarning, match="constant classifier.*class_weight='balanced'"):
        model = fit(X, y)
    probabilities = model.predict_proba(X)[:, 1]
    assert roc_auc_score(y, probabilities) > roc_auc_score(y, truth) - 0.01
    assert np.abs(probabilities - truth).mean() < 0.005
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit(X, y, class_weight="balanced")


@pytest.mark.parametrize("n_classes", [2, 5])
def test_sparse_text_beats_logistic_regression_under_noise(n_classes):
    X, y = documents(3000, n_classes)
    noisy = flip_labels(X[:2000], y[:2000], "confused", 0.2, seed=0)
    peer = LogisticRegression().fit(X[:2000], noisy)
    model = fit(X[:2000], noisy)
    assert model.search_.held_out
    assert model.score(X[2000:], y[2000:]) > peer.score(X[2000:], y[2000:])


def test_sparse_rows_with_dense_offset_columns():
    # As a ColumnTransformer gives: one-hot columns beside raw measurements.
    rng = np.random.default_rng(0)
    category, common, signal = rng.integers(0, 400, 12_000), *rng.standard_normal((2, 12_000))
    one_hot = sp.csr_array((np.ones(12_000), (np.arange(12_000), category)))
    X = sp.hstack([one_hot, np.c_[2000 + common, 1e-3 * (common + 0.5 * signal)]], format="csr")
    y = signal + (category % 2 - 0.5) * 2 > 0
    assert fit(X[:9000], y[:9000]).score(X[9000:], y[9000:]) > 0.93


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_sparse_rows_stay_sparse():
    X, y = documents(1500)
    X = sp.csr_array((X.data, X.indices * 50, X.indptr), shape=(1500, 50 * X.shape[1]))
    model, peak = peak_bytes(lambda: fit(X, y))
    assert peak < X.shape[0] * X.shape[1] * 4 / 10
    assert model.score(X, y) > 0.8


def test_wide_rows_need_no_square_matrix():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = rng.standard_normal((300, 12_000), np.float32)
    X += 3 * rng.standard_normal((300, 1), np.float32)  # A strong factor that says nothing.
    X[:, :200] += y[:, None]
    model, peak = peak_bytes(lambda: fit(X[:100], y[:100]))
    assert peak < 12_000**2 * 4 / 8
    assert model.score(X[100:], y[100:]) > 0.9


def test_progress_is_shown_on_request_only(capsys):
    X, y = blobs(200, 3, 2)
    fit(X, y)
    assert capsys.readouterr() == ("", "")
    fit(X, y, verbose=True)
    assert "100%" in capsys.readouterr().err


def test_inside_other_estimators():
    from cleanlab.classification import CleanLearning

    X, y = blobs(600, 5, 3)
    model = hs.HalfspaceClassifier(random_state=0)
    grid = {"halfspaceclassifier__sigma": ["auto", 0.25]}
    for outer in (
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, n_jobs=2),
        CalibratedClassifierCV(model, cv=2),
        CleanLearning(model, cv_n_folds=2, seed=0, find_label_issues_kwargs={"n_jobs": 1}),
    ):
        outer.fit(X, flip_labels(X, y, seed=0))
        assert np.mean(outer.predict(X) == y) > 0.9


def test_the_demonstration_runs_and_the_main_path_stays_light():
    code = (
        "import runpy, sys; sys.argv[1:] = ['--splits', '1']\n"
        "runpy.run_module('halfspaces', run_name='__main__')\n"
        "assert not {'halfspaces.svm', 'dask', 'matplotlib'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    rows = [line.split() for line in shown.stdout.splitlines() if line.startswith("  ")]
    assert [row[0] for row in rows[:2]] == ["HalfspaceClassifier", "LogisticRegression"]
    assert float(rows[0][2].rstrip("%")) > float(rows[1][2].rstrip("%"))
