"""The fit is never clearly worse than a logistic regression, and never surer than its labels."""

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer

import halfspaces as hs
from peer import log_loss, logistic, ours

pytestmark = pytest.mark.filterwarnings("ignore:The fit is a constant classifier")


@pytest.mark.parametrize("is_verified", [False, True])
def test_two_rates_are_not_taken_for_flips(is_verified):
    r = default_rng(0)
    X = r.normal(size=(20000, 5))
    y = r.random(20000) < np.where(X[:, 0] > 0, 0.8, 0.2)
    model = ours().fit(X, y, verified=y if is_verified else None)
    assert log_loss(model, X, y) < log_loss(logistic().fit(X, y), X, y) + 0.002


def test_a_label_that_is_rare_everywhere_keeps_its_rate():
    r = default_rng(0)
    X = r.normal(size=(20000, 5))
    y = (X[:, 0] > 1) & (r.random(20000) < 0.3)
    model = ours().fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.002)
    assert model.noise_matrix_[1, 0] < 0.02


def test_many_classes_on_long_tails():
    r = default_rng(0)
    Z = r.normal(size=(8000, 30))
    y = (Z @ r.normal(0, 0.1, (30, 30)) + r.gumbel(size=(8000, 30))).argmax(1)
    X = np.exp(1.3 * Z)
    own, peer = (
        log_loss(m.fit(X[:5000], y[:5000]), X[5000:], y[5000:]) for m in (ours(), logistic())
    )
    assert own < min(peer, np.log(30))


@pytest.mark.parametrize("n", [3600, 3700, 6000, 10_000])
def test_sharp_classes_at_every_size(n):
    r = default_rng(0)
    X = r.normal(size=(15000, 100))
    y = (X @ r.normal(size=(100, 10))).argmax(1)
    own, peer = (m.fit(X[:n], y[:n]).score(X[-5000:], y[-5000:]) for m in (ours(), logistic()))
    assert own > peer - 0.005


def test_sharp_bands_that_a_discriminant_fits_better_than_any_descent():
    sweep = pytest.importorskip("bench.accuracy.sweep")
    lead, loss = sweep.compare(sweep.draw_task(10221))
    assert lead > -1
    assert loss < 0.02


def test_sharp_classes_beyond_the_sample():
    r = default_rng(0)
    X = r.standard_normal((65_000, 300), np.float32)
    y = (X @ r.normal(size=(300, 5))).argmax(1)
    own, peer = (m.fit(X[5000:], y[5000:]).score(X[:5000], y[:5000]) for m in (ours(), logistic()))
    assert own > peer - 0.005


@pytest.mark.parametrize("seed", range(6))
def test_the_deciles_of_one_column(seed):
    X = default_rng(seed).normal(size=(8000, 1))
    y = np.digitize(X[:, 0], np.quantile(X, np.arange(1, 10) / 10))
    model = ours(seed).fit(X[:5000], y[:5000])
    accuracy = model.score(X[5000:], y[5000:])
    assert accuracy > logistic().fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
    assert accuracy > 1 - model.search_.error.min() - 0.01
    assert model.predict_proba(X[5000:]).max(axis=1).mean() < accuracy + 0.01


def test_a_rare_level_gets_its_own_rate():
    r = default_rng(0)
    rare = r.random(5000) < 0.01
    X = np.c_[rare, ~rare] * 1.0
    y = r.random(5000) < np.where(rare, 0.3, 0.1)
    chances = ours().fit(X, y).predict_proba(np.eye(2))[:, 1]
    assert chances[0] == pytest.approx(y[rare].mean(), abs=0.03)
    assert chances[1] == pytest.approx(y[~rare].mean(), abs=0.002)


def test_a_few_one_hot_columns_whose_rows_coincide():
    r = default_rng(0)
    odds = np.arange(1, 9) ** -2.5
    X = np.hstack([np.eye(8)[r.choice(8, 4000, p=odds / odds.sum())] for _ in range(4)])
    score = X @ r.normal(size=32) + 0.01 * r.normal(size=4000)
    y = np.digitize(score, np.quantile(score, [0.1, 0.3, 0.9]))
    models = (m.fit(X[:2000], y[:2000]) for m in (ours(), logistic()))
    own, peer = (log_loss(m, X[2000:], y[2000:]) for m in models)
    assert own < peer + 0.02


