"""A stream that is loaded for each batch and dumped again, and so has none of its rows."""

import io

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss, recall_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils import shuffle

import halfspaces as hs
from conftest import blobs, documents, halfspace, stream
from halfspaces.noise import flip_labels


def task(name):
    """Rows and labels to learn from, and then rows and true classes to test on."""
    if name in ("digits", "cancer"):
        load = load_digits if name == "digits" else load_breast_cancer
        X, y = shuffle(*load(return_X_y=True), random_state=0)
        cut = 2 * len(y) // 3
        return X[:cut], y[:cut], X[cut:], y[cut:]
    rng = np.random.default_rng(2)
    X = rng.normal(size=(11_000, 12))
    truth = (X @ rng.normal(size=(12, 6 if name == "six classes" else 2))).argmax(axis=1)
    y = truth
    if name == "flipped":
        y = flip_labels(X, truth, "random", 0.15, seed=0)
    if name == "missed":
        y = truth * (rng.random(len(y)) > 0.3)
    X = (X + X[:, :1] + 50) * 10.0 ** np.arange(-6, 6)
    return X[:6000], y[:6000], X[6000:], truth[6000:]


TASKS = ["clean", "flipped", "missed", "six classes", "digits", "cancer"]


@pytest.mark.parametrize("name", TASKS)
def test_batches_of_300_end_within_a_point_of_an_unbroken_stream(name):
    X, y, *test = task(name)
    assert stream(X, y, 300, pickled=True).score(*test) > stream(X, y, 300).score(*test) - 0.01


@pytest.mark.parametrize("name", TASKS)
def test_batches_of_10_are_no_worse_than_sgd_on_standardised_columns(name):
    X, y, rows, truth = task(name)
    X = X[:800]
    y = y[:800]
    scaler = StandardScaler().fit(X)
    peer = SGDClassifier(max_iter=1, tol=None, shuffle=False).fit(scaler.transform(X), y)
    accuracy = stream(X, y, 10, pickled=True).score(rows, truth)
    assert accuracy >= peer.score(scaler.transform(rows), truth)


def test_single_rows():
    X, y = halfspace(2200, 5)
    assert stream(X[:200] + 3, y[:200], 1, pickled=True).score(X[200:] + 3, y[200:]) > 0.94


def test_hashed_text():
    X, y = documents(4000)
    X = sp.csr_array((X.data, 16 * X.indices, X.indptr), shape=(4000, 2**16))
    unbroken = stream(X[:3000], y[:3000], 300).score(X[3000:], y[3000:])
    model = stream(X[:3000], y[:3000], 300, pickled=True)
    assert model.score(X[3000:], y[3000:]) > unbroken - 0.02
    assert not model.coef_[:, 1::16].any()


@pytest.mark.parametrize("kind", ["dense", "text"])
def test_batches_that_are_sorted_by_label(kind):
    X, y = blobs(4000, 6, 3) if kind == "dense" else documents(4000)
    rows = np.argsort(y[:3000], kind="stable")
    unbroken = stream(X[rows], y[rows], 300).score(X[3000:], y[3000:])
    model = stream(X[rows], y[rows], 300, pickled=True)
    assert model.score(X[3000:], y[3000:]) > unbroken - 0.03


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_columns_of_any_size_and_constant_ones(scale):
    X, y = blobs(1500, 4, 3)
    X = np.column_stack([X, X[:, 0], np.full(1500, 0.1), np.zeros(1500)]) * scale
    model = stream(X, y, 100, pickled=True)
    assert model.score(X, y) > 0.97
    assert not model.coef_[:, -2:].any()


@pytest.mark.parametrize("place", [5, 1000])
@pytest.mark.parametrize("value", [1e6, -1e200])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_one_wild_row_does_not_hold_its_columns_in_place(n_classes, value, place):
    X = np.random.default_rng(0).normal(size=(9000, 6))
    y = X[:, :n_classes].argmax(axis=1)
    X[place, :3] = value
    y[place] = X[place, :n_classes].argmax()
    assert stream(X[:6000], y[:6000], 300, pickled=True).score(X[6000:], y[6000:]) > 0.975


def test_probabilities_are_those_of_a_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((9000, 8))
    y = rng.random(9000) < expit(X[:, :3].sum(axis=1) - 2)
    found = stream(X, y, 300, pickled=True).predict_proba(X)
    assert np.abs(found - LogisticRegression().fit(X, y).predict_proba(X)).mean() < 0.01


