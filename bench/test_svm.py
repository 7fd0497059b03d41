"""The exact solvers: against libsvm, and against the size of the data."""

import numpy as np
import pytest
from sklearn.svm import SVC

import halfspaces as hs
from bench.data import clean_labels, gaussian_rows, noisy_labels


def objective(model, X, y):
    w = model.coef_[0]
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
