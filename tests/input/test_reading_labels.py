"""Labels as people type them, and as each library stores them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import halfspaces as hs
from halfspaces._input.labels import read_labels


def read(column, classes, **options):
    return read_labels(column, np.array(classes), "checks", **options).tolist()


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        pd.Series,
        pd.array,
        pd.Categorical,
        pl.Series,
        pa.array,
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pa.chunked_array([values[:2], values[2:]]).dictionary_encode(),
        lambda values: np.ma.array([values[0], *values[::2]], mask=[0, 1, 0]),
    ],
)
@pytest.mark.parametrize("classes", [["cat", "dog"], [3, 7], [False, True]])
def test_a_null_of_any_library_is_no_label(wrap, classes):
    assert read(wrap([classes[1], None, classes[0]]), classes) == [1, -1, 0]


@pytest.mark.parametrize(
    ("classes", "typed", "codes"),
    [
        (["big cat", "dog"], ["Big  Cat", " DOG\xa0", "", " ", np.nan], [0, 1, -1, -1, -1]),
        (["Cat", "cat"], ["cat", "Cat"], [1, 0]),
        ([1, 2], ["1", " 2.0", 2.0, "01"], [0, 1, 1, 0]),
        (["01", "02"], [1, 2.0, "1", "02"], [0, 1, 0, 1]),
        ([False, True], ["TRUE", "false", 1.0, "0"], [1, 0, 1, 0]),
        (["False", "True"], [True, "FALSE"], [1, 0]),
        ([2**60, 2**60 + 1], pl.Series([2**60 + 1, None]), [1, -1]),
        (["N/A", "x"], ["n/a"], [0]),
        ([b"a", b"b"], ["B", b"a"], [1, 0]),
        (np.array(["2020", "2021"], "M8[ns]"), [pd.Timestamp("2021"), pd.NaT], [1, -1]),
        (np.array(["2020", "2021"], "M8[D]"), ["2020-01-01 00:00:00"], [0]),
    ],
)
def test_an_entry_means_the_class_that_it_plainly_names(classes, typed, codes):
    assert read(typed, classes) == codes


@pytest.mark.parametrize(("classes", "entry"), [(["Cat", "cat"], "CAT"), (["01", "1"], 1)])
def test_an_entry_that_could_mean_two_classes_is_refused(classes, entry):
    with pytest.raises(ValueError, match="do not name exactly one"):
        read([entry], classes)


def test_unknown_values_are_listed_with_their_rows_unless_ignored():
    typed, classes = ["cat", "unsure", "?", "unsure"], ["cat", "dog"]
    with pytest.raises(ValueError, match=r"'unsure' at rows \['b', 'd'\]; '\?' at rows \['c'\]"):
        read(typed, classes, rows="abcd")
    assert read(typed, classes, ignore=["Unsure", "?"]) == [0, -1, -1, -1]


@pytest.mark.parametrize("form", [list, lambda labels: np.array(labels, object)])
def test_integers_of_64_bits_stay_distinct(form):
    names = [1, 2**63 + 1, 2**63 + 2]
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = hs.HalfspaceClassifier(random_state=0).fit(X, form([names[k] for k in X.argmax(1)]))
    assert model.classes_.tolist() == names
