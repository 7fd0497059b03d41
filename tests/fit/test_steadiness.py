"""The fit hardly moves with one row, is never falsely sure, and takes columns as they come."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import halfspaces as hs
from conftest import fit
from halfspaces.noise import flip_labels

pytestmark = pytest.mark.filterwarnings("ignore:The fit is a constant classifier")
seeds = pytest.mark.parametrize("seed", range(3))


def assert_reported_and_cured(X, y, code):
    """The first 400 rows hold the code, and the first column of the others is the label."""
    with pytest.warns(UserWarning, match="column 0 holds"):
        assert log_loss(y, fit(X, y).predict_proba(X)) < np.log(2) + 0.005
    cured = SimpleImputer(missing_values=code, add_indicator=True).fit_transform(X)
    assert fit(cured, y).score(cured[400:], y[400:]) == 1


def skewed(seed, n, d, missed):
    r = default_rng(seed)
    X = r.normal(size=(n, d))
    truth = r.random(n) < expit(-3 + 1.5 * X[:, 0] + X[:, 1])
    y = truth & (r.random(n) > missed)
    X[:, 0] = np.exp(X[:, 0])
    return X, y


@pytest.mark.parametrize("seed", [4, 5, 6])
def test_one_more_row_leaves_the_alerts_as_they_were(seed):
    X, y = skewed(seed, 5000, 10, missed=0.3)
    assert np.ptp([fit(X[:n], y[:n]).predict(X).sum() for n in range(4995, 5001)]) < 36


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("kind", ["random", "missed", "far"])
def test_dropping_any_row_changes_few_predictions(load, kind):
    X, truth = load(return_X_y=True)
    y = flip_labels(X, truth, kind, 0.1, seed=0)
    before = fit(X, y).predict(X)
    rows = [np.arange(len(y)) != row for row in (0, 17, len(y) // 2, len(y) - 1)]
    assert np.mean([fit(X[kept], y[kept]).predict(X) != before for kept in rows]) < 0.01


def test_the_order_of_the_rows_hardly_matters():
    X, y = skewed(0, 3000, 8, missed=0.3)
    order = default_rng(0).permutation(len(y))
    assert_allclose(fit(X[order], y[order]).predict_proba(X), fit(X, y).predict_proba(X), atol=0.03)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_skewed_column_is_not_taken_for_missed_positives(seed):
    X, y = skewed(seed, 20_000, 5, missed=0)
    model = fit(X, y)
    assert model.noise_matrix_[1, 0] < 0.02
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.006)


@seeds
def test_a_skewed_column_among_three_classes(seed):
    r = default_rng(seed)
    X = r.normal(size=(10_000, 4))
    chances = softmax(1.5 * X[:, :3] + [-2, 0, 0], axis=1)
    y = (r.random((len(X), 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1)
    X[:, 0] = np.exp(X[:, 0])
    assert_allclose(fit(X, y).predict_proba(X).mean(axis=0), np.bincount(y) / len(y), atol=0.01)


@seeds
@pytest.mark.parametrize(("shape", "lag"), [("band", 0.03), ("plateau", 0.12)])
def test_a_share_of_positives_that_levels_off_does_not_make_it_sure(shape, lag, seed):
    """A plateau is also what missed positives look like, so the boundary stays at its edge."""
    r = default_rng(seed)
    X = r.normal(size=(20_000, 6))
    y = (X[:, 0] > 0) & (X[:, 0] < 1.5 if shape == "band" else r.random(len(X)) < 0.6)
    models = fit(X, y), LogisticRegression().fit(X, y)
    ours, logistic = (log_loss(y, model.predict_proba(X)) for model in models)
    assert ours < logistic + lag


@seeds
@pytest.mark.parametrize("weights", [np.full(150, 5.0), 5.0 + np.arange(150) % 3])
def test_a_repeated_row_does_not_turn_weights_into_counts(weights, seed):
    X = default_rng(seed).normal(size=(150, 3))
    X[1] = X[0]
    y = (X[:, 0] > 0) ^ (X[:, 0] > 1.3)
    assert_array_equal(fit(X, y, weights).coef_, fit(X, y, weights / 8).coef_)
    assert_array_equal(fit(X, y, np.full(150, 5)).coef_, fit(X, y).coef_)


@pytest.mark.parametrize("d", [3, 10])
def test_rows_that_are_given_twice_are_no_worse(d):
    losses = []
    for seed in range(20):
        r = default_rng(seed)
        X = r.normal(size=(2030, d))
        y = r.random(len(X)) < expit(2 * X[:, :3].sum(axis=1))
        models = (fit(np.tile(X[:30], (k, 1)), np.tile(y[:30], k)) for k in (1, 2))
        losses.append([log_loss(y[30:], model.predict_proba(X[30:])) for model in models])
    once, twice = np.mean(losses, axis=0)
    assert twice < once + 0.005


@seeds
@pytest.mark.parametrize("sentinel", [999_999, -99, 1e300])
def test_sentinels_in_a_column_of_two_values(sentinel, seed):
    r = default_rng(seed)
    X = r.normal(size=(5000, 4))
    X[:, 0] = y = r.random(5000) < 0.5
    X[:400, 0] = sentinel
    assert_reported_and_cured(X, y, sentinel)


@seeds
@pytest.mark.parametrize("beside", [0, 60])
def test_large_values_that_are_real_are_not_clipped(beside, seed):
    """Beside many rarely set columns the table is fitted as a sparse one."""
    r = default_rng(seed)
    X = r.normal(size=(10_000, 5))
    X[:, 0] = abs(X[:, 0]) + (r.random(len(X)) < (0.15 if beside else 0.05)) * r.uniform(
        0, 1000, len(X)
    )
    X[:, 0] *= r.random(len(X)) < (0.3 if beside else 1)
    model = fit(np.c_[X, r.random((len(X), beside)) < 0.01], X[:, 0] > 500)
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(500, rel=0.1)


@seeds
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_column_of_rounding_errors_is_ignored_and_a_tiny_signal_is_used(is_sparse, dtype, seed):
    r = default_rng(seed)
    X, (a, b) = r.normal(size=(2000, 3)), r.normal(size=(2, 2000)).astype(dtype)
    flag = r.random(2000) < 0.3
    y = r.random(2000) < expit(2 * X[:, 0] + 2 * X[:, 1] + 2 * flag - 1)
    X = np.c_[X * [1, 1e-16, 1], 1e-16 * flag, (a + b) - a - b]
    if is_sparse:
        X = sp.hstack([X, sp.random_array((2000, 200), density=0.005, random_state=r)], "csr")
    coef = fit(X, y).coef_[0]
    assert coef[4] == 0
    assert_allclose(coef[[1, 3]] * 1e-16, 2, rtol=0.8 if is_sparse else 0.2)  # Those are shrunk.


def test_few_rows_of_very_many_correlated_columns():
    r = default_rng(0)
    y = np.arange(400) % 5
    X = r.normal(size=(400, 10)).astype("f") @ r.normal(size=(10, 57_000)).astype("f")
    X += r.standard_normal((400, 57_000), np.float32)
    X[:, :2500] += np.repeat(np.eye(5, dtype="f"), 500, axis=1)[y]
    assert fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


def test_a_first_batch_with_one_row_a_class_is_no_id_column():
    with warnings.catch_warnings(action="error"):
        hs.HalfspaceClassifier().partial_fit(np.eye(26), range(26), classes=range(26))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("n", "d", "edge"), [(5000, 5, 1.3), (7000, 1, 2.2)])
def test_a_sharp_boundary_far_from_the_centre(n, d, edge, seed):
    """The blend is then very steep, and its offset very large."""
    X = default_rng(seed).normal(size=(n, d))
    model = fit(X, X[:, 0] > edge)
    assert log_loss(X[:, 0] > edge, model.predict_proba(X)) < 0.01


@pytest.mark.parametrize("density", [1, 0.01])
def test_a_code_beside_many_columns_is_found(density):
    rng = default_rng(0)
    X = rng.normal(size=(5000, 101)) * (rng.random((5000, 101)) < density)
    X[:, 0] = y = rng.random(5000) < 0.5
    X[:400, 0] = 999999
    assert_reported_and_cured(X, y, 999999)


def test_a_far_value_that_goes_with_the_labels_is_no_code():
    rng = default_rng(0)
    X = rng.normal(size=(5000, 4))
    X[:500, 0] = 1000
    y = rng.random(5000) < np.where(X[:, 0] == 1000, 0.95, 0.2)
    assert fit(X, y).predict(X[:500]).mean() > 0.95


@seeds
def test_the_spread_around_a_common_reading_is_no_code(seed):
    rng = default_rng(seed)
    X = rng.normal(size=(1000, 5))
    y = rng.random(1000) < expit(3 * X[:, 0])
    steps = 2.3 * rng.choice([-4, -3, -2, -1, 1, 2, 3, 4], 1000)
    X[:, 1] = 34 + np.choose(rng.choice(3, 1000, p=[0.85, 0.03, 0.12]), [0, 0.1, steps])
    plain = LogisticRegression().fit(X, y)
    assert log_loss(y, fit(X, y).predict_proba(X)) < log_loss(y, plain.predict_proba(X)) + 0.02


def test_many_copies_of_a_few_rows_say_no_more_than_the_rows():
    losses = []
    for rng in map(default_rng, range(8)):
        X = rng.normal(size=(3030, 3))
        y = rng.random(3030) < expit(X @ [2, 2, 2])
        models = [fit(np.tile(X[:30], (k, 1)), np.tile(y[:30], k)) for k in (1, 50)]
        losses.append([log_loss(y[30:], model.predict_proba(X[30:])) for model in models])
    once, often = np.mean(losses, axis=0)
    assert often < once + 0.03
