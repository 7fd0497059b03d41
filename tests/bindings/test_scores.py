"""The native passes that read rows: scoring, the finite check and standardising."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from halfspaces import HalfspaceClassifier
from halfspaces._input.features import as_matrix, linear_scores


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [1, 5, 16, 67])
@pytest.mark.parametrize("models", [1, 2, 3, 4, 7])
def test_scores_match_numpy_for_any_threads_and_layout(dtype, d, models):
    rng = np.random.default_rng(d)
    X, W, b = (rng.standard_normal(s).astype(dtype) for s in [(9001, d), (models, d), models])
    scores = linear_scores(X, W, b)
    assert_allclose(scores, X.astype(float) @ W.T + b, atol=300 * np.finfo(dtype).eps)
    assert_array_equal(linear_scores(X, W, b, threads=3), scores)
    assert_array_equal(linear_scores(np.asfortranarray(X), W, b), scores)
    assert_array_equal(linear_scores(X[::-2], W, b), scores[::-2])
    assert_array_equal(linear_scores(X[5:6], W, b), scores[5:6])


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2"])
def test_every_dtype_is_read(dtype):
    X = np.random.default_rng(0).integers(-100 * (dtype[0] in "if"), 100, (50, 3)).astype(dtype)
    assert_array_equal(linear_scores(X, np.eye(3)), X.astype(float))


def test_every_finite_float16_is_read():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    X = halves[np.isfinite(halves)].reshape(-1, 1)
    assert_array_equal(linear_scores(X, np.eye(1)), X.astype(float))


def test_unaligned_rows_are_read():
    X = np.zeros(1 + 8 * 12, np.uint8)[1:].view(np.float64).reshape(4, 3)
    X[:] = np.arange(12).reshape(4, 3)
    assert_array_equal(linear_scores(X, np.eye(3)), X)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("threads", [1, 4])
def test_the_first_bad_row_is_named(dtype, threads):
    X = np.ones((200_000, 5), dtype)
    X[[120_000, 190_000], 4] = np.nan
    with pytest.raises(ValueError, match="NaN at row 120000, column 4"):
        as_matrix(X, threads=threads)
    with pytest.raises(ValueError, match="NaN at row 120000, column 4"):
        linear_scores(X, np.zeros((2, 5), np.float32), threads=threads)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_score_that_overflows_saturates(dtype):
    largest = np.finfo(dtype).max
    X = np.array([[largest, largest], [largest, -largest]], dtype)
    assert_array_equal(linear_scores(X, np.array([[4, 4]], dtype)), [[largest], [0]])


@pytest.mark.parametrize("values", [np.float32, np.float64])
@pytest.mark.parametrize("weights", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("models", [1, 2, 19])
def test_sparse_scores_match_numpy_for_any_threads_and_layout(values, weights, index, models):
    rng = np.random.default_rng(models)
    dense = (rng.standard_normal((9001, 30)) * (rng.random((9001, 30)) < 0.1)).astype(values)
    W, b = (3 * rng.standard_normal(s) for s in [(models, 30), models])
    W, b, X = W.astype(weights), b.astype(weights), sp.csr_array(dense)
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    scores = linear_scores(X, W, b)
    assert scores.dtype == np.result_type(values, weights)
    assert_allclose(scores, dense.astype(float) @ W.T + b, atol=300 * np.finfo(scores.dtype).eps)
    assert_array_equal(linear_scores(X, W, b, threads=3), scores)
    assert_array_equal(linear_scores(X[5:8], W, b), scores[5:8])
    for row in range(20):  # So few entries that the weights are read in place.
        assert_array_equal(linear_scores(X[[row]], W[::-1], b[::-1]), scores[[row], ::-1])


def test_bad_sparse_rows_are_named():
    X = sp.csr_array(np.float32([[1, 0], [0, 3e38]]))
    with pytest.raises(ValueError, match="row 1 overflows float32"):
        linear_scores(X, np.float32([[2, 2]]))
    for array, value, message in [
        (X.data, np.nan, "NaN at row 1, column 1"),
        (X.indices, 2, "index 2 at row 1"),
        (X.indices, -1, "index -1 at row 1"),
        (X.indptr, 3, "inconsistent at row 1"),
    ]:
        array[-1] = value
        with pytest.raises(ValueError, match=message):
            linear_scores(X, np.zeros((1, 2)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_sparse_row_copies_nothing_as_wide_as_the_model(dtype, order):
    model = HalfspaceClassifier()
    model.classes_, model.n_features_in_ = np.arange(5), 2**20
    model.coef_, model.intercept_ = np.zeros((5, 2**20), np.float32, order), np.zeros(5, np.float32)
    row = sp.csr_matrix(([1, 1], [999_999, 4], [0, 2]), (1, 2**20), dtype)
    tracemalloc.start()
    try:
        for best in (3, 1):  # An edit of coef_ counts at once.
            model.coef_[best, 999_999] = 10 - best
            assert model.predict(row) == best
        assert tracemalloc.get_traced_memory()[1] < 2**18
    finally:
        tracemalloc.stop()
