"""Checks as people really give them: complaints, slips, and keys that name the wrong rows."""

import re
import resource
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.datasets import load_digits
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import halfspaces as hs
from halfspaces._input.memory import usable_memory
from halfspaces._truth import tables
from halfspaces._truth.selection import systematic_sample


def model():
    return hs.HalfspaceClassifier(random_state=0)


def at(rows, truth):
    return np.where(np.isin(np.arange(len(truth)), rows), truth, np.nan)


def tilted(n=5000, slope=1.0, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, 5))
    return X, X[:, 0] + slope * X[:, 1] > 0, X[:, 0] > 0


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(return_X_y=True)
    y = DecisionTreeClassifier(max_leaf_nodes=12, random_state=0).fit(X, truth).predict(X)
    frame = pd.DataFrame(X, np.random.default_rng(0).permutation(len(X)))
    return frame, y, truth, hs.find_label_errors(X, y, 0).next_batch(200)


@pytest.mark.parametrize("n_right", [0, 1, 2, 5, 20])
def test_corrections_are_worth_at_least_overwriting(n_right):
    X, y, truth = tilted()
    rows = np.r_[np.flatnonzero(y != truth)[:100], np.flatnonzero(y == truth)[:n_right]]
    overwritten = model().fit(X, np.where(np.isnan(at(rows, truth)), y, truth)).score(X, truth)
    assert model().fit(X, y, verified=at(rows, truth)).score(X, truth) > overwritten - 0.005
    report = hs.find_label_errors(X, y, 0, verified=at(rows, truth))
    low, high = report.noise_rate_interval
    assert low < 0.25 < high
    assert report.noise_rate < 0.45
    assert ("To measure the true rate" in repr(report)) == (n_right == 0)


@pytest.mark.parametrize("seed", range(3))
def test_complaints_among_random_checks_do_not_inflate_the_rate(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 10))
    truth = rng.logistic(size=len(X)) < 2 * X[:, 0]
    y = truth ^ (rng.random(len(X)) < 0.08)
    verified = at(np.r_[:100, 100 + np.flatnonzero((y != truth)[100:])[:100]], truth)
    report = hs.find_label_errors(X, y, 0, verified=verified)
    assert report.noise_rate_interval[0] < 0.08
    assert report.noise_rate < 0.3  # Over half of the checked rows are wrong.
    assert model().fit(X, y, verified=verified).score(X, X[:, 0] > 0) > 0.93


@pytest.mark.parametrize("seed", [0, 1, 2, 10])
def test_a_reviewer_who_slips_costs_clean_labels_little(seed):
    X = np.random.default_rng(seed).normal(size=(5000, 5))
    y = X[:, 0] > 1.3
    verified = at(range(300), y ^ (np.arange(5000) < 15))
    plain = model().fit(X, y).score(X, y)
    assert model().fit(X, y, verified=verified).score(X, y) > plain - 0.02
    # Nothing can tell a slip from an error that it found, and checks are believed.
    low, high = hs.find_label_errors(X, y, 0, verified=verified).noise_rate_interval
    assert low < 15 / 300 < high


def test_checks_on_the_wrong_rows_are_refused(digits):
    frame, y, truth, rows = digits
    by_position, X = {row: truth[row] for row in rows}, frame.to_numpy()
    on_index = pd.Series(truth, frame.index).iloc[rows]
    pipeline = make_pipeline(StandardScaler(), model())
    for attempt in (
        lambda: model().fit(frame, y, verified=by_position),
        lambda: hs.find_label_errors(frame, y, 0, verified=by_position),
        lambda: pipeline.fit(frame, y, halfspaceclassifier__verified=on_index),
        lambda: model().fit(np.r_[X[:7], X], np.r_[y[:7], y], verified=by_position),
    ):
        with pytest.raises(ValueError, match="matched to the wrong rows"):
            attempt()
    assert model().fit(frame, y, verified=on_index).score(frame, truth) > 0.9


def test_a_mapping_is_refused_in_cross_validation(digits):
    frame, y, truth, _ = digits
    params = {"verified": dict(enumerate(truth[:200]))}
    with pytest.raises(ValueError, match="one entry a row"):
        cross_val_score(model(), frame.to_numpy(), y, cv=3, params=params, error_score="raise")


