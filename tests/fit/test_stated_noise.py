"""The argument `noise_matrix`."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import clone

import halfspaces as hs
from peer import drawn, log_loss, ours

MATRICES = [
    [[1, 0], [0.3, 0.7]],
    [[0.9, 0.1], [0.3, 0.7]],
    [[0.75, 0.25], [0, 1]],
    [[0.7, 0.3, 0], [0, 0.9, 0.1], [0, 0, 1]],
]
MISSED = MATRICES[0]


def noisy(matrix, steepness=6, n=20_000):
    """The rows, their true chances and classes, and their labels."""
    r = default_rng(0)
    X = r.normal(size=(n, 5))
    chances = softmax(steepness * X[:, : len(matrix)], axis=1)
    truth = drawn(chances, r)
    return X, chances, truth, drawn(np.array(matrix)[truth], r)


@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize("known", ["all", "first row", "diagonal's start", "nothing"])
def test_the_true_probabilities_under_noise_that_runs_one_way(matrix, known):
    X, chances, _, y = noisy(matrix)
    stated = np.array(matrix, float)
    if known != "all":
        stated.flat[{"first row": len(matrix), "diagonal's start": 1, "nothing": 0}[known] :] = nan
    model = ours(noise_matrix="estimate" if known == "nothing" else stated).fit(X, y)
    assert np.abs(model.predict_proba(X) - chances).mean() < 0.02
    assert_allclose(model.noise_matrix_, matrix, atol=0.03)
    assert_allclose(model.noise_matrix_[~np.isnan(stated)], stated[~np.isnan(stated)], atol=1e-6)


@pytest.mark.parametrize("matrix", [MISSED, [[0.1, 0.9], [0.8, 0.2]], np.roll(np.eye(3), 1, 1)])
@pytest.mark.parametrize("n", [3000, 20_000])
def test_a_known_matrix_needs_no_gap_between_the_classes_and_may_swap_them(matrix, n):
    X, chances, _, y = noisy(matrix, steepness=1, n=n)
    found = ours(noise_matrix=matrix).fit(X, y).predict_proba(X)
    rows, labelled_so = np.c_[X, np.ones(n)], np.array(matrix).T[y]

    def true_chances(weights):
        return softmax(rows @ weights.reshape(6, -1), axis=1)

    def loss(weights):
        return -np.log(np.sum(true_chances(weights) * labelled_so, axis=1)).mean()

    likeliest = true_chances(minimize(loss, np.zeros(6 * len(matrix))).x)
    assert np.abs(found - chances).mean() < np.abs(likeliest - chances).mean() + 0.01


def test_the_identity_says_that_the_labels_are_right():
    X, _, _, y = noisy(MISSED)
    model = ours(noise_matrix=np.eye(2)).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.005)
    assert_allclose(model.noise_matrix_, np.eye(2))
    assert len(hs.find_label_errors(X, y, 0, noise_matrix=np.eye(2)).suspects) == 0


def test_only_an_estimate_sharpens_under_random_flips():
    X, _, truth, y = noisy([[0.8, 0.2], [0.2, 0.8]], steepness=30)
    cautious, sure = (ours(noise_matrix=given).fit(X, y) for given in (None, "estimate"))
    assert cautious.predict_proba(X).max(axis=1).mean() < 0.8
    assert log_loss(sure, X, truth) < 0.06
    assert_array_equal(ours(noise_matrix=np.full((2, 2), nan)).fit(X, y).coef_, sure.coef_)


@pytest.mark.parametrize("stated", [MISSED, [[1, 0], [nan, nan]], "estimate"])
@pytest.mark.parametrize("source", ["X", "pred_probs"])
def test_the_audit_uses_it(stated, source):
    X, chances, truth, y = noisy(MISSED)
    given = {"X": X} if source == "X" else {"pred_probs": chances}
    report = hs.find_label_errors(y=y, random_state=0, noise_matrix=stated, **given)
    posterior = chances * np.array(MISSED).T[y]
    posterior /= posterior.sum(axis=1, keepdims=True)
    assert np.abs(report.probabilities - posterior).mean() < 0.01
    assert report.noise_rate == pytest.approx(np.mean(y != truth), abs=0.01)


@pytest.mark.parametrize("n_checks", [0, 200, 5000])
@pytest.mark.parametrize("has_shares", [False, True])
def test_with_checks_and_class_shares(n_checks, has_shares):
    X, chances, truth, y = noisy(MISSED, steepness=2, n=5000)
    given = {"noise_matrix": [[1, 0], [nan, nan]]}
    given["class_shares"] = {0: 0.5, 1: 0.5} if has_shares else None
    verified = dict(enumerate(truth[:n_checks]))
    model = ours(**given).fit(X, y, verified=verified)
    assert np.abs(model.predict_proba(X) - chances).mean() < 0.03
    assert_allclose(model.noise_matrix_[0], [1, 0])
    assert model.noise_matrix_[1, 0] == pytest.approx(0.3, abs=0.04)
    report = hs.find_label_errors(X, y, 0, verified=verified, **given)
    assert report.quality[y == 1].min() > 0.999


def test_with_class_weights_and_a_class_without_any():
    X, chances, _, y = noisy(MATRICES[3])
    model = ours(noise_matrix=MATRICES[3], class_weight={1: 3, 2: 0}).fit(X, y)
    assert_allclose(model.noise_matrix_, MATRICES[3], atol=1e-6)
    assert model.score(X[chances[:, 2] < 0.01], chances[chances[:, 2] < 0.01].argmax(1)) > 0.97


def test_a_table_of_counts_can_have_its_noise_estimated():
    levels = np.linspace(-2, 2, 21)
    hits = np.round(1000 * (0.2 + 0.6 * softmax(np.c_[0 * levels, 6 * levels], axis=1)[:, 1]))
    X, y = np.tile(levels, 2)[:, None], np.repeat([1, 0], 21)
    model = ours(noise_matrix="estimate").fit(X, y, np.r_[hits, 1000 - hits])
    assert_allclose(model.noise_matrix_, [[0.8, 0.2], [0.2, 0.8]], atol=0.02)


def test_a_frame_goes_by_its_labels():
    X, _, _, y = noisy(MISSED, n=500)
    names = np.array(["no", "yes"])
    frame = pd.DataFrame(MISSED, names, names).iloc[::-1, ::-1]
    model = clone(ours(noise_matrix=frame)).fit(X, names[y])
    assert_allclose(model.noise_matrix_, MISSED, atol=1e-6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("auto", "None, 'estimate' or an array; got 'auto'"),
        (0.2, r"must have shape \(2, 2\).*got \(\)"),
        (np.eye(3), r"must have shape \(2, 2\).*got \(3, 3\)"),
        ([[1, 0], [0.5]], "square array of numbers"),
        ([[0.9, 0.3], [0.1, 0.7]], "the sum 1.2 in row 0"),
        ([[1, 0], [0.3, 0.6]], "the sum 0.9 in row 1"),
        ([[1.5, nan], [0, 1]], r"1.5 at \[0, 0\]"),
        ([[1, 0], [-0.1, nan]], r"-0.1 at \[1, 0\]"),
        ([[1, 0], [np.inf, 0]], r"inf at \[1, 0\]"),
        ([[0.5, 0.5], [0.5, 0.5]], "singular: row 1"),
        ([[0.3, nan], [nan, 0.7]], "singular: row 1"),
        (pd.DataFrame(np.eye(2), ["a", "b"]), "has the labels"),
    ],
)
def test_a_bad_matrix_is_refused_by_name(given, message):
    X, _, _, y = noisy(MISSED, n=100)
    model = ours().fit(X, y)
    before = model.coef_.copy()
    model.set_params(noise_matrix=given)
    for call in model.fit, model.partial_fit:
        with pytest.raises(ValueError, match=f"noise_matrix.*{message}"):
            call(X, y)
    assert_array_equal(model.coef_, before)
    with pytest.raises(ValueError, match=f"noise_matrix.*{message}"):
        hs.find_label_errors(X, y, noise_matrix=given)


@pytest.mark.parametrize("name", ["votes", "soft_labels"])
def test_an_array_is_refused_beside_votes_and_soft_labels(name):
    X, chances, truth, y = noisy(MISSED, n=300)
    given = {name: np.c_[y, y, truth] if name == "votes" else chances}
    with pytest.raises(ValueError, match=f"noise_matrix is an array.*{name}"):
        ours(noise_matrix=MISSED).fit(X, y, **given)
    assert ours(noise_matrix="estimate").fit(X, y, **given).score(X, truth) > 0.8


def test_checks_disprove_a_stated_zero():
    X, _, truth, y = noisy(MISSED, n=3000)
    verified = dict(enumerate(truth[:300]))
    with pytest.warns(UserWarning, match="rules out the errors found in"):
        report = hs.find_label_errors(X, y, 0, verified=verified, noise_matrix=np.eye(2))
    assert report.noise_rate == pytest.approx(np.mean(y != truth), abs=0.03)
    assert report.quality[y == 1].min() > 0.999  # No check speaks against the other zero.
