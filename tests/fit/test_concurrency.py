"""Fits give the same bits in several threads at once, and in a forked child."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp

import halfspaces as hs

# Python 3.12 warns of every fork from a process with threads, which is the case under test.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

PROBLEM = hs.Problem(hs.marginals.Gaussian(64), hs.noise.RandomFlips(0.1))


def work(seed):
    """Large enough that drawing, fitting and scoring each start native threads."""
    X, y = PROBLEM.sample(36_000, seed=seed, n_jobs=2)
    model = hs.HalfspaceClassifier(n_jobs=2, random_state=seed).fit(X, y)
    sgd = hs.SphereSGD(64, sigma=[0.5, 0.25]).run(PROBLEM, 5000).update(X, y)
    return np.concatenate([model.coef_[0], model.decision_function(X), sgd.weights.ravel()])


@pytest.fixture(scope="module")
def alone():
    return [work(seed) for seed in range(3)]


def in_a_forked_child(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(timeout=300)


def test_fits_in_several_threads(alone):
    together = threading.Barrier(3)

    def start_together(seed):
        together.wait()
        return work(seed)

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(start_together, range(3))), alone)


def test_threads_share_a_fitted_model():
    X, y = PROBLEM.sample(2000)
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict, np.split(X, 200)))
    np.testing.assert_array_equal(np.concatenate(parts), model.predict(X))


def test_threads_that_share_a_learner_take_turns_or_are_refused():
    X, y = PROBLEM.sample(8)
    shared, alone = (hs.SphereSGD(64, [0.5, 0.25], keep_every=40) for _ in range(2))

    def use(_):
        accepted = 0
        for _ in range(300):
            try:
                shared.update(X, y)
                accepted += 1
                assert pickle.loads(pickle.dumps(shared)).n_seen % 8 == 0
            except RuntimeError as error:
                assert "in use by another thread" in str(error)
        return accepted

    with ThreadPoolExecutor(4) as pool:
        accepted = sum(pool.map(use, range(4)))
    alone.update(np.tile(X, (accepted, 1)), np.tile(y, accepted))
    np.testing.assert_array_equal(shared.iterates, alone.iterates)
    np.testing.assert_array_equal(shared.averaged_weights, alone.averaged_weights)


def test_streams_and_audits_in_several_threads():
    X, y = PROBLEM.sample(600)

    def learn(seed):
        model = hs.HalfspaceClassifier(random_state=seed)
        for rows in np.split(np.arange(600), 30):
            model.partial_fit(X[rows], y[rows], classes=[-1, 1])
        return np.r_[model.coef_[0], hs.find_label_errors(X, y, seed).quality]

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(learn, range(3))), list(map(learn, range(3))))


def test_a_fit_after_fork(alone):
    np.testing.assert_array_equal(in_a_forked_child(work, 1), alone[1])


@pytest.mark.parametrize(
    "learn",
    [lambda X, y: hs.SphereSGD(64).update(X, y), lambda X, y: hs.HalfspaceClassifier().fit(X, y)],
    ids=["update", "fit"],
)
def test_a_fit_after_a_fork_that_caught_another_thread_at_work(learn, alone):
    stop, started = threading.Event(), threading.Event()

    def keep_busy():
        while not stop.is_set():
            learn(*PROBLEM.sample(36_000, n_jobs=2))
            started.set()

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            assert started.wait(300)
            np.testing.assert_array_equal(in_a_forked_child(work, 2), alone[2])
        finally:
            stop.set()
        busy.result()


@pytest.mark.parametrize("sparse", [False, True])
def test_gathering_rows_beside_the_descent_changes_no_bit(sparse):
    """These rows are too many to be copied at once, so they are read in several blocks."""
    rng, n, entries = np.random.default_rng(0), 1_400_000, 5
    X = rng.standard_normal((n, entries), np.float32)
    y = (X.sum(axis=1) > 0) ^ (rng.random(n) < 0.1)
    if sparse:
        columns = 20 * np.arange(entries) + rng.integers(20, size=(n, entries))
        X = sp.csr_array((X.ravel(), columns.ravel(), entries * np.arange(n + 1)))
    one, two = (hs.HalfspaceClassifier(n_jobs=jobs, random_state=0).fit(X, y) for jobs in (1, 2))
    np.testing.assert_array_equal(two.coef_, one.coef_)
    assert two.score(X, y) > 0.89
