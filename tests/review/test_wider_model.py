"""`pred_probs` from a model that knows a class which the audited rows lack."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax

import halfspaces as hs

NAMES = np.array(["bird", "cat", "dog", "horse"])


def task(present):
    """Labels, of which the first 20 are wrong, and a good model's probabilities of four classes."""
    r = np.random.default_rng(0)
    places = r.integers(len(present), size=400)
    table = softmax(6 * np.eye(4)[np.array(present)[places]] + r.normal(size=(400, 4)), axis=1)
    places[:20] += 1
    return np.array(present)[places % len(present)], table


def audit(y, table, **arguments):
    return hs.find_label_errors(None, y, 0, pred_probs=table, **arguments)


@pytest.mark.parametrize("present", [[0, 1], [0, 1, 3], [1, 2], [1, 2, 3]])
def test_every_form_finds_the_wrong_labels(present):
    y, table = task(present)
    named = dict(zip(NAMES[::-1].tolist(), table.T[::-1], strict=True))
    for labels, form in [
        (y, table),
        (y, pd.DataFrame(table)),
        (pd.Series(y, -np.arange(400)), pd.DataFrame(table, -np.arange(400))[::-1]),
        (y + 1, pd.DataFrame(table, columns=[1, 2, 3, 4]).add_prefix("p_")),
        (NAMES[y], named),
        (NAMES[y], pl.DataFrame(named)),
        (pd.Series(NAMES[y]), pd.DataFrame(named).add_prefix("proba_")),
        (NAMES[y], pd.DataFrame(named).to_dict("records")),
    ]:
        report = audit(labels, form)
        assert sorted(report.suspects) == list(range(20))
        assert np.array_equal(report.labels, labels)
        assert report.probabilities.shape == (400, len(report.classes)) == (400, 4)


def test_a_row_of_the_lacking_class_is_found_and_can_be_checked():
    y, table = task([1, 2])
    table[-3:] = [0.997, 0.001, 0.001, 0.001]
    named = pd.DataFrame(table, columns=NAMES)
    report = audit(NAMES[y], named)
    assert sorted(report.suspects[report.suspects >= 20]) == [397, 398, 399]
    assert report.suggested_labels[-3:].tolist() == ["bird"] * 3
    assert audit(NAMES[y], named, verified={50: "horse"}).suggested_labels[50] == "horse"


def test_with_votes():
    table = task([0, 3])[1]
    y = table.argmax(axis=1)
    votes = np.where(np.random.default_rng(1).random((400, 3)) < 0.2, 3 - y[:, None], y[:, None])
    report = audit(None, table, votes=votes)
    assert np.mean(report.labels == table.argmax(axis=1)) > 0.95


def test_columns_that_could_mean_other_classes_are_refused():
    y, table = task([0, 1, 2])
    for labels in NAMES[y], y + 1, y + 2:
        with pytest.raises(ValueError, match="Name the columns by class"):
            audit(labels, table)
