"""Blind checks that cover only a part of the rows are worth about as much as overwriting labels."""

import numpy as np
import pytest
import scipy.sparse as sp

import halfspaces as hs
from conftest import fit_to_checks as fit

pytestmark = pytest.mark.filterwarnings("ignore:The checks", "ignore:verified may be matched")


def blobs(r, n_rows, shares, gap, n_columns=5):
    truth = r.choice(len(shares), n_rows, p=shares)
    return r.normal(size=(n_rows, n_columns)) + gap * np.eye(n_columns)[truth], truth


def lead(X, y, truth, rows):
    """In accuracy, of `verified` over overwriting the labels."""
    is_checked = np.isin(np.arange(len(y)), rows)
    score = fit(X, y, np.where(is_checked, truth, np.nan)).score(X, truth)
    return score - fit(X, np.where(is_checked, truth, y)).score(X, truth)


@pytest.mark.parametrize("n_rows", [600, 3000])
def test_checks_of_the_labels_that_a_model_contradicts_spare_the_others(n_rows):
    found = []
    for seed in range(12):
        r = np.random.default_rng(seed)
        X, truth = blobs(r, n_rows, [0.8, 0.2], 2)
        y = 1 * (X[:, 1] - X[:, 0] + X[:, 2] / 2 + r.logistic(size=n_rows) / 4 > 0.7)
        rows = np.flatnonzero(fit(X, y).predict(X) != y)[:100]
        found.append(lead(X, y, truth, rows))
    assert np.mean(found) > -0.01
    assert min(found) > -0.06


@pytest.mark.parametrize(("pick", "loss"), [("one label", 0.01), ("least sure", 0.025)])
def test_heavy_flips_are_not_cleaned_on_one_side_only(pick, loss):
    found = []
    for seed in range(6):
        r = np.random.default_rng(seed)
        X, truth = blobs(r, 5000, [0.7, 0.3], 2.2)
        y = truth ^ (r.random(5000) < 0.4)
        keys = y if pick == "one label" else fit(X, y).predict_proba(X).max(axis=1)
        found.append(lead(X, y, truth, np.argsort(keys, kind="stable")[:200]))
    assert np.mean(found) > -loss


def test_checks_of_one_label_of_a_poor_rule_teach_the_others():
    found = []
    for seed in range(6):
        r = np.random.default_rng(seed)
        X, truth = blobs(r, 3000, [0.2] * 5, 3)
        y = np.argmax(X + 1.2 * np.roll(X, 1, axis=1) + r.gumbel(size=X.shape) / 4, axis=1)
        found.append(lead(X, y, truth, np.flatnonzero(y == 0)[:200]))
    assert np.mean(found) > 0.1


def test_checks_that_only_replace_their_labels_give_the_plain_fit():
    r = np.random.default_rng(0)
    X = r.normal(size=(300, 20))
    y = 1 * (X[:, 0] + r.logistic(size=300) / 2 > 0)
    checks = np.r_[1 - y[:18], y[18:30]]
    with pytest.warns(UserWarning, match="only replace their own labels"):
        model = fit(X, y, dict(enumerate(checks)))
    assert np.mean(model.predict(X) == fit(X, np.r_[checks, y[30:]]).predict(X)) > 0.97


def test_checks_of_the_surest_rows_say_that_they_miss_the_others():
    r = np.random.default_rng(0)
    X, truth = blobs(r, 3000, [0.5, 0.5], 3)
    y = 1 * (X[:, 1] - X[:, 0] + 1.5 * X[:, 2] > 0)
    margins = fit(X, y).decision_function(X)
    rows = np.argsort(margins)[np.r_[:100, -100:0]]
    with pytest.warns(UserWarning, match="The checks pass over"):
        fit(X, y, dict(zip(rows, truth[rows], strict=True)))


