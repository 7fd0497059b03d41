"""Known class shares, on labels that favour one class."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import halfspaces as hs


def model(shares=None, **parameters):
    return hs.HalfspaceClassifier(random_state=0, class_shares=shares, **parameters)


def biased(n_classes, seed=0, n=1500):
    """Rows, labels from a labeller who leans towards class 0, true classes, and their counts."""
    r = np.random.default_rng(seed)
    X = r.normal(size=(n, 5))
    scores = 3 * X[:, :n_classes] + r.gumbel(size=(n, n_classes))
    truth, y = scores.argmax(axis=1), (scores + 4 * np.eye(n_classes)[0]).argmax(axis=1)
    return X, y, truth, dict(enumerate(np.bincount(truth)))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_shares_reach_the_fit_its_noise_matrix_and_the_audit(n_classes):
    X, y, truth, counts = biased(n_classes)
    fitted, shares = model(counts).fit(X, y), np.bincount(truth) / len(y)
    assert fitted.predict_proba(X).mean(axis=0) == pytest.approx(shares, abs=1e-3)
    assert fitted.score(X, truth) > model().fit(X, y).score(X, truth) + 0.08
    assert shares @ fitted.noise_matrix_ == pytest.approx(np.bincount(y) / len(y), abs=2e-3)
    expected = confusion_matrix(truth, y, normalize="true")
    assert fitted.noise_matrix_ == pytest.approx(expected, abs=0.12)
    report = hs.find_label_errors(X, y, 0, class_shares=counts)
    assert report.probabilities.mean(axis=0) == pytest.approx(shares, abs=2e-3)
    assert np.mean(report.suggested_labels == truth) > np.mean(y == truth) + 0.1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_true_shares_leave_clean_labels_alone(n_classes):
    (X, _, truth, counts), (X_test, _, y_test, _) = biased(n_classes), biased(n_classes, 1)
    told, plain = (model(given).fit(X, truth).predict_proba(X_test) for given in (counts, None))
    assert log_loss(y_test, told) == pytest.approx(log_loss(y_test, plain), abs=0.003)


def test_a_rounded_share_keeps_classes_that_lie_apart():
    y = np.arange(1000) < 301
    X = np.random.default_rng(0).normal(size=(1000, 2)) + 12 * y[:, None]
    assert model({True: 0.3, False: 0.7}).fit(X, y).score(X, y) >= 0.999


def test_shares_are_of_the_weight():
    X, y, _, _ = biased(2)
    weights = np.where(X[:, 0] > 0, 3, X[:, 2] > 0)
    chances = model({0: 0.4, 1: 0.6}).fit(X, y, weights).predict_proba(X)
    assert np.average(chances, 0, weights) == pytest.approx([0.4, 0.6], abs=1e-3)


@pytest.mark.parametrize("weight", [{0: 1, 1: 4, 2: 0.5}, {0: 0, 1: 1, 2: 2}, "balanced"])
def test_class_weights_multiply_the_odds_afterwards(weight):
    X, y, _, _ = biased(3, n=500)
    shares = {0: 0.2, 1: 0.3, 2: 0.5}
    factors = [1 / shares[k] if weight == "balanced" else weight[k] for k in range(3)]
    odds = model(shares).fit(X, y).predict_proba(X) * factors
    found = model(shares, class_weight=weight).fit(X, y).predict_proba(X)
    assert found == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=1e-6)


def test_with_checks_it_is_no_worse_than_with_either():
    scores = []
    for seed in range(3):
        X, y, truth, counts = biased(3, seed)
        checks = dict(enumerate(truth[:60]))
        known = (counts, checks), (counts, None), (None, checks)
        scores.append([model(s).fit(X, y, verified=v).score(X, truth) for s, v in known])
    both, *either = np.mean(scores, axis=0)
    assert both > max(either) - 0.005
    report = hs.find_label_errors(X, y, 0, verified=checks, class_shares=counts)
    assert np.array_equal(report.probabilities[:60], np.eye(3)[truth[:60]])


def test_with_votes_and_soft_labels():
    X, y, truth, counts = biased(3, n=500)
    soft = softmax(3 * X[:, :3] + [4, 0, 0], axis=1)
    for given in {"votes": np.column_stack([y, soft.argmax(axis=1)])}, {"soft_labels": soft}:
        told, plain = (model(s).fit(X, None, **given).score(X, truth) for s in (counts, None))
        assert told > plain + 0.08


def test_a_pipeline_a_series_and_storage(tmp_path):
    X, y, _, _ = biased(2, n=300)
    y, shares = np.array(["bug", "wish"])[y], {"wish": 7, "bug": 3}
    pipeline = make_pipeline(StandardScaler(), model(pd.Series(shares))).fit(X, y)
    assert pipeline.predict_proba(X).mean(axis=0) == pytest.approx([0.3, 0.7], abs=5e-3)
    hs.save(fitted := model(shares).fit(X, y), tmp_path / "model")
    for copy in hs.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted)):
        assert copy.class_shares == shares
        assert np.array_equal(copy.predict_proba(X), fitted.predict_proba(X))


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ({0: 0.5}, r" has no share for \[1\]"),
        ({0: 0.5, 1: 0.3, 2: 0.2}, " names 2"),
        ({0: 0.5, 1: 0.3, "1": 0.2}, ".* twice"),
        ({0: 1, 1: 0}, ".* two classes"),
        ({0: 1, 1: -1}, r"\[1\] must"),
        ({0: 1, 1: np.nan}, r"\[1\] must"),
        ([0.5, 0.5], " must be a dict"),
    ],
)
def test_bad_shares(shares, message):
    X, y, _, _ = biased(2, n=60)
    with pytest.raises(ValueError, match="class_shares" + message):
        model(shares).fit(X, y)
    with pytest.raises(ValueError, match="class_shares" + message):
        hs.find_label_errors(X, y, class_shares=shares)


def test_what_cannot_take_shares_says_so():
    X, y, _, counts = biased(2, n=60)
    with pytest.raises(ValueError, match=r"class_shares.*fit_intercept"):
        model(counts, fit_intercept=False).fit(X, y)
    with pytest.raises(ValueError, match=r"class_shares.*partial_fit"):
        model(counts).partial_fit(X, y, [0, 1])


def test_dask_takes_them_only_for_rows_in_memory():
    da = pytest.importorskip("dask.array")
    from halfspaces.dask import DaskHalfspaceClassifier

    X, y, truth, counts = biased(2, n=200)
    votes, estimator = np.column_stack([y, truth]), DaskHalfspaceClassifier(random_state=0)
    with pytest.raises(ValueError, match="votes needs the rows"):
        estimator.fit(da.from_array(X), y, votes=votes)
    with pytest.raises(ValueError, match="class_shares needs the rows"):
        estimator.set_params(class_shares=counts).fit(da.from_array(X), y)
    expected = model(counts).fit(X, None, votes=votes)
    assert np.array_equal(estimator.fit(X, None, votes=votes).intercept_, expected.intercept_)
