"""What one row costs when it comes alone."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import SGDClassifier

import halfspaces as hs

D = 16


def labelled_rows(n):
    return hs.Problem(hs.marginals.Gaussian(D), hs.noise.RandomFlips(0.05)).sample(n)


@pytest.fixture
def example(tmp_path, monkeypatch, quick):
    """The module of examples/cython, compiled."""
    pytest.importorskip("Cython")
    shutil.copytree(Path(__file__).parents[1] / "examples/cython", tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("CFLAGS", "-O0 -g0" if quick else "-O2 -g0")
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("stream")


def test_one_row_from_cython(example, size, race, record):
    n = size(2_000_000, quick=1000)
    X, y = labelled_rows(n)
    singly, in_bulk = hs.SphereSGD(D, sigma=0.3), hs.SphereSGD(D, sigma=0.3)
    best = race(
        {"singly": lambda: example.feed(singly, X, y), "bulk": lambda: in_bulk.update(X, y)}
    )
    np.testing.assert_array_equal(singly.weights, in_bulk.weights)
    one, bulk = best["singly"] / n * 1e9, best["bulk"] / n * 1e9
    record.target(
        "One row from Cython, d = 16, cost above a row in bulk",
        one - bulk,
        at_most=100,
        unit=" ns",
        detail=f"{one:.0f} against {bulk:.0f} ns",
        headline=True,
    )


def race_by_row(race, ours, theirs, rows):
    """The ratio of the times per call, and both in words. The peer gets a tenth of the rows."""
    few = rows[: len(rows) // 10]

    def each(function, arguments):
        for row in arguments:
            function(*row)

    best = race({"ours": lambda: each(ours, rows), "SGDClassifier": lambda: each(theirs, few)})
    mine, peer = best["ours"] / len(rows) * 1e6, best["SGDClassifier"] / len(few) * 1e6
    return peer / mine, f"{mine:.1f} against {peer:.0f} µs"


def test_one_row_update(size, race, record):
    X, y = labelled_rows(size(10_000, quick=100))
    sgd, peer = hs.SphereSGD(D, sigma=0.3), SGDClassifier().partial_fit(X, y, classes=[-1, 1])
    rows = [(X[i : i + 1], y[i : i + 1]) for i in range(len(X))]
    ratio, detail = race_by_row(race, sgd.update, peer.partial_fit, rows)
    assert sgd.n_seen > 0
    assert sgd.n_seen % len(X) == 0
    label = "One-row update from Python, speed against SGDClassifier.partial_fit"
    record.target(label, ratio, at_least=100, detail=detail)


def test_one_row_predict(size, race, record):
    X, y = labelled_rows(size(20_000, quick=100))
    ours, peer = hs.HalfspaceClassifier(random_state=0).fit(X, y), SGDClassifier().fit(X, y)
    rows = [(X[i : i + 1],) for i in range(len(X))]
    ratio, detail = race_by_row(race, ours.predict, peer.predict, rows)
    assert [ours.predict(*row)[0] for row in rows[:100]] == ours.predict(X[:100]).tolist()
    record.target(
        "One-row predict, speed against SGDClassifier",
        ratio,
        at_least=5,
        detail=detail,
        headline=True,
    )


def test_one_sparse_row_predict(size, race, record):
    rng = np.random.default_rng(0)

    def predictions(columns):
        model = hs.HalfspaceClassifier()
        model.classes_, model.n_features_in_ = np.arange(5), columns
        model.coef_, model.intercept_ = rng.random((5, columns), np.float32), np.zeros(5, "f4")
        entries = np.sort(rng.choice(columns, 50, replace=False))
        row = sp.csr_array((np.ones(50), entries, [0, 50]), (1, columns))
        assert model.predict(row) == model.coef_[:, entries].sum(axis=1).argmax()
        return lambda: [model.predict(row) for _ in range(calls)]

    calls = size(1000, quick=10)
    best = race({"narrow": predictions(2**10), "wide": predictions(size(2**24, quick=2**16))})
    narrow, wide = (best[name] / calls * 1e6 for name in ("narrow", "wide"))
    label = "One sparse row's predict, 5 classes, time at 2^24 columns against 2^10"
    record.target(
        label, wide / narrow, at_most=2, detail=f"{wide:.0f} against {narrow:.0f} µs", headline=True
    )