def test_the_main_coefficient_hardly_depends_on_the_seed():
    r = default_rng(0)
    X = r.normal(size=(30_000, 8))
    y = r.random(30_000) < expit(0.8 * X[:, 0] + 0.3 * np.tanh(2 * X[:, 1]) - 0.5)
    found = [ours(seed).fit(X, y).coef_[0, 0] for seed in range(8)]
    assert max(found) < 1.1 * min(found)
    assert np.mean(found) == pytest.approx(0.8, abs=0.04)


def texts(n_groups):
    """Three topics, with one empty text in each group, and a fifth of the labels redrawn."""
    r = default_rng(0)
    words = np.exp(0.5 * r.normal(size=(3, 3000))) / np.arange(5, 3005)
    truth = r.integers(3, size=4000)
    counts = r.multinomial(40, (words / words.sum(axis=1, keepdims=True))[truth])
    counts[:n_groups] = 0
    X = TfidfTransformer().fit_transform(counts)
    y = np.where(r.random(4000) < 0.2, r.integers(3, size=4000), truth)
    return X, y, truth, np.arange(2500) % n_groups


@pytest.mark.parametrize("n_groups", [2, 3, 20])
def test_groups_are_held_out_however_few_and_whatever_row_they_share(n_groups):
    X, y, truth, groups = texts(n_groups)
    model = ours().fit(X[:2500], y[:2500], groups=groups)
    assert model.search_.held_out
    assert model.search_.error.min() > 0.13  # So many labels are wrong.
    plain = ours().fit(X[:2500], y[:2500])
    assert model.score(X[2500:], truth[2500:]) > plain.score(X[2500:], truth[2500:]) - 0.02
    suspects = hs.find_label_errors(X[:2500], y[:2500], 0, groups=groups).suspects
    assert np.sum((y != truth)[suspects]) > 0.5 * np.sum((y != truth)[:2500])


@pytest.mark.parametrize("n_groups", [2, 5])
def test_few_groups_beyond_the_sample_stay_on_one_side(n_groups):
    r = default_rng(0)
    rows = r.permutation(np.repeat(np.arange(1200), 48))
    X = r.normal(size=(1200, 300)).astype(np.float32)[rows]
    X += 0.01 * r.random(X.shape, np.float32)
    model = ours().fit(X, r.integers(2, size=1200)[rows], groups=rows % n_groups)
    assert model.search_.held_out
    assert model.search_.error.min() > 0.42  # The labels are coin tosses.


def test_groups_that_cannot_be_held_out_draw_a_warning():
    X, y, truth, _ = texts(1)
    with pytest.warns(UserWarning, match="No group could be held out"):
        model = ours().fit(X[:2500], y[:2500], groups=np.zeros(2500))
    assert not model.search_.held_out
    assert model.score(X[2500:], truth[2500:]) > 0.85


def overlapping(n_classes):
    r = default_rng(0)
    X = r.normal(size=(5000, 10))
    return X, (2 * X[:, :n_classes] + r.gumbel(size=(5000, n_classes))).argmax(axis=1)


def assert_level_with_logistic(model, X, y):
    peer = logistic().fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > peer.score(X[2000:], y[2000:]) - 0.02
    assert log_loss(model, X[2000:], y[2000:]) < log_loss(peer, X[2000:], y[2000:]) + 0.05


@pytest.mark.filterwarnings("ignore:No group could be held out")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("others", [5, 20, 150, 250, 500])
@pytest.mark.parametrize("are_small", [False, True])
def test_one_group_holds_most_rows(are_small, others, seed):
    X, y = overlapping(4)
    groups = np.minimum(np.arange(2000), others) if are_small else np.arange(2000) < others
    assert_level_with_logistic(ours(seed).fit(X[:2000], y[:2000], groups=groups), X, y)


def test_a_large_class_in_one_group():
    X, y = overlapping(3)
    groups = np.where(y[:2000] == 0, 99, np.arange(2000) % 5)
    with pytest.warns(UserWarning, match="No group could be held out"):
        assert_level_with_logistic(ours().fit(X[:2000], y[:2000], groups=groups), X, y)


def test_a_large_class_of_blank_rows():
    X, y = overlapping(3)
    X = np.where(y[:, None] == 0, 0, X + 1)
    assert_level_with_logistic(ours().fit(X[:2000], y[:2000]), X, y)


