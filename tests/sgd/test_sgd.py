"""SphereSGD's arguments, input handling, interruption and threads."""

import signal
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import halfspaces as hs
from reference import noisy_rows


def test_defaults_and_shapes():
    sgd = hs.SphereSGD(3, sigma=[0.5, 0.25])
    assert_array_equal(sgd.weights, [[1, 0, 0]] * 2)
    assert_allclose(sgd.step, [0.25 / 3, 0.0625 / 3])
    assert hs.SphereSGD(3, 0.3, step=[1, 2, 3, 4]).weights.shape == (4, 3)
    assert_allclose(hs.SphereSGD(2, w0=[3e300, 4e300]).weights, [[0.6, 0.8]])
    assert hs.SphereSGD(3, [1, 2], n_classes=4).averaged_weights.shape == (2, 4, 3)
    assert repr(sgd).startswith("SphereSGD(3, sigma=[0.5, 0.25]")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({name: bad}, f"{name} must be positive and finite")
            for name in ("sigma", "step")
            for bad in (0, -1, np.nan, np.inf, [0.1, 0])
        ),
        ({"sigma": 1e-30}, "sigma must be in .* for this dtype"),
        ({"sigma": []}, "sigma is empty"),
        ({"sigma": "wide"}, "sigma must be a number"),
        ({"sigma": [1, 2], "step": [1, 2, 3]}, r"sigma has shape \(2,\)"),
        ({"w0": [0, 0, 0]}, "w0 is zero"),
        ({"w0": [1, np.nan, 0]}, "w0 must be finite"),
        ({"w0": [1, 0]}, r"w0 has shape \(2,\); expected \(3,\)"),
        ({"w0": 1}, "w0 has shape"),
        ({"loss": "square"}, "loss must be one of 'sigmoid'"),
        ({"loss": "hinge", "n_classes": 3}, "sigmoid or logistic"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"dtype": np.float16}, "dtype must be float32 or float64"),
        ({"n_features": 0}, "n_features must be at least 1"),
        ({"n_features": 10**15}, "would not fit in memory"),
        ({"bias_step": 0.1}, "needs fit_intercept"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hs.SphereSGD(**{"n_features": 3, **options})


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_bad_updates_change_nothing(form):
    X, y = noisy_rows(40_000, 4)
    late = np.arange(len(y)) == 39_000
    sgd = hs.SphereSGD(4).update(form(X[:50]), y[:50])
    before = sgd.weights, sgd.averaged_weights, sgd.n_seen
    for arguments, message in [
        ((X, np.where(late, 0, y)), r"y has 0 at row 39000; labels must be -1 or \+1"),
        ((X, np.where(late, np.nan, y)), "y has NaN at row 39000"),
        ((X, y.astype(str)), "y must hold real numbers"),
        ((X, y, np.where(late, -1, 1)), "sample_weight has -1 at row 39000"),
        ((X, y[1:]), "40000 rows but y has length 39999"),
        ((X[:, :3], y), "3 columns, but the learner has n_features=4"),
        ((X[:0], y[:0]), "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            sgd.update(form(arguments[0]), *arguments[1:])
        for old, new in zip(before, (sgd.weights, sgd.averaged_weights, sgd.n_seen), strict=True):
            assert_array_equal(old, new)


def test_sparse_rows_refuse_batches_and_may_be_untidy():
    untidy = sp.csr_array(([1.0, 2, 1], [2, 0, 2], [0, 3]), shape=(1, 3))
    dense = hs.SphereSGD(3, 2.0, 1.0).update([[2, 0, 2]], [1])
    assert_allclose(hs.SphereSGD(3, 2.0, 1.0).update(untidy, [1]).weights, dense.weights, rtol=1e-6)
    with pytest.raises(ValueError, match="sparse rows need batch_size=1"):
        hs.SphereSGD(3, batch_size=2).update(untidy, [1])


@pytest.mark.parametrize("form", [lambda X: X, np.asfortranarray, lambda X: X.astype(np.float64)])
def test_rows_are_not_copied(form):
    X, y = noisy_rows(50_000, 40, dtype=np.float32)
    given = form(X)
    tracemalloc.start()
    sgd = hs.SphereSGD(40).update(given, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10
    assert_array_equal(sgd.weights, hs.SphereSGD(40).update(X, y).weights)


def test_offsets_beyond_32_bits(tmp_path):
    # A file with a hole takes no disk space; only its three written rows are read.
    gap = 2**31 + 5
    file = np.memmap(tmp_path / "rows", np.float32, "w+", shape=2 * gap + 4)
    far_apart = np.lib.stride_tricks.as_strided(file, (3, 4), (4 * gap, 4))
    X, y = noisy_rows(3, 4, dtype=np.float32)
    far_apart[:] = X
    assert_array_equal(
        hs.SphereSGD(4, 1).update(far_apart, y).weights, hs.SphereSGD(4, 1).update(X, y).weights
    )


def endless(d=4096, n=10**7):
    """Minutes of work in little memory."""
    return np.broadcast_to(np.linspace(-1, 1, d, dtype=np.float32), (n, d)), np.ones(n, np.float32)


class Stop(Exception):
    pass


def stop(*_):
    raise Stop


@pytest.fixture
def alarm():
    previous = signal.signal(signal.SIGALRM, stop)
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


def test_a_signal_stops_an_update_and_undoes_it(alarm):
    sgd, rows = hs.SphereSGD(4096, np.ones(32), keep_every=10**6), endless()
    before = sgd.weights
    with pytest.raises(Stop):
        alarm(0.1)
        sgd.update(*rows)
    assert sgd.n_seen == 0
    assert_array_equal(sgd.weights, before)


def test_a_second_thread_runs_meanwhile_and_is_refused(alarm):
    sgd, rows, refusals = hs.SphereSGD(4096, np.ones(32)), endless(), []
    done = threading.Event()

    def intrude():
        while not refusals and not done.wait(0.2):
            try:
                sgd.restart_average()
            except RuntimeError as error:
                refusals.append(str(error))
                alarm(0.01)

    thread = threading.Thread(target=intrude)
    thread.start()
    try:
        with pytest.raises(Stop):
            sgd.update(*rows)
    finally:
        done.set()
        thread.join()
    assert "in use by another thread" in refusals[0]
    assert sgd.update(rows[0][:5], rows[1][:5]).n_seen == 5
