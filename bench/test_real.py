"""The time of a fit on the tasks with real label errors."""

from functools import partial
from statistics import geometric_mean

import numpy as np
import pytest

import halfspaces as hs
from bench import data, peers
from bench.accuracy import real_noise
from bench.accuracy.methods import Trial
from bench.checks import accuracy
from bench.measure import seconds


@pytest.fixture
def folder(pytestconfig, quick, tmp_path):
    if quick:
        X, y = data.text_task(600, 100, 3)
        arrays = {"y_train": data.redrawn(y[:300], 3), "y_true": y[:300], "y_test": y[300:]}
        arrays["X_test"] = X[300:].toarray().astype(np.float16)
        for part in ("data", "indices", "indptr", "shape"):
            arrays[f"X_train_{part}"] = getattr(X[:300], part)
        np.savez(tmp_path / "task.npz", **arrays)
        return tmp_path
    return pytestconfig.getoption("--real-noise") or pytest.skip("--real-noise was not given")


def test_against_the_tuned_logistic(folder, record):
    speeds = []
    for name, path in real_noise.tasks(folder).items():
        task = real_noise.load(path)
        scaled, _ = Trial(task, seed=0).scaled
        ours, peer = hs.HalfspaceClassifier(random_state=0), peers.tuned_logistic()
        mine = min(seconds(partial(ours.fit, task.X, task.y)) for _ in range(3))
        theirs = seconds(partial(peer.fit, scaled.X, scaled.y))
        reference = accuracy(peer, scaled.X_test, task.y_test)
        assert accuracy(ours, task.X_test, task.y_test) > reference - 10, name
        speeds.append(theirs / mine)
        row = {"task": name, "halfspaces, s": mine, f"{peers.TUNED}, s": theirs}
        record.row("real tasks", row)
    label = f"Real tasks, speed against the {peers.TUNED}, geometric mean"
    record.target(label, geometric_mean(speeds), at_least=40, headline=True, readme=True)
    label = f"The worst of those tasks, speed against the {peers.TUNED}"
    record.target(label, min(speeds), at_least=1, headline=True, readme=True)
