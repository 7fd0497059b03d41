"""What audits, checks, votes and class shares cost, as multiples of a plain fit."""

from functools import partial

import numpy as np
import pytest

import halfspaces as hs
from bench import data
from bench.measure import exponent, peak_heap

MB = 1e6
# Linear growth has exponent 1. The rest allows for the smallest data fitting in the cache.
LINEAR = 1.1


def classifier(**parameters):
    return hs.HalfspaceClassifier(random_state=0, **parameters)


def noisy_task(n, d, n_classes):
    """The rows, their labels with a tenth redrawn, and their true classes."""
    X, truth = data.dense_task(n, d, n_classes)
    return X, data.redrawn(truth, n_classes), truth


def random_checks(truth, n_checks):
    rows = np.random.default_rng(4).choice(len(truth), n_checks, replace=False)
    verified = np.full(len(truth), np.nan)
    verified[rows] = truth[rows]
    return verified


def three_voters(truth, n_classes):
    """Each guesses on a quarter of the rows, and skips a fifth."""
    rng = np.random.default_rng(5)
    shape = len(truth), 3
    votes = np.where(rng.random(shape) < 0.25, rng.integers(n_classes, size=shape), truth[:, None])
    return np.where(rng.random(shape) < 0.2, np.nan, votes)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_long_table(n_classes, size, race, record):
    X, y, truth = noisy_task(size(1_000_000, quick=3000), 32, n_classes)
    shares = dict(enumerate(np.bincount(truth) / len(truth)))
    calls = {
        "audit": partial(hs.find_label_errors, X, y, random_state=0),
        "verified": partial(classifier().fit, X, y, verified=random_checks(truth, 500)),
        "votes": partial(classifier().fit, X, None, votes=three_voters(truth, n_classes)),
        "class_shares": partial(classifier(class_shares=shares).fit, X, y),
        "plain": partial(classifier().fit, X, y),
    }
    best = race(calls, rounds=3)

    plain_accuracy = calls["plain"]().score(X, truth)
    assert np.mean(calls["audit"]().suggested_labels == truth) > np.mean(y == truth)
    for name in ("verified", "votes", "class_shares"):
        assert calls[name]().score(X, truth) > plain_accuracy - size(0.005, quick=0.02)
    for name, most in {"audit": 3, "verified": 5, "votes": 5, "class_shares": 1.8}.items():
        label = f"`{name}`, 1,000,000 × 32, {n_classes} classes, time against a plain fit"
        record.target(label, best[name] / best["plain"], at_most=most, headline=True)
        row = {"call": name, "classes": n_classes, "seconds": best[name]}
        record.row("supervision", row | {"MB": peak_heap(calls[name]) / MB})


def test_next_batch(race, record):
    X, y, _ = noisy_task(2000, 30, 2)
    report = hs.find_label_errors(X, y, random_state=0)
    best = race({"batch": partial(report.next_batch, 200), "fit": partial(classifier().fit, X, y)})
    assert len(set(report.next_batch(200))) == 200
    record.target("next_batch(200), in plain fits", best["batch"] / best["fit"], at_most=2)


@pytest.mark.filterwarnings("ignore:The features do not predict")
def test_wide_audit(size, race, record):
    widths = size([200_000, 20_000], quick=[2000, 200])
    audits = {
        str(d): partial(hs.find_label_errors, *noisy_task(300, d, 2)[:2], random_state=0)
        for d in widths
    }
    best = race(audits, rounds=2)
    heaps = [peak_heap(audit) for audit in audits.values()]
    growth = "a wide audit's {}, as a power of its columns"
    record.target(growth.format("time"), exponent(widths, [*best.values()]), at_most=LINEAR)
    record.target(growth.format("memory"), exponent(widths, heaps), at_most=LINEAR)


def test_audit_on_two_threads(size, race, record):
    X, y, _ = noisy_task(size(1_000_000, quick=3000), 32, 5)
    audits = {
        name: partial(hs.find_label_errors, X, y, random_state=0, n_jobs=n_jobs)
        for name, n_jobs in {"two": 2, "one": 1}.items()
    }
    best = race(audits, rounds=3)
    assert np.array_equal(audits["two"]().probabilities, audits["one"]().probabilities)
    record.target("an audit on two threads against one", best["one"] / best["two"], at_least=1.5)
