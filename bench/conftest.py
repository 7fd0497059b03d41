"""The fixtures that every benchmark shares.

def test_sum(size, race, record):
    x = np.ones(size(10**8, quick=1000))
    best = race({"ours": x.sum, "Python": lambda: sum(x)})
    record.target("sum against Python", best["Python"] / best["ours"], at_least=10)
"""

import importlib
import os
from pathlib import Path

import pytest
import sklearn.linear_model  # noqa: F401  (loads the thread pools that `one_thread` limits)
from threadpoolctl import threadpool_limits

from bench.machine import describe
from bench.measure import seconds
from bench.results import Record, Run

_RUN = pytest.StashKey[Run]()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="tiny sizes: checks correctness only")
    parser.addoption("--results", type=Path, help="write what was recorded to this JSON file")
    parser.addoption("--real-noise", type=Path, help="the folder of tasks with real label errors")
    parser.addoption("--patience", type=float, default=30, help="seconds to wait for a slow peer")


def pytest_configure(config):
    config.stash[_RUN] = Run(describe(), config.getoption("--quick"))
    # For the thread pools that load later, and for child processes.
    for pool in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{pool}_NUM_THREADS"] = "1"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Keep the record of a benchmark that passed, and the reason of one that was skipped."""
    report = yield
    run = item.config.stash[_RUN]
    name = item.nodeid.removeprefix("bench/")
    if report.skipped:
        run.records[name] = Record(skipped=[str(call.excinfo.value)])
    elif report.passed and call.when == "call" and "record" in item.funcargs:
        run.records[name] = item.funcargs["record"]
    # Saved as the run goes, so that an interruption loses one benchmark only.
    if call.when == "teardown" and (path := item.config.getoption("--results")):
        run.save(path)
    return report


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def quick(request):
    """Whether this run only checks correctness."""
    return request.config.getoption("--quick")


@pytest.fixture(scope="session")
def size(request):
    """`size(full, quick=small)` is the one of the two that this run uses."""
    is_quick = request.config.getoption("--quick")
    return lambda full, *, quick: quick if is_quick else full


@pytest.fixture
def record():
    """Takes targets and table rows; see `bench.results.Record`."""
    return Record()


@pytest.fixture
def peer(record):
    """`peer("snapml")` is that module, or None and a line in the report if it is absent."""

    def find(module):
        try:
            return importlib.import_module(module)
        except ImportError as error:
            record.skipped.append(f"{module} was left out: {error}")
            return None

    return find


@pytest.fixture
def race(benchmark, record, quick):
    """`race({name: function}, rounds=5)` gives each contender's least time, in seconds.

    The contenders take turns, so that a slow spell of the machine falls on all of them. The first
    is the one that pytest-benchmark reports. `once` names those too slow to repeat. A test can
    hold one race.
    """

    def run(contenders, *, rounds=5, once=()):
        subject, *others = contenders
        times = {name: [] for name in contenders}

        def take_turn(name):
            if not (name in once and times[name]):
                times[name].append(seconds(contenders[name]))

        def others_take_turns():
            for name in others:
                take_turn(name)

        benchmark.pedantic(
            lambda: times[subject].append(seconds(contenders[subject])),
            setup=others_take_turns,
            rounds=1 if quick else rounds,
        )
        benchmark.extra_info["seconds"] = times
        record.seconds = {name: min(values) for name, values in times.items()}
        return record.seconds

    return run
