"""Sources that share their mistakes do not outvote better ones."""

import numpy as np
import pandas as pd
import pytest

import halfspaces as hs

N = 3000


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
def test_loose_copies_of_a_poor_source_count_as_one(n_classes, fidelity):
    r = np.random.default_rng(0)
    X, truth = task(n_classes, r)
    poor = copy_of(truth, 0.65, r)
    good = [copy_of(truth, 0.85, r) for _ in range(2)]
    votes = np.column_stack(good + [copy_of(poor, fidelity, r) for _ in range(3)])
    found = consensus(X, votes)
    accuracy = np.mean(found.argmax(axis=1) == truth)
    assert accuracy > np.mean(consensus(X, votes[:, :3]).argmax(axis=1) == truth) - 0.02
    assert found.max(axis=1).mean() < accuracy + 0.02


def test_two_cliques_in_a_long_table_with_an_anonymous_voter():
    r = np.random.default_rng(0)
    X, truth = task(5, r)
    sources = [copy_of(truth, 0.9, r) for _ in range(3)]
    for poor in copy_of(truth, 0.5, r), copy_of(truth, 0.55, r):
        sources += [copy_of(poor, 0.93, r) for _ in range(5)]
    votes = pd.DataFrame(np.column_stack(sources)).melt(var_name="source", value_name="label")
    votes["row"] = votes.index % N
    votes["source"] = votes.source.where(votes.source > 0)
    assert np.mean(consensus(X, votes).argmax(axis=1) == truth) > 0.95


def test_experts_who_agree_still_outvote_a_crowd_that_shares_mistakes():
    r = np.random.default_rng(0)
    X, truth = task(2, r)
    crowd_accuracy = np.where(r.random(N) < 0.2, 0.2, 0.88)
    experts = [copy_of(truth, 0.96, r) for _ in range(2)]
    votes = np.column_stack(experts + [copy_of(truth, crowd_accuracy, r) for _ in range(3)])
    assert np.mean(consensus(X, votes).argmax(axis=1) == truth) > 0.97
