"""Votes keep the classes' shares, and a vote that is repeated is not new evidence."""

import numpy as np
import pandas as pd
import pytest

import halfspaces as hs


def voters(accuracies, n=3000, share=0.5, gap=1.5, seed=0):
    """Rows, their true classes, and a column of votes for each accuracy."""
    r = np.random.default_rng(seed)
    truth = (r.random(n) < share).astype(int)
    X = r.normal(size=(n, 5))
    X[:, 0] += gap * truth
    return X, truth, truth[:, None] ^ (r.random((n, len(accuracies))) > accuracies)


def model(**parameters):
    return hs.HalfspaceClassifier(random_state=0, **parameters)


def audit(X, votes):
    return hs.find_label_errors(X, None, 0, votes=votes)


def lines(wide):
    return pd.DataFrame(wide).reset_index(names="row").melt("row", None, "source", "label")


@pytest.mark.filterwarnings("ignore:The features do not predict", "ignore:The fit is a constant")
@pytest.mark.parametrize(("share", "gap", "n"), [(0.02, 2, 5000), (0.01, 0.3, 20_000)])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_keeps_its_share(share, gap, n, seed):
    X, truth, votes = voters([0.9] * 3, n, share, gap, seed)
    assert votes.mean() > 0.1
    for y in None, truth:
        found = model().fit(X, y, votes=votes).predict_proba(X)[:, 1]
        assert found.mean() == pytest.approx(truth.mean(), rel=0.15)
    assert audit(X, votes).probabilities[:, 1].mean() == pytest.approx(truth.mean(), rel=0.15)


def test_several_classes_keep_their_shares():
    r = np.random.default_rng(0)
    truth = r.choice(4, 8000, p=[0.7, 0.2, 0.08, 0.02])
    X = r.normal(size=(8000, 4)) + np.eye(4)[truth]
    votes = (truth[:, None] + (r.random((8000, 3)) > 0.75) * r.integers(1, 4, (8000, 3))) % 4
    found = model().fit(X, None, votes=votes).predict_proba(X).mean(axis=0)
    assert found == pytest.approx(np.bincount(truth) / 8000, rel=0.2)


REPEATS = {
    "lines": lambda wide: pd.concat([lines(wide), *[lines(wide).query("source == 2")] * 2]),
    "some lines": lambda wide: pd.concat([lines(wide), *[lines(wide).tail(900)] * 4]),
    "names": lambda wide: wide[:, [0, 1, 2, 2, 2]],
    "names and lines": lambda wide: pd.concat([lines(wide[:, [0, 1, 2, 2]])] * 2),
    "a part": lambda wide: lines(wide[:, [0, 1, 2, 2, 2]]).query("source < 3 or row < 1500"),
}


@pytest.mark.parametrize("repeat", REPEATS)
def test_repeating_a_voter_changes_nothing(repeat):
    X, truth, votes = voters([0.85, 0.85, 0.65])
    expected = audit(X, votes)
    found = audit(X, REPEATS[repeat](votes))
    assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-6)
    assert np.mean(found.labels == truth) > 0.915
    poor = found.sources().set_index("source").loc[2]
    assert (poor.votes, poor.accuracy) == pytest.approx((3000, 0.65), abs=0.04)
    fitted = model().fit(X, None, votes=REPEATS[repeat](votes))
    assert fitted.coef_ == pytest.approx(model().fit(X, None, votes=votes).coef_, abs=1e-4)


def test_one_column_repeated_is_still_y():
    X, _, votes = voters([0.8], 500)
    expected = model().fit(X, votes[:, 0]).coef_
    assert np.array_equal(model().fit(X, None, votes=votes[:, [0, 0, 0]]).coef_, expected)


def test_a_voter_who_is_asked_again_and_differs_a_little_counts_once():
    X, truth, votes = voters([0.85, 0.85, 0.65])
    changes = np.random.default_rng(1).random((3000, 5)) < [0, 0, 0.02, 0.02, 0.02]
    assert np.mean(audit(X, votes[:, [0, 1, 2, 2, 2]] ^ changes).labels == truth) > 0.91


@pytest.mark.filterwarnings("ignore:The features do not predict")
@pytest.mark.parametrize("accuracies", [[0.99] * 3, [0.99, 0.99, 0.65], [0.99, 0.99, 0.65, 0.65]])
def test_excellent_voters_are_not_taken_for_copies(accuracies):
    X, truth, votes = voters(accuracies, gap=0)
    report = audit(X, votes)
    assert np.mean(report.labels == truth) > 0.985
    assert report.sources().accuracy.to_numpy() == pytest.approx(sorted(accuracies), abs=0.03)


def test_anonymous_votes_all_count():
    X, truth, votes = voters([0.8] * 5, gap=1)
    report = audit(X, lines(votes).assign(source=None))
    assert np.mean(report.labels == truth) >= np.mean((votes.mean(axis=1) > 0.5) == truth) - 0.002
    assert report.sources().votes.tolist() == [votes.size]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_rules_that_never_name_the_default_class(n_classes):
    r = np.random.default_rng(0)
    truth = r.integers(n_classes, size=3000)
    X = r.normal(size=(3000, n_classes)) + 3 * np.eye(n_classes)[truth]
    found = np.repeat(np.arange(1, n_classes), 3)
    fires = (truth[:, None] == found) & (r.random((3000, len(found))) < 0.2)
    votes = np.where(fires, found, np.nan)
    y = np.where(fires, found, 0).max(axis=1)
    estimator = model(class_shares=dict(enumerate(np.bincount(truth))))
    assert np.mean(y == truth) < 0.76 < 0.93 < estimator.fit(X, y, votes=votes).score(X, truth)
    sources = hs.find_label_errors(X, y, 0, votes=votes).sources().set_index("source")
    assert sources.votes["y"] == np.sum(y == 0)
    if n_classes == 2:
        with pytest.raises(ValueError, match="pass y with the other class"):
            estimator.fit(X, None, votes=votes)
