"""Wrappers recode y, and leave checks and votes as they were written."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict

import halfspaces as hs

TEXT = np.arange(12).astype(str)
CURE = r"give the classes as the numbers 0, 1, 2"


def task(classes, n=600):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(classes), size=n)
    X = 8 * np.eye(len(classes))[codes] + rng.normal(size=(n, len(classes)))
    return X, np.asarray(classes)[codes]


def beside(argument, y, shown):
    """The true labels of the rows that are shown, in the form of that argument."""
    if argument == "soft_labels":
        return pd.get_dummies(y).astype(float)
    column = np.where(shown, y.astype(object), None)
    return column if argument == "verified" else np.column_stack([column, column])


def predictions(wrapper, X, y, **given):
    with sklearn.config_context(enable_metadata_routing=True):
        model = hs.HalfspaceClassifier(random_state=0).set_fit_request(**dict.fromkeys(given, True))
        if wrapper == "cross_val_predict":
            table = cross_val_predict(model, X, y, cv=2, method="predict_proba", params=given)
            return np.unique(y)[table.argmax(axis=1)]
        wrapped = {
            "voting": VotingClassifier([("one", model)]),
            "bagging": BaggingClassifier(model, 1, bootstrap=False, random_state=0),
        }
        return wrapped[wrapper].fit(X, y, **given).predict(X)


@pytest.mark.parametrize("wrapper", ["cross_val_predict", "voting", "bagging"])
@pytest.mark.parametrize("argument", ["verified", "votes", "soft_labels"])
def test_numbers_as_text_are_refused_and_the_cure_works(wrapper, argument):
    X, y = task(TEXT)
    shown = np.arange(len(y)) % 2 == 0
    with pytest.raises(ValueError, match=CURE):
        predictions(wrapper, X, y, **{argument: beside(argument, y, shown)})
    y = y.astype(int)
    assert np.mean(predictions(wrapper, X, y, **{argument: beside(argument, y, shown)}) == y) > 0.99


@pytest.mark.parametrize("wrapper", ["cross_val_predict", "voting"])
@pytest.mark.parametrize("argument", ["verified", "votes"])
@pytest.mark.parametrize(
    ("classes", "unnamed"),
    [
        ([1, 2, 3], 0),
        ([1, 2, 3], 3),
        (["1", "2", "3"], "3"),
        ([-1, 0, 1], -1),
        (np.arange(1, 11).astype(str), "10"),
        (np.arange(1, 13).astype(str), "12"),
    ],
)
def test_classes_counted_from_elsewhere_are_refused(wrapper, argument, classes, unnamed):
    X, y = task(classes)
    with pytest.raises(ValueError, match=CURE):
        predictions(wrapper, X, y, **{argument: beside(argument, y, y != unnamed)})


def test_corrections_as_text_are_refused():
    X, truth = task(TEXT)
    y = np.r_[np.roll(truth[:40], 1), truth[40:]]
    with pytest.raises(ValueError, match=CURE):
        predictions("voting", X, y, verified=beside("verified", truth, y != truth))


def test_class_shares_named_by_text_are_refused():
    X, y = task(TEXT)
    model = hs.HalfspaceClassifier(class_shares=pd.Series(y).value_counts())
    with pytest.raises(ValueError, match=CURE):
        VotingClassifier([("one", model)]).fit(X, y)
    assert model.fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("argument", ["verified", "votes", "soft_labels"])
def test_text_beside_numbers_is_read_where_nothing_was_recoded(argument):
    X, y = task(TEXT)
    given = {argument: beside(argument, y, np.arange(len(y)) < 300)}
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y.astype(int), **given)
    assert model.score(X, y.astype(int)) > 0.99


@pytest.mark.parametrize("n_classes", [2, 3])
def test_corrections_of_missed_rows_are_not_taken_for_recoding(n_classes):
    X, truth = task(range(n_classes))
    y = np.where(np.arange(len(truth)) < 100, 0, truth)
    model = hs.HalfspaceClassifier(random_state=0)
    assert model.fit(X, y, verified=beside("verified", truth, y != truth)).score(X, truth) > 0.99
