"""The audit's numerical parts, each against a plain reference."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from scipy.stats import binomtest
from sklearn.preprocessing import normalize, scale

import halfspaces as hs
from halfspaces import _core
from halfspaces._input.verified import Verified
from halfspaces._review.batch import Shortlist
from halfspaces._truth import correction, directions, interval, tables
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.interval import noise_rate_interval
from halfspaces._truth.sampling import Sample


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_tied_ridge_finds_the_posterior_mode(n_classes, storage):
    rng = np.random.default_rng(0)
    n_scores = 1 if n_classes == 2 else n_classes
    features = rng.normal(size=(60, 4))
    terms = rng.normal(size=(2, 60, n_scores))
    truth = rng.integers(n_classes, size=60)
    folds = np.arange(60) % 3
    means, variances, of_features = [0.8, 1.7], [0.7, 1.5], np.array([0.1, 1, 1, 30])

    def scores_of(parameters):
        return np.tensordot(parameters[:2], terms, 1) + features @ parameters[2:].reshape(4, -1)

    def loss(parameters, seen):
        logs = log_softmax(np.c_[np.zeros((60, n_classes - n_scores)), scores_of(parameters)], 1)
        prior = np.sum((parameters[:2] - means) ** 2 / variances)
        prior += np.sum(parameters[2:] ** 2 / of_features.repeat(n_scores))
        return prior / 2 - logs[np.arange(60), truth] @ seen

    design = np.hstack([*terms, features], dtype=np.float32)
    prior = means, variances, of_features
    found = _core.tied_ridge(storage(design), truth, n_classes, folds, [1, -1], *prior)
    for model, fold in enumerate([1, -1]):
        expected = minimize(loss, np.zeros(2 + 4 * n_scores), args=folds != fold).x
        weights = found.reshape(-1, 2, n_scores)[:-1, model]
        assert_allclose(design @ weights, scores_of(expected), atol=0.1)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_columns", [9, 40])
def test_greedy_picks_match_a_full_update_of_the_covariance(n_columns, storage):
    rng = np.random.default_rng(0)
    u, z = normalize(rng.normal(size=(60, n_columns))), rng.normal(size=(60, 3))
    codes, doubt = rng.integers(3, size=60), rng.random(60) / 2
    for_u = correction.FEATURE_VARIANCES[1]
    for_z, for_e = correction.prior_variances(for_u, 3)
    C = for_u * u @ u.T + for_z * z @ z.T + for_e * (codes[:, None] == codes)
    C, expected = C + for_e, []
    for _ in range(10):
        totals = np.diag(C) + 1 / (doubt / 2 + 0.01)
        gains = doubt @ (C - np.diag(np.diag(C))) ** 2 / totals
        gains[expected] = -1
        expected.append(j := gains.argmax())
        C = C - np.outer(C[j], C[j]) / totals[j]
    pool = Shortlist(np.arange(60), np.arange(60), storage(u), z, codes, doubt)
    assert_array_equal(pool._most_informative(np.arange(60), 10), expected)


@pytest.mark.parametrize("block", [1 << 20, 100])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("density", [1, 0.02])
def test_directions_do_not_depend_on_storage_or_blocks(density, storage, block, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_VALUES", block)
    rng = np.random.default_rng(0)
    X = rng.random((500, 100)) * (rng.random((500, 100)) < density)
    expected = normalize(scale(X) if density == 1 else X)
    unit = directions.Directions(storage(X), np.ones(500))
    assert_allclose(unit.times(np.eye(100), slice(None)), expected, atol=1e-5)
    codes, weights = rng.integers(3, size=500), rng.random(500)
    members = np.eye(3)[codes] * weights[:, None]
    assert_allclose(
        unit.sums(Sample(np.arange(500), weights), codes, 3), expected.T @ members, atol=1e-4
    )


def interval_of(wrong, rows, suspicion, codes=None, weights=None):
    codes = np.zeros(len(wrong), int) if codes is None else codes
    weights = np.ones(len(wrong)) if weights is None else weights
    given = Evidence.of(codes, weights, np.zeros((len(wrong), 2)), np.eye(2))
    verified = Verified(rows, (codes ^ wrong)[rows])
    rng = np.random.default_rng(0)
    return noise_rate_interval(given, verified, suspicion, suspicion, None, rng)


def test_one_stratum_has_the_interval_of_clopper_and_pearson(monkeypatch):
    monkeypatch.setattr(interval, "_BANDS", 1)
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


def test_random_checks_rank_as_typical_rows_by_every_measure(monkeypatch):
    """Checked rows are predicted by models that saw fewer checks, and so must the others be."""
    found = []

    def unbiased(ranks, *_):
        found.append(ranks.mean(axis=0))
        return 1.0, 1.0, 0.0

    monkeypatch.setattr("halfspaces._truth.pick.selection_bias", unbiased)
    for seed in range(12):
        r = np.random.default_rng(seed)
        X = r.normal(size=(2000, 100))
        truth = 1 * (X[:, 0] + r.normal(size=2000) > 0)
        y = truth ^ (r.random(2000) < 0.4)
        hs.find_label_errors(X, y, 0, verified=dict(enumerate(truth[:300])))
    assert np.abs(np.mean(found, axis=0) - 0.5).max() < 0.02