def test_a_class_of_one_row_draws_a_warning_only_if_nothing_else_can_judge():
    X = default_rng(0).normal(size=(300, 2))
    y = np.where(np.arange(300) == 0, 2, X[:, 0] > 0)
    model = ours().fit(X, y)
    assert model.search_.held_out
    assert model.predict_proba(X)[:, 2].mean() < 3 / 300
    with pytest.warns(UserWarning, match="No rows could be held out"):
        ours().fit(X, y == 2)


def test_a_slice_of_the_sweep():
    table = pytest.importorskip("bench.accuracy.sweep").sweep(range(5000, 5080), most_rows=5000)
    assert table.behind.mean() <= 0.05
    assert table.lead.min() > -6
    assert table.loss.max() < 0.25
    assert table.lead.mean() > 0


def leads(X, t, y, n, seeds):
    """Our accuracy on the true labels after row n, less the peer's, for each of our seeds."""
    peer = logistic().fit(X[:n], y[:n]).score(X[n:], t[n:])
    models = (ours(seed).fit(X[:n], y[:n]) for seed in seeds)
    return np.array([model.score(X[n:], t[n:]) - peer for model in models])


@pytest.mark.parametrize("share", [0.02, 0.1, 0.25])
def test_one_category_of_two_levels_gives_the_same_model_for_every_seed(share):
    y = default_rng(0).random(6000) < share
    X = np.c_[y, ~y] * 1.0
    for seed in range(40):
        assert log_loss(ours(seed).fit(X, y), X, y) < 0.02


@pytest.mark.parametrize("classes", [3, 5])
@pytest.mark.parametrize("seed", range(3))
def test_the_final_model_is_as_good_as_the_copies_that_were_judged(classes, seed):
    r = default_rng(seed)
    X = np.exp(1.3 * r.normal(size=(4500, 1)))
    t = np.digitize(X[:, 0], np.quantile(X, np.arange(1, classes) / classes))
    y = np.where(r.random(4500) < 0.2, r.permutation(t), t)
    assert leads(X, t, y, 500, range(20)).min() > 0


def test_grades_on_many_columns_get_a_weak_enough_penalty():
    r = default_rng(0)
    X = r.normal(size=(6000, 300))
    score = X @ r.normal(size=300)
    y = np.digitize(score, np.quantile(score, np.arange(1, 10) / 10))
    assert leads(X, y, y, 2000, range(2)).min() > -0.02


def test_a_regression_that_starts_slowly_on_long_rows_goes_on():
    r = default_rng(0)
    X = np.exp(1.3 * r.normal(size=(6000, 37))) * (r.random((6000, 37)) < 0.3)
    y = (np.log1p(50 * X) @ r.normal(size=(37, 80))).argmax(axis=1)
    assert leads(X, y, y, 2000, range(2)).min() > -0.02


@pytest.mark.parametrize("seed", range(3))
def test_far_flips_are_not_taken_for_the_true_boundary(seed):
    """Where classes overlap much, the flipped rows are the purest halfspace in the table."""
    r = default_rng(seed)
    X = r.normal(size=(12000, 6))
    truth = 1 * (r.random(12000) < expit(0.7 * X[:, 0] - 1.7))
    y = hs.noise.flip_labels(X[:6000], truth[:6000], "far", 0.1)
    own, peer = (m.fit(X[:6000], y).score(X[6000:], truth[6000:]) for m in (ours(), logistic()))
    assert own > peer - 0.02  # A fit that follows the flips is 0.08 behind.


@pytest.mark.parametrize("rate", [0.1, 0.2])
def test_a_rare_class_under_random_flips_is_not_taken_for_far_flips(rate):
    def accuracy(seed):
        r = default_rng(seed)
        X = r.normal(size=(5000, 5))
        truth = X[:, 0] > 1.3
        return ours().fit(X, truth ^ (r.random(5000) < rate)).score(X, truth)

    assert np.mean([accuracy(seed) for seed in range(20, 30)]) > 0.98


def test_confusions_among_many_classes_are_not_taken_for_far_flips():
    """Eight bands of one score, whose neighbours a noise matrix can confuse in many ways."""
    sweep = pytest.importorskip("bench.accuracy.sweep")
    lead, _ = sweep.compare(sweep.draw_task(10429))
    assert lead > -sweep.POINTS  # A fit that doubts its noisy blend here is 5.7 points behind.


