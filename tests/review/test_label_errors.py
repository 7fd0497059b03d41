"""The audit without verified rows, its report, and flip_labels."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

import halfspaces as hs
from conftest import blobs, documents, halfspace
from halfspaces.noise import flip_labels


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: halfspace(3000, 8), "random"),
        (lambda: halfspace(40_000, 8), "far"),
        (lambda: blobs(1200, 6, 4), "confused"),
    ],
)
def test_flipped_labels_are_found_and_corrected(make, kind):
    X, y = make()
    noisy = flip_labels(X, y, kind, 0.1, seed=0)
    report = hs.find_label_errors(X, noisy, random_state=0)
    assert average_precision_score(noisy != y, -report.quality) > 0.95
    assert report.noise_rate == pytest.approx(0.1, abs=0.025)
    assert np.mean((noisy != y)[report.suspects]) > 0.9
    assert (np.diff(report.quality[report.suspects]) >= 0).all()
    assert_array_equal(np.flatnonzero(report.suggested_labels != noisy), np.sort(report.suspects))
    assert np.mean(report.suggested_labels != y) < 0.025


def test_overlap_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    y = np.arange(5000) % 2
    report = hs.find_label_errors(rng.standard_normal((5000, 4)) + y[:, None], y, random_state=0)
    assert report.noise_rate < 0.01
    assert len(report.suspects) < 10


def test_rows_that_could_be_memorised_are_held_out():
    X, y = documents(1500, 2)
    noisy = flip_labels(X, y, "random", 0.1, seed=0)
    quality = hs.find_label_errors(X, noisy, random_state=0).quality
    assert average_precision_score(noisy != y, -quality) > 0.5


def test_flips_between_distant_classes_are_found():
    X, y = make_blobs(1000, 10, centers=3, random_state=0)
    noisy = flip_labels(X, y, rate=0.1, seed=0)
    suspects = hs.find_label_errors(X, noisy, random_state=0).suspects
    assert 97 <= len(suspects) <= 103
    assert np.mean((noisy != y)[suspects]) > 0.97


@pytest.mark.parametrize("stray", [2, -1])
def test_a_stray_label_is_one_more_suspect(stray):
    X, y = load_breast_cancer(return_X_y=True)
    noisy = flip_labels(X, y, rate=0.1, seed=0)
    before = set(hs.find_label_errors(X, noisy, random_state=0).suspects)
    noisy[0] = stray
    after = set(hs.find_label_errors(X, noisy, random_state=0).suspects)
    assert len(before) > 45
    assert 0 in after
    assert len(after ^ (before | {0})) <= 0.1 * len(before)


@pytest.mark.parametrize("share", [0.2, 0.05])
def test_missed_positives_are_found(share):
    rng = np.random.default_rng(0)
    truth = rng.random(5000) < share
    X = rng.normal(size=(5000, 10))
    X[:, 0] += 10 * truth
    y = truth & (rng.random(5000) > 0.2)
    suspects = hs.find_label_errors(X, y, random_state=0).suspects
    assert_array_equal(np.sort(suspects), np.flatnonzero(y != truth))


@pytest.mark.parametrize(("slope", "offset", "d"), [(1.5, -4.9, 10), (3, -7.1, 10), (2, -5.6, 30)])
def test_missed_positives_of_a_rare_class_lead_the_list(slope, offset, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, d))
    truth = rng.logistic(size=len(X)) < slope * X[:, 0] + offset
    y = truth & (rng.random(len(X)) > 0.4)
    top = np.argsort(hs.find_label_errors(X, y, random_state=0).quality)[:200]
    # No ranking can do better than the true score does among the rows labelled negative.
    best = np.argsort(np.where(y, np.inf, -X[:, 0]))[:200]
    assert np.sum((y != truth)[top]) > 0.8 * np.sum((y != truth)[best])


@pytest.mark.parametrize(("n", "d"), [(2000, 10), (1000, 30)])
def test_repeated_rows_do_not_hide_the_noise(n, d):
    X, y = halfspace(n, d)
    noisy = flip_labels(X, y, rate=0.2, seed=0)
    report = hs.find_label_errors(X.repeat(3, axis=0), noisy.repeat(3), random_state=0)
    assert report.noise_rate == pytest.approx(0.2, abs=0.04)


def test_the_levels_of_a_discrete_column_are_not_classes_that_lie_apart():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(2, size=4000), rng.normal(size=4000)]
    y = rng.random(4000) < 0.3 + 0.4 * X[:, 0]
    assert len(hs.find_label_errors(X, y, random_state=0).suspects) == 0


def test_groups_keep_near_copies_from_vouching_for_each_other():
    X, y = blobs(200, 150, 2)
    noisy = flip_labels(X, y, rate=0.2, seed=0).repeat(5)
    X = X.repeat(5, axis=0) + 0.01 * np.random.default_rng(1).normal(size=(1000, 150))
    groups = [f"patient {i // 5}" for i in range(1000)]
    apart, together = (hs.find_label_errors(X, noisy, 0, groups=g) for g in (None, groups))
    assert apart.noise_rate < 0.1 < together.noise_rate
    assert average_precision_score(noisy != y.repeat(5), -together.quality) > 0.4


@pytest.mark.parametrize(("n", "shares"), [(20_000, [0.5, 0.5]), (300, [0.7, 0.2, 0.1])])
def test_labels_that_the_features_do_not_predict_get_a_warning(n, shares):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, 10)), rng.choice(len(shares), n, p=shares)
    with pytest.warns(UserWarning, match="cannot tell"):
        report = hs.find_label_errors(X, y, random_state=0)
    assert "cannot tell" in repr(report)
    assert "noise_rate=" not in repr(report)
    assert len(set(report.next_batch(50))) == 50


def test_a_report_without_verified_rows_is_no_all_clear():
    report = hs.find_label_errors(*blobs(300, 4, 2), random_state=0)
    assert report.noise_rate_interval is None
    assert "only the errors that the model can see" in repr(report)
    assert "verified=" in repr(report)


def test_without_checks_a_report_gives_a_range_and_no_forecast():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 40))
    y = rng.logistic(size=1000) < X[:, 0]
    shown = repr(hs.find_label_errors(X, y, random_state=0))
    low, high = map(float, re.search(r"Between (.*?)% and (.*?)%", shown).groups())
    assert low < 2 and high > 25
    assert "should be wrong" not in shown and "remain" not in shown


def test_contradicted_labels_are_suspects_where_the_model_lacks_fit():
    """Overlap is believed only of a model that fits: compare the test of overlap above."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 4))
    y = rng.logistic(size=len(X)) < 2 * X[:, 0] + X[:, 1] ** 2 - 1
    report = hs.find_label_errors(X, y, random_state=0)
    assert np.mean((X[:, 0] > 0)[report.suspects] != y[report.suspects]) > 0.9
    assert len(report.suspects) > 500


