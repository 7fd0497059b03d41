"""A stream that is stored after every batch, however small or one-sided."""

import pickle

import numpy as np
import pytest
from scipy.special import expit

import halfspaces as hs
from conftest import embeddings, stream
from peer import logistic


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("offset", [0, 100, 10_000])
def test_single_rows_of_columns_that_are_far_from_zero(offset, size):
    r = np.random.default_rng(1)
    Z = r.normal(size=(4000, 8))
    y = 1 * (r.random(4000) < expit(Z[:, :3] @ [2, -2, 1] - 1))
    X = Z + offset * (np.arange(8) % 2)
    own = stream(X[:400], y[:400], size, pickled=True).score(X[400:], y[400:])
    assert own > logistic().fit(X[:400], y[:400]).score(X[400:], y[400:]) - 0.015


@pytest.mark.parametrize("size", [10, 500])
def test_batches_that_are_sorted_by_label_draw_a_warning(size):
    r = np.random.default_rng(0)
    X = np.exp(2 * r.normal(size=(2000, 6)))
    y = 1 * (X[:, 0] > X[:, 1])
    order = np.argsort(y)
    with pytest.warns(UserWarning, match="Shuffle the stream"):
        stream(X[order], y[order], size, pickled=True)


def test_wide_correlated_columns_gain_covariances_only_to_learn_on():
    X, y = embeddings(10_000, 1100)
    served = hs.HalfspaceClassifier(random_state=0).partial_fit(X[:2001], y[:2001], classes=[0, 1])
    assert len(pickle.dumps(served.partial_fit(X[:3], y[:3]))) < 200_000
    own = stream(X[2000:], y[2000:], 1000, pickled=True).score(X[:2000], y[:2000])
    assert own > logistic().fit(X[2000:], y[2000:]).score(X[:2000], y[:2000]) - 0.04
