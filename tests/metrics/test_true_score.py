"""`true_score` against scikit-learn's metrics on the labels that it is not shown."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import betabinom
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate

from halfspaces.metrics import true_score, true_scorer

METRICS = ["accuracy", "balanced_accuracy", "precision", "recall", "f1"]


def task(n_classes, n=2000):
    """Given labels, predictions that repeat many of their errors, and the truth."""
    rng = np.random.default_rng(0)
    truth = rng.choice(n_classes, n, p=rng.dirichlet(np.full(n_classes, 8)))
    y = np.where(rng.random(n) < 0.3, (truth + 1) % n_classes, truth)
    return y, np.where(rng.random(n) < 0.6, y, truth), truth


def checks(truth, rows):
    return np.where(np.isin(np.arange(len(truth)), rows), truth, np.nan)


def exact(metric, truth, predicted, pos_label=None):
    labels = [1] if truth.max() == 1 and pos_label is None else None
    labels = labels if pos_label is None else [pos_label]
    options = {} if "accuracy" in metric else {"average": "macro", "labels": labels}
    return getattr(metrics, f"{metric}_score")(truth, predicted, **options)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n_classes", "pos_label"), [(2, None), (2, 0), (4, None), (4, 2)])
def test_it_is_exact_when_every_row_is_checked(metric, n_classes, pos_label):
    y, predicted, truth = task(n_classes)
    found = true_score(y, predicted, verified=truth, metric=metric, pos_label=pos_label)
    expected = exact(metric, truth, predicted, pos_label)
    assert (found.value, *found.interval) == pytest.approx([expected] * 3)


@pytest.mark.parametrize(
    ("metric", "n_classes", "pos_label", "odds"),
    [("accuracy", 2, None, 1), ("balanced_accuracy", 3, None, 5), ("f1", 3, 1, 5)],
)
def test_it_is_unbiased_and_its_interval_holds(metric, n_classes, pos_label, odds):
    y, predicted, truth = task(n_classes)
    rng, chances = np.random.default_rng(1), np.where(y != predicted, odds, 1.0)
    score, found = exact(metric, truth, predicted, pos_label), []
    assert abs(exact(metric, y, predicted, pos_label) - score) > 0.04
    for _ in range(40):
        verified = checks(truth, rng.choice(len(y), 200, False, chances / chances.sum()))
        found.append(
            true_score(y, predicted, verified=verified, metric=metric, pos_label=pos_label)
        )
    low, high = np.transpose([each.interval for each in found])
    assert np.mean([each.value for each in found]) == pytest.approx(score, abs=0.02)
    assert np.mean((low <= score) & (score <= high)) >= 0.9
    assert np.mean(high - low) < 0.25


def test_one_stratum_gives_the_beta_binomial_limits():
    y, truth = np.ones(1000, int), (np.arange(1000) % 5 > 0).astype(int)
    y[-1] = truth[-1] = 0
    found = true_score(y, y, verified=checks(truth, [*range(50), 999]))
    ends = betabinom.ppf(0.025, 949, 40, 12), betabinom.ppf(0.975, 949, 42, 10)
    assert found.interval == pytest.approx((41 + np.array(ends)) / 1000, abs=0.01)


def test_a_part_with_no_checks_may_be_all_right_or_all_wrong():
    y, predicted, truth = task(2)
    assert true_score(y, predicted, verified={}).interval == (0, 1)
    for part in (y != predicted, predicted == 1):
        found = true_score(y, predicted, verified=checks(truth, np.flatnonzero(part)))
        known = np.mean(part & (predicted == truth))
        assert found.interval == pytest.approx((known, known + np.mean(~part)))


def test_labels_and_checks_come_in_any_form():
    y, predicted, truth = task(2)
    names, index = np.array(["ham", "spam"]), np.arange(len(y))[::-1]
    expected = true_score(y, predicted, verified=checks(truth, range(99)), metric="recall")
    labels, typed = pd.Series(names[y], index), pd.Series(names[truth], index).iloc[:99]
    found = true_score(labels, names[predicted], verified=typed, metric="recall", pos_label="spam")
    assert found == expected == pickle.loads(pickle.dumps(found))


def test_bad_input_is_refused():
    y, predicted, truth = task(2)
    for message, changes in {
        "picked for being wrong": {"verified": checks(truth, np.flatnonzero(y != truth)[:50])},
        "y_pred has 5": {"y_pred": predicted[:5]},
        "but y_pred": {"y_pred": predicted.astype(str)},
        "continuous": {"y_pred": predicted / 3},
        "different indexes": {"y": pd.Series(y), "y_pred": pd.Series(predicted)[::-1]},
        "metric must be": {"metric": "auc"},
        "pos_label must be": {"metric": "f1", "pos_label": 7},
    }.items():
        with pytest.raises(ValueError, match=message):
            true_score(**{"y": y, "y_pred": predicted, "verified": truth} | changes)


def test_the_scorer_tunes_towards_the_truth():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    truth = X[:, 0] > 0
    y, verified = truth & (rng.random(3000) < 0.4), checks(truth, np.arange(0, 3000, 10))
    model, grid = LogisticRegression(), {"class_weight": [None, {True: 4}]}
    assert GridSearchCV(model, grid, cv=3).fit(X, y).best_index_ == 0
    scorer = pickle.loads(pickle.dumps(true_scorer()))
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, grid, scoring=scorer, cv=3).fit(X, y, verified=verified)
        several = {"true": scorer, "given": "accuracy"}
        folds = cross_validate(
            model, X, y, scoring=several, cv=KFold(3), params={"verified": truth}
        )
    assert search.best_index_ == 1
    first = model.fit(X[1000:], y[1000:]).score(X[:1000], truth[:1000])
    assert folds["test_true"][0] == pytest.approx(first)
    for unsliced in (None, {0: True}):
        with pytest.raises(ValueError, match="one entry a row"):
            scorer(model, X, y, verified=unsliced)
