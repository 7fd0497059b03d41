"""How the time and memory of a fit grow with the rows, and fitting a file through a memory map."""

import shutil
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

import halfspaces as hs
from bench import data
from bench.checks import accuracy
from bench.measure import exponent, peak_heap

MB = 1e6
# Linear growth has exponent 1. The rest allows for the smallest data fitting in the cache.
LINEAR = 1.1


@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_growth(layout, size, race, record):
    counts = [n // size(1, quick=200) for n in (100_000, 300_000, 1_000_000)]
    ours, logistic = hs.HalfspaceClassifier(random_state=0), LogisticRegression()
    tasks = {}
    for n in reversed(counts):
        if layout == "dense":
            X = data.gaussian_rows(n, 100)
        else:
            X = data.sparse_rows(n, size(100_000, quick=200), 50)
        tasks[n] = X, data.noisy_labels(X)
    best = race({str(n): partial(ours.fit, *task) for n, task in tasks.items()}, rounds=3)

    heaps = []
    for n in counts:
        X, y = tasks[n]
        heaps.append(peak_heap(partial(ours.fit, X, y)))
        assert ours.score(X, data.clean_labels(X)) > 0.7
        stored = X.nbytes if layout == "dense" else X.data.nbytes + X.indices.nbytes
        row = {"layout": layout, "rows": n, "seconds": best[str(n)], "X, MB": stored / MB}
        row["HalfspaceClassifier, MB"] = heaps[-1] / MB
        row["LogisticRegression, MB"] = peak_heap(partial(logistic.fit, X, y)) / MB
        record.row("memory", row)

    if layout == "dense":
        record.target(
            f"Fit, {n:,} × 100, extra memory against X",
            heaps[-1] / stored,
            at_most=0.25,
            detail=f"{heaps[-1] / MB:.0f} against {stored / MB:.0f} MB",
        )
    times = [best[str(n)] for n in counts]
    for what, values, unit in (("time", times, "s"), ("memory", np.divide(heaps, MB), "MB")):
        record.target(
            f"Fit, {layout}, {counts[0]:,} to {n:,} rows, exponent of {what}",
            exponent(counts, values),
            at_most=LINEAR,
            unit="",
            detail=f"{values[0]:.3g} to {values[-1]:.3g} {unit}",
        )


def test_text_with_many_classes(size, record):
    n, d, n_classes = size((20_000, 100_000, 30), quick=(600, 500, 5))
    X, y = data.text_task(n + 1000, d, n_classes)
    model = hs.HalfspaceClassifier(random_state=0)
    heap = peak_heap(partial(model.fit, X[:n], data.redrawn(y[:n], n_classes)))
    reference = MultinomialNB(alpha=0.1).fit(X[:n], data.redrawn(y[:n], n_classes))
    assert accuracy(model, X[n:], y[n:]) > accuracy(reference, X[n:], y[n:]) - 10
    record.target(
        f"Fit, text {n:,} × {d:,}, {n_classes} classes, extra memory",
        heap / MB,
        at_most=260,
        unit=" MB",
        detail=f"coef_ is {model.coef_.nbytes / MB:.0f} MB",
        headline=True,
    )


@pytest.fixture
def file(tmp_path):
    yield tmp_path / "rows.npy"
    (tmp_path / "rows.npy").unlink(missing_ok=True)  # pytest would keep its 4 GB


def test_memory_map(size, file, record):
    n, d, block = size(10_000_000, quick=20_000), 100, size(100_000, quick=3_000)
    if shutil.disk_usage(file.parent).free < 1.2 * 4 * n * d:
        pytest.skip(f"the memory-map benchmark needs {4 * n * d / 1e9:.0f} GB of free disk")
    # Tail flips: a fit that stops at a convex start, or sees one end of the file, falls behind.
    problem = hs.Problem(hs.marginals.Gaussian(d), hs.noise.TailFlips(data.FLIP_RATE), seed=0)
    X, y = problem.sample(n, seed=1)
    X_test = data.gaussian_rows(size(500_000, quick=5_000), d, seed=2)
    y_test = np.where(X_test @ problem.w_star >= 0, 1, -1)
    model = hs.HalfspaceClassifier(random_state=0)
    in_memory = 100 * model.fit(X, y).score(X_test, y_test)

    for name, order in (("shuffled", np.arange(n)), ("sorted by label", y.argsort(kind="stable"))):
        rows = np.lib.format.open_memmap(file, "w+", X.dtype, X.shape)
        for start in range(0, n, block):
            rows[start : start + block] = X[order[start : start + block]]
        del rows
        heap = peak_heap(partial(model.fit, np.load(file, mmap_mode="r"), y[order]))
        mapped = 100 * model.score(X_test, y_test)
        assert mapped > 85
        label = f"Memory map of {X.nbytes / 1e9:.3g} GB, {name}"
        record.target(
            f"{label}, heap", heap / MB, at_most=180, unit=" MB", headline=name != "shuffled"
        )
        record.target(
            f"{label}, accuracy below the fit in memory",
            in_memory - mapped,
            at_most=0.3,
            unit=" points",
            detail=f"{mapped:.2f} against {in_memory:.2f}%",
        )