@pytest.mark.parametrize("m", [20, 200])
@pytest.mark.parametrize("seed", range(4))
def test_with_two_classes_checks_on_the_wrong_rows_are_refused_or_harmless(seed, m):
    X, y, truth = tilted(2000, 0.3, seed)
    try:
        with warnings.catch_warnings(action="ignore"):
            shifted = model().fit(X, y, verified=at(range(m), np.roll(truth, 3)))
    except ValueError as error:
        assert "matched to the wrong rows" in str(error)
        return
    assert shifted.score(X, truth) > model().fit(X, y).score(X, truth) - 0.01


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_honest_checks_of_poor_labels_draw_no_complaint(seed):
    X, y, truth = tilted(1000, 5, seed)  # 44% of the labels are wrong.
    report = hs.find_label_errors(X, y, seed)
    for rows in (range(100), np.argsort(report.quality)[:100], report.next_batch(100)):
        fitted = model().fit(X, y, verified=at(rows, truth))
        assert fitted.score(X, truth) > 0.7


def test_an_arrow_dictionary_with_nulls(digits):
    frame, y, truth, rows = digits
    names = np.array(list("abcdefghij"))
    entries = np.where(np.isnan(at(rows, truth)), None, names[truth]).tolist()
    chunked = pa.chunked_array([entries[:900], entries[900:]]).dictionary_encode()
    report = hs.find_label_errors(frame, names[y], 0, verified=chunked)
    assert_array_equal(np.flatnonzero(report.to_frame()["is_verified"]), np.sort(rows))


@pytest.mark.parametrize("classes", [["a", "b", "c"], [1, 2, 3], [0, 1, 2]])
def test_a_wrapper_that_recodes_y_gets_advice_or_the_right_result(classes):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = np.array(classes)[X.argmax(axis=1)]
    verified = np.where(np.arange(600) < 100, y, None)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = model().set_fit_request(verified=True)
        for wrapper in OneVsRestClassifier(inner), VotingClassifier([("one", inner)]):
            if classes[0] == 0 and isinstance(wrapper, VotingClassifier):
                assert wrapper.fit(X, y, verified=verified).score(X, y) > 0.95
                continue
            with pytest.raises(ValueError, match="fit HalfspaceClassifier on its own"):
                wrapper.fit(X, y, verified=verified)


def test_groups_reach_a_splitter_under_metadata_routing():
    X, y, _ = tilted(300)
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"groups": np.arange(300) // 10}
        assert cross_val_score(model(), X, y, cv=GroupKFold(3), params=params).min() > 0.9


@pytest.mark.parametrize("classes", [["cat", "cow", "dog"], [1, 2, 10], ["no", "yes"]])
def test_every_form_of_pred_probs_means_the_same(classes):
    rng = np.random.default_rng(0)
    table = softmax(4 * rng.normal(size=(300, len(classes))), axis=1)
    y = pd.Series(np.array(classes)[(table + rng.random(table.shape)).argmax(axis=1)])
    named = {str(name): table[:, k] for k, name in reversed(list(enumerate(classes)))}
    forms = [
        *(make(named) for make in (dict, pl.DataFrame, pa.table, pd.DataFrame)),
        *(make(table) for make in (pl.DataFrame, pd.DataFrame, sp.csr_array, list)),
        pd.DataFrame(named).add_prefix("proba_").iloc[::-1],
        pd.DataFrame(named).rename(columns=str.upper).to_dict("records"),
    ]
    if len(classes) == 2:
        forms += [table[:, 1], table[:, 1:], pd.DataFrame(named)[["no"]], pd.Series(table[:, 1])]
    expected = hs.find_label_errors(None, y, 0, pred_probs=table).quality
    for form in forms:
        assert_allclose(
            hs.find_label_errors(None, y, 0, pred_probs=form).quality, expected, 0, 1e-3
        )
    misspelt = pd.DataFrame(table, columns=[*classes[1:], "other"])
    with pytest.raises(ValueError, match="name one for each of y's classes"):
        hs.find_label_errors(None, y, pred_probs=misspelt)


def test_exact_probabilities_of_overlapping_classes_give_no_suspects():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    chance = expit(2 * X[:, 0])
    report = hs.find_label_errors(X, rng.random(4000) < chance, 0, pred_probs=chance)
    assert len(report.suspects) < 10
    assert report.noise_rate < 0.01


@pytest.mark.parametrize("n_checks", [0, 200])
def test_rows_of_weight_0_may_hold_anything(n_checks):
    X, y, truth = tilted(1500)
    weights, verified = np.arange(1500) >= 20, at(range(n_checks), truth)
    wild = np.where(weights[:, None], X, 1e300 * np.sign(X))
    tame, report = (
        hs.find_label_errors(rows, y, 0, sample_weight=weights, verified=verified)
        for rows in (X, wild)
    )
    assert np.isfinite(report.probabilities).all()
    assert_allclose(report.quality[20:], tame.quality[20:], atol=1e-4)
    assert report.noise_rate == pytest.approx(tame.noise_rate, abs=1e-6)


