import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import halfspaces as hs
from halfspaces.noise import flip_labels
from synthetic import blobs, documents, halfspace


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
