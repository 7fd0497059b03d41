"""Checks that were picked by their true class do no harm, and blind picks are not taken so."""

import numpy as np
import pytest

import halfspaces as hs

N = 4000


def task(seed, gap):
    """A class of 5%, of which the labels miss half."""
    r = np.random.default_rng(seed)
    truth = 1 * (r.random(N) < 0.05)
    X = r.normal(size=(N, 10))
    X[:, 0] += gap * truth
    return X, truth * (r.random(N) < 0.5), truth, r


def checked(truth, rows):
    return np.where(np.isin(np.arange(N), rows), truth, np.nan)


def from_groups(groups, sizes, r):
    picks = [r.choice(np.flatnonzero(groups == k), size, False) for k, size in enumerate(sizes)]
    return np.concatenate(picks)


@pytest.mark.parametrize("gap", [1, 2.5])
@pytest.mark.parametrize("sizes", [(0, 100), (0, 20), (5, 95), (50, 50)])
def test_a_gold_set_does_not_make_a_rare_class_common(sizes, gap):
    X, y, truth, r = task(0, gap)
    verified = checked(truth, from_groups(truth, sizes, r))
    with pytest.warns(UserWarning, match="picked by their true class"):
        model = hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=verified)
    assert model.predict_proba(X)[:, 1].mean() < 0.07
    assert model.score(X, truth) > 0.94


@pytest.mark.filterwarnings("error:The checked rows seem")
@pytest.mark.parametrize("pick", ["random", "by label", "by score", "suspects", "next_batch"])
def test_blind_picks_are_not_taken_for_one(pick):
    for seed in range(4):
        X, y, truth, r = task(seed, 2.5)
        report = hs.find_label_errors(X, y, seed)
        rows = {
            "random": r.choice(N, 200, False),
            "by label": from_groups(y, (150, 50), r),
            "by score": np.argsort(-X[:, 0])[:200],
            "suspects": np.argsort(report.quality)[:200],
            "next_batch": report.next_batch(200),
        }[pick]
        assert hs.find_label_errors(X, y, seed, verified=checked(truth, rows)).noise_rate < 0.1


def test_the_audits_warning_points_at_the_caller():
    X, y, truth, r = task(0, 1)
    with pytest.warns(UserWarning, match="gold set") as caught:
        hs.find_label_errors(X, y, 0, verified=checked(truth, from_groups(truth, (0, 100), r)))
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.filterwarnings("error:The checked rows seem")
def test_the_top_scores_of_a_class_that_stays_as_common_are_believed():
    r = np.random.default_rng(0)
    X = r.normal(size=(N, 5))
    truth = X[:, :3].argmax(axis=1)
    y = np.where(r.random(N) < 0.3, r.integers(3, size=N), truth)
    rows = np.argsort(X[:, 1:3].max(axis=1) - X[:, 0])[:40]
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=checked(truth, rows))
    assert model.score(X, truth) > 0.8


def test_a_report_makes_no_forecast_from_a_gold_set():
    X, y, truth, r = task(0, 2.5)
    with pytest.warns(UserWarning, match="gold set"):
        report = hs.find_label_errors(
            X, y, 0, verified=checked(truth, from_groups(truth, (0, 100), r))
        )
    assert "remain" not in repr(report)
    assert "To measure the true rate" in repr(report)
