"""What makes long tables fast: samples, blocks, threads, and orders that need no sort."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import halfspaces as hs
from halfspaces._truth import tables
from halfspaces._truth.sampling import SAMPLE_ROWS, stratified_sample
from halfspaces._truth.selection import systematic_sample
from halfspaces._truth.shares import shift

N_ROWS = 3 * SAMPLE_ROWS


@pytest.fixture(scope="module")
def task():
    """Class 2 has one row in a thousand. A corner of class 0 is labelled 1."""
    rng = np.random.default_rng(0)
    truth = rng.choice(3, N_ROWS, p=[0.5, 0.499, 0.001])
    X = rng.normal(size=(N_ROWS, 6)) + 5 * np.eye(3, 6)[truth]
    y = np.where((truth == 0) & (X[:, 4] > 0.5), 1, truth)
    verified = np.where(rng.random(N_ROWS) < 0.003, truth, np.nan)
    votes = np.where(rng.random((N_ROWS, 3)) < 0.2, rng.integers(3, size=(N_ROWS, 3)), y[:, None])
    return X, y, truth, verified, votes


def test_a_sample_keeps_rare_groups_and_heavy_rows_and_has_unbiased_sums():
    rng = np.random.default_rng(0)
    groups = rng.choice(3, N_ROWS, p=[0.7, 0.299, 0.001])
    weights = rng.exponential(size=N_ROWS) * (rng.random(N_ROWS) < 0.9)
    weights[:10] = 1000
    required = np.arange(N_ROWS) % 1000 == 0
    rows, scaled = stratified_sample(weights, [groups], 10_000, least_chances=required)
    assert len(rows) < 20_000
    assert weights[rows].all()
    must_stay = (((groups == 2) & (weights > 0.1)) | required | (weights == 1000)) & (weights > 0)
    assert np.isin(np.flatnonzero(must_stay), rows).all()
    assert_allclose(np.bincount(groups[rows], scaled), np.bincount(groups, weights), rtol=0.05)


def test_checks_of_a_long_table_correct_it_and_keep_a_rare_class(task):
    X, y, truth, verified, _ = task
    report = hs.find_label_errors(X, y, random_state=0, verified=verified)
    checked = ~np.isnan(verified)
    assert_array_equal(report.suggested_labels[checked], truth[checked])
    assert np.mean(report.suggested_labels != truth) < np.mean(y != truth) / 5
    assert np.mean(report.suggested_labels[truth == 2] == 2) > 0.9
    low, high = report.noise_rate_interval
    assert low < np.mean(y != truth) < high


@pytest.mark.parametrize("given", ["labels", "verified", "votes", "class_shares"])
def test_threads_give_the_same_bits(task, given):
    X, y, _, verified, votes = task
    extras = {"verified": verified, "votes": votes, "class_shares": {0: 500, 1: 499, 2: 1}}
    extra = {given: extras[given]} if given in extras else {}
    one, two = (hs.find_label_errors(X, y, 0, n_jobs=n_jobs, **extra) for n_jobs in (1, 2))
    assert_array_equal(one.probabilities, two.probabilities)
    assert_array_equal(one.next_batch(50), two.next_batch(50))


@pytest.mark.parametrize("n_rows", [1, 2, 3, 88, 89, 90, 1000, 100_003])
def test_the_systematic_order_is_that_of_the_golden_ratio(n_rows):
    """Checks from an earlier release's batch must still be recognised as a sample."""
    expected = np.argsort((5**0.5 - 1) / 2 * np.arange(1, n_rows + 1) % 1)
    assert_array_equal(systematic_sample(np.zeros(n_rows, bool))[1], expected)


@pytest.mark.parametrize("n_classes", [2, 255, 256, 300])
def test_the_likeliest_class_is_the_first_of_the_largest(n_classes):
    table = np.random.default_rng(0).integers(100, size=(500, n_classes)).astype(float)
    assert_array_equal(tables.likeliest(table), table.argmax(axis=1))


@pytest.mark.parametrize("steepness", [1, 10, 1000])
@pytest.mark.parametrize("n_classes", [2, 40])
def test_a_shift_reaches_any_shares(n_classes, steepness):
    rng = np.random.default_rng(0)
    chances = softmax(steepness * rng.normal(size=(50_000, n_classes)), axis=1)
    weights = rng.exponential(size=len(chances))
    shares = np.r_[rng.dirichlet(np.full(n_classes - 1, 0.3)) * 0.99, 0.01]
    shift(chances, weights, shares)
    assert_allclose(np.average(chances, 0, weights), shares, atol=1e-3)