def test_probabilities_from_a_stronger_model():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = np.where(X[:, 0] * X[:, 1] > 0, "same", "other")
    noisy = flip_labels(X, y, rate=0.1, seed=0)
    trees = HistGradientBoostingClassifier(max_iter=20, learning_rate=0.3, max_leaf_nodes=8)
    given = cross_val_predict(trees, X, noisy, cv=3, method="predict_proba")
    # A frame's columns are matched by name.
    frame = pd.DataFrame(given, columns=["other", "same"])[["same", "other"]]
    for rows, probabilities in [(None, given), (X, given), (None, frame)]:
        report = hs.find_label_errors(rows, noisy, 0, pred_probs=probabilities)
        assert average_precision_score(noisy != y, -report.quality) > 0.9
        assert report.noise_rate == pytest.approx(0.1, abs=0.025)
    checked = {row: y[row] for row in report.next_batch(100)}
    report = hs.find_label_errors(y=noisy, pred_probs=given, verified=checked, random_state=0)
    assert np.mean(report.suggested_labels != y) < 0.03


def test_probabilities_of_exactly_0_and_1():
    y = np.arange(300) % 3
    noisy = np.r_[(y[:30] + 1) % 3, y[30:]]
    report = hs.find_label_errors(None, noisy, pred_probs=np.eye(3)[y])
    assert_array_equal(np.sort(report.suspects), np.arange(30))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "X or pred_probs"),
        (np.full((4, 3), 1 / 3), r"pred_probs must have shape \(4, 2\)"),
        ([[0.5, 0.5]] * 3 + [[np.nan, 1]], "row 3"),
        ([[0.5, 0.5], [-1, 2]] * 2, "row 1"),
        ([[0.5, 0.5], [0.5, 0.1]] * 2, "row 1"),
        ([["a", "b"]] * 4, "pred_probs must hold numbers"),
    ],
)
def test_bad_probabilities_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        hs.find_label_errors(None, [0, 1, 0, 1], pred_probs=given)


def test_weights_count_in_the_rate_and_rows_of_weight_0_are_still_judged():
    X, y = make_blobs(1000, 10, centers=2, random_state=0)
    noisy = np.r_[1 - y[:300], y[300:]]
    weights = np.r_[np.zeros(200), np.full(100, 2), np.ones(700)]
    report = hs.find_label_errors(X, noisy, 0, sample_weight=weights)
    assert report.noise_rate == pytest.approx(200 / 900, abs=0.01)
    assert_array_equal(np.sort(report.suspects), np.arange(300))


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    noisy = np.where((y == 7) & (np.arange(len(y)) % 3 == 0), 1, y)
    return hs.find_label_errors(X, noisy, random_state=0), np.sum(noisy != y)


