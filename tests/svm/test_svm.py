"""The exact separators."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.preprocessing import scale
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from halfspaces.svm import HardMarginSVM, NotSeparableError, SeparatorLP, SoftMarginSVM, SolverError
from reference import noisy_rows

X, y = noisy_rows(200, 5)
CLEAN = noisy_rows(200, 5, flips=0)[1]
SEPARATORS = [SeparatorLP, HardMarginSVM]
ALL = [*SEPARATORS, SoftMarginSVM]


def two_class(load, positive):
    data, target = load(return_X_y=True)
    return data[:600], np.where(np.isin(target[:600], positive), 1.0, -1.0)


CANCER = two_class(load_breast_cancer, [1])
DATA = {
    "random": (X, y),
    "separable": (X, CLEAN),
    "off-centre": (X + 100, y),
    "wide": noisy_rows(30, 100),
    "repeated rows": (np.sign(X[:, :3]), y),
    "rare class": (X, np.where(np.arange(200) < 5, 1.0, -1.0)),
    "iris": two_class(load_iris, [1]),
    "wine": two_class(load_wine, [1]),
    "digits": two_class(load_digits, [3, 8]),
    "cancer": (scale(CANCER[0]), CANCER[1]),
}


def objective(model, data, labels, C):
    w, b = np.ravel(model.coef_), np.ravel(model.intercept_)[0]
    return w @ w / 2 + np.sum(C * np.maximum(0, 1 - labels * (data @ w + b)))


def assert_optimal(model, data, labels, C):
    """The Karush-Kuhn-Tucker conditions."""
    alpha = np.zeros(len(labels))
    alpha[model.support_] = model.dual_coef_[0] * labels[model.support_]
    margins = labels * model.decision_function(data)
    size = np.abs(model.dual_coef_) @ np.abs(model.support_vectors_) + 1e-3
    assert (np.abs(model.coef_ - model.dual_coef_ @ model.support_vectors_) <= 1e-6 * size).all()
    assert abs(alpha @ labels) <= 1e-9 * alpha.sum()
    assert (alpha[model.support_] > 0).all() and (alpha <= C).all()
    assert (margins[alpha > 0] <= 1 + 1e-5).all()
    assert (margins[alpha < C * (1 - 1e-6)] >= 1 - 1e-5).all()
    assert np.allclose(model.slacks_, np.maximum(0, 1 - margins), atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("C", [0.01, 1, 30])
@pytest.mark.parametrize("name", DATA)
def test_soft_margin_is_optimal(name, C):
    data, labels = DATA[name]
    model = SoftMarginSVM(C).fit(data, labels)
    peer = SVC(kernel="linear", C=C, tol=1e-7, max_iter=300_000).fit(data, labels)
    ours = objective(model, data, labels, C)
    assert ours <= objective(peer, data, labels, C) * (1 + 1e-7)
    assert model.objective_ == pytest.approx(ours, rel=1e-7)
    assert_optimal(model, data, labels, C)


@pytest.mark.parametrize(
    ("points", "labels", "w", "b", "multipliers"),
    [
        ([[1], [5], [9]], [-1, 1, 1], [0.5], -1.5, {0: -1 / 8, 1: 1 / 8}),
        ([[0, 0], [2, 0], [0, 2], [3, 3]], [-1, 1, 1, 1], [1, 1], -1, {0: -1, 1: 0.5, 2: 0.5}),
        # The last row is on the margin, but does not hold it up.
        ([[0, 0], [2, 0], [2, 1]], [-1, 1, 1], [1, 0], -1, {0: -0.5, 1: 0.5}),
    ],
)
def test_hard_margin_on_paper(points, labels, w, b, multipliers):
    model = HardMarginSVM().fit(points, labels)
    assert np.allclose(np.r_[model.coef_[0], model.intercept_], [*w, b], rtol=0, atol=1e-10)
    assert model.margin_ == pytest.approx(1 / np.linalg.norm(w))
    assert model.objective_ == pytest.approx(np.dot(w, w) / 2)
    assert dict(zip(model.support_, model.dual_coef_[0], strict=True)) == pytest.approx(multipliers)


@pytest.mark.parametrize("data", [DATA["separable"], DATA["wide"], DATA["wine"], CANCER])
def test_hard_margin_is_optimal(data):
    model, any_separator = HardMarginSVM().fit(*data), SeparatorLP().fit(*data)
    assert_optimal(model, *data, np.inf)
    assert (data[1] * any_separator.decision_function(data[0])).min() == pytest.approx(1)
    assert 0 < any_separator.margin_ <= model.margin_


@pytest.mark.parametrize(("factor", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e7)])
def test_units_and_origin_do_not_matter(factor, shift):
    moved = factor * X + shift
    hard = HardMarginSVM().fit(moved, CLEAN)
    assert hard.margin_ / factor == pytest.approx(HardMarginSVM().fit(X, CLEAN).margin_, rel=1e-6)
    soft = SoftMarginSVM(factor**-2).fit(moved, y)
    assert np.allclose(soft.coef_ * factor, SoftMarginSVM().fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("shift", [0, 1e3, 1e5])
def test_a_huge_cost_gives_the_hard_margin(shift):
    soft, hard = SoftMarginSVM(1e20).fit(X + shift, CLEAN), HardMarginSVM().fit(X, CLEAN)
    assert objective(soft, X + shift, CLEAN, 1e20) == pytest.approx(hard.objective_)
    assert np.allclose(soft.coef_, hard.coef_)
    assert not soft.slacks_.any()


@pytest.mark.parametrize("estimator", SEPARATORS)
def test_a_thin_margin_and_an_outlier_are_still_separable(estimator):
    thin = np.array([[1e-7, 0], [1e-7, 1], [-1e-7, 0.5], [1, 0], [-1, 1]])
    assert estimator().fit(thin, thin[:, 0] > 0).margin_ <= 1.0001e-7
    far = X * np.where(np.arange(200) == 0, 1e12, 1)[:, None]
    assert estimator().fit(far, CLEAN).score(far, CLEAN) == 1


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("estimator", SEPARATORS)
def test_separability_agrees_with_the_plain_linear_program(estimator, fit_intercept):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(25):
        data, labels = rng.integers(-2, 3, (6, 3)), rng.permutation([-1, 1] * 3)
        signed = labels[:, None] * np.c_[data, np.full(6, fit_intercept)]
        separable = linprog(np.zeros(4), -signed, -np.ones(6), bounds=(None, None)).success
        outcomes.add(separable)
        model = estimator(fit_intercept=fit_intercept)
        if separable:
            assert model.fit(data, labels).score(data, labels) == 1
        else:
            with pytest.raises(NotSeparableError, match="SoftMarginSVM"):
                model.fit(data, labels)
    assert outcomes == {True, False}


@pytest.mark.parametrize("container", [sp.csr_array, sp.csc_matrix, sp.coo_array])
@pytest.mark.parametrize("estimator", ALL)
def test_sparse_equals_dense(estimator, container):
    data = np.c_[np.where(np.abs(X) > 1, X, 0), 3 * CLEAN + X[:, 0] / 2 + 50, np.zeros(200)]
    sparse = container(data)
    assert np.allclose(estimator().fit(sparse, CLEAN).coef_, estimator().fit(data, CLEAN).coef_)
    assert np.array_equal(sparse.toarray(), data)


def test_sparse_support_vectors():
    model = SoftMarginSVM().fit(sp.csr_array(X.clip(0)), y)
    assert np.array_equal(model.support_vectors_.toarray(), X.clip(0)[model.support_])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8, bool])
@pytest.mark.parametrize("estimator", ALL)
def test_any_dtype(estimator, dtype):
    data = np.c_[X > 0, CLEAN > 0]
    model = estimator().fit(data.astype(dtype), CLEAN)
    assert np.allclose(model.coef_, estimator().fit(data.astype(float), CLEAN).coef_)


def test_without_an_intercept():
    model = SoftMarginSVM(fit_intercept=False).fit(X + 1, y)
    peer = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-8, max_iter=10**6).fit(X + 1, y)
    assert model.intercept_ == 0
    assert np.allclose(model.coef_, peer.coef_, atol=1e-5)


def test_lam_and_weights():
    counts = np.random.default_rng(0).integers(0, 4, 200)
    weighted = SoftMarginSVM(lam=0.1).fit(X, y, counts)
    repeated = SoftMarginSVM(10 / counts.sum()).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert pytest.approx(repeated.C) == weighted.C_
    assert np.allclose(weighted.decision_function(X), repeated.decision_function(X))
    assert counts[weighted.support_].all()


def test_constant_features_give_the_majority_class():
    model = SoftMarginSVM().fit(np.ones((5, 2)), list("aabbb"))
    assert (model.margin_, model.objective_) == (np.inf, pytest.approx(4))
    assert model.predict([[0, 0]]) == ["b"]


@pytest.mark.parametrize("estimator", ALL)
def test_stopping_short_raises_and_keeps_the_model(estimator):
    model = estimator().fit(X[:, :2], X[:, 0] > 0).set_params(max_iter=1)
    before = pickle.dumps(model)
    with pytest.raises(SolverError, match=r"stopped short.*max_iter"):
        model.fit(X, CLEAN)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        *[(SoftMarginSVM(C), (X, y), "C must be positive") for C in (0, -1, np.inf, np.nan)],
        (SoftMarginSVM(1e200), (X, y), "C times"),
        (SoftMarginSVM(lam=0), (X, y), "lam must be positive"),
        (SoftMarginSVM(2, lam=1), (X, y), "not both"),
        (SoftMarginSVM(max_iter=0), (X, y), "max_iter"),
        (SoftMarginSVM(), (X, y, y > 0), "only one class"),
        (SoftMarginSVM(), (X * 1e200, y), "rescale X"),
        (HardMarginSVM(), (X, np.arange(200) % 3), "OneVsRestClassifier"),
        (SeparatorLP(), (X * np.nan, y), "NaN"),
    ],
)
def test_bad_input(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("estimator", ALL)
def test_scikit_learn_checks(estimator):
    """Many checks fit random labels, which a separator must refuse."""
    faulty = {}
    if sklearn.__version__.startswith("1.6."):
        reason = "the check makes two classes of y differently for the two fits that it compares"
        faulty = {
            f"check_sample_weight_equivalence_on_{f}_data": reason for f in ("dense", "sparse")
        }
    results = check_estimator(
        estimator(), expected_failed_checks=faulty, on_fail=None, on_skip=None
    )
    for result in results:
        if result["status"] == "failed":
            error = result["exception"]
            assert isinstance(error.__cause__ or error, NotSeparableError), result
    assert sum(result["status"] == "passed" for result in results) > 25


def test_leaves_stay_off_the_main_path():
    code = (
        "import sys, halfspaces as hs; hs.metrics, hs.bounds;"
        "sys.exit(bool({'halfspaces.svm', 'matplotlib'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