@pytest.mark.parametrize("seed", [15, 18, 26])
def test_a_few_rows_that_recur_very_often(seed):
    r = default_rng(seed)
    picks = r.zipf(1.5, 4000) % 3000
    rows = r.normal(size=(3000, 20))
    chances = expit(rows @ r.normal(size=20))
    X, y = rows[picks], (r.random(3000) < chances)[picks]
    own, peer = (m.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) for m in (ours(), logistic()))
    assert own > peer - 0.04


def test_categories_beside_sparse_amounts_in_large_units():
    def lead(seed):
        r = default_rng(seed)
        levels = r.integers(50, size=3300)
        amounts = (r.random((3300, 60)) < 0.1) * r.lognormal(5, 0.5, (3300, 60))
        X = np.c_[np.eye(50)[levels], amounts]
        y = r.random(3300) < expit(3 * r.normal(size=50)[levels])
        own, peer = (m.fit(X[:300], y[:300]).score(X[300:], y[300:]) for m in (ours(), logistic()))
        return own - peer

    assert np.mean([lead(seed) for seed in range(20, 30)]) > -0.02


def test_ordered_grades_with_few_rows_for_each_weight():
    """The regression needs several passes here before its held-out loss begins to fall."""
    r = default_rng(0)
    X = r.normal(size=(8000, 300))
    score = X @ r.normal(size=300)
    y = np.digitize(score, np.quantile(score, np.linspace(0, 1, 11)[1:-1]))
    rows = r.integers(6000, size=6000)
    own, peer = (m.fit(X[rows], y[rows]).score(X[6000:], y[6000:]) for m in (ours(), logistic()))
    assert own > peer - 0.04  # With two passes it is 0.24 behind.


@pytest.mark.parametrize(
    ("n", "d", "gap", "n_classes"),
    [(10_000, 500, 0.1, 2), (10_000, 500, 0.1, 5), (3000, 100, 0.02, 2), (12_000, 1400, 0.2, 2)],
)
def test_a_signal_in_the_difference_of_two_correlated_columns(n, d, gap, n_classes):
    r = default_rng(0)
    X = r.normal(size=(n + 2000, d)).astype(np.float32)
    change = r.normal(size=n + 2000)
    X[:, 1] = X[:, 0] + gap * change
    score = change + 0.2 * r.normal(size=n + 2000)
    y = np.digitize(score, np.quantile(score, np.linspace(0, 1, n_classes + 1)[1:-1]))
    own, peer = (m.fit(X[:n], y[:n]).score(X[n:], y[n:]) for m in (ours(), logistic()))
    assert own > peer - 0.02


def test_one_row_without_copies_does_not_hide_that_a_class_is_oversampled():
    r = default_rng(0)
    rare = r.normal(size=(11, 100)) + 0.3
    X = np.r_[r.normal(size=(3000, 100)), np.repeat(rare[:10], 300, axis=0), rare[10:]]
    y = np.arange(len(X)) >= 3000
    truth = np.arange(2000) % 2 == 1
    fresh = r.normal(size=(2000, 100)) + 0.3 * truth[:, None]
    own, peer = (log_loss(m.fit(X, y), fresh, truth) for m in (ours(), logistic()))
    assert own < peer


def test_a_weak_direction_under_random_flips():
    r = default_rng(0)
    X = r.normal(size=(22_000, 500)).astype(np.float32)
    change = r.normal(size=22_000)
    X[:, 1] = X[:, 0] + 0.1 * change
    truth = change > 0
    y = truth ^ (r.random(22_000) < 0.2)
    assert ours().fit(X[2000:], y[2000:]).score(X[:2000], truth[:2000]) > 0.88


def test_a_weak_direction_that_splits_one_of_several_easy_classes():
    r = default_rng(0)
    y = r.integers(4, size=12_000)
    X = r.normal(size=(12_000, 200))
    X[:, 2:6] += 8 * np.eye(4)[y]
    change = r.normal(size=12_000)
    X[:, 1] = X[:, 0] + 0.1 * change
    y[(y == 0) & (change > 0)] = 4
    assert ours().fit(X[2000:], y[2000:]).score(X[:2000], y[:2000]) > 0.96


