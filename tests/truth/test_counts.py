"""What a report counts and lists follows from the checks and the rows, and not from chance."""

import re
import warnings

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_array_equal
from scipy.special import expit

import halfspaces as hs
from conftest import overlapping_classes


def at(rows, truth):
    return np.where(np.isin(np.arange(len(truth)), rows), truth, np.nan)


@pytest.mark.parametrize("pick", ["random", "one label"])
@pytest.mark.parametrize("rate", [0.1, 0.25, 0.4])
@pytest.mark.parametrize("signal", [0, 0.3])
def test_the_count_agrees_with_the_checks_where_features_are_weak(signal, rate, pick):
    r = default_rng(0)
    X = r.normal(size=(3000, 10))
    truth = r.random(3000) < expit(signal * X[:, 0])
    y = truth ^ (r.random(3000) < rate)
    among = np.arange(3000) if pick == "random" else np.flatnonzero(~y)
    rows = r.choice(among, 200, replace=False)
    report = hs.find_label_errors(X, y, 0, verified=at(rows, truth))
    plain = np.mean((y != truth)[rows])
    error = np.sqrt(plain * (1 - plain) / len(rows))
    assert np.mean(1 - report.quality[among]) == pytest.approx(plain, abs=error)


def test_checks_that_count_for_little_say_so():
    r = default_rng(0)
    X = r.normal(size=(2000, 5))
    y = X[:, 0] > 0
    with pytest.warns(UserWarning, match="only replace their own labels"):
        report = hs.find_label_errors(X, y, 0, verified=at(range(30), np.roll(y, 1)))
    assert report.noise_rate_interval == (0, 1)
    assert len(report.suspects) < 20


def test_the_suspects_are_the_same_for_every_seed():
    r = default_rng(0)
    X = np.exp(r.normal(size=(4000, 6)))
    y = r.random(4000) < expit(np.log(X[:, 0] * X[:, 1]) - 1)
    first, *others = (hs.find_label_errors(X, y, seed).suspects for seed in range(3))
    assert len(first) > 50
    for suspects in others:
        assert_array_equal(suspects, first)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_rows_full_of_a_code_make_no_other_row_suspect(n_classes):
    r = default_rng(0)
    X = r.normal(size=(8000, 10))
    y = (X @ r.normal(size=(10, n_classes))).argmax(axis=1)
    X[:450] = -9
    assert np.count_nonzero(hs.find_label_errors(X, y, 0).suspects >= 450) < 10


def test_a_model_is_taken_at_its_word_on_six_rows():
    chances = [0.02, 0.1, 0.98, 0.9, 0.02, 0.98]
    with warnings.catch_warnings(action="error"):
        report = hs.find_label_errors(y=[0, 0, 1, 1, 1, 0], pred_probs=chances)
    assert sorted(report.suspects) == [4, 5]


def test_the_interval_of_mean_precision_allows_for_a_rare_class():
    r = default_rng(0)
    predicted = np.r_[np.zeros(12, int), r.integers(1, 4, 4000)]
    truth = np.where(r.random(4012) < 0.4, r.integers(1, 4, 4012), predicted)
    truth[:12] = 0
    y = np.where(r.random(4012) < 0.5, predicted, truth)
    exact = np.mean([np.mean(truth[predicted == k] == k) for k in range(4)])
    covered = 0
    for _ in range(20):
        checks = at(12 + r.choice(4000, 400, replace=False), truth)
        found = hs.metrics.true_score(y, predicted, verified=checks, metric="precision")
        covered += found.interval[0] < exact < found.interval[1]
    assert covered >= 18


@pytest.mark.filterwarnings("ignore:The checks pass over", "ignore:The fit is a constant")
@pytest.mark.parametrize("end", ["lowest", "highest"])
@pytest.mark.parametrize("seed", range(3))
def test_checks_at_one_end_of_the_scores_are_not_carried_to_the_other(seed, end):
    X, y, truth, _ = overlapping_classes(seed, 0.1, gap=0.7)
    order = np.argsort(hs.HalfspaceClassifier(random_state=0).fit(X, y).decision_function(X))
    rows = order[:60] if end == "lowest" else order[-60:]
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=at(rows, truth))
    assert model.score(X, truth) > 0.86


@pytest.mark.filterwarnings("ignore:The fit is a constant")
def test_a_few_checks_do_not_make_weak_features_look_strong():
    scores = []
    for seed in range(12):
        X, y, truth, _ = overlapping_classes(seed, 0.1, gap=0.7)
        model = hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=at(range(25), truth))
        scores.append(model.score(X, truth))
    assert min(scores) > 0.85


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
def test_a_batch_is_picked_where_one_row_has_nearly_all_the_weight():
    r = np.random.default_rng(0)
    probabilities = r.dirichlet([0.1, 0.1], 60)
    weights = np.r_[1, np.full(59, 1e-30)]
    y = r.integers(2, size=60)
    report = hs.find_label_errors(None, y, 0, pred_probs=probabilities, sample_weight=weights)
    assert len(set(report.next_batch(10))) == 10


