"""HalfspaceClassifier on a stream of batches."""

import copy

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss, recall_score

import halfspaces as hs
from conftest import blobs, documents, halfspace, sample_of, stream
from halfspaces.noise import flip_labels
from peer import logistic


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
    X = X @ rng.standard_normal((20, 20)) * 10.0 ** np.arange(-10, 10) + 10.0 ** np.arange(-9, 11)
    noisy = flip_labels(X, y, "random", 0.15, seed=1)
    rows = np.argsort(noisy, kind="stable") if order == "sorted" else np.arange(len(y))
    model = stream(X[rows], noisy[rows], 2500)
    fitted = whole(X, noisy)
    assert model.score(X, y) > fitted.score(X, y) - (0.015 if order == "sorted" else 0.005)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, fitted.predict_proba(X)) + 0.03
    # By default the model is as flat as the labels are noisy.
    assert stream(X[rows], noisy[rows], 2500, noise_matrix="estimate").sigma_ < 0.5


def test_a_stream_learns_from_more_rows_than_it_keeps():
    X, y = halfspace(200_000, 60)
    noisy = flip_labels(X, y, "random", 0.2, seed=0)
    X = X.astype(np.float32)
    model = stream(X, noisy, 10_000)
    assert len(sample_of(model)) == 20_000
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
    model = hs.HalfspaceClassifier(random_state=0)
    buffer = np.empty((100, 4))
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


def test_two_rows_are_enough():
    model = hs.HalfspaceClassifier().partial_fit([[3, 4], [15, 12]], [0, 1], classes=[0, 1])
    assert_array_equal(model.predict([[3, 4], [15, 12]]), [0, 1])


@pytest.mark.parametrize("seed", range(12))
def test_any_batch_sizes_in_any_order_of_classes(seed):
    rng = np.random.default_rng(seed)
    n_classes = 2 + seed % 3
    n = 150
    X, y = blobs(n, 5, n_classes)
    ranks = np.argsort(np.argsort(y, kind="stable")) - np.searchsorted(np.sort(y), y)
    places = [rng.random(n), rng.permutation(n_classes)[y], ranks, y + rng.random(n) * 1.5]
    order = np.argsort(places[seed % 4], kind="stable")
    X = X[order]
    y = y[order]
    edges = np.cumsum(np.r_[1, 1, 1, rng.choice([1, 1, 2, 3, 7, 40], n)])
    half_life = 300 if seed >= 8 else None
    model = hs.HalfspaceClassifier(random_state=seed, half_life=half_life)
    for rows in np.split(np.arange(n), edges[edges < n]):
        batch = sp.csr_array(X[rows]) if rng.random() < 0.3 else X[rows]
        model.partial_fit(batch, y[rows], classes=range(n_classes))
        assert model.n_samples_seen_ == rows[-1] + 1
        assert np.isfinite(model.predict_proba(X)).all()
        assert set(model.predict(X)) <= set(y[: rows[-1] + 1])
    assert model.score(X, y) > 0.93


@pytest.mark.parametrize("constant", [0.0, 3.0])
def test_a_column_that_begins_to_vary(constant):
    X = np.random.default_rng(0).standard_normal((48_000, 5))
    X[:45_000, 0] = 0
    y = 3 * X[:, 0] + X[:, 1] > 0
    X[:, 0] += constant
    model = stream(X[:45_000], y[:45_000], 15_000)
    model = stream(X[45_000:46_000], y[45_000:46_000], 100, model)
    assert model.score(X[46_000:], y[46_000:]) > 0.98


def test_hashed_columns_give_the_model_of_the_columns_in_use():
    X, y = documents(3000)
    X = sp.csr_array(X)
    places = np.sort(np.random.default_rng(0).choice(2**20, X.shape[1], replace=False))
    hashed = sp.csr_array((X.data, places[X.indices], X.indptr), shape=(3000, 2**20))
    model = stream(hashed[:2400], y[:2400], 300)
    assert np.isin(np.flatnonzero(model.coef_.any(axis=0)), places).all()
    fitted = whole(X[:2400], y[:2400]).score(X[2400:], y[2400:])
    assert model.score(hashed[2400:], y[2400:]) > fitted - 0.03


def test_a_new_sparse_column_counts_at_once():
    X, y = documents(3500)
    cue = np.where(np.arange(3500) < 3000, 0, 2.0 * (y == 1) - 1)
    X = sp.hstack([cue[:, None], X], format="csr")
    model = stream(X[:3000], y[:3000], 3000)
    assert model.coef_[1, 0] == 0
    assert model.partial_fit(X[3000:], y[3000:]).coef_[1, 0] > 0


