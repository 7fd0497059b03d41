"""What a stream holds between batches: the core's model, and the sample of rows."""

import copy
import math
import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import halfspaces as hs
from conftest import blobs, documents, embeddings, stream
from halfspaces import _core
from halfspaces._stream import reservoir
from halfspaces._stream.reservoir import Batch


def dense_or_sparse(is_sparse):
    return documents(3000) if is_sparse else blobs(3000, 6, 3)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_late_interruption_leaves_the_model_as_it_was(is_sparse, monkeypatch):
    X, y = dense_or_sparse(is_sparse)
    model = stream(X[:2000], y[:2000], 2000)
    spared = copy.deepcopy(model)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(hs.HalfspaceClassifier, "_take_update", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(X[2000:2300], y[2000:2300])
    assert model._stream.period.online == spared._stream.period.online
    for each in (model, spared):
        each.partial_fit(X[2300:2600], y[2300:2600])
    assert_array_equal(model.coef_, spared.coef_)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_copy_learns_on_its_own(is_sparse):
    X, y = dense_or_sparse(is_sparse)
    model = stream(X[:2000], y[:2000], 2000)
    before = _core.StreamModel(model._stream.period.online.state())
    twin = copy.copy(model).partial_fit(X[2000:2300], y[2000:2300])
    assert twin._stream.period.online != before
    assert model._stream.period.online == before


@pytest.mark.parametrize("half_life", [math.inf, 2000])
def test_dropping_rows_early_gives_the_sample_of_all_rows(half_life, monkeypatch):
    monkeypatch.setattr(reservoir, "_SAMPLE_ROWS", 500)
    n = 20_000
    rng = np.random.default_rng(0)
    codes = rng.choice(3, n, p=[0.6, 0.39, 0.01])
    codes[-3000::100] = 3  # This class comes late.
    rows = Batch(rng.random((n, 2)), codes, np.ones(n), _core.sampling_keys(7, n), np.arange(n))
    kept = ()
    for part in np.split(np.arange(n), 400):
        kept = reservoir.with_batch(kept, rows.copy(part), half_life)
        assert len(kept) <= reservoir.MOST_PARTS + 1
    found = reservoir.merge(kept, half_life)
    wanted = reservoir.merge([rows], half_life)
    assert_array_equal(found.times, wanted.times)
    assert_array_equal(found.X, wanted.X)


def test_a_checkpoint_of_a_long_stream_is_exact():
    X, y = blobs(70_000, 4, 2)
    model = stream(X[:45_000], y[:45_000], 1500)
    twin = copy.deepcopy(model)
    for each in (model, twin):
        stream(X[45_000:], y[45_000:], 1000, each)
    assert_array_equal(model.coef_, twin.coef_)


def test_a_long_stream_notices_a_column_that_leaves_its_range():
    X = np.random.default_rng(0).standard_normal((208_000, 3))
    X[:200_000, 0] = 0
    y = 3 * X[:, 0] + X[:, 1] > 0
    model = stream(X[:200_000], y[:200_000], 20_000)
    model = stream(X[200_000:204_000], y[200_000:204_000], 200, model)
    assert model.score(X[204_000:], y[204_000:]) > 0.98


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "bool"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_ranges_of_columns(dtype, order):
    X = np.random.default_rng(0).integers(-9, 9, (300, 7)).astype(dtype, order=order)[::3]
    assert_array_equal(_core.column_ranges(X), np.r_[X.min(axis=0), X.max(axis=0)])
    bounds = np.array([np.full(7, -2.0), np.arange(7.0)])
    beyond = (bounds[0] > X) | (bounds[1] < X)
    assert_array_equal(_core.count_outside(X, bounds), beyond.sum(axis=0))


def test_a_sample_of_mixed_batches_holds_their_values():
    values = np.arange(36.0).reshape(12, 3)
    forms = [values[:4].astype(np.float32), values[4:8].astype(int), values[8:]]
    for last in (np.asfortranarray, sp.csr_array):
        parts = [
            Batch(X, np.zeros(4, int), np.ones(4), np.full(4, 0.5), 4 * i + np.arange(4))
            for i, X in enumerate([*forms[:2], last(forms[2])])
        ]
        assert_array_equal(sp.csr_array(reservoir.merge(parts, math.inf).X).toarray(), values)


def test_a_wide_sample_shows_the_difference_of_two_correlated_columns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((22_000, 1000), np.float32)
    change = rng.normal(size=len(X))
    X[:, 1] = X[:, 0] + 0.1 * change
    y = 1 * (change > 0)
    assert stream(X[2000:], y[2000:], 1000).score(X[:2000], y[:2000]) > 0.9


def test_a_stream_of_embeddings_ends_near_the_fit():
    X, y = embeddings(14_000, 1536)
    whole = hs.HalfspaceClassifier(random_state=0).fit(X[2000:], y[2000:])
    streamed = stream(X[2000:], y[2000:], 1000)
    assert streamed.score(X[:2000], y[:2000]) > whole.score(X[:2000], y[:2000]) - 0.02


def test_a_stream_that_is_too_wide_for_its_sample_says_so():
    X = np.random.default_rng(0).standard_normal((300, 4097), np.float32)
    y = 1 * (X[:, 0] > 0)
    with warnings.catch_warnings(action="error"):
        model = stream(X, y, 300)
    with pytest.warns(UserWarning, match="over 4,096 dense columns"):
        pickle.loads(pickle.dumps(model)).partial_fit(X, y)