def test_the_report_says_when_to_stop():
    pattern = r"(\d+) rows checked, (\d+) errors found, about (\d+) remain. About (\d+) of the next"
    misses = []
    for seed in range(8):
        X, y, truth = tilted(2000, seed=seed)
        report = hs.find_label_errors(X, y, 0, verified=at(range(300), truth))
        wrong = y != truth
        checks, found, remaining, ahead = map(int, re.search(pattern, repr(report)).groups())
        assert (checks, found) == (300, wrong[:300].sum())
        assert remaining == pytest.approx(wrong[300:].sum(), rel=0.1)
        misses.append(ahead - wrong[report.next_batch(100)].sum())
    # Chance alone moves the errors among a hundred doubtful rows by about 5.
    assert abs(np.mean(misses)) < 4
    assert np.sqrt(np.mean(np.square(misses))) < 10


def test_the_sample_among_batches_is_recognised_though_rows_were_skipped():
    X, y, truth = tilted(3000)
    rng, rows = np.random.default_rng(0), np.zeros(0, int)
    for _ in range(4):
        batch = hs.find_label_errors(X, y, 0, verified=at(rows, truth)).next_batch(100)[:60]
        rows = np.r_[rows, batch[rng.random(60) < 0.8]]
    sample = systematic_sample(np.isin(np.arange(3000), rows))[0]
    assert len(sample) == pytest.approx(len(rows) / 5, rel=0.3)
    for others in range(200), range(0, 3000, 10), rng.choice(3000, 200), range(3000):
        assert len(systematic_sample(np.isin(np.arange(3000), others))[0]) == 0


def test_true_score_is_not_misled_by_the_hard_rows_of_a_batch():
    errors = []
    for seed in range(10):
        X, _, truth = tilted(3000, seed=seed)
        y = truth ^ (np.random.default_rng(seed).random(3000) < 0.1)
        predicted = X[:, 0] + X[:, 1] / 3 > 0
        rows = hs.find_label_errors(X, y, seed).next_batch(400)
        found = hs.metrics.true_score(y, predicted, verified=at(rows, truth))
        assert found.interval[0] < np.mean(predicted == truth) < found.interval[1]
        errors.append(found.value - np.mean(predicted == truth))
    assert abs(np.mean(errors)) < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_complaints_beside_a_batch_do_not_inflate_the_rate(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 10))
    truth = rng.logistic(size=len(X)) < 2 * X[:, 0]
    y = truth ^ (rng.random(len(X)) < 0.08)
    rows = np.r_[hs.find_label_errors(X, y, 0).next_batch(100), np.flatnonzero(y != truth)[:100]]
    assert hs.find_label_errors(X, y, 0, verified=at(rows, truth)).noise_rate < 0.3
    assert model().fit(X, y, verified=at(rows, truth)).score(X, X[:, 0] > 0) > 0.93


def test_excluded_rows_do_not_come_back():
    report = hs.find_label_errors(*tilted(300)[:2], 0)
    first = report.next_batch(100)
    second = report.next_batch(100, exclude=set(first))
    assert len({*first, *second}) == 200
    assert sorted([*first, *report.next_batch(1000, exclude=first)]) == list(range(300))
    with pytest.raises(ValueError, match="exclude must be at most 299"):
        report.next_batch(5, exclude=[300])


