"""The audit's numerical parts, each against a plain reference."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from scipy.stats import binomtest
from sklearn.preprocessing import normalize, scale

from halfspaces._input.verified import Verified
from halfspaces._review.batch import Shortlist
from halfspaces._truth import correction, directions, evidence, tuning
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.interval import noise_rate_interval


def test_the_dual_solution_is_the_posterior_mode(monkeypatch):
    monkeypatch.setattr(correction, "_STEPS", 500)
    rng = np.random.default_rng(0)
    features, terms = rng.normal(size=(40, 4)), rng.normal(size=(3, 40, 3))
    truth = rng.integers(3, size=40)

    def loss(parameters):
        scalars, matrix = parameters[:3], parameters[3:].reshape(4, 3)
        logs = log_softmax(np.tensordot(scalars, terms, 1) + features @ matrix, axis=1)
        prior = np.sum((scalars - tuning.SCALAR_MEANS) ** 2 / tuning.SCALAR_VARIANCES[:3])
        return (prior + np.sum(matrix**2)) / 2 - logs[np.arange(40), truth].sum()

    prior = np.array(tuning.SCALAR_MEANS), np.array(tuning.SCALAR_VARIANCES[:3])
    scalars, dual, _ = correction._solve(features @ features.T, terms, prior, truth)
    expected = minimize(loss, np.zeros(15)).x
    assert_allclose(np.r_[scalars, (features.T @ dual).ravel()], expected, atol=1e-4)


def test_greedy_picks_match_a_full_update_of_the_covariance():
    rng = np.random.default_rng(0)
    u, z = normalize(rng.normal(size=(60, 9))), rng.normal(size=(60, 3))
    codes, doubt = rng.integers(3, size=60), rng.random(60) / 2
    for_z, for_e, for_u = tuning.MATRIX_VARIANCES[-1]
    C = for_u * u @ u.T + for_z * z @ z.T / 3 + for_e * (codes[:, None] == codes)
    C, expected = C + tuning.OFFSET_VARIANCE, []
    for _ in range(10):
        totals = np.diag(C) + 1 / (doubt / 2 + 0.01)
        gains = doubt @ (C - np.diag(np.diag(C))) ** 2 / totals
        gains[expected] = -1
        expected.append(j := gains.argmax())
        C = C - np.outer(C[j], C[j]) / totals[j]
    pool = Shortlist(np.arange(60), np.arange(60), u, z, codes, doubt)
    assert_array_equal(pool._most_informative(np.arange(60), 10), expected)


@pytest.mark.parametrize("block", [1 << 20, 100])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("density", [1, 0.02])
def test_directions_do_not_depend_on_storage_or_blocks(density, storage, block, monkeypatch):
    monkeypatch.setattr(evidence, "BLOCK_VALUES", block)
    rng = np.random.default_rng(0)
    X = rng.random((500, 100)) * (rng.random((500, 100)) < density)
    expected = normalize(scale(X) if density == 1 else X)
    unit = directions.Directions(storage(X), np.ones(500), rng)
    assert_allclose(unit.times(np.eye(100), slice(None)), expected, atol=1e-5)
    codes, weights = rng.integers(3, size=500), rng.random(500)
    members = np.eye(3)[codes] * weights[:, None]
    assert_allclose(unit.sums(codes, weights, 3), expected.T @ members, atol=1e-4)


def interval_of(wrong, rows, suspicion, codes=None, weights=None):
    codes = np.zeros(len(wrong), int) if codes is None else codes
    weights = np.ones(len(wrong)) if weights is None else weights
    given = Evidence.of(codes, weights, np.zeros((len(wrong), 2)), np.eye(2))
    verified = Verified(rows, (codes ^ wrong)[rows])
    return noise_rate_interval(given, verified, suspicion, suspicion, np.random.default_rng(0))


def test_one_stratum_has_the_interval_of_clopper_and_pearson(monkeypatch):
    monkeypatch.setattr(tuning, "INTERVAL_BANDS", 1)
    wrong, rows = np.arange(50_000) < 15_000, np.arange(250, 50_000, 500)
    expected = binomtest(30, 100, 0.5).proportion_ci()
    assert interval_of(wrong, rows, np.zeros(50_000)) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize(
    "way", ["random", "tilted", "top", "top of a rerun", "one label", "weights"]
)
@pytest.mark.parametrize("offset", [-1, -6])
def test_the_interval_covers_however_the_rows_were_picked(way, offset):
    covered = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        score, codes, noise = rng.normal(size=2000), rng.integers(2, size=2000), rng.random(2000)
        wrong = rng.logistic(size=2000) < 2 * score + codes + offset
        weights = np.exp(score) if way == "weights" else np.ones(2000)
        keys = {
            "tilted": -np.log(noise) / expit(score),
            "top": -score,
            "top of a rerun": noise - score,
            "one label": noise + codes,
        }
        rows = np.argsort(keys.get(way, noise))[:100]
        # The model is wrong: it misses the label's effect, and half of the score's.
        low, high = interval_of(wrong, rows, expit(score), codes, weights)
        covered += low <= np.average(wrong, weights=weights) <= high
    assert covered >= 28
