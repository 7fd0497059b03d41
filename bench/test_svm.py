"""The exact solvers: against libsvm and LIBLINEAR, and against the size of the data."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.svm import SVC, LinearSVC

import halfspaces as hs
from bench.data import clean_labels, gaussian_rows, noisy_labels, redrawn, text_task


def objective(model, X, y):
    w = (model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_)[0]
    return w @ w / 2 + np.maximum(0, 1 - y * (X @ w + model.intercept_[0])).sum()


def test_soft_margin_against_svc(size, race, record):
    X = gaussian_rows(size(50_000, quick=500), 20).astype(np.float64)
    y = noisy_labels(X)
    ours, peer = hs.svm.SoftMarginSVM(), SVC(kernel="linear")
    best = race({"ours": lambda: ours.fit(X, y), "SVC": lambda: peer.fit(X, y)}, rounds=1)
    excess = objective(ours, X, y) / objective(peer, X, y) - 1
    assert excess <= 1e-5
    record.target(
        "SoftMarginSVM, 50,000 × 20, float64, speed against SVC",
        best["SVC"] / best["ours"],
        at_least=1,
        detail=f"{best['ours']:.1f} against {best['SVC']:.1f} s; relative objective {excess:+.0e}",
        headline=True,
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("kind", "n", "d", "target"),
    [
        ("dense", 5000, 20, 2),
        ("dense", 2000, 200, 2),
        ("dense", 200, 2000, 1),
        ("sparse text", 5000, 20_000, 1),
    ],
)
def test_soft_margin_against_the_faster_peer(kind, n, d, target, size, race, record):
    """LinearSVC runs at its defaults, so it may stop at its limit, short of the optimum."""
    shape = size(n, quick=n // 10), size(d, quick=d // 10)
    if kind == "dense":
        X = gaussian_rows(*shape).astype(np.float64)
        y = noisy_labels(X)
    else:
        X, topics = text_task(*shape, 2)
        X = X.astype(np.float64)
        y = 2 * redrawn(topics, 2) - 1
    ours = hs.svm.SoftMarginSVM()
    peers = {"SVC": SVC(kernel="linear"), "LinearSVC": LinearSVC(loss="hinge", random_state=0)}
    fits = {name: partial(model.fit, X, y) for name, model in {"ours": ours, **peers}.items()}
    best = race(fits, once=["SVC"] if n > 1000 else [])
    for model in peers.values():
        assert objective(ours, X, y) <= objective(model, X, y) * (1 + 1e-6)
    faster = min(peers, key=best.get)
    record.target(
        f"SoftMarginSVM, {kind} {n:,} × {d:,}, speed against the faster of SVC and LinearSVC",
        best[faster] / best["ours"],
        at_least=target,
        headline=True,
        detail=f"{1e3 * best['ours']:.1f} against {1e3 * best[faster]:.1f} ms for {faster}",
    )


@pytest.mark.parametrize(("n", "d"), [(5000, 20), (2000, 200), (200, 2000)])
def test_time_against_size(n, d, size, race, record):
    X = gaussian_rows(size(n, quick=n // 20), size(d, quick=d // 10)).astype(np.float64)
    clean, noisy = clean_labels(X), noisy_labels(X)
    lp, hard = hs.svm.SeparatorLP(), hs.svm.HardMarginSVM()
    contenders = {
        "SoftMarginSVM": lambda: hs.svm.SoftMarginSVM().fit(X, noisy),
        "SVC": lambda: SVC(kernel="linear").fit(X, noisy),
        "HardMarginSVM": lambda: hard.fit(X, clean),
        "SeparatorLP": lambda: lp.fit(X, clean),
    }
    best = race(contenders, rounds=1)
    assert hard.score(X, clean) == lp.score(X, clean) == 1
    times = {f"{name}, s": seconds for name, seconds in best.items()}
    record.row("exact solvers", {"n": X.shape[0], "d": X.shape[1], **times})
