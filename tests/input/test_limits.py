"""What keeps a job within its means: CPUs, memory, threads and the length of messages."""

import os
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pytest

from halfspaces._input.checks import thread_count
from halfspaces._input.size import check_model_size, warn_of_an_id
from halfspaces._input.targets import encode, listed


def test_every_cpu_means_those_that_joblib_allows(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert [thread_count(n_jobs) for n_jobs in (-1, -2, None, 3)] == [1, 1, 1, 3]


def test_none_means_the_threads_of_an_enclosing_joblib_configuration():
    with joblib.parallel_config(n_jobs=3):
        assert [thread_count(n_jobs) for n_jobs in (None, 1, 2)] == [3, 1, 2]
        # Within joblib's own workers, those threads are already in use.
        jobs = [joblib.delayed(thread_count)(None)] * 2
        assert joblib.Parallel(backend="threading")(jobs) == [1, 1]
    with joblib.parallel_config(n_jobs=-1):
        assert thread_count(None) == joblib.cpu_count()
    with joblib.parallel_config(n_jobs=3, prefer="threads"):
        assert thread_count(None) == joblib.effective_n_jobs(None)
    with joblib.parallel_config(backend="threading"):
        assert thread_count(None) == 1
    assert thread_count(None) == 1


def test_quiet_calls_leave_threads_and_multiprocessing_alone():
    code = """
import multiprocessing, threading
import halfspaces as hs
problem = hs.Problem(hs.marginals.Gaussian(3), hs.noise.TailFlips(0.05))
X, y = problem.sample(300)
hs.search_sigma(problem, 0.2)
hs.HalfspaceClassifier().fit(X, y).partial_fit(X, y)
hs.find_label_errors(X, y)
multiprocessing.set_start_method("spawn")
assert threading.active_count() == 1
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_mostly_unique_labels_get_a_warning():
    with pytest.warns(UserWarning, match="5,000 classes in 5,000 rows.*ID column"):
        warn_of_an_id(5000, 5000)
    with warnings.catch_warnings(action="error"):
        warn_of_an_id(3, 3)
        warn_of_an_id(50_000, 5000)


def test_a_fit_beyond_the_memory_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"1,000 classes × 16,777,216 columns .* 2,147\.5 GB"):
        check_model_size(np.broadcast_to(1.0, (10**6, 2**24)), 1000)


def test_messages_list_a_few_labels():
    assert listed(np.array(["a", "b"])) == "['a', 'b']"
    assert listed(range(5000)) == "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, and 4,990 more]"
    with pytest.raises(ValueError, match="unseen class 'new'") as caught:
        encode(np.array(["new"]), np.array([f"{i:0500}" for i in range(5000)]))
    assert len(str(caught.value)) < 500
