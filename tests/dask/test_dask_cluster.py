"""DaskHalfspaceClassifier on a cluster of two worker processes, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import dask
import halfspaces as hs
from halfspaces.dask import DaskHalfspaceClassifier

PROBLEM = hs.Problem(hs.marginals.Gaussian(80), hs.noise.TailFlips(0.05), seed=0)
PARTS, DRAWN = 4, 100_000


def collections():
    """Made by the workers. The first half of the partitions holds one class, the rest the other."""

    def draw(part):
        X, y = PROBLEM.sample(DRAWN, seed=part)
        rows = y == (-1 if part < PARTS / 2 else 1)
        return X[rows], y[rows]

    pairs = [dask.delayed(draw, nout=2)(part) for part in range(PARTS)]
    X = da.concatenate([da.from_delayed(X, (np.nan, 80), np.float32) for X, _ in pairs])
    y = da.concatenate([da.from_delayed(y, (np.nan,), np.float32) for _, y in pairs])
    return X, y


def fit(X, y):
    return DaskHalfspaceClassifier(random_state=0).fit(X, y)


def assert_same_model(a, b):
    np.testing.assert_array_equal(a.coef_, b.coef_)
    np.testing.assert_array_equal(a.intercept_, b.intercept_)
    np.testing.assert_array_equal(a.search_.error, b.search_.error)


@pytest.fixture(scope="module")
def expected():
    with dask.config.set(scheduler="synchronous"):
        return fit(*dask.persist(*collections()))


@pytest.fixture(scope="module")
def client(expected):
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    # Even without its dashboard the scheduler serves HTTP, by default on a fixed port.
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        # An idle worker may otherwise take over a task, and its partition with it.
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback, **quiet) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_model_and_no_rows_pass_between_workers(client, expected):
    X, y = client.persist(collections())
    client.gather(client.compute([X.sum(), y.sum()]))
    model = fit(X, y)
    assert_same_model(model, expected)

    logs = client.run(lambda dask_worker: list(dask_worker.transfer_outgoing_log))
    largest = max((entry["total"] for log in logs.values() for entry in log), default=0)
    # Labels may go to their rows. A partition has 16 MB, and its share of the sample 1.6 MB.
    assert largest < 1e6

    rows, labels = dask.compute(X, y)
    np.testing.assert_array_equal(model.predict(X).compute(), model.predict(rows))
    test, _ = PROBLEM.sample(200_000, seed=99)
    truth = np.where(test @ PROBLEM.w_star >= 0, 1, -1)
    local = hs.HalfspaceClassifier(random_state=0).fit(rows, labels)
    assert model.score(test, truth) >= local.score(test, truth) - 0.003


def test_the_fit_survives_a_killed_worker(client, expected):
    X, y = client.persist(collections())

    def tasks_run():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)

    before, pids = tasks_run(), client.run(os.getpid)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(fit, X, y)
        while not running.done():
            work = {worker: count - before[worker] for worker, count in tasks_run().items()}
            if sum(work.values()) > 60:  # Some way into the descent.
                break
            time.sleep(0.01)
        os.kill(pids[max(work, key=work.get)], signal.SIGKILL)
        assert not running.done()
        assert_same_model(running.result(timeout=300), expected)
