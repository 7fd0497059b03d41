"""The engine's arithmetic. test_isa.py runs this file again on every other instruction set."""

import copy
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import halfspaces as hs
from reference import SLOPES, descend, noisy_rows

FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def results(sgd):
    return [sgd.weights, sgd.bias, sgd.averaged_weights, sgd.averaged_bias, sgd.iterates]


def assert_follows(sgd, lane, path, atol=1e-9):
    assert_allclose(sgd.weights[lane], path.weights[-1], rtol=0, atol=atol)
    assert_allclose(sgd.bias[lane], path.biases[-1], rtol=0, atol=atol)
    assert_allclose(sgd.averaged_weights[lane], path.average()[0], rtol=0, atol=atol)
    assert_allclose(sgd.averaged_bias[lane], path.average()[1], rtol=0, atol=atol)


@pytest.mark.parametrize("d", [1, 2, 3, 7, 8, 16, 17, 33, 128, 301, 768, 789])
def test_matches_algorithm_1(d):
    X, y = noisy_rows(3000, d, seed=d)
    path = descend(X, y, 0.3, 0.09 / d)
    for form in (np.asarray, sp.csr_array):
        sgd = hs.SphereSGD(d, sigma=0.3, step=0.09 / d, dtype=np.float64).update(form(X), y)
        assert_follows(sgd, 0, path, atol=1e-11)
        assert sgd.n_seen == 3000


@FORMS
def test_float32_stays_close(form):
    X, y = noisy_rows(5000, 21, dtype=np.float32)
    sgd = hs.SphereSGD(21, sigma=0.3, step=0.004).update(form(X), y)
    assert sgd.weights.dtype == np.float32
    assert_follows(sgd, 0, descend(X, y, 0.3, 0.004), atol=2e-5)


