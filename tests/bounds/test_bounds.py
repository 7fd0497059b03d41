"""The risk bounds, and certificates of fitted models."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy import stats
from sklearn import preprocessing as pre
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from halfspaces import bounds
from halfspaces.bounds import certify
from halfspaces.svm import SoftMarginSVM
from reference import noisy_rows

X, y = noisy_rows(400, 4)
HOLDOUT = X[300:], y[300:]
X, y = X[:300], y[:300]
MODEL = LogisticRegression().fit(X, y)
W = MODEL.coef_[0]


def values(certificate):
    return {name: bound.value for name, bound in certificate.bounds.items()}


def clusters(n, d, rng, spread=0.3, flips=0.0):
    """x = +-e1 + noise, whose risk has a closed form."""
    labels = rng.choice([-1, 1], n)
    data = spread * rng.standard_normal((n, d))
    data[:, 0] += labels
    return data, np.where(rng.random(n) < flips, -labels, labels)


def test_worked_values():
    sample, margin = {"n": 10_000, "delta": 0.05}, {"radius": 1, "gamma": 0.2}
    found = [
        bounds.vc_bound(0.05, vc_dim=11, **sample),
        bounds.realizable_vc_bound(vc_dim=11, **sample),
        bounds.margin_bound(0.05, **margin, **sample),
        bounds.uniform_margin_bound(0.05, gamma_max=1, **margin, **sample),
    ]
    assert found == pytest.approx([0.193339, 0.028061, 0.190743, 0.264846], abs=5e-7)


@pytest.mark.parametrize("k", [0, 1, 5, 40])
def test_uniform_bound_steps_exactly_at_its_widths(k):
    def fixed(k):
        share = 0.05 / (k + 1) / (k + 2)
        return bounds.margin_bound(0, n=100, radius=1, gamma=0.3 / 2**k, delta=share)

    for gamma, place in [(0.3 / 2**k, k), (np.nextafter(0.3 / 2**k, 0), k + 1)]:
        found = bounds.uniform_margin_bound(0, n=100, radius=1, gamma=gamma, gamma_max=0.3)
        assert found == pytest.approx(fixed(place))


@pytest.mark.parametrize("vc_dim", [100, 250, 540, 10**6])
def test_more_dimensions_than_rows_is_vacuous(vc_dim):
    assert bounds.vc_bound(0, n=100, vc_dim=vc_dim) > 1
    assert bounds.realizable_vc_bound(n=100, vc_dim=vc_dim) > 1


@pytest.mark.parametrize("factor", [1e-200, 1, 1e200])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_rademacher_against_every_sign_vector(container, factor):
    signs = np.array(list(itertools.product([-1, 1], repeat=10)))
    lengths = np.linalg.norm(signs @ X[:10], axis=1) / 10
    data = container(X[:10] * factor)
    estimate = bounds.rademacher_estimate(data, n_draws=3000, seed=0)
    assert estimate.standard_error / factor == pytest.approx(lengths.std() / 3000**0.5, rel=0.1)
    assert abs(estimate.value - factor * lengths.mean()) < 4 * estimate.standard_error
    assert bounds.rademacher_bound(data) / factor == pytest.approx(np.mean(lengths**2) ** 0.5)
    assert estimate == bounds.rademacher_estimate(data, n_draws=3000, seed=0)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("c", [1, 0.25])
def test_terms_with_an_intercept(container, c):
    model = LogisticRegression().fit(X + 2, y)
    options = {"holdout": HOLDOUT, "gamma": 0.3, "gamma_max": 4, "intercept_scale": c}
    found = certify(model, container(X + 2), y, delta=0.1, **options)
    rows, w = np.c_[X + 2, np.full(300, c)], np.r_[model.coef_[0], model.intercept_ / c]
    margins = y * (rows @ w) / np.linalg.norm(w)
    common = {"n": 300, "delta": 0.1 / 5, "radius": np.sqrt((rows**2).sum() / 300)}

    def ramp(gamma):
        return np.clip(1 - margins / gamma, 0, 1).mean()

    mistakes = int((model.predict(HOLDOUT[0]) != HOLDOUT[1]).sum())
    expected = {
        "vc": bounds.vc_bound(1 - model.score(X + 2, y), n=300, vc_dim=5, delta=0.02),
        "margin": bounds.margin_bound(ramp(0.3), gamma=0.3, **common),
        "uniform_margin": min(
            bounds.uniform_margin_bound(ramp(gamma), gamma=gamma, gamma_max=4, **common)
            for gamma in 4 / 2.0 ** np.arange(20)
        ),
        "holdout": stats.binomtest(mistakes, 100, alternative="less").proportion_ci(0.98).high,
    }
    assert values(found) == pytest.approx(expected)
    assert found.risk == pytest.approx(min(expected.values()))
    assert list(found.skipped) == ["realizable_vc"]


@pytest.mark.parametrize(("factor", "place"), [(1, 0), (1 / 8, 5), (8, 6)])
def test_default_widths_are_a_list_fixed_beforehand(factor, place):
    data, labels = np.tile([[factor], [-factor]], (500, 1)), np.tile([1, -1], 500)
    bound = certify([1], data, labels, delta=0.03).bounds["uniform_margin"]
    share = 0.01 / (place + 1) / (place + 2)
    assert bound.gamma == factor
    assert bound.value == pytest.approx(
        bounds.margin_bound(0, n=1000, radius=1, gamma=1, delta=share)
    )


def test_only_the_form_of_a_model_rules_out_an_intercept():
    plain = RidgeClassifier(fit_intercept=False).fit(X, y)
    searched = GridSearchCV(RidgeClassifier(), {"fit_intercept": [False]}, cv=2).fit(X, y)
    centred = make_pipeline(pre.StandardScaler(), RidgeClassifier(fit_intercept=False)).fit(X, y)
    found = [certify(model, X, y) for model in (plain, W, searched, centred)]
    found.append(certify(W, X, y, intercept=0.0))
    assert [certificate.bounds["vc"].vc_dim for certificate in found] == [4, 4, 5, 5, 5]


def test_a_tie_counts_as_a_mistake():
    found = certify(np.zeros(4), X, np.ones(300))
    assert found.bounds["vc"].empirical == 1
    assert found.vacuous and found.risk == 1
    assert repr(found).startswith("Vacuous")


def test_a_models_own_margin_is_not_a_fixed_gamma():
    model = SoftMarginSVM().fit(X, y)
    assert "depends on the rows" in certify(model, X, y, gamma=model.margin_).skipped["margin"]


@pytest.mark.parametrize(
    "steps",
    [
        [pre.StandardScaler()],
        [pre.StandardScaler(with_mean=False)],
        [pre.RobustScaler(with_centering=False)],
        [pre.MinMaxScaler((-1, 2)), PCA(3, whiten=True)],
        [pre.RobustScaler(), SelectKBest(k=2)],
        [pre.MaxAbsScaler(), TruncatedSVD(2), PCA()],
    ],
)
def test_affine_steps_are_folded_into_the_raw_space(steps):
    data = X * [1, 2, 3, 4] + 1
    model = make_pipeline(*steps, LinearSVC()).fit(data, y)
    b = model.decision_function(np.zeros((1, 4)))[0]
    w = model.decision_function(np.eye(4)) - b
    assert values(certify(model, data, y)) == pytest.approx(
        values(certify(w, data, y, intercept=b))
    )


@pytest.mark.parametrize(
    "steps",
    [
        [pre.QuantileTransformer(n_quantiles=10)],
        [pre.MinMaxScaler(clip=True)],
        [pre.StandardScaler(), pre.Normalizer()],
    ],
)
def test_other_fitted_steps_leave_only_the_holdout(steps):
    model = make_pipeline(*steps, LogisticRegression()).fit(X, y)
    alone = certify(model, X, y)
    assert alone.vacuous and not alone.bounds
    assert type(steps[0]).__name__ in repr(alone)
    held = certify(model, X, y, holdout=HOLDOUT)
    assert list(held.bounds) == ["holdout"] and held.tightest.delta == 0.05
    promised = certify(model, X, y, fixed_preprocessing=True)
    assert values(promised) == values(certify(model[-1], model[:-1].transform(X), y))


def test_stateless_steps_count_unless_a_search_chose_them():
    model = make_pipeline(pre.PolynomialFeatures(), pre.StandardScaler(), RidgeClassifier())
    assert certify(model.fit(X, y), X, y).bounds["vc"].vc_dim == 16
    search = GridSearchCV(model, {"polynomialfeatures__degree": [1, 2]}, cv=2).fit(X, y)
    assert not certify(search, X, y).bounds


@pytest.mark.parametrize(("step", "count"), [(HashingVectorizer(), 4), (TfidfVectorizer(), 1)])
def test_text(step, count):
    texts, labels = ["good fine", "bad poor"] * 5, ["yes", "no"] * 5
    model = make_pipeline(step, SVC(kernel="linear")).fit(texts, labels)
    assert len(certify(model, texts, labels, holdout=(texts[::-1], labels[::-1])).bounds) == count


def test_data_frames_through_a_pipeline():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = make_pipeline(pre.StandardScaler(), LogisticRegression()).fit(frame, y)
    assert certify(model, frame, y).bounds["vc"].empirical == pytest.approx(
        1 - model.score(frame, y)
    )
    with pytest.raises(ValueError, match="columns"):
        certify(model, frame[list("dcba")], y)


def test_a_model_with_another_rule_is_refused():
    class Cautious(LogisticRegression):
        def predict(self, X):
            return np.where(self.decision_function(X) > 1, 1.0, -1.0)

    with pytest.raises(ValueError, match="does not predict by the sign"):
        certify(Cautious().fit(X, y), X, y)


def test_the_margin_bound_is_useful_where_vc_is_vacuous():
    data, labels = clusters(1500, 1500, np.random.default_rng(0), spread=0.01)
    found = certify(labels @ data, data, labels)
    assert found.bounds["vc"].vacuous and found.bounds["realizable_vc"].vacuous
    assert found.tightest.name == "uniform_margin" and found.risk < 0.3
    assert "(vacuous)" in repr(found) and "as noisy as the sample's" in repr(found)


@pytest.mark.parametrize(("spread", "flips"), [(0.3, 0.1), (0.25, 0.0)])
def test_each_bound_covers_the_true_risk(spread, flips):
    rng, delta, runs = np.random.default_rng(0), 0.2, 150
    covered = {}
    for _ in range(runs):
        data, labels = clusters(1000, 5, rng, spread, flips)
        *w, b = np.linalg.lstsq(np.c_[data, np.ones(1000)], labels, rcond=None)[0]
        clean = stats.norm.sf((w[0] + np.array([b, -b])) / spread / np.linalg.norm(w)).mean()
        risk = flips + (1 - 2 * flips) * clean
        holdout = clusters(200, 5, rng, spread, flips)
        found = certify(w, data, labels, intercept=b, delta=delta, gamma=0.5, holdout=holdout)
        for name, value in {**values(found), "tightest": found.risk}.items():
            assert value < 1
            covered.setdefault(name, []).append(risk <= value)
    assert len(covered) == (5 if flips else 6)
    for name, hits in covered.items():
        assert np.mean(hits) >= 1 - delta, name


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.vc_bound(1.1, n=9, vc_dim=2), r"error must be in \[0, 1\]"),
        (lambda: bounds.vc_bound(0, n=0, vc_dim=2), "n must be at least 1"),
        (lambda: bounds.realizable_vc_bound(n=9, vc_dim=2, delta=0), r"delta must be in \(0, 1\)"),
        (lambda: bounds.margin_bound(0, n=9, radius=1, gamma=0), "gamma must be positive"),
        (lambda: bounds.margin_bound(0, n=9, radius=-1, gamma=1), "radius"),
        (lambda: bounds.uniform_margin_bound(0, n=9, radius=1, gamma=2), r"gamma .* \(0, 1\]"),
        (lambda: bounds.rademacher_estimate(X, n_draws=1), "n_draws"),
        (lambda: certify(MODEL, X, y, delta=1), "delta"),
        (lambda: certify(MODEL, X, y, gamma=np.nan), "gamma"),
        (lambda: certify(MODEL, X, y, intercept=1), "brings its own"),
        (lambda: certify(MODEL, X, 2 * y), "unseen class"),
        (lambda: certify(MODEL, X, y, holdout=(X.copy(), y)), "repeats the training rows"),
        (lambda: certify([W, W], X, y), "one hyperplane"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