def test_three_common_rows_among_many_single_ones_are_no_oversampling():
    def lead(seed):
        r = default_rng(seed)
        X = r.normal(size=(6000, 5))
        y = r.random(6000) < expit(X @ r.normal(size=5))
        is_common = r.random(6000) < 0.7
        X[is_common] = r.normal(size=(3, 5))[r.integers(3, size=is_common.sum())]
        y[is_common] = False
        own, peer = (
            m.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) for m in (ours(), logistic())
        )
        return own - peer

    assert min(map(lead, range(6))) > -0.01


@pytest.mark.parametrize(("n", "d"), [(1500, 600), (1800, 600), (3500, 1400)])
def test_a_weak_direction_with_too_few_rows_for_the_folds(n, d):
    """Two thirds of these rows are nearly separable by the idle columns alone."""
    r = default_rng(0)
    X = r.normal(size=(n + 2000, d)).astype(np.float32)
    change = r.normal(size=n + 2000)
    X[:, 1] = X[:, 0] + 0.2 * change
    y = change > 0
    model = ours().fit(X[:n], y[:n])
    assert model.score(X[n:], y[n:]) > logistic().fit(X[:n], y[:n]).score(X[n:], y[n:])
    assert "pruned" in model.search_.loss
    assert model.search_.loss[model.search_.share.argmax()] in ("pruned", "lifted")


def test_a_faint_signal_is_not_given_up_for_the_larger_class():
    leads = []
    for seed in range(40):
        r = default_rng(seed)
        X = r.normal(size=(4300, 150))
        y = r.random(4300) < expit(X @ r.normal(0, 0.07, 150))
        own, peer = (m.fit(X[:300], y[:300]).score(X[300:], y[300:]) for m in (ours(), logistic()))
        leads.append(own - peer)
    assert min(leads) > -0.035


@pytest.mark.parametrize("d", [1, 50])
def test_labels_without_a_signal_cost_a_few_nats(d):
    excess = []
    for seed in range(20):
        r = default_rng(seed)
        X = r.normal(size=(5200, d))
        y = r.random(5200) < 0.5
        excess.append(log_loss(ours().fit(X[:200], y[:200]), X[200:], y[200:]) - np.log(2))
    assert 200 * np.mean(excess) < min(d + 1, 5)


def difference_among(n, d):
    r = default_rng(2)
    X = r.normal(size=(n + 3000, d))
    change = r.normal(size=n + 3000)
    X[:, 1] = X[:, 0] + 0.2 * change
    return X, change > 0


def test_constant_columns_do_not_hide_the_weights_that_stand_out():
    X, y = difference_among(300, 100)
    X = np.c_[X, np.zeros((len(X), 110))]
    own, peer = (m.fit(X[:300], y[:300]).score(X[300:], y[300:]) for m in (ours(), logistic()))
    assert own > peer


@pytest.mark.parametrize("offset", [3, 10, 100, 1e4, 1e7])
def test_columns_far_from_zero_without_an_intercept(offset):
    X, y = difference_among(500, 100)
    model = ours().set_params(fit_intercept=False).fit(X[:500] + offset, y[:500])
    peer = logistic().fit(X[:500], y[:500])
    assert model.score(X[500:] + offset, y[500:]) > peer.score(X[500:], y[500:]) - 0.02


@pytest.mark.parametrize("rank", [1, 3, 40])
def test_wide_rows_of_low_rank(rank):
    r = default_rng(0)
    Z = r.normal(size=(1100, rank))
    X = Z @ r.normal(size=(rank, 300))
    y = Z[:, 0] > 0
    own, peer = (m.fit(X[:100], y[:100]).score(X[100:], y[100:]) for m in (ours(), logistic()))
    assert own > peer - 0.03


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "factor"), [(120, 40, 1), (1500, 600, 0), (2750, 1100, 0.3)]
)
def test_a_weak_direction_through_all_columns_with_few_rows(n_rows, n_columns, factor):
    r = default_rng(0)
    X = r.normal(size=(n_rows + 2000, n_columns))
    X += factor * r.normal(size=(len(X), 1))
    direction = np.resize([1, -1], n_columns) / np.sqrt(n_columns)
    y = X @ direction > 0
    X -= 0.9 * np.outer(X @ direction, direction)
    own, peer = (
        m.fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:]) for m in (ours(), logistic())
    )
    assert own > peer + 0.03
