"""`true_score` against scikit-learn's metrics on the labels that it is not shown."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import softmax
from scipy.stats import betabinom, binomtest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV, cross_validate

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
        options = {
            "metric": metric,
            "pos_label": pos_label,
            "strata": chances if odds > 1 else None,
        }
        found.append(true_score(y, predicted, verified=verified, **options))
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
        found = true_score(y, predicted, verified=checks(truth, np.flatnonzero(part)), strata=part)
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
        "another index than y": {"y": pd.Series(y), "y_pred": pd.Series(predicted)[::-1]},
        "metric must be": {"metric": "auc"},
        "pos_label must be": {"metric": "f1", "pos_label": 7},
        "takes no pos_label": {"metric": "brier", "pos_label": 0},
        "y_pred must have shape": {"metric": "log_loss", "y_pred": np.full((5, 2), 0.5)},
        "sum to 1": {"metric": "log_loss", "y_pred": np.ones((len(y), 2))},
        "True or False": {"sample": np.arange(len(y))},
        "sample marks none": {"sample": np.zeros(len(y), bool)},
        "strata must have one entry": {"strata": y[:5]},
        "strata has another index than y": {"y": pd.Series(y), "strata": pd.Series(y)[::-1]},
        "not negative": {"sample_weight": -np.ones(len(y))},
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


@pytest.mark.parametrize(("n_classes", "informative"), [(77, True), (77, False), (1000, True)])
def test_many_classes_are_no_less_certain_than_a_binomial(n_classes, informative):
    rng = np.random.default_rng(0)
    truth = rng.integers(n_classes, size=10_000)
    others = rng.integers(n_classes, size=(2, 10_000))
    y = np.where(rng.random(10_000) < 0.65 * informative, truth, others[0])
    predicted = np.where(rng.random(10_000) < 0.8, truth, others[1])
    held = []
    for _ in range(40):
        rows = rng.choice(10_000, 300, replace=False)
        low, high = true_score(y, predicted, verified=checks(truth, rows)).interval
        plain = binomtest(int(np.sum(predicted[rows] == truth[rows])), 300).proportion_ci()
        assert high - low <= plain.high - plain.low + 1e-9
        held.append(low <= np.mean(predicted == truth) <= high)
    assert np.mean(held) >= 0.9
    f1 = true_score(y, predicted, verified=checks(truth, rows), metric="f1")
    assert f1.interval[0] < exact("f1", truth, predicted) < f1.interval[1] < f1.interval[0] + 0.13


@pytest.mark.parametrize("metric", ["precision", "recall", "f1"])
def test_the_interval_holds_for_a_rare_class(metric):
    rng = np.random.default_rng(0)
    truth = 1 * (rng.random(5000) < 0.04)
    y, predicted = 1 * (rng.random((2, 5000)) < np.where(truth, 0.6, 0.01))
    held = []
    for _ in range(60):
        verified = checks(truth, rng.choice(5000, 200, replace=False))
        low, high = true_score(y, predicted, verified=verified, metric=metric).interval
        held.append(low <= exact(metric, truth, predicted) <= high)
    assert np.mean(held) >= 0.93


def overconfident(n_classes):
    """Given labels, probabilities that repeat their errors, and the truth."""
    y, predicted, truth = task(n_classes)
    noise = np.random.default_rng(2).normal(size=(len(y), n_classes))
    return y, softmax(4 * np.eye(n_classes)[predicted] + noise, axis=1), truth


def exact_loss(metric, truth, table, weights=None):
    if metric == "log_loss":
        return metrics.log_loss(truth, table, sample_weight=weights)
    if table.shape[1] == 2:
        return metrics.brier_score_loss(truth, table[:, 1], sample_weight=weights)
    squares = np.sum((table - np.eye(table.shape[1])[truth]) ** 2, axis=1)
    return np.average(squares, weights=weights)


@pytest.mark.parametrize("metric", ["log_loss", "brier"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_losses_show_miscalibration(metric, n_classes):
    y, table, truth = overconfident(n_classes)
    loss = exact_loss(metric, truth, table)
    complete = true_score(y, table, verified=truth, metric=metric)
    assert (complete.value, *complete.interval) == pytest.approx([loss] * 3)
    rng = np.random.default_rng(1)
    draws = [checks(truth, rng.choice(len(y), 200, replace=False)) for _ in range(40)]
    found = [true_score(y, table, verified=verified, metric=metric) for verified in draws]
    low, high = np.transpose([each.interval for each in found])
    assert exact_loss(metric, y, table) < 0.8 * loss
    assert np.mean([each.value for each in found]) == pytest.approx(loss, rel=0.06)
    assert np.mean((low <= loss) & (loss <= high)) >= 0.9


def test_probabilities_come_in_any_form():
    y, table, truth = overconfident(2)
    names = np.array(["ham", "spam"])
    named = pd.DataFrame({"spam": table[:, 1], "eggs": 0.0, "ham": table[:, 0]})
    for form in table[:, 1], table.tolist(), named:
        found = true_score(names[y], form, verified=names[truth], metric="log_loss")
        assert found.value == pytest.approx(metrics.log_loss(truth, table))


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "log_loss"])
def test_weights_count(metric):
    y, table, truth = overconfident(3)
    predicted = table.argmax(axis=1)
    rng = np.random.default_rng(1)
    weights = np.where(predicted == truth, 1, 3) * rng.integers(3, size=len(y))
    if metric == "log_loss":
        score = exact_loss(metric, truth, table, weights)
    else:
        options = {"average": "macro"} if metric == "f1" else {}
        score_of = getattr(metrics, f"{metric}_score")
        score = score_of(truth, predicted, sample_weight=weights, **options)
    y_pred = table if metric == "log_loss" else predicted
    draws = [truth, *(checks(truth, rng.choice(len(y), 400, replace=False)) for _ in range(40))]
    complete, *found = (
        true_score(y, y_pred, verified=verified, metric=metric, sample_weight=weights)
        for verified in draws
    )
    low, high = np.transpose([each.interval for each in found])
    assert complete.value == pytest.approx(score)
    assert np.mean([each.value for each in found]) == pytest.approx(score, rel=0.04)
    assert np.mean((low <= score) & (score <= high)) >= 0.9


def missed_positives():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    truth = X[:, 0] > 0
    return X, truth & (rng.random(3000) < 0.4), truth


def test_the_scorer_tunes_a_threshold():
    X, y, truth = missed_positives()
    verified = checks(truth, np.arange(0, 3000, 10))
    with sklearn.config_context(enable_metadata_routing=True):
        options = {"estimator": LogisticRegression(), "cv": 3, "thresholds": 40}
        tuned = TunedThresholdClassifierCV(**options, scoring=true_scorer("f1"))
        tuned.fit(X, y, verified=verified)
        with pytest.raises(ValueError, match="No threshold changes"):
            TunedThresholdClassifierCV(**options, scoring=true_scorer("brier")).fit(X, y)
    assert metrics.f1_score(truth, tuned.estimator_.predict(X)) < 0.4
    assert metrics.f1_score(truth, tuned.predict(X)) > 0.96
    assert tuned.best_score_ == pytest.approx(metrics.f1_score(truth, tuned.predict(X)), abs=0.03)


def test_the_scorer_uses_routed_weights_and_negates_losses():
    X, y, truth = missed_positives()
    weights = np.where(truth, 5.0, 1.0)
    scoring = {"accuracy": true_scorer(), "loss": true_scorer("log_loss")}
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        params = {"verified": truth, "sample_weight": weights}
        folds = cross_validate(model, X, y, scoring=scoring, cv=KFold(3), params=params)
    model.fit(X[1000:], y[1000:])
    accuracy = model.score(X[:1000], truth[:1000], weights[:1000])
    loss = exact_loss("log_loss", truth[:1000], model.predict_proba(X[:1000]), weights[:1000])
    assert (folds["test_accuracy"][0], folds["test_loss"][0]) == pytest.approx((accuracy, -loss))


def test_the_scorer_refuses_a_fold_without_checks():
    X, y, _ = missed_positives()
    with pytest.raises(ValueError, match="no check"):
        true_scorer()(LogisticRegression().fit(X, y), X, y, verified=np.full(len(y), np.nan))