def test_the_members_of_a_report_agree(digits):
    report = digits[0]
    table, chances = report.to_frame(), report.probabilities
    rows = np.arange(len(table))
    assert table.columns[:4].tolist() == ["label", "suggested_label", "quality", "is_suspect"]
    assert_array_equal(table.index, rows)
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(chances[rows, report.labels], 1 - table["chance_wrong"], atol=1e-12)
    assert_allclose(chances[rows, table["other_label"]], table["other_probability"])
    assert (table["other_label"] != table["label"]).all()
    assert_array_equal(table["is_suspect"], table["other_probability"] > table["quality"])
    assert table["chance_wrong"].mean() == pytest.approx(report.noise_rate)
    pd.testing.assert_frame_equal(
        report.to_frame(top=200), table.sort_values("quality", kind="stable")[:200]
    )
    assert len(report.to_frame(top=10**6)) == len(table)
    assert_array_equal(pickle.loads(pickle.dumps(report)).next_batch(20), report.next_batch(20))
    with pytest.raises(ValueError, match="top must be at least 0"):
        report.to_frame(top=-1)


def test_confusions_lead_with_the_pair_that_was_mixed_up(digits):
    report, n_wrong = digits
    table = report.confusions()
    assert table.iloc[0, :2].tolist() == [1, 7]
    assert n_wrong / 2 < table["rows"][0] < 1.2 * n_wrong
    assert table["rows"].is_monotonic_decreasing
    expected = pd.DataFrame(report.probabilities).groupby(report.labels).sum().to_numpy()
    assert_allclose(table["rows"], expected[table["label"], table["likely_class"]])


def test_the_index_and_the_labels_are_kept():
    X, y = blobs(200, 3, 2)
    labels = np.array(["cat", "dog"])[y]
    X[4] = X[5] * 2  # A cat far among the dogs.
    index = pd.Index([f"row {i}" for i in range(200)], name="id")
    for given in [(pd.DataFrame(X, index), labels), (X, pd.Series(labels, index))]:
        report = hs.find_label_errors(*given, random_state=0)
        table = report.to_frame()
        assert table.index.equals(index)
        assert table["quality"].idxmin() == "row 4"
        assert table.loc["row 4", ["label", "suggested_label"]].tolist() == ["cat", "dog"]
        assert table["is_suspect"].sum() == len(report.suspects)
    assert "among 200 rows" in repr(report)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="only one class"):
        hs.find_label_errors(np.eye(3), [1, 1, 1])
    with pytest.raises(ValueError, match="NaN at row 1"):
        hs.find_label_errors([[0.0], [np.nan]], [0, 1])


@pytest.mark.parametrize("kind", ["random", "far", "boundary", "leverage", "confused"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_flip_labels_flips_the_exact_share(kind, n_classes):
    X, y = blobs(400, 5, n_classes)
    labels = np.array(list("abcd"))[y]
    noisy = flip_labels(X, labels, kind=kind, rate=0.15, seed=3)
    assert np.sum(noisy != labels) == 60
    assert set(noisy) == set(labels)
    assert_array_equal(labels, np.array(list("abcd"))[y])
    assert_array_equal(noisy, flip_labels(X, labels, kind=kind, rate=0.15, seed=3))


def test_flip_labels_picks_the_rows_that_it_promises():
    X, y = halfspace(2000, 4)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    score, larger = LogisticRegression().fit(X, y).decision_function(X), np.bincount(y).argmax()
    qualify = (y == larger) & ((score > 0) == y)
    far, near = (flip_labels(X, y, kind, 0.1) != y for kind in ("far", "boundary"))
    assert qualify[far | near].all()
    assert np.abs(score[far]).min() >= np.abs(score[qualify & ~far]).max()
    assert np.abs(score[near]).max() <= np.abs(score[qualify & ~near]).min()

    pulled = flip_labels(X, y, "leverage", 0.1, seed=0) != y
    assert np.linalg.norm(X[pulled].mean(axis=0)) > 1.5
    assert abs(score[pulled].mean() - score.mean()) < 0.2 * score.std()

    missed = flip_labels(X, y, "missed", 0.3, seed=0) != y
    assert (y[missed] != larger).all()
    assert missed.sum() == round(0.3 * np.sum(y != larger))


@pytest.mark.parametrize(
    ("kind", "rate", "message"),
    [
        ("far", 0.9, r"rate must be in \[0, 0\.\d+\] for 'far'"),
        ("random", 2, r"\[0, 1\]"),
        ("x", 0, "kind"),
    ],
)
def test_flip_labels_names_the_valid_range(kind, rate, message):
    with pytest.raises(ValueError, match=message):
        flip_labels(*blobs(100, 3, 2), kind, rate)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_pickled_report_picks_the_same_batch_and_holds_no_rows(is_sparse):
    rng = np.random.default_rng(0)
    words = sp.csr_array(rng.random((600, 200)) * (rng.random((600, 200)) < 0.04))
    X = words if is_sparse else rng.normal(size=(600, 8))
    y = (X @ rng.normal(size=X.shape[1]) > 0) ^ (rng.random(600) < 0.1)
    report = hs.find_label_errors(X, y, 0)
    stored = pickle.dumps(report)
    assert_array_equal(pickle.loads(stored).next_batch(50), report.next_batch(50))
    rows = sp.csr_array(report._shortlist.directions)
    values = (rows[[row]].data for row in range(100))
    assert not any(each.tobytes() in stored for each in values if len(each) > 1)
