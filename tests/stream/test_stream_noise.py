"""partial_fit honours noise_matrix at refits, between them, and through pickles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import halfspaces as hs
from conftest import halfspace, stream

both_ways = pytest.mark.parametrize("pickled", [False, True])
MISSED = [[1, 0], [0.4, 0.6]]


def missed_positives(n):
    """Rows, labels, and the chances of the true class."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 5))
    chances = expit(3 * X[:, 0] + X[:, 1])
    return X, (rng.random(n) < 0.6 * chances).astype(int), chances


@both_ways
@pytest.mark.parametrize("stated", [MISSED, [[1, 0], [np.nan, np.nan]]])
def test_a_matrix_gives_the_true_chances_after_every_batch(stated, pickled):
    X, y, chances = missed_positives(16_000)
    model = stream(X[:8000], y[:8000], 500, pickled=pickled, noise_matrix=stated)
    for rows in np.split(np.arange(8000, 16_000), 16):
        model = stream(X[rows], y[rows], 500, model, pickled=pickled)
        assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.035
        assert_allclose(model.noise_matrix_[0], [1, 0])
        assert_allclose(model.noise_matrix_, MISSED, atol=1e-6 if stated is MISSED else 0.05)


@both_ways
@pytest.mark.parametrize(
    ("stated", "sureness"), [(None, (0.65, 0.8)), (np.eye(2), (0.65, 0.8)), ("estimate", (0.93, 1))]
)
def test_only_an_estimate_is_surer_than_the_labels(stated, sureness, pickled):
    X, truth = halfspace(12_000, 5)
    y = hs.noise.flip_labels(X, truth, "random", 0.2, seed=0)
    model = stream(X[:6000], y[:6000], 500, pickled=pickled, noise_matrix=stated)
    for rows in np.split(np.arange(6000, 12_000), 12):
        model = stream(X[rows], y[rows], 500, model, pickled=pickled)
        assert sureness[0] < model.predict_proba(X).max(axis=1).mean() < sureness[1]
    wrong = 0 if isinstance(stated, np.ndarray) else 0.2
    assert_allclose(model.noise_matrix_, [[1 - wrong, wrong], [wrong, 1 - wrong]], atol=0.04)


@both_ways
def test_a_new_matrix_counts_from_the_next_batch(pickled):
    X, y, chances = missed_positives(12_000)
    model = stream(X[:4000], y[:4000], 2000, pickled=pickled).set_params(noise_matrix=MISSED)
    assert_allclose(model.partial_fit(X[:1], y[:1]).noise_matrix_, MISSED, atol=1e-6)
    if pickled:  # Without its rows, it has only new ones to learn from.
        model = stream(X[4000:], y[4000:], 500, model, pickled=True)
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.04


@both_ways
def test_a_bad_matrix_changes_nothing(pickled):
    X, y, _ = missed_positives(500)
    model = stream(X, y, 500, pickled=pickled).set_params(noise_matrix=np.eye(3))
    before = model.coef_
    with pytest.raises(ValueError, match="noise_matrix must have shape"):
        model.partial_fit(X, y)
    assert_array_equal(model.coef_, before)
    assert model.n_samples_seen_ == 500