def test_a_report_does_not_call_an_unchecked_label_clean():
    r = np.random.default_rng(0)
    truth = r.integers(2, size=3000)
    X = r.normal(size=(3000, 10)) + 2 * np.eye(10)[truth]
    y = np.where(X[:, -1] > 0.6, 0, truth)
    with pytest.warns(UserWarning, match="pass over about 6.% of the rows"):
        report = hs.find_label_errors(X, y, 0, verified=at(np.flatnonzero(y)[:200], truth))
    most = int(re.search(r"cannot rule out that (\d+) are left", repr(report))[1])
    assert most > np.count_nonzero(y != truth)


@pytest.mark.parametrize("pick", ["next_batch", "suspects"])
def test_checks_of_many_classes_are_not_discounted_for_gaps_in_their_scores(pick):
    r = np.random.default_rng(0)
    truth = r.integers(20, size=3000)
    X = r.normal(size=(3000, 20)) + 3.5 * np.eye(20)[truth]
    y = np.argmax(X + 1.5 * np.roll(X, -3, 1), axis=1)
    report = hs.find_label_errors(X, y, 0)
    rows = report.next_batch(200) if pick == "next_batch" else np.argsort(report.quality)[:200]
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=at(rows, truth))
    alone = hs.HalfspaceClassifier(random_state=0).fit(X[rows], truth[rows])
    assert model.score(X, truth) > alone.score(X, truth) - 0.01


@pytest.mark.parametrize("seed", [0, 7, 9, 17, 18, 22])
def test_blind_checks_are_not_taken_for_complaints_in_silence(seed):
    r = np.random.default_rng(seed)
    truth = r.choice(5, 6000, p=np.full(5, 0.2))
    X = r.normal(size=(6000, 10)) + 3 * np.eye(10)[truth]
    y = r.integers(5, size=6000)
    with warnings.catch_warnings(record=True, action="always") as caught:
        report = hs.find_label_errors(X[:3000], y[:3000], 0, verified=dict(enumerate(truth[:30])))
    is_warned = any("picked for being wrong" in str(each.message) for each in caught)
    assert is_warned or report.noise_rate == pytest.approx(0.8, abs=0.1)


def test_a_batch_does_not_make_safe_rows_look_wrong():
    ratios = []
    for seed in range(20):
        r = np.random.default_rng(seed)
        X = r.normal(size=(20000, 10))
        truth = r.random(20000) < expit(X[:, 0] - 3.2)
        y = truth & (r.random(20000) > 0.4)
        verified = at(hs.find_label_errors(X, y, 0).next_batch(500), truth)
        report = hs.find_label_errors(X, y, 0, verified=verified)
        ratios.append(report.noise_rate / np.mean(y != truth))
    assert np.mean(ratios) == pytest.approx(1, abs=0.25)


@pytest.mark.filterwarnings("ignore:The check", "ignore:The fit is a constant")
def test_checks_of_the_least_sure_rows_are_not_carried_far_on_weak_features():
    losses = []
    for seed in range(50, 62):
        r = np.random.default_rng(seed)
        truth = 1 * (r.random(8000) < 0.5)
        X = r.normal(size=(8000, 10))
        X[:, 0] += truth
        y = truth ^ (r.random(8000) < 0.2)
        X, y, truth = X[:4000], y[:4000], truth[:4000]
        plain = hs.HalfspaceClassifier(random_state=0).fit(X, y)
        rows = np.argsort(plain.predict_proba(X).max(axis=1))[:200]
        model = hs.HalfspaceClassifier(random_state=seed).fit(X, y, verified=at(rows, truth))
        losses.append(plain.score(X, truth) - model.score(X, truth))
    assert max(losses) < 0.03


def test_heavy_flips_are_seen_where_the_fit_is_torn_between_clean_and_noisy():
    for seed in range(40):
        r = default_rng(seed)
        X = r.normal(size=(2000, 20))
        y = (X[:, 0] > 0) ^ (r.random(2000) < 0.35)
        assert hs.find_label_errors(X, y, 0).noise_rate > 0.175


def clean_rare_class(seed):
    r = default_rng(seed)
    X = r.normal(size=(5000, 10))
    return X, 1 * (r.random(5000) < expit(1.5 * X[:, 0] - 5))


@pytest.mark.filterwarnings("ignore:The checks pass over")
@pytest.mark.parametrize("pick", ["few", "rare label"])
def test_checks_that_find_no_error_leave_a_rare_class_rare(pick):
    for seed in range(4):
        X, y = clean_rare_class(seed)
        rows = np.arange(10) if pick == "few" else np.flatnonzero(y)[:50]
        report = hs.find_label_errors(X, y, 0, verified=at(rows, y))
        assert report.probabilities[:, 1].mean() < 1.5 * y.mean()


def test_one_check_that_agrees_adds_no_errors():
    X, y = clean_rare_class(0)
    assert hs.find_label_errors(X, y, 0, verified={0: y[0]}).noise_rate < 0.005
