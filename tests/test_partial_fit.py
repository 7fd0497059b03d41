import copy

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss, recall_score

import halfspaces as hs
from halfspaces.noise import flip_labels
from synthetic import blobs, documents, halfspace


def stream(X, y, size, model=None, **options):
    model = model or hs.HalfspaceClassifier(random_state=0, **options)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=np.unique(y))
    return model


def whole(X, y):
    return hs.HalfspaceClassifier(random_state=0).fit(X, y)


@pytest.mark.parametrize("size", [1, 37, 400])
def test_small_unscaled_batches(size):
    X, y = load_breast_cancer(return_X_y=True)
    model = stream(X[:400], y[:400], size)
    assert model.n_samples_seen_ == 400
    assert model.score(X[400:], y[400:]) > 0.95


@pytest.mark.parametrize("order", ["random", "sorted"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_long_noisy_stream_is_as_good_as_a_fit(order, n_classes):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100_000, 20))
    y = (X @ rng.standard_normal((20, n_classes))).argmax(axis=1)
    mixing = np.linalg.qr(rng.standard_normal((20, 20)))[0] * np.geomspace(0.2, 3, 20)[:, None]
    X = X @ mixing * 10.0 ** np.arange(-10, 10) + 10.0 ** np.arange(-9, 11)
    noisy = flip_labels(X, y, "random", 0.15, seed=1)
    rows = np.argsort(noisy, kind="stable") if order == "sorted" else np.arange(len(y))
    model, fitted = stream(X[rows], noisy[rows], 2500), whole(X, noisy)
    assert model.score(X, y) > fitted.score(X, y) - (0.015 if order == "sorted" else 0.005)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, fitted.predict_proba(X)) + 0.03
    assert model.sigma_ < 0.5


def test_a_stream_learns_from_more_rows_than_it_keeps():
    X, y = halfspace(200_000, 60)
    X, noisy = X.astype(np.float32), flip_labels(X, y, "random", 0.2, seed=0)
    model = stream(X, noisy, 10_000)
    assert len(model._stream.sample.codes) == 20_000
    assert 1 - model.score(X, y) < (1 - whole(X[:20_000], noisy[:20_000]).score(X, y)) / 2


def test_a_misleading_first_batch_is_forgotten():
    X, y = halfspace(5000, 4)
    model = hs.HalfspaceClassifier(random_state=0).partial_fit(X[:6] * 1e-9, [0, 1] * 3, [0, 1])
    assert stream(X, y, 250, model).score(X, y) > 0.985


def test_sparse_and_dense_batches_mix():
    X, y = documents(2400)
    model = stream(X[:1500], y[:1500], 300)
    model.partial_fit(X[1500:1600].toarray(), y[1500:1600])
    model.partial_fit(sp.coo_array(X[1600:2000]), y[1600:2000])
    assert (
        model.score(X[2000:], y[2000:]) > whole(X[:2000], y[:2000]).score(X[2000:], y[2000:]) - 0.04
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weightless_and_one_class_batches(n_classes):
    X, y = blobs(800, 5, n_classes)
    model = hs.HalfspaceClassifier(random_state=0)
    model.partial_fit(X, y, classes=set(y.tolist()), sample_weight=np.zeros(800))
    assert np.allclose(model.predict_proba(X), 1 / n_classes)
    for k in reversed(range(n_classes)):
        model.partial_fit(X[y == k], y[y == k])
        assert model.score(X[y >= k], y[y >= k]) > 0.95
    before = model.coef_
    assert_array_equal(model.partial_fit(X * 9, y[::-1], sample_weight=0).coef_, before)


def test_class_weights_in_a_stream():
    rng = np.random.default_rng(0)
    y = rng.random(30_000) < 0.05
    X = rng.standard_normal((30_000, 3)) + 1.2 * y[:, None]
    assert recall_score(y, stream(X, y, 3000, class_weight="balanced").predict(X)) > 0.8


def test_going_on_from_a_fit():
    X, y = blobs(3000, 6, 3)
    model = whole(X[:2000], y[:2000])
    before = model.coef_
    for start, end in [(2000, 2001), (2001, 2004), (2004, 2500)]:
        model.partial_fit(X[start:end], y[start:end])
        assert model.score(X[2500:], y[2500:]) > 0.97
    assert model.n_samples_seen_ == 2500
    assert not np.array_equal(model.coef_, before)
    assert_array_equal(model.fit(X[:2000], y[:2000]).coef_, before)
    assert model.partial_fit(X[:9], y[:9]).n_samples_seen_ == 2009


def test_the_model_keeps_no_view_of_a_batch():
    X, y = blobs(600, 4, 2)
    model, buffer = hs.HalfspaceClassifier(random_state=0), np.empty((100, 4))
    for start in range(0, 600, 100):
        buffer[:] = X[start : start + 100]
        model.partial_fit(buffer, y[start : start + 100], [0, 1])
    assert_array_equal(model.coef_, stream(X, y, 100, n_jobs=2).coef_)


def test_bad_batches_change_nothing():
    X, y = blobs(300, 4, 2)
    blank = hs.HalfspaceClassifier()
    for classes, message in [(None, "classes must be passed"), ([1], "only one class")]:
        with pytest.raises(ValueError, match=message):
            blank.partial_fit(X, y, classes)
    assert vars(blank) == vars(hs.HalfspaceClassifier())

    model = stream(X, y, 100)
    spared = copy.deepcopy(model)
    for batch, message in [
        ((X, y + 1), "unseen class 2 at row 1"),
        ((X, y.astype(str)), "unseen class '0' at row 0"),
        ((X, y, [0, 1, 2]), "not the same as on the first call"),
        ((X[:, :3], y), "3 features"),
        ((X * np.nan, y), "NaN at row 0"),
        ((X, y, None, -np.ones(300)), "not negative"),
        ((X, y, None, np.full(300, 1e308)), "overflows"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
    assert_array_equal(model.partial_fit(X, y).coef_, spared.partial_fit(X, y).coef_)
