"""The whole default fit, search for sigma included, against other classifiers."""

import os

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, SGDClassifier

import halfspaces as hs
from bench import data, peers
from bench.checks import accuracy, assert_predicts_by_its_coefficients

OURS, LOGISTIC = "HalfspaceClassifier", "LogisticRegression"


@pytest.fixture(scope="module")
def task(size):
    """Rows with noisy labels to fit, and rows with clean labels to test on."""
    X, X_test = (data.gaussian_rows(size(500_000, quick=5_000), 128, seed) for seed in (0, 1))
    return X, data.noisy_labels(X) > 0, X_test, data.clean_labels(X_test) > 0


def classifiers(peer):
    models = {OURS: hs.HalfspaceClassifier(random_state=0), LOGISTIC: LogisticRegression()}
    models["SGDClassifier"] = SGDClassifier(random_state=0)
    if snapml := peer("snapml"):
        models["Snap ML"] = snapml.LogisticRegression(fit_intercept=True, n_jobs=1)
    if cleanlab := peer("cleanlab"):
        models["cleanlab"] = peers.clean_learning(cleanlab)
    return models


def fits(models, X, y):
    labels = y.astype(np.int32)  # cleanlab takes 0 and 1 only
    return {name: lambda model=model: model.fit(X, labels) for name, model in models.items()}


def accuracies(models, X_test, y_test):
    scores = {name: accuracy(m, X_test, y_test) for name, m in models.items()}
    assert min(scores.values()) > 60, scores
    assert scores[OURS] > scores[LOGISTIC] - 5, scores
    assert_predicts_by_its_coefficients(models[OURS], X_test[:200])
    return scores


@pytest.mark.parametrize("columns", ["independent", "correlated"])
def test_default_fit(columns, task, peer, race, record):
    X, y, X_test, y_test = task
    models = classifiers(peer)
    speed_ups = {LOGISTIC: 3, "cleanlab": 8}
    if columns == "correlated":
        mixing = data.correlated_mixing(X.shape[1])
        X, X_test = X @ mixing, X_test @ mixing
        speed_ups = {LOGISTIC: 23}
    models = {name: models[name] for name in (OURS, *speed_ups) if name in models}
    best = race(fits(models, X, y), rounds=5 if columns == "independent" else 3, once={"cleanlab"})
    scores = accuracies(models, X_test, y_test)
    label = f"Fit, {len(X):,} × 128, {columns} columns"
    for name in list(models)[1:]:
        record.target(
            f"{label}, speed against {name}",
            best[name] / best[OURS],
            at_least=speed_ups[name],
            detail=f"{best[OURS]:.2f} against {best[name]:.2f} s",
            headline=True,
        )
        record.target(
            f"{label}, accuracy above {name}",
            scores[OURS] - scores[name],
            at_least=0,
            unit=" points",
            detail=f"{scores[OURS]:.2f} against {scores[name]:.2f}%",
        )


@pytest.mark.parametrize("doublings", [0, 2, 4, 6])
@pytest.mark.parametrize("noise", ["random flips", "tail flips"])
def test_accuracy_against_time(noise, doublings, size, peer, race, record, tmp_path):
    """Every method keeps its defaults and buys accuracy with more rows."""
    kind = hs.noise.RandomFlips if noise == "random flips" else hs.noise.TailFlips
    problem = hs.Problem(hs.marginals.Gaussian(32), kind(data.FLIP_RATE), seed=0)
    n = size(2_000 << doublings, quick=400 + 100 * doublings)
    X, y = problem.sample(n, seed=1)
    X_test = data.gaussian_rows(size(200_000, quick=2_000), 32, seed=2)
    models = classifiers(peer)
    field = fits(models, X, y > 0)
    if module := peer("vowpalwabbit"):
        wabbit = models["Vowpal Wabbit"] = peers.VowpalWabbit(module, X, y, tmp_path)
        field["Vowpal Wabbit"] = lambda: wabbit.learn("--loss_function=logistic")
    best = race(field, rounds=2)
    for name, score in accuracies(models, X_test, X_test @ problem.w_star >= 0).items():
        row = {"noise": noise, "method": name, "rows": n, "seconds": best[name]}
        record.row("accuracy against time", row | {"error, %": 100 - score})


@pytest.mark.parametrize("n", [2_000, 8_000, 32_000])
def test_random_flips_against_cleanlab(n, size, peer, record):
    """One draw's error varies by a third, so this takes the mean of several."""
    if (cleanlab := peer("cleanlab")) is None:
        pytest.skip("cleanlab is not installed")
    X_test = data.gaussian_rows(size(200_000, quick=2_000), 32, seed=100)
    errors = []
    for seed in range(size(10, quick=1)):
        noise = hs.noise.RandomFlips(data.FLIP_RATE)
        problem = hs.Problem(hs.marginals.Gaussian(32), noise, seed=seed)
        X, y = problem.sample(size(n, quick=n // 4), seed=seed)
        models = hs.HalfspaceClassifier(random_state=seed), peers.clean_learning(cleanlab)
        for model in models:
            model.fit(X, (y > 0).astype(int))
        errors.append([100 - accuracy(m, X_test, X_test @ problem.w_star >= 0) for m in models])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < theirs + 5
    record.target(
        f"Random flips, {n:,} × 32, error against cleanlab's",
        ours / theirs,
        at_most=1,
        detail=f"{ours:.2f} against {theirs:.2f}%",
    )


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="two threads need two cores")
@pytest.mark.parametrize(("work", "at_least"), [("Scoring", 1.7), ("Default fit", 1.4)])
def test_two_threads(work, at_least, task, race, record):
    X, y, *_ = task
    two, one = (hs.HalfspaceClassifier(n_jobs=n, random_state=0).fit(X, y) for n in (2, 1))
    np.testing.assert_array_equal(two.decision_function(X), one.decision_function(X))
    if work == "Scoring":
        field = {"two": lambda: two.decision_function(X), "one": lambda: one.decision_function(X)}
    else:
        field = {"two": lambda: two.fit(X, y), "one": lambda: one.fit(X, y)}
    best = race(field, rounds=30 if work == "Scoring" else 7)
    record.target(
        f"{work}, {len(X):,} × 128, speed on two threads against one",
        best["one"] / best["two"],
        at_least=at_least,
        detail=f"{1e3 * best['two']:.1f} against {1e3 * best['one']:.1f} ms",
    )
