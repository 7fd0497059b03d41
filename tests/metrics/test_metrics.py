"""Errors, losses and margins of hyperplanes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy import stats
from sklearn import metrics as skm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from halfspaces import metrics
from reference import noisy_rows

X, y = noisy_rows(300, 5)
W = np.random.default_rng(1).standard_normal((7, 5))
B = np.linspace(-1, 1, 7)
LOSSES = {
    "sigmoid": lambda t: 1 / (1 + np.exp(t)),
    "ramp": lambda t: np.where(t <= 0, 1, np.where(t < 1, 1 - t, 0)),
    "logistic": lambda t: np.log(1 + np.exp(-t)),
    "hinge": lambda t: np.where(t < 1, 1 - t, 0),
    "squared_hinge": lambda t: np.where(t < 1, (1 - t) ** 2, 0),
}


@pytest.fixture(params=[np.asarray, np.asfortranarray, sp.csr_array, sp.coo_matrix])
def rows(request, monkeypatch):
    monkeypatch.setattr("halfspaces.metrics._planes._BLOCK", 500)
    return request.param(X)


def test_many_candidates_match_numpy(rows):
    scores = X @ W.T + B
    distances = y[:, None] * scores / np.linalg.norm(W, axis=1)
    rate = metrics.zero_one_error(W, rows, y, intercept=B)
    assert np.array_equal(rate.mistakes, (distances < 0).sum(axis=0))
    assert np.allclose(metrics.margins(W, rows, y, intercept=B), distances)
    assert np.allclose(metrics.geometric_margin(W, rows, y, intercept=B), distances.min(axis=0))
    below = metrics.margin_error(W, rows, y, gamma=0.3, intercept=B)
    assert np.allclose(below, (distances < 0.3).mean(axis=0))
    differ = metrics.disagreement(W, W[2], rows, intercept=B, reference_intercept=B[2])
    assert np.allclose(differ, (scores * scores[:, [2]] < 0).mean(axis=0))


@pytest.mark.parametrize("loss", LOSSES)
def test_losses_and_their_gradients(rows, loss):
    def mean_loss(w):
        return LOSSES[loss](y * (X @ w / np.linalg.norm(w) + 0.2) / 0.4).mean()

    w = W[0] / np.linalg.norm(W[0])
    options = {"loss": loss, "sigma": 0.4, "intercept": 0.6}
    assert metrics.surrogate_loss(3 * w, rows, y, **options) == pytest.approx(mean_loss(w))
    gradient = [(mean_loss(w + h) - mean_loss(w - h)) / 2e-7 for h in 1e-7 * np.eye(5)]
    norms = metrics.gradient_norm([3 * w, W[1]], rows, y, **options)
    assert norms[0] == pytest.approx(np.linalg.norm(gradient), rel=1e-5)


def test_values_worked_by_hand():
    points, labels, w = [[0, 0], [1, 0], [4, 0], [-2, 0]], [1, 1, 1, 1], [2, 0]
    assert metrics.zero_one_error(w, points, labels).error == 0.25  # sign(0) = +1
    assert metrics.ramp_loss(w, points, labels, gamma=2) == (1 + 0.5 + 0 + 1) / 4
    assert metrics.hinge_loss(w, points, labels) == (1 + 0 + 0 + 5) / 4
    assert metrics.margin_error(w, points, labels, gamma=1) == 0.5
    assert metrics.margins(w, points, labels, normalize=False).tolist() == [0, 2, 8, -4]
    weights, bias = metrics.canonical_scaling(w, points, intercept=0.5)
    assert (weights.tolist(), bias) == ([4, 0], 1)
    with pytest.raises(ValueError, match="lies on the hyperplane"):
        metrics.canonical_scaling(w, points)


@pytest.mark.parametrize("delta", [0.9, 0.05, 1e-6])
def test_interval_is_clopper_pearson(delta):
    rate = metrics.binomial_interval(np.arange(41), 40, delta=delta)
    expected = [stats.binomtest(k, 40).proportion_ci(1 - delta) for k in range(41)]
    assert np.allclose(np.c_[rate.low, rate.high], expected, atol=1e-9)
    for p in np.linspace(0.001, 0.999, 50):
        covered = (rate.low <= p) & (p <= rate.high)
        assert stats.binom.pmf(rate.mistakes[covered], 40, p).sum() >= 1 - delta


def test_interval_at_a_tiny_delta():
    high = metrics.binomial_interval(0, 10**9, delta=2e-30).high
    assert high == pytest.approx(-np.expm1(np.log(1e-30) / 1e9))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_angle_is_accurate_at_any_scale(scale):
    angles = np.array([0, 1e-12, 1, np.pi - 1e-9])
    directions = scale * np.c_[np.cos(angles), np.sin(angles)]
    assert np.allclose(metrics.angle(directions, [3, 0]), angles, rtol=1e-12, atol=0)
    assert metrics.angle([-2], [1]) == np.pi


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RidgeClassifier(fit_intercept=False),
        SVC(kernel="linear"),
        make_pipeline(StandardScaler(with_mean=False), "passthrough", LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_estimators_bring_their_labels(model, container):
    data, names = container(3 * X + 1), np.where(y > 0, "yes", "no")
    model.fit(data, names)
    error = metrics.zero_one_error(model, data, names)
    assert float(error) == pytest.approx(1 - model.score(data, names))
    expected = skm.hinge_loss(names, model.decision_function(data))
    assert metrics.hinge_loss(model, data, names) == pytest.approx(expected)


def test_memory_does_not_grow_with_rows_times_candidates():
    data, labels = noisy_rows(50_000, 4, dtype=np.float32)
    candidates = np.ones((500, 4), np.float32)
    tracemalloc.start()
    metrics.zero_one_error(candidates, data, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * (50_000 * 500 * 4)


def test_a_bad_row_is_named_by_its_place_in_x(monkeypatch):
    monkeypatch.setattr("halfspaces.metrics._planes._BLOCK", 100)
    data = X.copy()
    data[250, 3] = np.nan
    with pytest.raises(ValueError, match="row 250, column 3"):
        metrics.zero_one_error(W, data, y)


def test_reordered_columns_are_refused():
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="columns"):
        metrics.margins(LogisticRegression().fit(frame, y), frame[list("edcba")], y)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: metrics.zero_one_error(W, X, y > 0), ValueError, r"-1 or \+1"),
        (lambda: metrics.zero_one_error(W, X, y, delta=1), ValueError, r"delta .* \(0, 1\)"),
        (lambda: metrics.zero_one_error(W, X[:, :3], y), ValueError, "3 features"),
        (lambda: metrics.zero_one_error(W, X, y[1:]), ValueError, "length 299"),
        (lambda: metrics.zero_one_error(W * np.nan, X, y), ValueError, "NaN"),
        (lambda: metrics.zero_one_error(W, X, y, intercept=[1, 2]), ValueError, "intercept"),
        (lambda: metrics.margins(0 * W, X, y), ValueError, "all zero"),
        (lambda: metrics.margins("w", X, y), TypeError, "array of real weights"),
        (lambda: metrics.margins(SVC(), X, y), NotFittedError, "not fitted"),
        (lambda: metrics.margins(SVC().fit(X, y), X, y), TypeError, "linear classifier"),
        (lambda: metrics.margins(LinearRegression().fit(X, y), X, y), TypeError, "classes_"),
        (lambda: metrics.angle(RidgeClassifier().fit(X, [0, 1, 2] * 100), W[0]), ValueError, "two"),
        (lambda: metrics.angle(W, W), ValueError, "one hyperplane"),
        (lambda: metrics.ramp_loss(W, X, y, gamma=0), ValueError, "gamma must be positive"),
        (lambda: metrics.surrogate_loss(W, X, y, loss="l2"), ValueError, "one of"),
        (lambda: metrics.binomial_interval(5, 4), ValueError, r"\[0, 4\]"),
        (lambda: metrics.binomial_interval(0.5, 4), TypeError, "integers"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
