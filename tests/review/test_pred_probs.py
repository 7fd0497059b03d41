"""`pred_probs` as other models and tools give them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import halfspaces as hs

NAMES = np.array(["cat", "cow", "dog"])


def task(n_classes):
    r = np.random.default_rng(0)
    truth = r.integers(n_classes, size=1000)
    X = r.normal(size=(1000, 4)) + 2 * truth[:, None]
    return X, truth, (truth + (r.random(1000) < 0.1)) % n_classes


@pytest.mark.parametrize("noise_matrix", [None, "estimate"])
@pytest.mark.parametrize("jitter", [0, 0.03, 0.1, 0.2])
@pytest.mark.parametrize("confidence", [1, 0.99, 0.9, 0.8])
def test_hard_predictions_find_the_wrong_labels(confidence, jitter, noise_matrix):
    X, truth, y = task(2)
    chances = np.where(truth, confidence, 1 - confidence)
    chances = expit(logit(chances) + jitter * np.random.default_rng(1).normal(size=1000))
    report = hs.find_label_errors(X, y, 0, pred_probs=chances, noise_matrix=noise_matrix)
    assert set(report.suspects) == set(np.flatnonzero(y != truth))


def test_a_rule_that_abstains_finds_the_wrong_labels_among_its_answers():
    X, truth, y = task(2)
    answers = np.arange(1000) >= 300
    report = hs.find_label_errors(X, y, 0, pred_probs=np.where(answers, truth, 0.5))
    assert set(report.suspects) >= set(np.flatnonzero((y != truth) & answers))


def test_overlap_that_a_model_traces_is_not_taken_for_errors():
    r = np.random.default_rng(0)
    X = r.normal(size=(5000, 4))
    chances = expit(X[:, 0])
    report = hs.find_label_errors(X, r.random(5000) < chances, 0, pred_probs=chances)
    assert report.noise_rate < 0.03


@pytest.mark.parametrize(
    "columns",
    [
        ["cat_score", "cow_score", "dog_score"],
        ["P(cat)", "P(cow)", "P(dog)"],
        ["probCat", "probCow", "probDog"],
        ["is cat (oof)", "is cow (oof)", "is dog (oof)"],
        ["LABEL_0", "LABEL_1", "LABEL_2"],
    ],
)
def test_columns_in_another_order_go_by_their_names(columns):
    X, truth, y = task(3)
    table = pd.DataFrame(np.eye(3)[truth], columns=columns).iloc[:, [1, 2, 0]]
    report = hs.find_label_errors(X, NAMES[y], 0, pred_probs=table)
    assert set(report.suspects) == set(np.flatnonzero(y != truth))


def test_a_single_column_goes_by_its_name():
    X, truth, y = task(2)
    report = hs.find_label_errors(X, NAMES[y], 0, pred_probs={"cat_score": 1.0 - truth})
    assert set(report.suspects) == set(np.flatnonzero(y != truth))
