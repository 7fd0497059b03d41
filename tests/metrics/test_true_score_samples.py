"""Checks that are no random sample give the right true score, or are refused with the cure."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

import halfspaces as hs
from halfspaces.metrics import batch_sample, true_score, true_scorer

N = 6000


def at(rows, truth):
    return np.where(np.isin(np.arange(len(truth)), rows), truth, np.nan)


def reviewed(seed):
    """Rows, labels, the truth, predictions, and checks of `next_batch`."""
    r = np.random.default_rng(seed)
    X = r.normal(size=(N, 5))
    truth = 1 * (r.logistic(size=N) < 2.5 * X[:, 0])
    y = truth ^ (r.random(N) < 0.1)
    predicted = cross_val_predict(LogisticRegression(), X, y, cv=3)
    return X, y, truth, predicted, at(hs.find_label_errors(X, y, seed).next_batch(600), truth)


@pytest.fixture(scope="module")
def audits():
    return [reviewed(seed) for seed in range(8)]


def thirds(*, shuffle):
    return [
        rows
        for _, rows in KFold(3, shuffle=shuffle, random_state=0 if shuffle else None).split(
            range(N)
        )
    ]


@pytest.mark.parametrize("shuffle", [False, True])
def test_thirds_of_a_batch_are_right(audits, shuffle):
    """Thirds in one piece are recognised. The others need `sample`."""
    errors = []
    held = []
    for _, y, truth, predicted, verified in audits:
        for rows in thirds(shuffle=shuffle):
            sample = batch_sample(verified)[rows] if shuffle else None
            found = true_score(y[rows], predicted[rows], verified=verified[rows], sample=sample)
            accuracy = np.mean((predicted == truth)[rows])
            errors.append(found.value - accuracy)
            held.append(found.interval[0] <= accuracy <= found.interval[1])
    assert abs(np.mean(errors)) < 0.03
    assert np.mean(held) > 0.9


def test_shuffled_thirds_of_a_batch_are_refused(audits):
    for _, y, _, predicted, verified in audits:
        for rows in thirds(shuffle=True):
            with pytest.raises(ValueError, match=r"sample=hs.metrics.batch_sample\(verified\)"):
                true_score(y[rows], predicted[rows], verified=verified[rows])


def test_a_search_learns_from_all_checks_and_scores_on_the_sample(audits):
    errors = []
    for X, y, truth, predicted, verified in audits[:4]:
        with sklearn.config_context(enable_metadata_routing=True):
            model = hs.HalfspaceClassifier(random_state=0).set_fit_request(verified=True)
            folds = KFold(3, shuffle=True, random_state=0)
            options = {"scoring": true_scorer(), "cv": folds, "error_score": "raise"}
            search = GridSearchCV(model, {"whiten": [True]}, **options)
            with pytest.raises(ValueError, match="batch_sample"):
                search.fit(X, y, verified=verified)
            search.fit(X, y, verified=verified, sample=batch_sample(verified))
        errors.append(search.best_score_ - np.mean(predicted == truth))
    assert abs(np.mean(errors)) < 0.035


def test_the_sample_is_a_fifth_of_the_batch_in_any_form(audits):
    _, _, truth, _, verified = audits[0]
    expected = batch_sample(verified)
    assert expected.sum() == pytest.approx(120, abs=3)
    assert not np.isnan(verified[expected]).any()
    typed = np.where(np.isnan(verified), " ", truth.astype(str))
    for form in typed, pd.Series(verified).astype("Int64"), pl.Series(verified), verified.tolist():
        assert np.array_equal(batch_sample(form), expected)
    for other in {3: 1}, verified[::-1][:900], at(range(300), truth):
        with pytest.raises(ValueError, match="one entry for each audited row"):
            batch_sample(other)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("predicts", ["every row passes", "the label", "a model"])
def test_a_gold_set_picked_by_true_class_is_refused(seed, predicts):
    r = np.random.default_rng(seed)
    truth = 1 * (r.random(3000) < 0.74)
    y, model = truth ^ (r.random((2, 3000)) < 0.12)
    predicted = {"the label": y, "a model": model}.get(predicts, np.ones(3000, int))
    gold = [r.choice(np.flatnonzero(truth == k), 50, replace=False) for k in (0, 1)]
    with pytest.raises(ValueError, match=r"picked by their true class.*drawn at random"):
        true_score(y, predicted, verified=at(gold, truth))


def test_a_pick_by_label_is_refused_until_it_is_stated():
    r = np.random.default_rng(0)
    truth = r.choice(4, 4000, p=[0.7, 0.15, 0.1, 0.05])
    y = np.where(r.random(4000) < 0.15, r.integers(4, size=4000), truth)
    predicted = np.where(r.random(4000) < 0.5, 0, truth)
    values = []
    for _ in range(20):
        verified = at([r.choice(np.flatnonzero(y == k), 50, False) for k in range(4)], truth)
        with pytest.raises(ValueError, match="strata="):
            true_score(y, predicted, verified=verified)
        values.append(true_score(y, predicted, verified=verified, strata=y).value)
    assert np.mean(values) == pytest.approx(np.mean(predicted == truth), abs=0.01)


@pytest.mark.parametrize("n_classes", [2, 30])
def test_random_checks_are_not_refused(n_classes):
    r = np.random.default_rng(0)
    truth = r.integers(n_classes, size=1500)
    y, predicted = np.where(r.random((2, 1500)) < 0.3, r.integers(n_classes, size=1500), truth)
    for size in [1, 2, 5, 20, 100, 700, 1499] * 8:
        found = true_score(y, predicted, verified=at(r.choice(1500, size, replace=False), truth))
        assert 0 <= found.interval[0] <= found.value <= found.interval[1] <= 1


def test_the_scorer_refuses_a_batch_where_the_model_repeats_every_label():
    X = np.random.default_rng(0).normal(size=(N, 5))
    y = X[:, 0] + X[:, 1] / 2 > 0
    verified = at(hs.find_label_errors(X, y, 0).next_batch(600), X[:, 0] > 0)
    model = LogisticRegression().fit(X, y)
    for rows in thirds(shuffle=True):
        with pytest.raises(ValueError, match="less sure predictions"):
            true_scorer()(model, X[rows], model.predict(X[rows]), verified=verified[rows])


@pytest.mark.parametrize("shares", [[0.85, 0.15], [0.6, 0.3, 0.1]])
def test_a_gold_set_is_refused_where_the_labels_tell_little(shares):
    """The labels of such checks look like those of any rows."""
    r = np.random.default_rng(0)
    truth, guesses = r.choice(len(shares), (2, 4000), p=shares)
    y = np.where(r.random(4000) < 0.1, truth, guesses)
    for _ in range(20):
        gold = [r.choice(np.flatnonzero(truth == k), 50, False) for k in range(len(shares))]
        with pytest.raises(ValueError, match="picked by their true class"):
            true_score(y, y, verified=at(gold, truth))


@pytest.mark.parametrize("flips", [(0.35, 0.35), (0, 0.3)])
def test_random_checks_of_balanced_classes_may_come_out_even(flips):
    r = np.random.default_rng(0)
    truth = np.arange(4000) % 2
    y = truth ^ (r.random(4000) < np.take(flips, truth))
    n_refused = 0
    for _ in range(40):
        even = [r.choice(np.flatnonzero(truth == k), 50, False) for k in (0, 1)]
        try:
            true_score(y, y, verified=at(even, truth))
        except ValueError:
            n_refused += 1
    assert n_refused <= 4


@pytest.mark.parametrize("n_skipped", [0, 1])
def test_a_balanced_gold_set_of_fairly_good_labels_never_passes_in_silence(n_skipped):
    for seed in range(40):
        r = np.random.default_rng(seed)
        truth = 1 * (r.random(3000) < 0.25)
        y = truth ^ (r.random(3000) < 0.2)
        gold = np.concatenate([r.choice(np.flatnonzero(truth == k), 50, False) for k in (0, 1)])
        refused = pytest.raises((ValueError, UserWarning), match="a random sample")
        with warnings.catch_warnings(action="error"), refused:
            true_score(y, 0 * y, verified=at(gold[n_skipped:], truth))


def scored_task(n_classes, r):
    truth = r.integers(n_classes, size=3000)
    y, predicted = np.where(r.random((2, 3000)) < 0.3, r.integers(n_classes, size=3000), truth)
    return truth, y, predicted


@pytest.mark.parametrize("n_classes", [2, 10])
def test_checks_of_other_rows_are_refused_or_doubted(n_classes):
    r = np.random.default_rng(0)
    truth, y, predicted = scored_task(n_classes, r)
    shifted = np.roll(at(r.choice(3000, 900, replace=False), truth), 1)
    with pytest.raises(ValueError, match="matched to the wrong rows"):
        true_score(y, predicted, verified=shifted)
    with pytest.warns(UserWarning, match="matched to the wrong rows"):
        true_score(y, predicted, verified=shifted, sample=~np.isnan(shifted))
    with pytest.warns(UserWarning, match="matched to the wrong rows"):
        true_score(y[:350], predicted[:350], verified=shifted[:350])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["ordinary", "swapped", "constant"])
def test_honest_checks_are_not_taken_for_those_of_other_rows(kind):
    r = np.random.default_rng(0)
    truth, y, predicted = scored_task(2, r)
    if kind == "swapped":
        truth = truth ^ (r.random(3000) < 0.9)
    if kind == "constant":
        predicted = np.ones_like(y)
    for size in 15, 31, 101, 901:
        verified = at(r.choice(3000, size, replace=False), truth)
        found = true_score(y, predicted, verified=verified)
        assert found.value == pytest.approx(np.mean(predicted == truth), abs=1.5 / np.sqrt(size))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["two of three swapped", "inverted model", "barely useful labels"])
def test_checks_that_agree_by_chance_on_average_may_still_be_honest(kind):
    r = np.random.default_rng(0)
    truth = r.integers(3 if kind == "two of three swapped" else 2, size=10_000)
    y, predicted = {
        "two of three swapped": [np.take([1, 0, 2], truth)] * 2,
        "inverted model": truth ^ (r.random((2, 10_000)) < [[0.2], [0.8]]),
        "barely useful labels": [truth ^ (r.random(10_000) < 0.46)] * 2,
    }[kind]
    found = true_score(y, predicted, verified=truth)
    assert found.value == pytest.approx(np.mean(predicted == truth))


def share_of_silent_misses_and_of_doubts(pick_by_hardness):
    outcomes = []
    for seed in range(200):
        r = np.random.default_rng(seed)
        is_hard = r.random(600) < 0.5
        truth = r.integers(2, size=600)
        y, y_pred = (truth ^ (r.random(600) < np.where(is_hard, 0.5, 0.08)) for _ in range(2))
        odds = 1 + pick_by_hardness * (6 * is_hard + 3 * (y != y_pred))
        rows = r.choice(600, 35, replace=False, p=odds / odds.sum())
        verified = np.where(np.isin(np.arange(600), rows), truth, np.nan)
        try:
            with warnings.catch_warnings(action="error"):
                low, high = hs.metrics.true_score(y, y_pred, verified=verified).interval
        except (ValueError, UserWarning) as doubt:
            outcomes.append([False, "sample=" in str(doubt)])
        else:
            outcomes.append([not low <= np.mean(y_pred == truth) <= high, False])
    return np.mean(outcomes, axis=0)


def test_a_few_dozen_checks_of_hard_rows_are_right_or_doubted():
    missed, doubted = share_of_silent_misses_and_of_doubts(pick_by_hardness=True)
    assert missed < 0.07
    assert doubted > 0.6


def test_a_few_dozen_random_checks_are_seldom_doubted():
    missed, doubted = share_of_silent_misses_and_of_doubts(pick_by_hardness=False)
    assert missed < 0.05
    assert doubted < 0.08
