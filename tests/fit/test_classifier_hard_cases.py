"""Clean data on which a sigmoid loss can go wrong where a logistic one does not."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import halfspaces as hs
from conftest import blobs

pytestmark = pytest.mark.filterwarnings("ignore:The fit is a constant classifier")


def both(X, y, n):
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return hs.HalfspaceClassifier(random_state=0).fit(X[:n], y[:n]), peer.fit(X[:n], y[:n])


@pytest.mark.parametrize(("tail", "n"), [(1, 3000), (2, 3000), (2, 50_000)])
@pytest.mark.parametrize("seed", [0, 1])
def test_log_normal_features(tail, n, seed):
    rng = np.random.default_rng(seed)
    X = np.exp(tail * rng.standard_normal((n + 10_000, 10)))
    y = X @ rng.standard_normal(10) > 0
    ours, peer = (model.score(X[n:], y[n:]) for model in both(X, y, n))
    assert ours > peer - 0.005


@pytest.mark.parametrize("n", [3000, 50_000])
def test_ordered_classes(n):
    X = np.random.default_rng(0).standard_normal((n + 5000, 2))
    y = np.digitize(X[:, 0], np.quantile(X[:, 0], np.arange(1, 10) / 10))
    ours, peer = (model.score(X[n:], y[n:]) for model in both(X, y, n))
    assert ours > peer - 0.005


@pytest.mark.parametrize("seed", range(6))
def test_no_signal_gives_the_class_frequencies(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((3000, 5)), rng.choice(3, 3000, p=[0.7, 0.2, 0.1])
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y)
    assert np.abs(model.predict_proba(X) - [0.7, 0.2, 0.1]).mean() < 0.03
    with pytest.warns(UserWarning, match="cannot tell"):
        assert len(hs.find_label_errors(X, y, random_state=0).suspects) == 0


@pytest.mark.parametrize("slope", [0.5, 1])
@pytest.mark.parametrize("seed", range(6))
def test_a_weak_signal_is_not_taken_for_noise(slope, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((12_000, 10))
    y = rng.logistic(size=len(X)) < slope * X[:, 0]
    ours, peer = (log_loss(y[2000:], m.predict_proba(X[2000:])) for m in both(X, y, 2000))
    assert ours < peer + 0.005
    assert len(hs.find_label_errors(X[:2000], y[:2000], random_state=0).suspects) == 0


def test_a_signal_in_the_difference_of_two_columns():
    rng = np.random.default_rng(0)
    common, signal = rng.standard_normal((2, 5500))
    X, y = np.c_[common, common + 0.03 * signal, rng.standard_normal((5500, 5))], signal > 0
    ours, peer = (log_loss(y[500:], m.predict_proba(X[500:])) for m in both(X, y, 500))
    assert ours < peer + 0.03


def test_many_sparse_rows_of_rare_columns():
    # The fit's sample holds each column only a few times.
    rng = np.random.default_rng(0)
    columns = rng.integers(2000, size=(170_000, 10)) + 2000 * np.arange(10)
    X = sp.csr_array((rng.standard_normal(columns.size), columns.ravel(), 10 * np.arange(170_001)))
    y = X @ rng.standard_normal(X.shape[1]) > 0
    ours = hs.HalfspaceClassifier(random_state=0).fit(X[:150_000], y[:150_000])
    peer = LogisticRegression().fit(X[:150_000], y[:150_000])
    assert ours.score(X[150_000:], y[150_000:]) > peer.score(X[150_000:], y[150_000:]) - 0.02


def test_a_wide_fixed_sigma_does_not_lose_a_class():
    X = np.random.default_rng(0).standard_normal((3000, 5))
    y = X[:, :3].argmax(axis=1)
    assert hs.HalfspaceClassifier(sigma=2, random_state=0).fit(X, y).score(X, y) > 0.8


def test_an_absent_class_without_an_intercept():
    X, y = blobs(300, 4, 3)
    model = hs.HalfspaceClassifier(fit_intercept=False, class_weight={0: 0}).fit(X, y)
    assert model.predict_proba(np.vstack([X, np.zeros(4)]))[:, 0].max() < 1e-9


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_denormal_weights(class_weight):
    X, y = blobs(300, 4, 2)
    model, weights = hs.HalfspaceClassifier(class_weight=class_weight), np.full(100, 1e-320)
    for start in (0, 100, 200):
        model.partial_fit(X[start : start + 100], y[start : start + 100], [0, 1], weights)
    assert model.score(X, y) > 0.97
    assert model.fit(X[:100], y[:100], weights).score(X, y) > 0.97


def test_labels_spoilt_with_the_fits_own_seed_are_not_the_ones_held_out():
    X = np.random.default_rng(1).normal(size=(50_000, 10))
    truth = X[:, :3].argmax(axis=1)
    y = hs.noise.flip_labels(X, truth, "random", 0.3, seed=0)
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y)
    assert model.search_.error.min() == pytest.approx(0.3, abs=0.04)
    assert model.score(X, truth) > 0.97
