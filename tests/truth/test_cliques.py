"""Sources that share their mistakes draw a warning, and its cure works."""

import numpy as np
import pandas as pd
import pytest

import halfspaces as hs

N = 3000
pytestmark = pytest.mark.filterwarnings("error:The sources")


def task(n_classes, r):
    truth = r.integers(n_classes, size=N)
    return r.normal(size=(N, 10)) + 0.7 * np.eye(10)[truth], truth


def copy_of(labels, accuracy, r):
    n_classes = labels.max() + 1
    others = (labels + r.integers(1, n_classes, N)) % n_classes
    return np.where(r.random(N) < accuracy, labels, others)


def consensus(X, votes):
    return hs.find_label_errors(X, votes=votes, random_state=0).probabilities


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("fidelity", [0.95, 0.87])
def test_loose_copies_of_a_poor_source_are_named(n_classes, fidelity):
    r = np.random.default_rng(0)
    X, truth = task(n_classes, r)
    poor = copy_of(truth, 0.65, r)
    votes = {name: copy_of(truth, 0.85, r) for name in ("one", "two")}
    votes |= {name: copy_of(poor, fidelity, r) for name in "abc"}
    with pytest.warns(UserWarning, match="The sources .*'a', 'b', 'c'.* agree closely"):
        consensus(X, pd.DataFrame(votes))
    long = pd.DataFrame(votes).melt(var_name="source", value_name="label")
    long["row"] = long.index % N
    long["source"] = long.source.replace(["b", "c"], "a")
    assert np.mean(consensus(X, long).argmax(axis=1) == truth) > 0.88


def test_experts_who_outvote_a_crowd_draw_no_warning():
    r = np.random.default_rng(0)
    X, truth = task(2, r)
    crowd_accuracy = np.where(r.random(N) < 0.2, 0.2, 0.88)
    experts = [copy_of(truth, 0.96, r) for _ in range(2)]
    votes = np.column_stack(experts + [copy_of(truth, crowd_accuracy, r) for _ in range(3)])
    assert np.mean(consensus(X, votes).argmax(axis=1) == truth) > 0.97


def test_good_voters_still_outvote_models_that_read_the_features():
    r = np.random.default_rng(0)
    X, truth = task(5, r)
    models = [(X[:, :5] + 0.6 * r.normal(size=(N, 5))).argmax(axis=1) for _ in range(2)]
    votes = np.column_stack([copy_of(truth, 0.95, r) for _ in range(3)] + models)
    with pytest.warns(UserWarning, match="this is expected"):
        found = consensus(X, votes)
    assert np.mean(found.argmax(axis=1) == truth) > 0.98


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("seed", range(4))
def test_loose_copies_of_a_good_source_are_named_on_weak_features(seed, n_classes):
    r = np.random.default_rng(seed)
    truth = r.integers(n_classes, size=N)
    X = r.normal(size=(N, 10)) + 0.3 * np.eye(10)[truth]
    votes = [copy_of(truth, 0.85, r) for _ in range(3)]
    copies = [copy_of(votes[0], 0.95, r) for _ in range(3)]
    with pytest.warns(UserWarning, match=r"The sources \[0, 1, 2\] agree closely"):
        consensus(X, np.column_stack(copies + votes[1:]))


@pytest.mark.parametrize("seed", range(5))
def test_independent_sources_draw_no_warning_on_weak_features(seed):
    r = np.random.default_rng(seed)
    truth = r.integers(2, size=N)
    X = r.normal(size=(N, 10)) + 0.3 * np.eye(10)[truth]
    votes = [copy_of(truth, accuracy, r) for accuracy in (0.97, 0.95, 0.85, 0.8, 0.75)]
    assert np.mean(consensus(X, np.column_stack(votes)).argmax(axis=1) == truth) > 0.98
