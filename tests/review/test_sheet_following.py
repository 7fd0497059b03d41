"""A sheet follows its rows through a table that changes, and never lands on other rows."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import halfspaces as hs
from halfspaces._review.fingerprints import feature_hashes
from halfspaces._review.sheet.keys import label_hash
from sheets import ANIMALS, ROWS, both_formats, filled, load, save

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.filterwarnings("ignore:The features do not predict"),
]

ANSWERS = ANIMALS * 2
INDEXES = {
    "text": pd.Index([f"id {i}" for i in range(90)]),
    "a count": pd.RangeIndex(90),
    "a count with a name": pd.RangeIndex(90, name="id"),
    "large numbers": pd.Index(2**60 + np.arange(90)),
    "dates": pd.date_range("2024-01-01", periods=90),
    "two levels": pd.MultiIndex.from_product([["a", "b"], range(45)]),
}
with_and_without_X = pytest.mark.parametrize("features", [["a", "b"], None])


def table(index=None, seed=0):
    """90 rows. Sheets are written for the first 60."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(90, 2)), index, ["a", "b"])
    return frame.assign(y=rng.choice(ANIMALS, 90))


def audit(frame, features=("a", "b")):
    chances = np.random.default_rng(0).dirichlet(np.ones(frame["y"].nunique()), len(frame))
    X = None if features is None else frame[list(features)]
    return hs.find_label_errors(X, frame["y"], 0, pred_probs=chances)


def by_name(report, path):
    verified = report.read_sheet(path)
    return {name: label for name, label in zip(report.index, verified, strict=True) if label}


def expected(frame, skip=0):
    return dict(zip(frame.index[ROWS[skip:]], ANSWERS[skip:], strict=True))


def relabelled(frame, rows, label):
    labels = frame["y"].to_numpy(copy=True)
    labels[rows] = label
    return frame.assign(y=labels)


@with_and_without_X
@pytest.mark.parametrize("index", INDEXES)
def test_rows_are_added_removed_and_reordered(tmp_path, index, features):
    frame = table(INDEXES[index])
    filled(audit(frame[:60], features), path := tmp_path / "s.csv", ANSWERS)
    shuffled = frame.sample(frac=1, random_state=0)
    for later in (frame, shuffled, shuffled.drop(frame.index[[1, 2, 30]])):
        assert by_name(audit(later, features), path) == expected(frame)
        assert by_name(audit(later.assign(a=later["a"] * 2)), path) == expected(frame)


@both_formats
def test_rows_that_are_gone_or_relabelled_are_named(tmp_path, suffix):
    frame = table(INDEXES["text"])
    filled(audit(frame[:60]), path := tmp_path / f"s{suffix}", ANSWERS)
    with pytest.warns(UserWarning, match=r"gone .*\['id 41', 'id 3'\].* rows \[2, 3\]"):
        assert by_name(audit(frame.drop(["id 3", "id 41"])), path) == expected(frame, skip=2)
    other = next(label for label in ANIMALS if label != frame["y"]["id 17"])
    with pytest.warns(UserWarning, match=r"relabelled .*\['id 17'\]"):
        assert by_name(audit(relabelled(frame, [17, 18, 19], other)), path) == expected(frame)


@with_and_without_X
def test_labels_may_be_overwritten_with_their_checks(tmp_path, features):
    frame = table()
    filled(audit(frame, features), path := tmp_path / "s.csv", ANSWERS)
    with pytest.warns(UserWarning, match="relabelled"):
        assert by_name(audit(relabelled(frame, ROWS, ANSWERS), features), path) == expected(frame)


def test_a_count_is_trusted_while_the_features_stay(tmp_path):
    frame = table()
    filled(audit(frame[:60]), path := tmp_path / "s.csv", ANSWERS)
    for later in (relabelled(frame, slice(4, 16), "cat"), frame[:59]):
        assert by_name(audit(later), path) == expected(frame)


@with_and_without_X
@pytest.mark.parametrize("labels", ["mixed", "sorted", "nearly all alike"])
@pytest.mark.parametrize("removed", [1, 30, 57])
def test_a_renumbered_table_is_refused(tmp_path, features, labels, removed):
    frame = table()
    if labels == "sorted":
        frame["y"] = np.sort(frame["y"])
    elif labels == "nearly all alike":
        frame["y"] = ["cat"] * 87 + ANIMALS
    filled(audit(frame, features), path := tmp_path / "s.csv", ANSWERS)
    later = pd.concat([frame.drop(removed), table(seed=1)[:5]], ignore_index=True)
    with pytest.raises(ValueError, match=r"other data.*set_index"):
        audit(later, features).read_sheet(path)


def test_a_renumbered_table_is_refused_also_after_a_shuffle(tmp_path):
    frame = table().assign(y=["cat"] * 87 + ANIMALS)
    filled(audit(frame), path := tmp_path / "s.csv", ANSWERS)
    later = frame.drop(50).reset_index(drop=True).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="row 5 now has another index"):
        audit(later).read_sheet(path)