@pytest.mark.parametrize("n_checks", [0, 100])
def test_memory_is_a_small_multiple_of_the_result(n_checks, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_VALUES", 20_000)
    rng = np.random.default_rng(0)
    truth = rng.integers(100, size=10_000)
    X = rng.normal(size=(100, 8))[truth] + rng.normal(size=(10_000, 8)) / 4
    tracemalloc.start()
    report = hs.find_label_errors(X, truth, 0, verified=at(range(n_checks), truth))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * report.probabilities.nbytes


def test_an_audit_past_the_limit_of_the_process_is_refused(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (10**9, 10**9))
    with pytest.raises(ValueError, match="100,000 rows in 1,000 classes needs about"):
        hs.find_label_errors(np.zeros((100_000, 1)), np.arange(100_000) % 1000)


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/pod/job", "pod/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_control_group_limits_the_usable_memory(line, file, tmp_path):
    for name, text in ("proc/self/cgroup", line), (f"sys/fs/cgroup/{file}", "5000000\n"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "sys/fs/cgroup/memory.max").write_text("max\n")
    assert usable_memory(tmp_path) == 5_000_000


@pytest.mark.filterwarnings("ignore:verified may be matched")
def test_misaligned_checks_that_follow_suspicion_by_luck_do_no_harm():
    rng = np.random.default_rng(5)
    X, planes = rng.normal(size=(2000, 8)), rng.normal(size=(8, 3))
    y = (X @ (planes + 0.6 * rng.normal(size=(8, 3)))).argmax(axis=1)
    params = {"verified": dict(enumerate((X[:100] @ planes).argmax(axis=1)))}
    classifier = hs.HalfspaceClassifier(random_state=1)
    assert cross_val_score(classifier, X, y, cv=3, params=params)[0] > 0.95


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("share", "n_checks"), [(0.04, 100), (0.01, 300)])
def test_honest_checks_of_a_rare_class_are_not_taken_for_misaligned(share, n_checks, seed):
    r = np.random.default_rng(seed)
    truth = 1 * (r.random(3000) < share)
    X = r.normal(size=(3000, 10))
    X[:, 0] += 3 * truth
    y = 1 * (X[:, 1] + 0.4 * X[:, 0] > 1)
    verified = dict(enumerate(truth[:n_checks]))
    report = hs.find_label_errors(X, y, 0, verified=verified)
    assert report.noise_rate == pytest.approx(np.mean(y != truth), abs=0.05)
    model = hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=verified)
    assert model.score(X, truth) > 0.95


def test_heavy_rows_that_are_wrong_more_often_count_in_the_rate():
    r = np.random.default_rng(0)
    truth = r.integers(2, size=4000)
    X = r.normal(size=(4000, 10))
    X[:, 0] += 1.5 * truth
    is_heavy = r.random(4000) < 0.2
    weights = np.where(is_heavy, 20.0, 1)
    y = truth ^ (is_heavy & (r.random(4000) < 0.4))
    report = hs.find_label_errors(
        X, y, 0, verified=dict(enumerate(truth[:600])), sample_weight=weights
    )
    plain = np.average((y != truth)[:600], weights=weights[:600])
    assert report.noise_rate == pytest.approx(plain, abs=0.05)
    assert np.mean(1 - report.quality) == pytest.approx(np.mean(y != truth), abs=0.02)


@pytest.mark.parametrize("n_right", [0, 2])
def test_labels_that_are_all_inverted_draw_a_warning(n_right):
    r = np.random.default_rng(0)
    truth = r.integers(2, size=3000)
    X = r.normal(size=(3000, 10)) + 3 * truth[:, None] * (np.arange(10) == 0)
    y = np.where(np.arange(3000) < n_right, truth, 1 - truth)
    verified = dict(enumerate(truth[:200]))
    with pytest.warns(UserWarning, match="probably swapped"):
        hs.find_label_errors(X, y, 0, verified=verified)
    with pytest.warns(UserWarning, match="probably swapped"):
        hs.HalfspaceClassifier().fit(X, y, verified=verified)


@pytest.mark.parametrize(("share", "n_checks"), [(0.25, 500), (0.15, 500), (0.2, 200), (0.1, 120)])
def test_misaligned_checks_of_an_imbalanced_noisy_table_are_not_believed(share, n_checks):
    r = np.random.default_rng(0)
    truth = 1 * (r.random(4000) < share)
    X = r.normal(size=(4000, 10))
    X[:, 0] += 3.5 * truth
    y = np.where(r.random(4000) < 0.2, 1 - truth, truth)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises((ValueError, UserWarning), match="matched to the wrong rows"):
            model().fit(X, y, verified=dict(enumerate(truth[1 : n_checks + 1])))


def test_two_swapped_classes_among_three_draw_a_warning():
    r = np.random.default_rng(0)
    truth = r.integers(3, size=3000)
    X = r.normal(size=(3000, 3)) + 4 * np.eye(3)[truth]
    y = np.array([1, 0, 2])[truth]
    with pytest.warns(UserWarning, match="probably swapped"):
        model().fit(X, y, verified=at(np.flatnonzero(y < 2)[:200], truth))


@pytest.mark.parametrize(("n_classes", "flips", "n_checks"), [(2, 0.05, 200), (6, 0.02, 40)])
def test_a_swap_draws_a_warning_though_some_checks_agree(n_classes, flips, n_checks):
    r = np.random.default_rng(0)
    X = r.normal(size=(3000, 8))
    truth = (X[:, :n_classes] + r.gumbel(size=(3000, n_classes))).argmax(axis=1)
    y = np.where(truth < 2, 1 - truth, truth)
    y = np.where(r.random(3000) < flips, (y + r.integers(1, n_classes, 3000)) % n_classes, y)
    with pytest.warns(UserWarning, match="probably swapped"):
        model().fit(X, y, verified=at(np.flatnonzero(y < 2)[:n_checks], truth))