@DTYPES
@pytest.mark.parametrize("loss", SLOPES)
def test_slope_is_right_over_its_whole_range(loss, dtype):
    # One step from e1 on the row (1, 1) ends at (1, c), and each lane sees another t = y / sigma.
    sigma = 1 / np.linspace(0.013, 60, 500)
    for y in (1, -1):
        sgd = hs.SphereSGD(2, sigma, step=sigma / 4, loss=loss, dtype=dtype).update([[1, 1]], [y])
        slope = 4 * y * sgd.weights[:, 1] / sgd.weights[:, 0]
        expected = [SLOPES[loss](y / width) for width in sigma]
        assert_allclose(slope, expected, rtol=0, atol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize(
    ("form", "batch"), [(np.asarray, 1), (np.asarray, 5), (np.asarray, 40), (sp.csr_array, 1)]
)
def test_losses_batches_weights_and_bias(loss, form, batch):
    X, y = noisy_rows(603, 11)
    rng = np.random.default_rng(1)
    X[rng.random(X.shape) < 0.4] = 0
    X[::50] = 0
    weights, w0 = rng.integers(0, 4, len(X)) / 2, rng.standard_normal(11)
    sigma, step = [1, 0.5, 0.2], [0.01, 0.004, 0.001]
    sgd = hs.SphereSGD(
        11, sigma, step, loss, batch, w0, np.float64, fit_intercept=True, bias_step=0.003
    ).update(form(X), y, weights)
    for k in range(3):
        options = {"loss": loss, "w0": w0, "batch": batch, "weights": weights, "bias_step": 0.003}
        assert_follows(sgd, k, descend(X, y, sigma[k], step[k], **options))


@pytest.mark.parametrize("loss", ["sigmoid", "logistic"])
@pytest.mark.parametrize(("form", "batch"), [(np.asarray, 1), (np.asarray, 7), (sp.csr_array, 1)])
@pytest.mark.parametrize("step", [0.005, 0.3])
def test_one_head_per_class(loss, form, batch, step):
    rng = np.random.default_rng(2)
    n = 400 if step < 0.1 else 21
    X, y, w0 = rng.standard_normal((n, 9)), rng.integers(0, 5, n), rng.standard_normal((5, 9))
    sgd = hs.SphereSGD(
        9, [0.5, 0.25], step, loss, batch, w0, np.float64, fit_intercept=True, n_classes=5
    ).update(form(X), y)
    for k, sigma in enumerate([0.5, 0.25]):
        path = descend(X, y, sigma, step, loss=loss, w0=w0, batch=batch, bias_step=step)
        assert_follows(sgd, k, path)


@pytest.mark.parametrize(("form", "batch"), [(np.asarray, 1), (np.asarray, 3), (sp.csr_array, 1)])
@pytest.mark.parametrize("step", [0.3, 5.0, 1e6])
def test_large_steps_are_exact_too(form, batch, step):
    # Large steps amplify rounding, so the run is short.
    X, y = noisy_rows(18, 6)
    sgd = hs.SphereSGD(6, 2.0, [step, 0.01], "logistic", batch, dtype=np.float64).update(form(X), y)
    for k, size in enumerate([step, 0.01]):
        assert_follows(sgd, k, descend(X, y, 2.0, size, loss="logistic", batch=batch))


@FORMS
def test_a_scale_that_runs_away_is_folded_back(form):
    # Every row agrees with w, so the lazy scale shrinks by a fixed factor at each step.
    X = np.column_stack([np.ones(5000), np.random.default_rng(0).normal(0, 0.1, 5000)])
    y = np.ones(5000)
    sgd = hs.SphereSGD(2, 1.0, 0.5, dtype=np.float64).update(form(X), y)
    assert_follows(sgd, 0, descend(X, y, 1.0, 0.5))


@pytest.mark.parametrize("step", [[6.0], [12.0], [12.0, 0.01, 5.0]])
def test_wide_sparse_rows_with_large_steps(step):
    """The scale runs out of range many times, and the weights of early rows shrink to zero."""
    n, d = 1000, 20_001
    rng = np.random.default_rng(4)
    # Each row shares a column with the one before, and the last column is in every tenth.
    X = sp.lil_array((n, d))
    for i, column in enumerate(shared := rng.integers(d, size=n)):
        X[i, [column, shared[i - 1], d - 1 - i % 10]] = rng.normal(0, 0.5, 3)
    X, y = X.tocsr(), rng.choice([-1, 1], n)
    whole, pieces = (hs.SphereSGD(d, 4, step, "logistic", dtype=np.float64) for _ in range(2))
    whole.update(X, y)
    assert whole.weights[0, 0] == 0
    used = np.union1d(X.indices, [0])
    for k, size in enumerate(step):
        path = descend(X[:, used].toarray(), y, 4, size, loss="logistic")
        assert_allclose(whole.weights[k, used], path.weights[-1], rtol=0, atol=1e-9)
        assert_allclose(whole.averaged_weights[k, used], path.average()[0], rtol=0, atol=1e-9)
    for start, end in pairwise([0, 1, 333, 334, 801, n]):
        pieces = copy.deepcopy(pieces.update(X[start:end], y[start:end]))
    for a, b in zip(results(whole), results(pieces), strict=True):
        assert_array_equal(a, b)


@DTYPES
@pytest.mark.parametrize("d", [5, 300, 789])
def test_a_lane_does_not_depend_on_its_neighbours(dtype, d):
    X, y = noisy_rows(1500, d, dtype=dtype)
    for lanes in (2, 3, 9):
        sigma = 2.0 ** -np.arange(lanes)
        together = hs.SphereSGD(d, sigma, dtype=dtype).update(X, y)
        for k in range(lanes):
            # The kernel, and so the rounding, depends on the other lanes.
            alone = hs.SphereSGD(d, sigma[k], dtype=dtype).update(X, y)
            rounding = len(X) / 4 * np.finfo(dtype).eps
            assert_allclose(together.weights[k], alone.weights[0], rtol=0, atol=rounding)
            assert_allclose(
                together.averaged_weights[k], alone.averaged_weights[0], rtol=0, atol=rounding
            )


@pytest.mark.parametrize("d", [1, 2, 5, 8, 9, 15, 16])
@pytest.mark.parametrize("size", [1, 4, 15])
def test_narrow_rows_in_float32_are_algorithm_1(d, size):
    """Small steps are solved sixteen at a time, and the larger ones now and then are not."""
    X, y = noisy_rows(700, d, seed=d, dtype=np.float32)
    X[333] *= 300
    weights = np.random.default_rng(0).integers(0, 4, len(X)) / 2
    step = size * 0.25 / 16
    sgd = hs.SphereSGD(d, 2.0, step).update(X, y, weights)
    assert_follows(sgd, 0, descend(X, y, 2.0, step, weights=weights), atol=1e-5)


@pytest.mark.parametrize("d", [2, 14, 48])
@pytest.mark.parametrize("step", [None, 0.05])
def test_rows_that_wait_for_their_block_change_no_bit(d, step):
    X, y = noisy_rows(4300, d, dtype=np.float32)
    whole = hs.SphereSGD(d, 0.3, step).update(X, y)
    pieces = hs.SphereSGD(d, 0.3, step)
    for start, end in pairwise([*range(70), 127, 129, 640, 1000, 4095, 4097, 4300]):
        pieces = copy.deepcopy(pieces.update(X[start:end], y[start:end]))
        if end < 200:
            assert_array_equal(
                pieces.weights, hs.SphereSGD(d, 0.3, step).update(X[:end], y[:end]).weights
            )
    for a, b in zip(results(whole), results(pieces), strict=True):
        assert a.tobytes() == b.tobytes()


@pytest.mark.parametrize("step", [0.01, 0.09, 0.5])
def test_the_sparse_average_is_as_exact_as_the_iterate(step):
    rng = np.random.default_rng(0)
    X = sp.random_array((20_000, 50_000), density=4e-4, format="csr", rng=rng)
    X.data = rng.normal(0, 0.2, X.nnz).astype(np.float32)
    y = rng.choice([-1, 1], X.shape[0])
    single, double = (
        hs.SphereSGD(X.shape[1], 0.3, step, dtype=dtype).update(X, y)
        for dtype in (np.float32, np.float64)
    )
    drift = np.linalg.norm(single.weights - double.weights)
    assert np.linalg.norm(single.averaged_weights - double.averaged_weights) < drift + 5e-6
    assert drift < 3e-4


def test_a_refused_update_of_the_other_form_changes_no_bit():
    X, y = noisy_rows(3000, 30, dtype=np.float32)
    spoiled = X.copy()
    spoiled[-1, 3] = np.nan
    for form, other in ((np.asarray, sp.csr_array), (sp.csr_array, np.asarray)):
        hit, spared = (hs.SphereSGD(30).update(form(X[:1500]), y[:1500]) for _ in range(2))
        with pytest.raises(ValueError, match="NaN at row 2999"):
            hit.update(other(spoiled), y)
        for sgd in (hit, spared):
            sgd.update(form(X[1500:]), y[1500:])
        assert_array_equal(hit.averaged_weights, spared.averaged_weights)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    d=st.integers(1, 70),
    lanes=st.integers(1, 9),
    batch=st.sampled_from([1, 1, 3, 16, 50]),
    step=st.sampled_from([1e-3, 0.5]),
    loss=st.sampled_from(list(SLOPES)),
    dtype=st.sampled_from([np.float32, np.float64]),
    sparse=st.booleans(),
    cuts=st.sets(st.integers(1, 4499), max_size=12),
)
def test_cutting_the_stream_changes_no_bit(d, lanes, batch, step, loss, dtype, sparse, cuts):
    X, y = noisy_rows(4500, d, dtype=dtype)
    X = sp.csr_array(X * (X > -0.5)) if sparse and batch == 1 else X
    sigma = 2.0 ** -np.arange(lanes)
    whole, pieces = (
        hs.SphereSGD(d, sigma, step, loss, batch, dtype=dtype, fit_intercept=True, keep_every=700)
        for _ in range(2)
    )
    whole.update(X, y)
    edges = sorted({0, 1, 2, 4096, 4500} | cuts)
    for start, end in pairwise(edges):
        pieces.update(X[start:end], y[start:end])
        results(pieces)  # Looking must not disturb.
    for a, b in zip(results(whole), results(pieces), strict=True):
        assert a.tobytes() == b.tobytes()


