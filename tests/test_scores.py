"""The native passes that read rows: scoring, the finite check and standardising."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from halfspaces import _core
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_standardise_matches_numpy(dtype):
    rng = np.random.default_rng(0)
    X = (100 * rng.standard_normal((40, 13))).astype(dtype)
    centre, factor, limit = column_map = rng.uniform(0.01, 2, (3, 13)) * [[10], [0.01], [1]]
    rows, places = np.array([3, 4, 5, 9, 39, 0]), rng.permutation(6)
    out = _core.standardise(X, column_map, rows, places, np.empty((6, 13), np.float32))
    expected = np.clip((X[rows] - centre) * factor, -limit, limit)
    assert_array_equal(out[places], expected.astype(np.float32))