def test_checks_at_the_boundary_of_a_good_teacher_leave_its_sure_labels_alone():
    for seed in range(12):
        r = np.random.default_rng(seed)
        X = r.normal(size=(2000, 20))
        truth = 1 * (2 * X[:, 0] > r.logistic(size=2000))
        assert lead(X, 1 * (X[:, 0] > 0), truth, np.argsort(np.abs(X[:, 0]))[:200]) > -0.03


def flipped_in_one_region(seed):
    r = np.random.default_rng(seed)
    X, truth = blobs(r, 6000, [0.06, 0.56, 0.38], 1.5, n_columns=20)
    is_flipped = (X @ r.normal(size=20) > 2.5) & (r.random(6000) < 0.7)
    return X, (truth + is_flipped * r.integers(1, 3, 6000)) % 3, truth


def test_a_few_checks_do_not_switch_on_a_noise_matrix_that_the_plain_fit_doubts():
    for seed in range(10):
        assert lead(*flipped_in_one_region(seed), range(8)) > -0.04


def test_checks_that_are_set_aside_leave_the_seed_as_it_was():
    X, y, truth = flipped_in_one_region(0)
    shuffled = np.random.default_rng(0).permutation(truth)[:30]
    with pytest.warns(UserWarning, match="only replace their own labels"):
        fitted = fit(X, y, dict(enumerate(shuffled)))
    assert fitted.coef_ == pytest.approx(fit(X, np.r_[shuffled, y[30:]]).coef_)


@pytest.mark.parametrize("seed", range(4))
def test_checks_of_one_poor_period_do_not_speak_for_the_others(seed):
    r = np.random.default_rng(seed)
    X, truth = blobs(r, 5000, [0.5, 0.5], 1.5)
    X[:, 4] = 1.7e9 + 60 * np.arange(5000)
    y = np.where((np.arange(5000) >= 4000) & (r.random(5000) < 0.5), 0, truth)
    checks = {row: truth[row] for row in r.choice(np.arange(4000, 5000), 200, replace=False)}
    with pytest.warns(UserWarning, match="The checks pass over"):
        report = hs.find_label_errors(X, y, 0, verified=checks)
    low, high = report.noise_rate_interval
    assert low < np.mean(y != truth) < high


@pytest.mark.parametrize("column", ["id", "two of five sites"])
def test_a_column_that_sets_the_checked_rows_apart_does_not_turn_the_others_round(column):
    for seed in range(4):
        r = np.random.default_rng(seed)
        X = r.normal(size=(3000, 6))
        truth = 1 * (2 * X[:, :3].sum(axis=1) - 6 > r.logistic(size=3000))
        ids = np.arange(3000)
        X = np.c_[X, ids if column == "id" else np.eye(5)[ids // 600]]
        rows = ids[:500] if column == "id" else ids[:1200:2]
        assert lead(X, 1 * (X[:, 0] > 1.7), truth, rows) > -0.01


def test_the_interval_claims_nothing_of_a_period_that_was_not_checked():
    r = np.random.default_rng(0)
    X, truth = blobs(r, 3000, [0.5, 0.5], 1)
    X[:, 4] = np.arange(3000)
    y = truth ^ ((X[:, 4] < 750) & (r.random(3000) < 0.35))
    report = hs.find_label_errors(X, y, 0, verified={row: truth[row] for row in range(2500, 3000)})
    assert report.noise_rate_interval[1] > np.mean(y != truth)


def test_nor_does_the_column_of_one_site_among_sparse_categories():
    for seed in range(3):
        r = np.random.default_rng(seed)
        categories, flags = r.integers(200, size=6000), r.integers(2, size=(6000, 3))
        effects = r.normal(size=200)[categories]
        truth = 1 * (2.5 * (effects + flags.sum(axis=1)) - 8.75 > r.logistic(size=6000))
        X = sp.csr_array(np.c_[np.eye(200)[categories], flags, np.eye(3)[np.arange(6000) // 2000]])
        assert lead(X, 1 * (effects > 1.4), truth, range(300)) > -0.03
