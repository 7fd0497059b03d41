"""The classifier beside logistic regression on ordinary inputs, and its estimate of the noise."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import halfspaces as hs
from conftest import blobs, fit, halfspace
from halfspaces.noise import flip_labels

pytestmark = pytest.mark.filterwarnings("ignore:The fit is a constant classifier")


@pytest.fixture
def r():
    return np.random.default_rng(0)


def draw(chances, r):
    return (r.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def test_an_imbalanced_table_with_skewed_columns():
    X, y = pytest.importorskip("bench.accuracy.ordinary").two_class_table("kc1")
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    ours, theirs = (
        cross_val_predict(model, X, y, method="predict_proba")[:, 1]
        for model in (hs.HalfspaceClassifier(random_state=0), peer)
    )
    assert roc_auc_score(y, ours) > roc_auc_score(y, theirs) - 0.005
    assert log_loss(y, ours) < log_loss(y, theirs) + 0.005


def test_the_recall_of_a_rare_class(r):
    X = r.normal(size=(22000, 50))
    y = X.sum(1) > 9
    assert recall_score(y[2000:], fit(X[:2000], y[:2000]).predict(X[2000:])) > 0.88


@pytest.mark.parametrize("by", ["class", "row"])
def test_weights_minimise_the_weighted_error(by, r):
    X = r.normal(size=(33000, 10))
    y = X.sum(1) + 0.5 * r.normal(size=33000) > 0
    weights = np.where(y, 5, 1)
    given = {"class_weight": {0: 1, 1: 5}} if by == "class" else {"sample_weight": weights[:3000]}
    model = fit(X[:3000], y[:3000], **given)
    peer = LogisticRegression().fit(X[:3000], y[:3000], weights[:3000])
    assert 1 - model.score(X[3000:], y[3000:], weights[3000:]) < 0.034
    assert np.abs(model.predict_proba(X) - peer.predict_proba(X)).mean() < 0.015


@pytest.mark.parametrize("form", ["counts", "shares", "rows"])
def test_a_table_of_counts(form):
    X, y, hits = np.tile(np.eye(4), (2, 1)), np.repeat([1, 0], 4), np.array([100, 250, 500, 1500])
    counts = np.r_[hits, 5000 - hits]
    if form == "rows":
        model = fit(np.repeat(X, counts, axis=0), np.repeat(y, counts))
    else:
        model = fit(X, y, counts / (1 if form == "counts" else counts.sum()))
    assert_allclose(model.predict_proba(np.eye(4))[:, 1], hits / 5000, atol=0.005)


@pytest.mark.parametrize("copies", [1, 2])
def test_a_table_of_counts_with_three_classes_and_empty_cells(copies, r):
    counts = r.integers(100, 2000, (6, 3)) * (np.arange(18).reshape(6, 3) % 7 > 0)
    X, y = np.repeat(np.eye(6), 3, axis=0), np.tile(range(3), 6)
    model = fit(np.tile(X, (copies, 1)), np.tile(y, copies), np.tile(counts.ravel(), copies))
    assert_allclose(model.predict_proba(np.eye(6)), counts / counts.sum(1)[:, None], atol=0.02)


def test_constant_features_give_the_class_frequencies():
    y = np.arange(400) < 40
    assert_allclose(fit(np.ones((400, 3)), y).predict_proba([[1, 1, 1]]), [[0.9, 0.1]], atol=0.01)
    assert_allclose(fit(np.zeros((400, 3)), y, fit_intercept=False).predict_proba([[0] * 3]), 0.5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_a_curved_boundary_is_not_taken_for_noise(n_classes, seed):
    X, y = make_classification(
        16_000, n_informative=8, n_classes=n_classes, flip_y=0, random_state=0
    )
    train = X[:10_000], y[:10_000]
    models = fit(*train, seed=seed), LogisticRegression().fit(*train)
    ours, theirs = (log_loss(y[10_000:], model.predict_proba(X[10_000:])) for model in models)
    assert ours < theirs + 0.025


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_one_category_with_many_levels(form, r):
    levels, chances = r.integers(150, size=3000), r.uniform(0.05, 0.95, 150)
    model = fit(form(np.eye(150)[levels]), r.random(3000) < chances[levels])
    assert np.abs(model.predict_proba(np.eye(150))[:, 1] - chances).mean() < 0.09


def test_the_mean_probability_of_a_rare_class(r):
    y = np.arange(5000) < 250
    X = r.normal(size=(5000, 20))
    X[:, 0] += 0.7 * y
    assert fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(0.05, abs=0.003)


def test_text_gives_the_same_model_dense_or_sparse(r):
    p = np.exp(0.35 * r.normal(size=(2, 2000))) / np.arange(5, 2005)
    y = np.arange(2600) % 2
    X = TfidfTransformer().fit_transform(r.multinomial(40, (p / p.sum(1, keepdims=True))[y]))
    sparse, dense = fit(X[:600], y[:600]), fit(X[:600].toarray(), y[:600])
    assert_array_equal(dense.coef_, sparse.coef_)
    assert sparse.score(X[600:], y[600:]) > 0.89


def test_many_classes_of_correlated_embeddings(r):
    shares = np.arange(1, 151) ** -0.7
    y = r.choice(150, 25_000, p=shares / shares.sum())
    means = r.normal(0, 0.15, (150, 384)) + r.normal(0, 0.15, (10, 384))[r.integers(10, size=150)]
    X = (means[y] + r.normal(size=(len(y), 384))) * np.arange(1, 385) ** -0.5
    X = (X @ np.linalg.qr(r.normal(size=(384, 384)))[0]).astype(np.float32)
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage=0.01).fit(X[:20_000], y[:20_000])
    ours = fit(X[:20_000], y[:20_000]).score(X[20_000:], y[20_000:])
    assert ours > peer.score(X[20_000:], y[20_000:]) - 0.01


@pytest.mark.parametrize(("copies", "times"), [("exact", 10), ("exact", 50), ("grouped", 10)])
def test_repeated_rows_do_not_flatter_the_model(copies, times, r):
    rows, losses = np.repeat(np.arange(100), times), []
    for _ in range(4):
        X = r.normal(size=(3100, 100))
        y = X[:, :10].sum(axis=1) + r.normal(size=3100) > 0
        train, groups = X[rows], None
        if copies == "grouped":
            train, groups = train + 0.01 * r.normal(size=train.shape), [f"id {i}" for i in rows]
        models = fit(X[:100], y[:100]), fit(train, y[rows], groups=groups)
        losses.append([log_loss(y[100:], model.predict_proba(X[100:])) for model in models])
    once, repeated = np.mean(losses, axis=0)
    assert repeated < once + 0.02


@pytest.mark.parametrize("by", ["hash", "groups"])
def test_copies_stay_together_beyond_the_sample(by, r):
    rows = r.permutation(np.repeat(np.arange(1200), 48))  # More values than a fit copies.
    X, y = r.normal(size=(1200, 300)).astype(np.float32)[rows], r.integers(2, size=1200)[rows]
    model = fit(X, y) if by == "hash" else fit(X + 0.01 * r.random(X.shape), y, groups=rows)
    assert model.search_.error.min() > 0.42  # The labels are coin tosses.


def test_groups_are_routed_and_checked():
    X, y = blobs(200, 4, 2)
    groups = np.arange(200) // 5
    with config_context(enable_metadata_routing=True):
        model = hs.HalfspaceClassifier(random_state=0).set_fit_request(groups=True)
        found = cross_validate(model, X, y, cv=GroupKFold(2), params={"groups": groups})
    assert found["test_score"].min() > 0.95
    with pytest.warns(UserWarning, match="No group could be held out"):
        assert fit(X, y, groups=y).score(X, y) > 0.97
    with pytest.raises(ValueError, match="groups has length 199"):
        fit(X, y, groups=groups[1:])
    with pytest.raises(ValueError, match=r"groups has a missing value.* at row 3"):
        fit(X, y, groups=np.where(np.arange(200) == 3, np.nan, groups))


@pytest.mark.parametrize("seed", range(4))
def test_very_uneven_weights(seed):
    r = np.random.default_rng(seed)
    X = r.normal(size=(13_000, 10))
    y, weights = X.sum(axis=1) + 0.5 * r.normal(size=13_000) > 0, np.exp(4 * r.normal(size=3000))
    models = fit(X[:3000], y[:3000], weights), LogisticRegression().fit(X[:3000], y[:3000], weights)
    ours, theirs = (model.score(X[3000:], y[3000:]) for model in models)
    assert ours > theirs - 0.01


UNEVEN_NOISE = [
    [[1, 0], [0.3, 0.7]],
    [[0.9, 0.1], [0.3, 0.7]],
    [[0.75, 0.25], [0, 1]],
    [[0.7, 0.3, 0], [0, 0.9, 0.1], [0, 0, 1]],
]


def under_noise(matrix, r, **options):
    X = r.normal(size=(20_000, 5))
    truth = softmax(6 * X[:, : len(matrix)], axis=1)
    return X, truth, fit(X, draw(np.array(matrix)[draw(truth, r)], r), **options)


@pytest.mark.parametrize("matrix", UNEVEN_NOISE)
@pytest.mark.parametrize("class_weight", [None, {1: 3}])
def test_the_noise_matrix_and_the_true_classes_are_recovered(matrix, class_weight, r):
    X, truth, model = under_noise(matrix, r, class_weight=class_weight, noise_matrix="estimate")
    assert_allclose(model.noise_matrix_, matrix, atol=0.03)
    assert_allclose(model.noise_matrix_.sum(axis=1), 1)
    if class_weight is None:
        assert model.score(X, truth.argmax(axis=1)) > 0.98


@pytest.mark.parametrize("matrix", UNEVEN_NOISE)
def test_by_default_the_boundary_moves_as_far_as_the_labels_reward(matrix, r):
    X, truth, model = under_noise(matrix, r)
    assert_allclose(model.noise_matrix_, matrix, atol=0.03)
    labels = draw(np.array(matrix)[draw(truth, r)], r)
    peer = LogisticRegression().fit(X, labels)
    assert model.score(X, truth.argmax(axis=1)) > peer.score(X, truth.argmax(axis=1)) + 0.02


def test_clean_overlapping_classes_show_no_noise(r):
    X = r.normal(size=(8000, 5))
    model = fit(X, r.random(8000) < expit(2 * X[:, 0] - 1))
    assert_allclose(model.noise_matrix_, np.eye(2), atol=0.01)


def test_wrong_labels_within_tight_clusters_are_noise_if_stated():
    """No likelihood can tell them from the levels of a category, so it takes a matrix."""
    X, y = make_blobs(1000, 10, centers=3, random_state=0)
    model = fit(X, flip_labels(X, y, rate=0.1, seed=0), noise_matrix=0.85 * np.eye(3) + 0.05)
    assert model.predict_proba(X)[np.arange(1000), y].mean() > 0.98


def test_a_binary_column_that_predicts_imperfectly_is_not_noise(r):
    flag = r.random(3000) < 0.5
    X, y = np.c_[flag, r.normal(size=(3000, 4))], flag ^ (r.random(3000) < 0.15)
    assert fit(X, y).predict_proba(X)[flag, 1].mean() == pytest.approx(0.85, abs=0.03)


@pytest.mark.parametrize("kind", ["far", "leverage"])
def test_an_adversary_among_several_classes(kind, r):
    X = r.normal(size=(9000, 10))
    y = X[:, :3].argmax(axis=1)
    noisy = flip_labels(X[:4000], y[:4000], kind, 0.1, seed=0)
    assert fit(X[:4000], noisy).score(X[4000:], y[4000:]) > 0.985


@pytest.mark.parametrize("noise_matrix", [None, "estimate"])
def test_a_matrix_can_use_a_candidate_that_clean_labels_have_no_use_for(noise_matrix):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    noisy = flip_labels(X, y, "confused", 0.2, seed=0)
    assert fit(X, noisy, noise_matrix=noise_matrix).score(X_test, y_test) > 0.94


def test_random_flips_cost_little(r):
    X, y = halfspace(28_000, 32)
    noisy = flip_labels(X[:8000], y[:8000], rate=0.05, seed=0)
    models = [hs.HalfspaceClassifier(random_state=s, noise_matrix="estimate") for s in range(8)]
    assert np.mean([m.fit(X[:8000], noisy).score(X[8000:], y[8000:]) for m in models]) > 0.993
    # The default follows the noise only as far as held-out labels bear it out.
    peer = LogisticRegression().fit(X[:8000], noisy).score(X[8000:], y[8000:])
    assert 1 - fit(X[:8000], noisy).score(X[8000:], y[8000:]) < 0.75 * (1 - peer)


def test_the_noise_of_very_many_classes_is_one_number(r):
    y = np.arange(6000) % 300
    X = 4 * r.normal(size=(300, 16))[y] + r.normal(size=(6000, 16))
    model = fit(X, flip_labels(X, y, rate=0.2, seed=0))
    assert model.score(X, y) > 0.97
    assert np.diag(model.noise_matrix_).mean() == pytest.approx(0.8, abs=0.04)
    assert max(np.size(value) for value in vars(model).values()) == model.coef_.size


def test_an_id_column_as_labels_draws_a_warning(r):
    with pytest.warns(UserWarning, match="most labels are unique"):
        fit(r.normal(size=(60, 3)), np.arange(60))


def test_a_model_too_large_for_memory_is_refused_at_once():
    n = 200_000
    X = sp.csr_array((np.ones(5 * n), np.arange(5 * n), 5 * np.arange(n + 1)))
    with pytest.raises(ValueError, match=r"50,000 classes × 1,000,000 columns needs about"):
        fit(X, np.arange(n) // 4)


@pytest.mark.parametrize("n_rows", [10, 20, 50])
def test_a_few_rows_do_not_make_it_certain(n_rows):
    rng, y, losses = np.random.default_rng(0), np.arange(1000) % 2, []
    for _ in range(20):
        X = 1.2 * y[:, None] + rng.normal(size=(1000, 4))
        models = fit(X[:n_rows], y[:n_rows]), LogisticRegression().fit(X[:n_rows], y[:n_rows])
        losses.append([log_loss(y[n_rows:], m.predict_proba(X[n_rows:])) for m in models])
    ours, logistic = np.mean(losses, axis=0)
    assert ours < logistic + 0.08


@pytest.mark.parametrize("skew", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_an_effect_that_levels_off_in_skewed_columns_is_not_taken_for_noise(skew, seed):
    rng = np.random.default_rng(seed)
    logs = skew * rng.normal(size=(8000, 10))
    X, y = np.exp(logs), rng.random(8000) < expit(logs @ rng.normal(size=10) / 10**0.5)
    models = fit(X[:2000], y[:2000]), LogisticRegression(max_iter=1000).fit(X[:2000], y[:2000])
    ours, logistic = (log_loss(y[2000:], m.predict_proba(X[2000:])) for m in models)
    assert ours < logistic + 0.05


def test_text_whose_rare_words_say_no_more_than_its_common_ones():
    rng = np.random.default_rng(0)
    shares = np.exp(0.5 * rng.normal(size=(20, 3000))) / np.arange(3, 3003)
    y, lengths = np.arange(6000) % 20, rng.lognormal(3.3, 1, 6000).astype(int) + 1
    counts = rng.multinomial(lengths, (shares / shares.sum(axis=1, keepdims=True))[y])
    X = TfidfTransformer().fit_transform(counts)
    models = fit(X[:3000], y[:3000]), LogisticRegression().fit(X[:3000], y[:3000])
    ours, logistic = (m.score(X[3000:], y[3000:]) for m in models)
    assert ours > logistic - 0.015


def test_a_handful_of_rare_rows_in_a_corner_do_not_make_the_others_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(22000, 2))
    y = (X.sum(axis=1) > 1.9) | (rng.random(22000) < 0.015)
    models = fit(X[:2000], y[:2000]), LogisticRegression().fit(X[:2000], y[:2000])
    ours, logistic = (log_loss(y[2000:], m.predict_proba(X[2000:])) for m in models)
    assert ours < logistic + 0.05
