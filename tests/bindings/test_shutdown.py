"""The interpreter exits cleanly while daemon threads are inside native code."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import os, sys, threading, time, types
import numpy as np, scipy.sparse
import halfspaces as hs

problem = hs.Problem(hs.marginals.Gaussian(64), hs.noise.RandomFlips(0.1))
X, y = problem.sample(20_000)
sparse = scipy.sparse.csr_array(X)
model = hs.HalfspaceClassifier(random_state=0).fit(X[:500], y[:500])
calls = [
    lambda: model.predict(X),
    lambda: model.predict(sparse),
    lambda: hs.HalfspaceClassifier().fit(X, y),
    lambda: hs.SphereSGD(64).update(X, y),
    lambda: hs.SphereSGD(64).update(sparse, y),
    lambda: problem.sample(20_000),
    lambda: hs.SphereSGD(64).run(problem, 10**12),  # Meets the shutdown in its poll for signals.
]

def repeat(call, started):
    started.set()
    while True:
        call()

for call in calls:
    started = threading.Event()
    threading.Thread(target=repeat, args=(call, started), daemon=True).start()
    started.wait()
time.sleep(0.3)

class Linger:
    "Holds the shutdown open until every thread has asked for the GIL."
    def __del__(self, sleep=time.sleep, write=os.write, finalizing=sys.is_finalizing):
        sleep(0.5)
        write(1, b"finalizing" if finalizing() else b"too early")

sys.modules["linger"] = types.ModuleType("linger")
sys.modules["linger"].linger = Linger()
"""


def test_exit_with_daemon_threads_in_native_code():
    outcome = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=300, check=False
    )
    assert (outcome.returncode, outcome.stdout) == (0, "finalizing"), outcome.stderr[-2000:]


def test_no_binding_uses_the_guards_that_abort():
    sources = list((Path(__file__).parents[2] / "csrc" / "bindings").iterdir())
    assert sources
    assert [path.name for path in sources if "gil_scoped_" in path.read_text()] == []