LONG = 789  # Rows this long have kernels of their own.


@pytest.mark.parametrize("loss", SLOPES)
def test_long_rows_with_weights_a_bias_and_some_large_steps(loss):
    X, y = noisy_rows(203, LONG)
    X[[5, 6, 100, 202]] *= 200
    weights = np.random.default_rng(1).integers(0, 4, len(X)) / 2
    sigma, step = [60, 1, 0.5, 0.2, 0.02], [1e-1, 1e-3, 1e-4, 1e-5, 1e-7]
    sgd = hs.SphereSGD(LONG, sigma, step, loss, dtype=np.float64, fit_intercept=True)
    sgd.update(X, y, weights)
    for k, size in enumerate(step):
        path = descend(X, y, sigma[k], size, loss=loss, weights=weights, bias_step=size)
        assert_follows(sgd, k, path)


@DTYPES
@pytest.mark.parametrize("lanes", [1, 3, 9])
def test_long_rows_can_stop_anywhere(dtype, lanes):
    X, y = noisy_rows(4200, LONG, dtype=dtype)
    X[9::101] *= 1e4
    sigma = 2.0 ** -np.arange(lanes)
    whole, pieces = (hs.SphereSGD(LONG, sigma, dtype=dtype, fit_intercept=True) for _ in range(2))
    whole.update(X[:1002], y[:1002]).restart_average()
    whole.update(X[1002:], y[1002:])
    for start, end in pairwise([*range(14), 15, 18, 111, 1002, 1003, 4095, 4097, 4200]):
        if start == 1002:
            pieces.restart_average()
        spoiled = X[start:end].copy()
        spoiled[-1, -1] = np.nan
        with pytest.raises(ValueError, match=f"NaN at row {end - start - 1}"):
            pieces.update(spoiled, y[start:end])
        pieces = copy.deepcopy(pieces.update(X[start:end], y[start:end]))
    for a, b in zip(results(whole), results(pieces), strict=True):
        assert a.tobytes() == b.tobytes()


