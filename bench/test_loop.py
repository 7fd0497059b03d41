"""The per-sample loop against SGDClassifier, other compiled learners, and one pass over memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import halfspaces as hs
from bench import data, peers
from bench.fit_loop import checked_ladder
from bench.loop import LADDER, SIGMA, check, checked, descend
from halfspaces import _core

ONE, EIGHT, SKLEARN, MEMORY = "SphereSGD", "SphereSGD, 8 widths", "SGDClassifier", "X @ w"
BATCHED = "SphereSGD, 8 widths, batches of 16"
CLASSIFIER = "the classifier's descent, 8 widths"
SPEED_UPS = {2: 4, 16: 4, 64: 4.5, 128: 5.5, 1024: 5}
LADDER_SPEED_UPS = (
    {16: 28, 128: 26, 1024: 21} if _core.isa == "avx512" else {16: 22, 128: 16, 1024: 15}
)


@pytest.fixture(scope="module")
def stream(size):
    """`stream(d)` is 256 MiB of rows with noisy labels, several times a last-level cache."""
    pool = data.gaussian_rows(size(2**16, quick=2**8), 1024).ravel()

    def rows(d):
        X = pool.reshape(-1, d)[: 2**23]  # 64 MiB at d = 2, which keeps the slowest peer short
        return X, data.noisy_labels(X)

    return rows


def contenders(X, y):
    w = np.ones(X.shape[1], X.dtype)
    return {
        ONE: checked(X, y),
        SKLEARN: lambda: peers.hinge_epochs(X, y),
        MEMORY: lambda: X @ w,
    }


def ladders(X, y):
    return {
        EIGHT: checked(X, y, sigma=LADDER),
        BATCHED: checked(X, y, sigma=LADDER, batch=16),
        CLASSIFIER: checked_ladder(X, y),
    }


def per_row(best, n):
    """Nanoseconds for one row of one pass."""
    return {k: 1e9 * time / n / (peers.EPOCHS if k == SKLEARN else 1) for k, time in best.items()}


def against_sklearn(record, label, best, n, at_least):
    ns = per_row(best, n)
    detail = f"{ns[ONE]:,.0f} against {ns[SKLEARN]:,.0f} ns a row"
    label += ", speed against SGDClassifier"
    record.target(label, ns[SKLEARN] / ns[ONE], at_least=at_least, detail=detail, headline=True)


def test_the_timed_loop_learns(stream):
    X, y = stream(16)
    X, y = X[:8192], y[:8192]
    for sigma in (SIGMA, LADDER):
        weights = descend(X, y, sigma).averaged_weights[:2]  # narrower widths need more rows
        assert (np.sign(weights @ X.T) == data.clean_labels(X)).mean(axis=1).min() > 0.9


@pytest.mark.parametrize("d", [2**k for k in range(1, 15)])
def test_against_d(d, stream, race, record):
    X, y = stream(d)
    field = contenders(X, y) | ladders(X, y)
    best = race(field, rounds=7 if d in SPEED_UPS else 2)
    ns = per_row(best, len(X))
    record.row("features", {"d": d} | {name: ns[name] for name in field})
    if d not in SPEED_UPS:
        return
    against_sklearn(record, f"Loop, d = {d}", best, len(X), SPEED_UPS[d])
    if d == 1024:
        record.target(
            f"Loop, d = {d}, time against one `X @ w`",
            best[ONE] / best[MEMORY],
            at_most=1.1,
            detail=f"{ns[ONE]:,.0f} against {ns[MEMORY]:,.0f} ns a row",
        )
    if d not in LADDER_SPEED_UPS:
        return
    record.target(
        f"Loop, d = {d}, eight widths, speed against eight epochs",
        8 * ns[SKLEARN] / ns[EIGHT],
        at_least=LADDER_SPEED_UPS[d],
        headline=d == 128,
        detail=f"{ns[EIGHT]:,.0f} against 8 × {ns[SKLEARN]:,.0f} ns a row",
    )


@pytest.mark.parametrize("d", [128, 1024])
def test_batches_against_sgemm(d, stream, size, race, record):
    """A row costs 4 K d operations: a product and a scaled addition for each width."""
    X, y = stream(d)
    square = data.gaussian_rows(*[size(1024, quick=64)] * 2)
    out = np.empty_like(square)
    kernels = {CLASSIFIER: checked_ladder(X, y), BATCHED: checked(X, y, sigma=LADDER, batch=16)}
    best = race(kernels | {"sgemm": lambda: np.matmul(square, square, out=out)}, rounds=7)
    sgemm = 2 * len(square) ** 3 / best["sgemm"] / 1e9
    for name in kernels:
        ours = 4 * len(LADDER) * X.size / best[name] / 1e9
        record.target(
            f"Loop, d = {d}, {name}, FLOP/s against `sgemm`",
            ours / sgemm,
            at_least=0.65,
            detail=f"{ours:.0f} against {sgemm:.0f} GFLOP/s",
            headline=name == CLASSIFIER,
        )


@pytest.mark.parametrize("d", [16, 128])
def test_float64(d, stream, race, record):
    X, y = (array.astype(np.float64) for array in stream(d))
    against_sklearn(record, f"Loop, float64, d = {d}", race(contenders(X, y)), len(X), 3)


@pytest.mark.parametrize("d", [16, 128])
def test_options(d, stream, race, record):
    X, y = stream(d)
    field = {
        "intercept": lambda: hs.SphereSGD(d, SIGMA, fit_intercept=True).update(X, y),
        "weights": lambda: hs.SphereSGD(d, SIGMA).update(X, y, np.abs(y)),
        "logistic": lambda: hs.SphereSGD(d, SIGMA, loss="logistic").update(X, y),
        "hinge": lambda: hs.SphereSGD(d, SIGMA, loss="hinge").update(X, y),
        SKLEARN: lambda: peers.hinge_epochs(X, y),
    }
    record.row("options", {"d": d} | per_row(race(field, rounds=3), len(X)))


@pytest.mark.parametrize(
    ("power", "step", "at_least"), [(18, 0.01, 1.5), (18, 0.09, 1.5), (18, 0.5, 1.1), (22, 0.09, 2)]
)
def test_sparse(power, step, at_least, size, race, record):
    """The default step is far too small for rows of length 1; for them, sigma^2 is a large one."""
    X = data.sparse_rows(size(500_000, quick=2_000), 2**power, 50)
    y = data.noisy_labels(X)
    ours = {ONE: checked(X, y, step=step, rows=size(4000, quick=200))}
    best = race(ours | {SKLEARN: lambda: peers.hinge_epochs(X, y)}, rounds=4)
    label = f"Loop, sparse, d = 2^{power}, 50 entries a row, step {step}"
    against_sklearn(record, label, best, len(y), at_least)


@pytest.mark.parametrize("power", range(4, 10))
def test_against_steps(power, quick, race, record):
    """Rows are drawn on the fly at every length, and also held in memory where they fit."""
    steps, d = 2 ** (power + 5) if quick else 10**power, 16
    problem = hs.Problem(hs.marginals.Gaussian(d), hs.noise.RandomFlips(data.FLIP_RATE), seed=0)

    def run():
        sgd = hs.SphereSGD(d, sigma=SIGMA)
        sgd.run(problem, steps)
        assert sgd.n_seen == steps
        assert steps < 10**4 or problem.error(sgd.weights[0]) < 3 * data.FLIP_RATE

    check(hs.SphereSGD(d, sigma=SIGMA).run(problem, 512), *problem.sample(512))
    field = {"SphereSGD.run, with sampling": run}
    if power <= 7:
        X = data.gaussian_rows(steps, d)
        y = data.noisy_labels(X)
        field |= contenders(X, y) | ladders(X, y)
    best = race(field, rounds={7: 2, 8: 1, 9: 1}.get(power, 7))
    record.row("steps", {"T": steps} | per_row(best, steps))


@pytest.mark.parametrize("d", [16, 128, 1024])
def test_compiled_peers(d, stream, size, peer, race, record, tmp_path):
    X, y = stream(d)
    field = contenders(X, y)
    rows = dict.fromkeys(field, len(X)) | {SKLEARN: len(X) * peers.EPOCHS}
    if module := peer("vowpalwabbit"):
        # Its cache is built from text, which is slow; a smaller one can only help it.
        n = rows["Vowpal Wabbit"] = size(2**22, quick=2**13) // d
        wabbit = peers.VowpalWabbit(module, X[:n], y[:n], tmp_path)
        field["Vowpal Wabbit"] = lambda: wabbit.learn("--sgd", "--loss_function=hinge")
    if snapml := peer("snapml"):
        svm = snapml.SupportVectorMachine(max_iter=peers.EPOCHS, tol=1e-12, n_jobs=1)
        field["Snap ML"] = lambda: svm.fit(X, y)
    best = race(field, rounds=2)
    if snapml:
        rows["Snap ML"] = len(X) * svm.n_iter_
    record.row("peers", {"d": d} | {name: 1e9 * best[name] / rows[name] for name in field})


@pytest.mark.parametrize("isa", _core.available_isas)
def test_instruction_sets(isa, size, record):
    """The set is chosen at import, so each runs in a process of its own."""
    child = subprocess.run(
        [sys.executable, "-m", "bench.loop", str(size(2**16, quick=2**4))],
        env=os.environ | {"HALFSPACES_ISA": isa},
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        check=True,
    )
    row = json.loads(child.stdout)
    assert row["instruction set"] == isa
    record.row("instruction sets", row)
