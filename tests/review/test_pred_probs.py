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
        ["class0", "class1", "class2"],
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


@pytest.mark.parametrize(
    ("classes", "column"),
    [
        (["non-toxic", "toxic"], "P(non-toxic)"),
        (["not_spam", "spam"], "p_not_spam"),
        (["not_spam", "spam"], "not_spam_score"),
        ([-1, 1], "p_-1"),
    ],
)
def test_a_single_column_goes_by_the_longest_class_in_its_name(classes, column):
    X, truth, y = task(2)
    report = hs.find_label_errors(X, np.take(classes, y), 0, pred_probs={column: 1.0 - truth})
    assert set(report.suspects) == set(np.flatnonzero(y != truth))


@pytest.mark.parametrize(
    ("classes", "columns"),
    [
        ([0, 1], ["fold_0_proba"]),
        ([0, 1], ["proba_0"]),
        ([1, 2], ["model_1"]),
        (["ham", "spam"], ["P(not spam)"]),
        (["ham", "spam"], ["spam_score", "other_score"]),
        (NAMES, ["P(dog)", "P(cat)", "P(cattle)"]),
    ],
)
def test_names_that_are_ambiguous_or_mention_only_some_classes_are_refused(classes, columns):
    X, truth, y = task(len(classes))
    table = pd.DataFrame(np.eye(len(classes))[truth, : len(columns)], columns=columns)
    with pytest.raises(ValueError, match="name one for each"):
        hs.find_label_errors(X, np.take(classes, y), 0, pred_probs=table)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("share", [0.02, 0.05])
def test_hard_predictions_of_a_rare_class(share, seed):
    r = np.random.default_rng(seed)
    truth = r.random(3000) < share
    y = truth ^ (r.random(3000) < 0.03)
    report = hs.find_label_errors(None, y, 0, pred_probs=1.0 * truth)
    assert set(report.suspects) == set(np.flatnonzero(y != truth))


@pytest.mark.parametrize(
    ("first", "columns"),
    [
        (0, ["xgb_lr0.1"]),
        (0, ["pred_0.5"]),
        (1, ["score_v1"]),
        (0, ["run_1_neg", "run_1_pos"]),
        (0, ["V1", "V2"]),
    ],
)
def test_numbers_that_name_no_class_leave_the_columns_in_order(first, columns):
    X, truth, y = task(2)
    table = pd.DataFrame(np.eye(2)[truth, -len(columns) :], columns=columns)
    report = hs.find_label_errors(X, y + first, 0, pred_probs=table)
    assert set(report.suspects) == set(np.flatnonzero(y != truth))
