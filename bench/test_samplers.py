"""The samplers against NumPy and mkl_random, on two threads, and the memory of a long run."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pytest

import halfspaces as hs
from bench.measure import peak_heap


def detail(best, count, unit="a value"):
    return (
        ", ".join(f"{name} {time / count * 1e9:.2f}" for name, time in best.items()) + f" ns {unit}"
    )


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 8), ("float64", 4)])
def test_normals(dtype, bound, size, race, record):
    ours, theirs = np.ones((2, size(2**17, quick=256), 128), dtype)
    rng = np.random.default_rng(0)
    best = race(
        {
            "ours": lambda: hs.marginals.Gaussian(128).sample(len(ours), seed=0, out=ours),
            "NumPy": lambda: rng.standard_normal(dtype=dtype, out=theirs),
        }
    )
    assert ours.std() == pytest.approx(1, abs=0.02)
    label = f"Normals, {dtype}, speed against NumPy"
    record.target(
        label,
        best["NumPy"] / best["ours"],
        at_least=bound,
        detail=detail(best, ours.size),
        headline=True,
    )


def test_normals_against_mkl(size, race, record, peer):
    """mkl_random has no `out`, so both allocate. It races with its fastest settings."""
    if (mkl_random := peer("mkl_random")) is None:
        pytest.skip("mkl_random is not installed")
    n = size(2**17, quick=256)
    contenders = {"ours": lambda: hs.marginals.Gaussian(128).sample(n, seed=0, dtype=np.float64)}
    for name in ("MT19937", "SFMT19937"):
        state = mkl_random.RandomState(0, brng=name)
        contenders[name] = lambda state=state: state.standard_normal((n, 128), method="ICDF")
    best = race(contenders)
    ratio = min(best["MT19937"], best["SFMT19937"]) / best["ours"]
    label = "Normals, float64, speed against mkl_random"
    record.target(label, ratio, at_least=1, detail=detail(best, n * 128))


@pytest.mark.parametrize("d", [2, 20, 200])
def test_student_rows(d, size, race, record):
    n = size(2**23, quick=2**15) // d
    ours, theirs = np.ones((2, n, d), np.float32)
    rng = np.random.default_rng(0)

    def with_numpy():
        rng.standard_normal(dtype=np.float32, out=theirs)
        halved_chi2 = rng.standard_gamma(1.5, (n, 1), dtype=np.float32)
        np.multiply(theirs, np.sqrt(0.5 / halved_chi2), out=theirs)

    student = hs.marginals.StudentT(d, dof=3)
    best = race({"ours": lambda: student.sample(n, seed=0, out=ours), "NumPy": with_numpy})
    assert np.median(np.abs(ours)) == pytest.approx(np.median(np.abs(theirs)), rel=0.25)
    label = f"Student-t rows, d = {d}, speed against NumPy"
    record.target(label, best["NumPy"] / best["ours"], at_least=6, detail=detail(best, n, "a row"))


def test_two_threads(size, race, record):
    one, two = np.ones((2, size(2**19, quick=2**14), 128), np.float32)
    gaussian = hs.marginals.Gaussian(128)
    best = race(
        {
            "two": lambda: gaussian.sample(len(two), seed=0, out=two, n_jobs=2),
            "one": lambda: gaussian.sample(len(one), seed=0, out=one),
        },
        rounds=9,
    )
    assert np.array_equal(one, two)
    label = "Sampling, two threads against one"
    record.target(label, best["one"] / best["two"], at_least=1.7, detail=detail(best, one.size))


def memory_of_runs(lengths):
    problem = hs.Problem(hs.marginals.Gaussian(16), hs.noise.TailFlips(0.05))
    learner = hs.SphereSGD(16)
    peaks = [peak_heap(partial(learner.run, problem, steps)) for steps in lengths]
    assert problem.error(learner.averaged_weights[0]) < 0.1
    return peaks


def test_memory_of_a_long_run(size, record):
    steps = size(10**9, quick=2 * 10**6)
    # A heap that other benchmarks have used grows by megabytes even while the process sleeps.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        short, long = fresh.submit(memory_of_runs, [10**6, steps]).result()
    record.target(
        f"Memory of {steps:,} steps at d = 16, beyond that of 1,000,000",
        (long - short) / 1e6,
        at_most=0.1,  # The watching thread's own pages come and go.
        unit=" MB",
        detail=f"{long / 1e3:.0f} against {short / 1e3:.0f} kB",
    )
