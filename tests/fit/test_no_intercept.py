"""Without an intercept, columns far from zero cost nothing if a model of that kind exists."""

import io

import numpy as np
import pytest
import scipy.sparse as sp

import halfspaces as hs
from conftest import stream
from peer import log_loss, logistic, ours

N_ROWS = 3000
ROUTES = {
    "dense": lambda model, X, y: model.fit(X, y),
    "unwhitened": lambda model, X, y: model.set_params(whiten=False).fit(X, y),
    "sparse": lambda model, X, y: model.fit(sp.csr_array(X), y),
    "stream": lambda model, X, y: stream(X, y, 500, model),
    "stored stream": lambda model, X, y: stream(X, y, 500, model, pickled=True),
}


def task(has_ones, n_rows=N_ROWS, n_columns=80):
    """Unless a column of ones can cancel the offset, each class's weights add up to zero."""
    r = np.random.default_rng(0)
    X = 0.5 * r.normal(size=(n_rows + 3000, n_columns)) + r.normal(size=(n_rows + 3000, 1))
    weights = r.normal(0, 4 / np.sqrt(n_columns), (n_columns, 3))
    weights -= weights.mean(axis=0) * (not has_ones)
    y = (X @ weights + [0, 1, -1] + r.gumbel(size=(len(X), 3))).argmax(axis=1)
    X += 1e4
    return (np.c_[X, np.ones(len(X))] if has_ones else X), y


@pytest.mark.parametrize("has_ones", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_it_matches_a_regression_with_an_intercept(route, has_ones):
    X, y = task(has_ones)
    model = ROUTES[route](ours(fit_intercept=False), X[:N_ROWS], y[:N_ROWS])
    peer = logistic().fit(X[:N_ROWS], y[:N_ROWS])
    test = X[N_ROWS:], y[N_ROWS:]
    assert not model.intercept_.any()
    assert log_loss(model, *test) < log_loss(peer, *test) + 0.02


def test_a_long_stream_resumes_exactly_from_a_checkpoint():
    X, y = task(False, 60_000, 5)
    model = stream(X[:60_000], y[:60_000], 5000, ours(fit_intercept=False))
    file = io.BytesIO()
    hs.save(model, file, checkpoint=True)
    resumed = hs.load(io.BytesIO(file.getvalue()))
    for each in (model, resumed):
        each.partial_fit(X[60_000:], y[60_000:])
    assert np.array_equal(resumed.coef_, model.coef_)
    assert log_loss(resumed, X, y) < log_loss(logistic().fit(X, y), X, y) + 0.01


@pytest.mark.parametrize("route", ROUTES)
def test_only_one_of_two_constant_columns_is_the_intercept(route):
    X, y = task(True, n_columns=5)
    X = np.c_[np.full(len(X), 2023), X]
    model = ROUTES[route](ours(fit_intercept=False), X[:N_ROWS], y[:N_ROWS])
    before = model.score(X, y)
    X[:, 0] = 2024
    assert model.score(X, y) > before - 0.01


@pytest.mark.parametrize("form", [sp.csr_array, np.asarray])
def test_a_column_of_ones_is_not_penalised_among_many_columns(form):
    r = np.random.default_rng(0)
    X = np.c_[r.normal(size=(1500, 5)), r.random((1500, 1200)) < 0.005]
    y = X[:, :5].sum(axis=1) > -1.5
    with_ones = form(np.c_[X, np.ones(1500)])
    model = ours(fit_intercept=False).fit(with_ones[:800], y[:800])
    usual = ours().fit(with_ones[:800], y[:800])
    assert np.allclose(model.predict_proba(with_ones), usual.predict_proba(with_ones), atol=1e-6)


@pytest.mark.parametrize("form", [sp.csr_array, np.asarray])
def test_a_stream_notices_when_its_constant_column_starts_to_vary(form):
    r = np.random.default_rng(0)
    X = np.c_[r.normal(size=(20_000, 3)), np.ones((20_000, 2))]
    y = X[:, :3].sum(axis=1) + 2 + r.logistic(size=20_000) > 0
    X[17_000:, 3] = r.integers(1, 20, 3000)
    model = stream(form(X), y, 2000, ours(fit_intercept=False))
    assert log_loss(model, X, y) < log_loss(logistic().fit(X, y), X, y) + 0.01
