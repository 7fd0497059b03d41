"""partial_fit after fit: each has the say of its rows."""

import numpy as np
import pytest

import halfspaces as hs
from conftest import blobs, stream

both_ways = pytest.mark.parametrize("pickled", [False, True])


def gaussian_rows():
    return np.random.default_rng(0).normal(size=(20_000, 10))


def angle(a, b):
    return np.arccos(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))


@both_ways
@pytest.mark.parametrize(("n_classes", "n_left"), [(3, 2), (5, 3), (3, 1), (2, 1)])
def test_half_life_follows_a_stream_in_which_a_class_never_recurs(n_classes, n_left, pickled):
    X = gaussian_rows()
    model = hs.HalfspaceClassifier(random_state=0, half_life=500)
    model.fit(X[:3000], X[:3000, :n_classes].argmax(axis=1))
    y = X[:, -n_left:].argmax(axis=1)
    model = stream(X[:2500], y[:2500], 500, model, pickled=pickled)
    assert model.score(X, y) > 0.9
    assert stream(X[2500:], y[2500:], 500, model, pickled=pickled).score(X, y) > 0.97


@both_ways
@pytest.mark.parametrize("n_left", [1, 2])
def test_a_class_that_is_only_absent_is_kept(n_left, pickled):
    X, y = blobs(9000, 6, 3)
    model = hs.HalfspaceClassifier(random_state=0).fit(X[:3000], y[:3000])
    later = 3000 + np.flatnonzero(y[3000:] < n_left)
    assert stream(X[later], y[later], 500, model, pickled=pickled).score(X, y) > 0.97


def test_one_wrong_label_does_not_cost_a_class():
    X, y = blobs(3000, 6, 3)
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y)
    assert model.partial_fit(3 * X[y == 2][:1], [0]).score(X, y) > 0.97


@both_ways
def test_a_twentieth_of_the_rows_has_a_twentieth_of_the_say(pickled):
    X = gaussian_rows()
    truth = X[:, 0] + X[:, 1] > 0
    y = X[:, 0] > 0
    checks = dict(enumerate(truth[:300]))
    model = hs.HalfspaceClassifier(random_state=0).fit(X[:19_000], y[:19_000], verified=checks)
    before = model.coef_
    accuracy = model.score(X, truth)
    model = stream(X[19_000:], y[19_000:], 500, model, pickled=pickled)
    assert model.score(X, truth) > accuracy - 0.02
    assert angle(before, model.coef_) / angle(before, np.eye(10)[0]) == pytest.approx(
        0.05, abs=0.02
    )


@pytest.mark.parametrize("share", [0.05, 0.5, 0.8])
@pytest.mark.parametrize("noisy_part", ["fit", "stream"])
def test_the_say_does_not_depend_on_which_labels_are_cleaner(share, noisy_part):
    X = gaussian_rows()
    is_streamed = np.arange(20_000) >= 20_000 * (1 - share)
    scores = np.where(is_streamed, X[:, 1], X[:, 0])
    is_noisy = is_streamed == (noisy_part == "stream")
    y = scores + is_noisy * np.random.default_rng(1).logistic(size=20_000) / 2 > 0
    model = hs.HalfspaceClassifier(random_state=0).fit(X[~is_streamed], y[~is_streamed])
    weights = stream(X[is_streamed], y[is_streamed], 1000, model).coef_[0]
    assert weights[1] / weights[:2].sum() == pytest.approx(share, abs=0.03)