def test_a_curve_that_levels_off_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 5))
    y = (X[:, 0] > 1) & (rng.random(9000) < 0.3)
    found = stream(X, y, 300, pickled=True).predict_proba(X)
    assert found[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
    assert log_loss(y, found) < log_loss(y, LogisticRegression().fit(X, y).predict_proba(X)) + 0.01


def test_class_weights():
    rng = np.random.default_rng(0)
    y = rng.random(9000) < 0.05
    X = rng.standard_normal((9000, 3)) + 1.2 * y[:, None]
    model = stream(X, y, 300, pickled=True, class_weight="balanced")
    assert recall_score(y, model.predict(X)) > 0.8


def test_no_intercept():
    X, y = blobs(1500, 4, 3)
    model = stream(X, y, 100, pickled=True, fit_intercept=False)
    assert not model.intercept_.any()
    assert model.score(X, y) > 0.97


def test_many_classes():
    X, y = blobs(4200, 70, 70)
    model = stream(2 * X[:2800], y[:2800], 700, pickled=True)
    peer = LogisticRegression().fit(X[:2800], y[:2800])
    assert model.score(2 * X[2800:], y[2800:]) > peer.score(X[2800:], y[2800:]) - 0.03


def test_half_life_follows_a_turn():
    X, y = halfspace(8000, 5)
    model = stream(X[:4000], y[:4000], 250, pickled=True, half_life=500)
    turned = np.roll(X, 1, axis=1)
    assert stream(turned[4000:], y[4000:], 250, model, pickled=True).score(turned, y) > 0.95


def test_the_moments_are_those_of_the_rows():
    X, y = blobs(900, 4, 3)
    X *= np.arange(1, 901)[:, None]
    moments = stream(X, y, 100, pickled=True)._stream.summary.moments
    covariance = moments.about(moments.mean) * np.outer(moments.units, moments.units)
    assert_allclose(covariance, np.cov(X.T, bias=True))
    assert_allclose(moments.means * moments.units, [X[y == k].mean(axis=0) for k in range(3)])


def test_a_long_run_after_loading_is_fitted_again():
    X, y = halfspace(6000, 5)
    model = stream(X[:300], y[:300], 300, pickled=True)
    search = model.search_
    assert stream(X[300:], y[300:], 300, model).search_ is not search
    assert model.score(X, y) > 0.99


def test_a_class_that_came_only_before_loading_is_kept():
    X, y = blobs(9000, 6, 3)
    model = stream(X[:300], y[:300], 300, pickled=True)
    model = stream(X[y < 2], y[y < 2], 500, model)
    assert model.score(X[y < 2], y[y < 2]) > 0.98
    assert model.score(X[y == 2], y[y == 2]) > 0.75  # It is now a sixtieth of the stream.


def test_a_bad_batch_changes_nothing():
    X, y = blobs(300, 4, 2)
    model = stream(X, y, 100, pickled=True)
    before = vars(model).copy()
    with pytest.raises(ValueError, match="overflows"):
        model.partial_fit(X, y, sample_weight=np.full(300, 1e308))
    assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize("seed", range(24))
def test_any_batches_weights_and_stops(seed):
    rng = np.random.default_rng(seed)
    n_classes = 2 + seed % 3
    X, y = blobs(200, 5, n_classes)
    X = np.pad(X, [(0, 0), (0, 1100 * (seed % 4 == 0))]).astype(rng.choice(["f", "d"]))
    order = np.argsort(y + rng.random(200) * rng.choice([0.5, 2, 99]))
    model = hs.HalfspaceClassifier(
        random_state=seed,
        half_life=rng.choice([None, None, 1, 300]),
        class_weight=rng.choice([None, "balanced"]),
        noise_matrix=rng.choice([None, "estimate"]),
    )
    if seed % 5 == 0:
        model.fit(X[:40], y[:40])
    edges = np.cumsum(rng.choice([1, 1, 2, 7, 40], 200))
    for rows in np.split(order, edges[edges < 200]):
        batch = sp.csr_array(X[rows]) if rng.random() < 0.3 else X[rows]
        weights = rng.choice([0, 1, 1, 1, 3], len(rows)) * 1e30 ** (seed % 3 - 1)
        model.partial_fit(batch, y[rows], range(n_classes), weights)
        if rng.random() < 0.5:
            hs.save(model, file := io.BytesIO())
            model = hs.load(file)
        assert np.isfinite(model.predict_proba(X)).all()
    assert model.half_life == 1 or model.score(X, y) > 0.85


@pytest.mark.parametrize(("size", "share"), [(500, 0.5), (100, 0.5), (100, 0.1), (2, 0.3)])
def test_labels_that_say_nothing_leave_it_unsure(size, share):
    rng = np.random.default_rng(0)
    n_rows = 1000 if size > 2 else 300
    X = rng.normal(size=(n_rows + 2000, n_rows // 4))
    y = rng.random(len(X)) < share
    model = stream(X[:n_rows], y[:n_rows], size, pickled=True)
    of_shares = log_loss(y[n_rows:], np.full(2000, share))
    assert log_loss(y[n_rows:], model.predict_proba(X[n_rows:])) < of_shares + 0.03


def test_its_warning_points_at_the_caller():
    X, y, *_ = task("clean")
    model = stream(X[:1000], y[:1000], 1000, pickled=True)
    with pytest.warns(UserWarning, match="Shuffle the stream") as caught:
        model.partial_fit(X[y == 1], y[y == 1])
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.filterwarnings("ignore:The classes have other shares")
def test_a_useless_start_does_not_keep_a_sorted_stream_flat():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 20))
    y = (X @ rng.normal(size=(20, 4))).argmax(axis=1)
    order = np.r_[:500, 500 + np.argsort(y[500:])]
    given = np.r_[rng.integers(4, size=500), y[order[500:]]]
    assert log_loss(y, stream(X[order], given, 100, pickled=True).predict_proba(X)) < 0.9


@pytest.mark.parametrize(("form", "size"), [(np.asarray, 20_000), (sp.csr_array, 100_000)])
def test_rounding_gives_a_constant_column_no_weight(form, size):
    X, y = halfspace(4 * size, 4)
    X = np.c_[X, np.full(len(X), 0.3)]
    if form is sp.csr_array:
        X = sp.hstack([X, sp.csr_array((len(X), 1500))], format="csr")
    assert stream(X, y, size, pickled=True).coef_[0, 4] == 0
