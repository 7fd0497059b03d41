"""The default fit at the shapes that people bring: small, wide, many classes, and text."""

import multiprocessing
import os
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.svm import LinearSVC

import halfspaces as hs
from bench import data, peers
from bench.checks import accuracy, assert_predicts_by_its_coefficients
from bench.measure import seconds

OURS, LOGISTIC = "halfspaces", "LogisticRegression"
TEST_ROWS = 5_000


class Shape(NamedTuple):
    rows: int
    columns: int
    classes: int
    kind: str = ""  # Or "text", "correlated", or "sharp" for classes that do not overlap.

    def __str__(self):
        return f"{self.kind} {self.rows:,} × {self.columns:,}, {self.classes}".strip()

    def shrunk(self):
        rows, columns = max(self.rows // 200, 200), min(self.columns // 10, 400)
        return Shape(rows, columns, min(self.classes, 3), self.kind)


SHAPES = [
    Shape(500, 30, 2),
    Shape(5_000, 50, 2),
    Shape(50_000, 100, 2),
    Shape(200, 20_000, 2),
    Shape(2_000, 5_000, 2),
    Shape(20_000, 768, 2),
    Shape(50_000, 384, 10),
    Shape(30_000, 384, 100),
    Shape(10_000, 30_000, 2, "text"),
    Shape(200_000, 200_000, 2, "text"),
    Shape(20_000, 100_000, 20, "text"),
]
HARDER_SHAPES = [
    Shape(300, 12_000, 2, "correlated"),
    Shape(20_000, 700, 2, "correlated"),
    Shape(15_000, 110, 9, "sharp"),
]
MAKERS = {
    "": data.dense_task,
    "text": data.text_task,
    "correlated": data.correlated_task,
    "sharp": data.sharp_task,
}
# These take a tenth of a second or more on one thread.
LONG_FITS = [
    Shape(30_000, 384, 100),
    Shape(100_000, 384, 100),
    Shape(2_000_000, 128, 2),
    *HARDER_SHAPES[1:],
    Shape(200_000, 200_000, 2, "text"),
    Shape(500_000, 200_000, 2, "text"),
]
OTHER_PEERS = {
    peers.TUNED: peers.tuned_logistic,
    "LinearSVC": partial(LinearSVC, random_state=0),
    "SGDClassifier": partial(SGDClassifier, random_state=0),
}


def task(shape, test_rows):
    n = shape.rows
    X, y = MAKERS[shape.kind](n + test_rows, shape.columns, shape.classes)
    given = y[:n] if shape.kind == "sharp" else data.redrawn(y[:n], shape.classes)
    return X[:n], given, X[n:], y[n:]


def fit_apart(model, X, y, X_test, y_test, patience):
    """Seconds and accuracy, or None past `patience`. Only a process can be stopped inside C."""

    def work():
        times = [seconds(lambda: model.fit(X, y))]
        if times[0] < 0.3:  # A new process is slow at first.
            times += [seconds(lambda: model.fit(X, y)) for _ in range(2)]
        sender.send((min(times), accuracy(model, X_test, y_test)))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=work)
    child.start()
    sender.close()  # so that a child that fails is an EOFError
    try:
        return receiver.recv() if receiver.poll(patience) else None
    finally:
        child.kill()
        child.join()


def cell(time, score):
    return f"{float(f'{time:.2g}'):g} ({score:.1f})"


@pytest.fixture(scope="module")
def speeds():
    """Against LogisticRegression, for each shape so far."""
    return {}


@pytest.mark.parametrize("shape", SHAPES + HARDER_SHAPES, ids=lambda s: "x".join(map(str, s[:3])))
def test_shape(shape, speeds, size, pytestconfig, race, record):
    X, y, *test = task(size(shape, quick=shape.shrunk()), size(TEST_ROWS, quick=1000))
    ours, logistic = hs.HalfspaceClassifier(random_state=0), LogisticRegression(max_iter=200)
    field = {OURS: lambda: ours.fit(X, y), LOGISTIC: lambda: logistic.fit(X, y)}
    rounds = 7 if X.size < 10**6 and shape.classes == 2 else 3
    best = race(field, rounds=rounds, once={LOGISTIC} if shape.classes > 10 else ())
    scores = {OURS: accuracy(ours, *test), LOGISTIC: accuracy(logistic, *test)}
    assert_predicts_by_its_coefficients(ours, test[0][:200])
    assert scores[OURS] > scores[LOGISTIC] - 10, scores

    row = {"rows × columns, classes": str(shape)}
    row |= {name: cell(best[name], scores[name]) for name in field}
    patience = pytestconfig.getoption("--patience")
    for name, make in OTHER_PEERS.items():
        result = fit_apart(make(), X, y, *test, patience)
        row[name] = cell(*result) if result else f"over {patience:g}"
    record.row("shapes", row)

    speeds[shape] = best[LOGISTIC] / best[OURS]
    times = f"{best[OURS]:.3g} against {best[LOGISTIC]:.3g} s"
    record.target(f"{shape}: speed against {LOGISTIC}", speeds[shape], at_least=0.8, detail=times)
    lead = scores[OURS] - scores[LOGISTIC]
    record.target(f"{shape}: accuracy above {LOGISTIC}", lead, at_least=-0.5, unit=" points")


def test_over_all_shapes(speeds, record):
    if len(speeds) < len(SHAPES + HARDER_SHAPES):
        pytest.skip("the means over the shapes need all of them")
    shown = {"headline": True, "readme": True}
    dense_pairs = [shape for shape in SHAPES if shape.classes == 2 and not shape.kind]
    for name, shapes, at_least in (
        ("Eleven shapes", SHAPES, 3.3),
        ("The six dense two-class shapes among them", dense_pairs, 1.5),
        ("Three shapes with correlated columns or sharp classes", HARDER_SHAPES, 2.5),
    ):
        mean = geometric_mean(speeds[shape] for shape in shapes)
        label = f"{name}, speed against {LOGISTIC}, geometric mean"
        record.target(label, mean, at_least=at_least, **shown)
    worst = min(speeds, key=speeds.get)
    label = f"The worst of all those shapes, speed against {LOGISTIC}"
    record.target(label, speeds[worst], at_least=0.8, detail=str(worst), **shown)


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="two threads need two cores")
@pytest.mark.parametrize("shape", LONG_FITS, ids=lambda s: "x".join(map(str, s[:3])))
def test_two_threads(shape, size, race, record):
    X, y, *_ = task(size(shape, quick=shape.shrunk()), 1)
    one, two = (hs.HalfspaceClassifier(n_jobs=n, random_state=0) for n in (1, 2))
    best = race({"one": lambda: one.fit(X, y), "two": lambda: two.fit(X, y)}, rounds=3)
    np.testing.assert_array_equal(two.coef_, one.coef_)
    record.target(
        f"Fit, {shape}, two threads against one",
        best["one"] / best["two"],
        at_least=1.5,
        detail=f"{best['two']:.2f} against {best['one']:.2f} s",
        headline=True,
    )
