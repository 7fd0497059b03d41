"""Far values, such as 999999 for "unknown", are judged as `predict` will see them."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.random import default_rng
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from peer import log_loss, logistic, ours


def coded(code, share, column=0, n=6000):
    """Only the first two columns say anything about the label."""
    r = default_rng(0)
    X = r.normal(size=(n, 4))
    y = r.random(n) < expit(2 * X[:, 0] + X[:, 1])
    X[r.random(n) < share, column] = code
    return X, y


@pytest.mark.parametrize("share", [0.05, 0.15, 0.35, 0.5, 0.8])
@pytest.mark.parametrize("code", [999999, 99, -9])
def test_a_common_code_costs_no_more_than_it_costs_a_logistic_regression(code, share):
    X, y = coded(code, share)
    with pytest.warns(UserWarning, match=f"column 0 holds {code}\\. "):
        model = ours().fit(X[:3000], y[:3000])
    peer = logistic().fit(X[:3000], y[:3000])
    # A small code leaves the column some use, and the boundary may then move to gain accuracy.
    slack = 0.005 if code == 999999 else 0.03
    assert log_loss(model, X[3000:], y[3000:]) < log_loss(peer, X[3000:], y[3000:]) + slack
    assert model.score(X[3000:], y[3000:]) > peer.score(X[3000:], y[3000:]) - 0.01
    if code == 999999:
        assert model.predict_proba(X[X[:, 0] == code]).max(axis=1).mean() < 0.8


def test_the_warning_names_the_column_and_a_cure_that_works():
    X, y = coded(999999, 0.15)
    frame = pd.DataFrame(X, columns=["income", "age", "height", "weight"])
    with pytest.warns(UserWarning, match="column 'income' holds 999999") as caught:
        before = ours().fit(frame, y).score(frame, y)
    cure = re.search(r"SimpleImputer\(.*?\)", str(caught[0].message))[0]
    with warnings.catch_warnings(action="error"):
        cured = make_pipeline(eval(cure, {"SimpleImputer": SimpleImputer}), ours()).fit(frame, y)
    assert cured.score(frame, y) > before + 0.1


def test_a_code_that_costs_nothing_draws_no_warning():
    X, y = coded(999999, 0.003, column=3)
    with warnings.catch_warnings(action="error"):
        model = ours().fit(X, y)
    assert log_loss(model, X, y) < log_loss(logistic().fit(X, y), X, y) + 0.005


@pytest.mark.filterwarnings("ignore:In X, column")
@pytest.mark.parametrize("code", [999999, -1e300])
@pytest.mark.parametrize("n_rows", [1, 6])
def test_a_rare_code_does_not_hide_its_column(code, n_rows):
    X, y = coded(0, 0)
    best = logistic().fit(X, y).score(X, y)
    X[:n_rows, 0] = code
    assert ours().fit(X, y).score(X[n_rows:], y[n_rows:]) > best - 0.005


@pytest.mark.parametrize(("density", "share"), [(1, 0.05), (0.3, 0.05), (0.2, 0.25)])
def test_a_code_among_sparse_columns(density, share):
    r = default_rng(0)
    amount = r.uniform(1, 5, 6000) * (r.random(6000) < density)
    y = r.random(6000) < expit(amount - 2)
    amount[r.random(6000) < share] = 999999
    X = sp.hstack([sp.random_array((6000, 300), density=0.01, random_state=r), amount[:, None]])
    with pytest.warns(UserWarning, match="column 300 holds 999999"):
        model = ours().fit(X, y)
    assert log_loss(model, X, y) < np.log(2) + 0.01


@pytest.mark.parametrize("seed", range(4))
def test_a_long_tail_is_no_code(seed):
    Z = default_rng(seed).normal(size=(3000, 10))
    with warnings.catch_warnings(action="error"):
        ours().fit(np.exp(2.5 * Z), Z[:, :3].argmax(axis=1))


def test_a_stream_warns_too():
    X, y = coded(999999, 0.15)
    with pytest.warns(UserWarning, match="column 0 holds 999999"):
        ours().partial_fit(X, y, [False, True])