@pytest.mark.parametrize("noise", [hs.noise.RandomFlips, hs.noise.TailFlips])
def test_half_life_follows_a_turn(noise):
    problem = hs.Problem(hs.marginals.Gaussian(10), noise(0.1), seed=0)
    X, y = problem.sample(15_000, seed=1)
    truth = np.sign(X @ problem.w_star)
    turned = np.stack([-X[:, 1::2], X[:, ::2]], axis=2).reshape(X.shape)
    scores = {}
    for half_life in (1000, None):
        model = stream(X[:10_000], y[:10_000], 1000, half_life=half_life)
        assert model.score(X, truth) > 0.95
        scores[half_life] = stream(turned[10_000:], y[10_000:], 500, model).score(turned, truth)
    assert scores[1000] > 0.95
    assert scores[None] < 0.8


def test_half_life_forgets_a_fit():
    X, y = halfspace(3000, 4)
    model = hs.HalfspaceClassifier(random_state=0, half_life=200).fit(X, y)
    assert stream(-X[:1600], y[:1600], 400, model).score(-X, y) > 0.95


@pytest.mark.parametrize("half_life", [0, -5, 0.5, np.nan, "long", True])
def test_a_bad_half_life(half_life):
    with pytest.raises((ValueError, TypeError), match="half_life must be"):
        hs.HalfspaceClassifier(half_life=half_life).partial_fit([[0], [1]], [0, 1], [0, 1])


@pytest.mark.parametrize("half_life", [1, 30])
def test_a_class_may_fade_and_return(half_life):
    X, y = blobs(6000, 4, 3)
    model = stream(X[:300], y[:300], 100, half_life=half_life)
    for kept in (y < 2, y < 1, y < 3):
        for rows in np.array_split(np.flatnonzero(kept), 3):
            assert np.isfinite(model.partial_fit(X[rows], y[rows]).predict_proba(X)).all()
    assert half_life == 1 or model.score(X, y) > 0.9


def test_probabilities_of_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40_000, 10))
    w = rng.standard_normal(10) / 2
    chances = expit(X @ w - 4)
    model = stream(X, rng.random(40_000) < chances, 4000)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(chances.mean(), rel=0.1)
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.006


def test_weights_give_weighted_probabilities():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30_000, 3))
    y = rng.random(30_000) < expit(2 * X[:, 0])
    model = hs.HalfspaceClassifier(random_state=0, class_weight={True: 2})
    for rows in np.array_split(np.arange(30_000), 10):
        model.partial_fit(X[rows], y[rows], [False, True], np.where(y[rows], 2.5, 1))
    assert np.abs(model.predict_proba(X)[:, 1] - expit(2 * X[:, 0] + np.log(5))).mean() < 0.02


def test_the_noise_matrix_of_a_stream():
    X, y = halfspace(30_000, 5)
    missed = np.where(np.random.default_rng(1).random(len(y)) < 0.3, y.min(), y)
    model = stream(X, missed, 3000)
    assert_allclose(model.noise_matrix_, [[1, 0], [0.3, 0.7]], atol=0.02)
    assert model.score(X, y) > 0.98


def test_epochs_over_the_same_rows_leave_honest_probabilities():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5600, 150))
    y = rng.random(5600) < expit(X[:, :4].sum(axis=1))
    model = stream(np.tile(X[:600], (40, 1)), np.tile(y[:600], 40), 1200)
    losses = [log_loss(y[600:], m.predict_proba(X[600:])) for m in (model, whole(X[:600], y[:600]))]
    assert losses[0] < losses[1] + 0.03


def test_a_fixed_width_without_an_intercept():
    X, y = halfspace(25_000, 5)
    model = stream(X, y, 5000, sigma=0.2, fit_intercept=False)
    fitted = hs.HalfspaceClassifier(0.2, fit_intercept=False, random_state=0).fit(X, y)
    assert (model.sigma_, model.intercept_[0]) == (0.2, 0)
    assert model.score(X, y) > fitted.score(X, y) - 0.005


@pytest.mark.parametrize("seed", range(3))
def test_no_dips_between_refits(seed):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(25_000, 10))
    y = (Z @ rng.normal(size=(10, 10))).argmax(axis=1)
    X = np.exp(2 * Z)
    model = hs.HalfspaceClassifier(random_state=0)
    search = None
    for rows in np.split(np.arange(20_000), 20):
        model.partial_fit(X[rows], y[rows], classes=range(10))
        accuracy = model.score(X[20_000:], y[20_000:])
        if model.search_ is not search:
            search = model.search_
            at_refit = accuracy
        assert accuracy > at_refit - 0.015


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("is_polynomial", [False, True])
def test_a_stream_that_is_sorted_by_a_column_does_not_follow_its_last_rows(is_polynomial, sign):
    r = np.random.default_rng(0)
    Z = r.normal(size=(35_000, 4))
    X = Z[:, :1] ** np.arange(1, 5) if is_polynomial else Z
    y = 1 * (X @ [2, -1, 0, 0] + 1 + r.logistic(size=len(X)) > 0)
    order = 5000 + np.argsort(sign * X[5000:, 0])
    own = stream(X[order], y[order], 1000).score(X[:5000], y[:5000])
    assert own > logistic().fit(X[5000:], y[5000:]).score(X[:5000], y[:5000]) - 0.02