def test_an_index_with_repeats_is_not_followed(tmp_path):
    frame = table(np.arange(90) // 2)
    filled(audit(frame[:60]), path := tmp_path / "s.csv", ANSWERS)
    assert audit(frame).read_sheet(path)[ROWS].tolist() == ANSWERS
    for order in (np.arange(90) ^ 1, np.delete(np.arange(90), [30, 31])):
        with pytest.raises(ValueError, match="other data"):
            audit(frame.iloc[order]).read_sheet(path)


@pytest.mark.parametrize("index", ["text", "a count"])
def test_other_labels_for_the_same_rows_are_another_task(tmp_path, index):
    frame = table(INDEXES[index])
    filled(audit(frame), path := tmp_path / "s.csv", frame["y"], range(90))
    with pytest.raises(ValueError, match=r"other data.* of its 90 rows now have other labels"):
        audit(frame.assign(y=table(seed=1)["y"].to_numpy())).read_sheet(path)


@with_and_without_X
@pytest.mark.parametrize("index", ["text", "a count"])
@pytest.mark.parametrize("declared", [ROWS[0], 1])
def test_a_class_that_a_reviewer_found_is_declared_in_y(tmp_path, features, index, declared):
    frame = table(INDEXES[index])
    first, second, third = (tmp_path / f"{number}.csv" for number in range(3))
    filled(audit(frame, features), first, ["cat"], [70])
    filled(audit(frame, features), second, ["fox", *ANSWERS[1:]])
    with pytest.raises(ValueError, match=r"'fox' at rows \[2\].* declare a new class"):
        audit(frame, features).read_sheet(second)

    frame = relabelled(frame, declared, "fox")
    assert by_name(audit(frame, features), first) == {frame.index[70]: "cat"}
    filled(audit(frame, features), third, ["ant"], [80])
    last = audit(relabelled(frame, 80, "ant"), features)
    with pytest.warns(UserWarning, match="relabelled"):
        verified = last.read_sheet([first, second, third])
    assert verified[[70, 80, *ROWS]].tolist() == ["cat", "ant", "fox", *ANSWERS[1:]]


def test_a_sheet_of_votes_fits_every_audit_of_them(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    votes = (X[:, :1] + 2 * rng.normal(size=(300, 3)) > 0).astype(float)
    votes[rng.random((300, 3)) < 0.3] = np.nan
    first = hs.find_label_errors(X, None, 0, votes=votes[:, :2])
    rows = first.next_batch(40)
    answers = (X[rows, 0] > 0).astype(int).tolist()
    filled(first, path := tmp_path / "s.csv", answers, rows)
    for later in (
        hs.find_label_errors(X[:, :3], None, 1, votes=votes[:, 1::-1]),
        hs.find_label_errors(X, None, 2, votes=votes),
    ):
        assert (later.labels != first.labels).any()
        assert later.read_sheet(path)[rows].tolist() == answers
    with pytest.raises(ValueError, match="other data"):
        hs.find_label_errors(X[::-1], None, 0, votes=votes[::-1, :2]).read_sheet(path)


def test_other_votes_on_the_same_rows_are_another_task(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 4))
    first, other = (
        hs.find_label_errors(X, None, 0, votes=X[:, [column]] > [-0.2, 0, 0.2]) for column in (0, 1)
    )
    filled(first, path := tmp_path / "s.csv", (X[:60, 0] > 0).tolist(), range(60))
    with pytest.raises(ValueError, match="now have other labels"):
        other.read_sheet(path)


def test_classes_whose_hashes_collide_stay_apart(tmp_path):
    by_hash = {label_hash(str(number)): number for number in range(2000)}
    one = next(number for number in range(2000) if by_hash[label_hash(str(number))] != number)
    other = by_hash[label_hash(str(one))]
    frame = table().assign(y=[one] * 80 + [other] * 10)
    filled(audit(frame), path := tmp_path / "s.csv", [other] * 6)
    assert audit(frame).read_sheet(path)[ROWS].tolist() == [other] * 6


def test_sheets_of_different_days_may_be_pasted_together(tmp_path):
    frame = table()
    filled(audit(frame[:60], None), one := tmp_path / "1.csv", ["cat"], [5])
    filled(audit(frame[:70], None), two := tmp_path / "2.csv", ["dog"], [65])
    save(one, load(one) + load(two)[1:])
    assert by_name(audit(frame, None), one) == {5: "cat", 65: "dog"}


def test_a_row_has_one_hash_however_it_is_stored():
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, (5000, 60)) * (rng.random((5000, 60)) < 0.5)
    X[[0, 7, -1]] = 0
    hashes = feature_hashes(X)
    for twin in (-1.0 * -X, np.asfortranarray(X, np.float32), sp.csr_array(X.astype(float))):
        assert_array_equal(feature_hashes(twin), hashes)
    assert_array_equal(feature_hashes(X[::-1]), hashes[::-1])
    assert len(np.unique(hashes >> np.uint64(16))) == len(np.unique(X, axis=0))
    # Sheets that are out with reviewers hold these hashes, so they must never change.
    assert feature_hashes(np.ones((1, 1)))[0] == 0xE220A8397B1DCDAF * 0x3F800000 % 2**64
