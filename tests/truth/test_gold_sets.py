"""Checks that were picked by their true class do no harm, and blind picks are not taken so."""

import warnings

import numpy as np
import pytest

import halfspaces as hs
from conftest import overlapping_classes
from halfspaces._truth.selection import systematic_sample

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


@pytest.mark.filterwarnings("error:.*gold set")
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


@pytest.mark.filterwarnings("error:.*gold set")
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


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("with_batch", [False, True])
def test_a_balanced_gold_set_is_noticed_on_weak_features(seed, with_batch):
    X, y, truth, r = overlapping_classes(seed, 0.1, gap=1)
    rows = from_groups(truth, (0, 150) if with_batch else (50, 50), r)
    if with_batch:
        rows = np.r_[rows, hs.find_label_errors(X, y, 0).next_batch(150)]
    with pytest.warns(UserWarning, match="picked by their true class"):
        model = hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=checked(truth, rows))
    assert model.score(X, truth) > 0.87


def test_random_checks_are_seldom_doubted():
    n_doubted = 0
    for seed in range(100):
        X, y, truth, r = overlapping_classes(seed, [0.1, 0.3, 0.5][seed % 3], gap=1)
        verified = checked(truth, r.choice(N, 100, False))
        with warnings.catch_warnings(record=True, action="always") as caught:
            hs.find_label_errors(X, y, 0, verified=verified)
        n_doubted += any("gold set" in str(each.message) for each in caught)
    assert n_doubted <= 3


@pytest.mark.filterwarnings("error:.*gold set")
def test_a_gold_set_in_y_leaves_random_checks_their_worth():
    X, y, truth, r = task(0, 2.5)
    gold = from_groups(truth, (0, 40), r)
    y[gold] = truth[gold]
    report = hs.find_label_errors(X, y, 0, verified=checked(truth, r.choice(N, 500, False)))
    low, high = report.noise_rate_interval
    assert low < np.mean(y != truth) < high < 0.05


def test_a_systematic_sample_that_shows_by_chance_does_not_vouch_for_a_gold_set():
    X, y, truth, r = overlapping_classes(0, 0.3, gap=1)
    early = systematic_sample(np.zeros(N, bool))[1][: N // 2]
    rows = r.choice(early[truth[early] == 1], 100, False)
    with pytest.warns(UserWarning, match="picked by their true class"):
        hs.find_label_errors(X, y, 0, verified=checked(truth, rows))


@pytest.mark.filterwarnings("error:.*gold set")
@pytest.mark.parametrize("missed", np.linspace(0.2, 0.6, 9))
def test_very_many_random_checks_are_not_doubted(missed):
    r = np.random.default_rng(0)
    X = r.exponential(size=(60_000, 2))
    truth = 1 * (X[:, 0] + r.normal(size=len(X)) > 1)
    y = truth * (r.random(len(X)) > missed)
    verified = np.where(r.random(len(X)) < 0.3, truth, np.nan)
    report = hs.find_label_errors(X, y, 0, verified=verified)
    assert report.noise_rate == pytest.approx(np.mean(y != truth), abs=0.01)


@pytest.mark.filterwarnings("ignore:The checks change the sizes")
def test_a_pick_by_label_with_random_rows_added_keeps_its_count():
    errors = []
    for seed in range(20):
        r = np.random.default_rng(seed)
        truth = r.integers(2, size=N)
        X = r.normal(size=(N, 10))
        X[:, 0] += truth
        y = truth ^ (r.random(N) < np.where(truth, 0.5, 0.05))
        rows = np.r_[from_groups(y, (50, 50), r), r.choice(N, 100, False)]
        report = hs.find_label_errors(X, y, 0, verified=checked(truth, rows))
        errors.append(report.noise_rate - np.mean(y != truth))
    assert abs(np.mean(errors)) < 0.03


@pytest.mark.filterwarnings("ignore:The check")
@pytest.mark.parametrize("chance", [0.3, 1.0])
def test_doubt_in_checks_of_good_labels_does_not_invent_errors(chance, monkeypatch):
    monkeypatch.setattr("halfspaces._truth.pick.chance_of_gold_set", lambda *_: chance)
    monkeypatch.setattr("halfspaces._truth.pick._NOTABLE_RISK", 0)
    r = np.random.default_rng(0)
    truth = r.choice(3, N, p=[0.35, 0.15, 0.5])
    X = r.normal(size=(N, 300)) + 1.5 * np.eye(300)[truth]
    y = np.where(r.random(N) < 0.08, r.integers(3, size=N), truth)
    verified = checked(truth, from_groups(y, (33, 33, 33), r))
    assert hs.find_label_errors(X, y, 0).noise_rate > 0.2  # Overlap looks like errors.
    assert hs.find_label_errors(X, y, 0, verified=verified).noise_rate < 0.15


@pytest.mark.filterwarnings("ignore:The fit is a constant")
@pytest.mark.parametrize("seed", range(6))
def test_complaints_about_a_missed_class_do_no_silent_harm_on_weak_features(seed):
    r = np.random.default_rng(seed)
    truth = 1 * (r.random(N) < 0.3)
    X = r.normal(size=(N, 10))
    X[:, 0] += 0.5 * truth
    y = truth * (r.random(N) > 0.4)
    rows = np.r_[r.choice(N, 150, False), r.choice(np.flatnonzero(y != truth), 50, False)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=checked(truth, rows))
    is_warned = any("picked" in str(each.message) for each in caught)
    assert is_warned or model.score(X, truth) > 0.67