@pytest.mark.parametrize("d", [13, LONG])
def test_dense_and_sparse_rows_can_alternate(d):
    X, y = noisy_rows(1204, d)
    step = 0.065 / d
    sgd = hs.SphereSGD(d, [0.5, 0.3], step, dtype=np.float64)
    for i, form in enumerate([sp.csr_array, np.asarray, sp.coo_matrix, np.asarray]):
        sgd.update(form(X[301 * i : 301 * (i + 1)]), y[301 * i : 301 * (i + 1)])
    assert_follows(sgd, 1, descend(X, y, 0.3, step))


def test_kept_iterates_and_restarted_average():
    X, y = noisy_rows(1000, 6)
    path = descend(X, y, 0.3, 0.01, bias_step=0.01)
    sgd = hs.SphereSGD(6, 0.3, 0.01, dtype=np.float64, fit_intercept=True, keep_every=300)
    assert sgd.iterates.shape == (0, 1, 6)
    assert_array_equal(sgd.averaged_weights, sgd.weights)
    sgd.update(X[:400], y[:400]).restart_average()
    sgd.update(X[400:], y[400:])
    assert_allclose(sgd.iterates[:, 0], path.weights[299::300], atol=1e-12)
    assert_allclose(sgd.iterate_biases[:, 0], path.biases[299::300], atol=1e-12)
    assert_allclose(sgd.averaged_weights[0], path.average(400)[0], atol=1e-12)


@DTYPES
@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize(("form", "batch"), [(np.asarray, 1), (np.asarray, 4), (sp.csr_array, 1)])
def test_huge_rows_leave_a_unit_vector(dtype, loss, form, batch):
    X, y = noisy_rows(400, 9)
    rng = np.random.default_rng(3)
    # Up to the largest double, which a float32 learner must survive as well.
    X[::7] = np.clip(X[::7], -1, 1) * 10.0 ** rng.uniform(0, 308, (len(X[::7]), 1))
    X[1] = np.finfo(float).max * np.sign(X[1])
    X[2] = np.eye(9)[3] * 1e30
    X[3] *= 1e-310
    sgd = hs.SphereSGD(9, [1, 0.01], 0.1, loss, batch, dtype=dtype, fit_intercept=True)
    sgd.update(form(X), y)
    assert all(np.isfinite(result).all() for result in results(sgd))
    assert_allclose(np.linalg.norm(sgd.weights, axis=1), 1, atol=1e-6)
    assert_allclose(np.linalg.norm(sgd.averaged_weights, axis=1), 1, atol=1e-6)


@DTYPES
def test_a_huge_row_on_the_boundary_turns_w_towards_it(dtype):
    row = np.array([[0.1, np.finfo(dtype).max, 0]], dtype)
    assert_allclose(hs.SphereSGD(3, dtype=dtype).update(row, [-1]).weights, [[0, -1, 0]], atol=1e-7)


@DTYPES
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("form", "batch"), [(np.asarray, 1), (np.asarray, 4), (sp.csr_array, 1)])
def test_a_row_that_is_not_finite_is_named_and_changes_nothing(dtype, bad, form, batch):
    X, y = noisy_rows(9000, 19)
    hit, spared = (
        hs.SphereSGD(19, [0.5, 0.01], batch_size=batch, dtype=dtype, keep_every=999).update(
            form(X[:10]), y[:10]
        )
        for _ in range(2)
    )
    for row, column in [(0, 0), (8111, 18), (8999, 7)]:
        spoiled = X.copy()
        spoiled[row, column] = bad
        with pytest.raises(ValueError, match=f"(NaN|infinity) at row {row}, column {column}"):
            hit.update(form(spoiled), y, np.arange(9000) % 2)
    assert hit.n_seen == 10
    for a, b in zip(results(hit.update(X, y)), results(spared.update(X, y)), strict=True):
        assert_array_equal(a, b)