def test_corrections_near_the_boundary_are_not_taken_for_a_swap():
    X, y, truth = tilted()
    with warnings.catch_warnings(action="error"):
        model().fit(X, y, verified=at(np.flatnonzero(y != truth)[:100], truth))


@pytest.mark.filterwarnings("ignore:The checks pass over")
@pytest.mark.parametrize("n_stray", [0, 3])
@pytest.mark.parametrize("n_classes", [2, 6])
def test_checks_of_one_poor_label_leave_the_other_labels_alone(n_classes, n_stray):
    r = np.random.default_rng(0)
    X = r.normal(size=(4000, 8))
    scores = X[:, :n_classes] - 0.6 * (np.arange(n_classes) == 0)
    truth = (scores + r.gumbel(size=scores.shape)).argmax(axis=1)
    others = np.flatnonzero(truth != 0)
    y = truth.copy()
    y[others[np.argsort(X[others, 7])[: np.sum(truth == 0)]]] = 0
    verified = at(np.r_[np.flatnonzero(y == 0)[:200], np.flatnonzero(y)[:n_stray]], truth)
    assert model().fit(X, y, verified=verified).score(X, scores.argmax(axis=1)) > 0.85


def overlapping(n=4000):
    r = np.random.default_rng(0)
    X = r.normal(size=(n, 8))
    return r, X, 1 * (1.5 * X[:, :4].sum(axis=1) + r.logistic(size=n) > 0)


@pytest.mark.filterwarnings("ignore:The checks pass over")
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_checks_of_one_poor_site_leave_the_other_sites_alone(form):
    r, X, truth = overlapping()
    is_poor = r.random(4000) < 0.2
    y = np.where(is_poor & (r.random(4000) < 0.8), 0, truth)
    X = form(np.c_[X, is_poor])
    verified = at(np.flatnonzero(is_poor)[:200], truth)
    assert model().fit(X, y, verified=verified).score(X, truth) > 0.81
    low, high = hs.find_label_errors(X, y, 0, verified=verified).noise_rate_interval
    assert low < np.mean(y != truth) < high


def test_the_first_rows_of_a_numbered_file_speak_for_the_rest():
    _, X, truth = overlapping()
    X = np.c_[X, np.arange(4000)]
    with warnings.catch_warnings(action="error"):
        fitted = model().fit(X, 1 * (X[:, 0] > 0), verified=at(range(200), truth))
    assert fitted.score(X, truth) > 0.8


def test_a_swap_shows_in_the_rows_of_next_batch():
    _, X, truth = overlapping()
    rows = hs.find_label_errors(X, 1 - truth, 0).next_batch(200)
    with pytest.warns(UserWarning, match="probably swapped"):
        hs.find_label_errors(X, 1 - truth, 0, verified=at(rows, truth))


def test_checks_of_one_label_warn_if_much_depends_on_the_other():
    _, X, truth = overlapping()
    y = 1 * (X[:, 0] > 0)
    with pytest.warns(UserWarning, match="check a few dozen rows at random") as caught:
        model().fit(X, y, verified=at(np.flatnonzero(y)[:200], truth))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("seed", range(20, 26))
def test_a_small_batch_is_taken_neither_for_a_source_nor_for_a_swap(seed):
    X = np.random.default_rng(seed).normal(size=(3000, 10))
    truth = 1 * (X[:, :6].sum(axis=1) > 0)
    y = 1 * (X[:, 0] > 0)
    rows = hs.find_label_errors(X, y, seed).next_batch(15)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The checks pass over|.*probably swapped")
        model().fit(X, y, verified=at(rows, truth))


def test_checks_that_all_say_1_of_classes_that_a_wrapper_recodes_from_1_and_2():
    r = np.random.default_rng(0)
    X = r.normal(size=(2000, 5))
    truth = 1 + (X[:, 0] > 0)
    y = np.where(r.random(2000) < 0.1, 3 - truth, truth)
    verified = np.full(2000, np.nan)
    verified[r.choice(np.flatnonzero(truth == 1), 100, replace=False)] = 1
    model = hs.HalfspaceClassifier(random_state=0)
    with pytest.warns(UserWarning, match="name the classes alike"):
        found = cross_val_predict(
            model, X, y, params={"verified": verified}, method="predict_proba"
        )
    assert np.mean(found.argmax(axis=1) + 1 == truth) > 0.95
