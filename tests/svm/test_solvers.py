"""Each solver behind the SVMs, judged by a duality gap that is computed here from the raw rows."""

import pickle
import signal
import time

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.svm import SVC

from halfspaces import _core
from halfspaces.svm import (
    HardMarginSVM,
    NotSeparableError,
    SoftMarginSVM,
    _newton,
    _quadratic_program,
)
from halfspaces.svm._design import make_design
from halfspaces.svm._solution import proves_overlap


def labels_for(X, flips=0.1, positive=0.5):
    rng = np.random.default_rng(1)
    scores = X @ rng.standard_normal(X.shape[1])
    y = np.where(scores > np.quantile(scores, 1 - positive), 1.0, -1.0)
    return np.where(rng.random(len(y)) < flips, -y, y)


def gaussian(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


def words(n, d, per_row=12):
    rng = np.random.default_rng(0)
    places = np.arange(n).repeat(per_row), (d * rng.random(n * per_row) ** 2).astype(int)
    entries = sp.csr_array((rng.random(n * per_row) / 2, places), shape=(n, d))
    return sp.csr_array(
        (entries.data, entries.indices.astype(np.int32), entries.indptr.astype(np.int32)), (n, d)
    )


def assert_proven(model, X, y, costs):
    multipliers = np.zeros(len(y))
    multipliers[model.support_] = model.dual_coef_[0] * y[model.support_]
    assert (multipliers >= 0).all() and (multipliers <= costs).all()
    if model.fit_intercept:
        assert abs(multipliers @ y) <= 1e-12 * multipliers.sum()
    else:
        assert model.intercept_ == 0
    w = model.coef_[0]
    slacks = np.maximum(0, 1 - y * (X @ w + model.intercept_[0]))
    primal = w @ w / 2 + np.sum((costs * np.ones(len(y)))[slacks > 0] * slacks[slacks > 0])
    dual = multipliers.sum() - np.sum((X.T @ (multipliers * y)) ** 2) / 2
    assert primal == pytest.approx(dual, rel=1e-6)
    assert model.objective_ == pytest.approx(primal, rel=1e-6)


@pytest.fixture
def only_coordinate_descent(monkeypatch):
    monkeypatch.setattr(_quadratic_program, "suitable_forms", lambda design: [])


@pytest.fixture
def no_linear_program(monkeypatch):
    monkeypatch.delattr(_quadratic_program, "find_separator")


SHAPES = {
    "tall": gaussian(3000, 10),
    "very tall": gaussian(30_000, 8),
    "tall, unscaled": gaussian(3000, 10) * np.geomspace(0.01, 1000, 10) + 5,
    "tall, repeated": np.sign(gaussian(6000, 4)),
    "tall, one far row": gaussian(400, 30) * np.where(np.arange(400) == 0, 1e6, 1)[:, None],
    "square": gaussian(80, 80),
    "wide": gaussian(50, 400),
    "wide, unscaled": gaussian(50, 400) * np.geomspace(0.01, 1000, 400) + 5,
    "sparse, tall": words(2500, 60),
    "sparse, wide": words(600, 3000),
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("C", [1e-5, 1, 1000])
@pytest.mark.parametrize("name", SHAPES)
def test_the_gap_is_proven(name, C, fit_intercept):
    X = SHAPES[name]
    y = labels_for(X)
    assert_proven(SoftMarginSVM(C, fit_intercept=fit_intercept).fit(X, y), X, y, C)


@pytest.mark.parametrize("name", ["tall", "wide", "sparse, tall", "sparse, wide"])
def test_uneven_weights_and_classes(name):
    X = SHAPES[name]
    y = labels_for(X, flips=0.02, positive=0.1)
    weights = 10 ** np.random.default_rng(2).uniform(-2, 2, len(y))
    assert_proven(SoftMarginSVM().fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("form", ["ByColumns", "ByRows", "InSpanOfRows", "ByConjugateGradients"])
def test_each_form_of_the_newton_system(form, container, fit_intercept, monkeypatch):
    X = container(words(150, 300).toarray())
    y = labels_for(X)
    expected = SoftMarginSVM(fit_intercept=fit_intercept).fit(X, y)
    monkeypatch.setattr(_newton, "_MAX_DENSE_SIDE", 0)
    monkeypatch.setattr(_quadratic_program, "_FEWEST_PASSES", np.inf)
    monkeypatch.setattr(_quadratic_program, "suitable_forms", lambda _: [getattr(_newton, form)])
    model = SoftMarginSVM(fit_intercept=fit_intercept).fit(X, y)
    assert_proven(model, X, y, 1)
    assert np.allclose(model.coef_, expected.coef_, atol=1e-5)


@pytest.mark.usefixtures("only_coordinate_descent")
@pytest.mark.parametrize("C", [1e-4, 1, 100])
def test_coordinate_descent_agrees_with_libsvm(C):
    X = SHAPES["sparse, wide"]
    y = labels_for(X, positive=0.4)
    model = SoftMarginSVM(C).fit(X, y)
    peer = SVC(kernel="linear", C=C, tol=1e-9).fit(X, y)
    assert_proven(model, X, y, C)
    assert np.allclose(model.decision_function(X), peer.decision_function(X), atol=1e-4)


@pytest.mark.usefixtures("only_coordinate_descent")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("layout", ["dense", "int32", "int64"])
def test_coordinate_descent_on_any_layout_with_an_empty_row(layout, fit_intercept, monkeypatch):
    monkeypatch.setattr(_quadratic_program, "_passes_worth_trying", lambda design: np.inf)
    X = words(100, 500).toarray()
    X[3] = 0
    if layout != "dense":
        X = sp.csr_array(X)
        X.indices = X.indices.astype(layout)
        X.indptr = X.indptr.astype(layout)
    y = labels_for(X)
    assert_proven(SoftMarginSVM(fit_intercept=fit_intercept).fit(X, y), X, y, 1)


def test_stalled_coordinate_descent_hands_over():
    X = sp.hstack([words(2200, 5000), 1000 * gaussian(2200, 2)], format="csr")
    y = labels_for(X)
    assert_proven(SoftMarginSVM(max_iter=50).fit(X, y), X, y, 1)


@pytest.mark.usefixtures("no_linear_program")
@pytest.mark.parametrize("name", ["tall", "tall, unscaled", "wide", "sparse, tall", "sparse, wide"])
def test_the_hard_margin_needs_no_linear_program(name):
    X = SHAPES[name]
    y = labels_for(X, flips=0)
    assert_proven(HardMarginSVM().fit(X, y), X, y, np.inf)


@pytest.mark.usefixtures("no_linear_program")
def test_overlap_is_proven_without_a_linear_program():
    with pytest.raises(NotSeparableError):
        HardMarginSVM().fit(SHAPES["tall"], labels_for(SHAPES["tall"]))


@pytest.mark.parametrize(("offset", "overlaps"), [(0, True), (1e-20, False)])
def test_a_tiny_column_can_disprove_overlap(offset, overlaps):
    X = np.array([[-1, 0], [1, 0], [0, offset]])
    design = make_design(X, np.array([1.0, 1.0, -1.0]), fit_intercept=True)
    assert proves_overlap(design, np.ones(3)) == overlaps


@pytest.mark.parametrize("name", ["tall", "wide", "sparse, wide"])
def test_fits_repeat_and_leave_the_rows_alone(name):
    X = SHAPES[name]
    before = pickle.dumps(X.copy())
    first, second = (SoftMarginSVM().fit(X, labels_for(X)) for _ in range(2))
    assert np.array_equal(first.coef_, second.coef_)
    assert pickle.dumps(X.copy()) == before


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_ctrl_c_stops_coordinate_descent_and_keeps_the_model(monkeypatch):
    X = SHAPES["tall, unscaled"]
    y = labels_for(X)
    model = SoftMarginSVM(max_iter=10**5).fit(X, y)
    before = pickle.dumps(model)
    monkeypatch.setattr(_quadratic_program, "_passes_worth_trying", lambda design: np.inf)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            model.fit(X, y)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.process_time() - start < 2
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("signs", [None, np.ones(2), np.ones(3, np.float32)])
def test_the_binding_checks_its_arrays(signs):
    options = {"bias": 0, "fit_intercept": True, "tolerance": 1e-7, "passes": 1}
    with pytest.raises(ValueError, match="signs"):
        _core.descend_svm_dual(np.eye(3), signs, np.ones(3), start=np.zeros(3), **options)
