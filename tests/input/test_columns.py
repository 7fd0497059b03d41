"""Every argument means the same, whichever library and type holds its columns."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import halfspaces as hs
from halfspaces._input.features import as_matrix
from halfspaces._input.groups import as_groups
from halfspaces._input.labels import read_labels
from halfspaces._input.probabilities import read_probabilities
from halfspaces._input.targets import as_labels, as_weights, find_classes
from halfspaces._input.votes import read_votes


def chunked_dictionary(values):
    """Each chunk has its own categories."""
    kind = pa.array(values).type
    return pa.chunked_array(
        [pa.array(part, kind).dictionary_encode() for part in (values[:2], values[2:])]
    )


def through_parquet(values):
    file = io.BytesIO()
    pd.DataFrame({"a": pd.Categorical(values)}).to_parquet(file)
    return pq.read_table(file)["a"]


def in_pandas(column):
    return pd.Series(pd.arrays.ArrowExtensionArray(column))


def viewed(values):
    return pa.chunked_array([pa.array(values, pa.string_view())])


ANY_VALUES = {
    "Arrow": pa.array,
    "Arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
    "chunked dictionary": chunked_dictionary,
    "null as a category": lambda values: pa.array(values).dictionary_encode("encode"),
    "Parquet": through_parquet,
    "dictionary in pandas": lambda values: in_pandas(chunked_dictionary(values)),
    "pandas categorical": lambda values: pd.Series(values, dtype="category"),
    "pandas nullable": lambda values: pd.Series(pd.array(values)),
    "polars": pl.Series,
}
NUMBERS = ANY_VALUES | {"polars Int128": lambda values: pl.Series(values, dtype=pl.Int128)}
TEXTS = ANY_VALUES | {
    "string_view": viewed,
    "string_view in pandas": lambda values: in_pandas(viewed(values)),
    "dictionary of string_view": lambda values: viewed(values).dictionary_encode(),
    "polars categorical": lambda values: pl.Series(values, dtype=pl.Categorical),
}
of_numbers = pytest.mark.parametrize("wrap", NUMBERS.values(), ids=NUMBERS)
of_texts = pytest.mark.parametrize("wrap", TEXTS.values(), ids=TEXTS)
of_labels = pytest.mark.parametrize(
    ("wrap", "a", "b"),
    [pytest.param(wrap, 3, 7, id=f"numbers, {name}") for name, wrap in NUMBERS.items()]
    + [pytest.param(wrap, "cat", "dog", id=f"text, {name}") for name, wrap in TEXTS.items()],
)


def table(wrap, **columns):
    """In the library of its columns."""
    columns = {name: wrap(values) for name, values in columns.items()}
    first = next(iter(columns.values()))
    return {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(first), pa.table)(columns)


@of_labels
def test_labels_and_groups(wrap, a, b):
    labels = as_labels(wrap([b, a, a, b]), 4)
    assert labels.tolist() == [b, a, a, b]
    assert find_classes(labels).tolist() == [a, b]
    assert_array_equal(as_groups(wrap([b, a, a, b]), 4), as_groups([b, a, a, b], 4))
    with pytest.raises(ValueError, match=r"y has a missing value .* at row 2"):
        as_labels(wrap([b, a, None, b]), 4)
    with pytest.raises(ValueError, match=r"groups has a missing value .* at row 2"):
        as_groups(wrap([b, a, None, b]), 4)


@of_labels
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_labels_in_a_table_of_one_column(wrap, a, b):
    assert as_labels(table(wrap, y=[b, a, a]), 3).tolist() == [b, a, a]
    with pytest.raises(ValueError, match=r"y has a missing value .* at row 2"):
        as_labels(table(wrap, y=[b, a, None]), 3)


@of_labels
def test_checks(wrap, a, b):
    assert read_labels(wrap([b, a, None, b]), np.array([a, b]), "v").tolist() == [1, 0, -1, 1]


@of_labels
def test_wide_votes(wrap, a, b):
    votes = read_votes(table(wrap, p=[a, b, None, b], q=[None, a, a, None]), None, 4, None)
    assert votes.classes.tolist() == [a, b]
    cast = np.column_stack([votes.rows, votes.sources, votes.codes])
    assert cast.tolist() == [[0, 0, 0], [1, 0, 1], [1, 1, 0], [2, 1, 0], [3, 0, 1]]


@of_labels
def test_long_votes(wrap, a, b):
    given = {"row": [0, 1, 2, 2], "source": wrap([a, None, b, a]), "label": wrap([a, b, None, b])}
    votes = read_votes(given, None, 3, None)
    assert votes.rows.tolist() == [0, 1, 2]
    assert [votes.names[source] for source in votes.sources] == [a, None, a]
    assert votes.classes[votes.codes].tolist() == [a, b, b]


@of_numbers
def test_numbers(wrap):
    given = table(wrap, p=[1, 0, 0, 1], q=[0, 1, 1, 0])
    expected = [[1, 0], [0, 1], [0, 1], [1, 0]]
    classes = np.array(["p", "q"])
    assert as_matrix(given).tolist() == expected
    assert read_probabilities(given, 4, classes, "chances").tolist() == expected
    assert as_weights(wrap([1, 0, 2, 1]), 4).tolist() == [1, 0, 2, 1]

    with_gap = table(wrap, p=[1, 0, 0, 1], q=[0, 1, None, 0])
    with pytest.raises(ValueError, match="row 2, column 1"):
        as_matrix(with_gap)
    with pytest.raises(ValueError, match=r"chances (has .* at row 2|must hold numbers)"):
        read_probabilities(with_gap, 4, classes, "chances")
    with pytest.raises(ValueError, match=r"sample_weight has .* at row 2"):
        as_weights(wrap([1, 0, None, 1]), 4)


@of_texts
def test_text_among_the_features_is_named(wrap):
    with pytest.raises(ValueError, match="X has text in column 'p'"):
        as_matrix(table(wrap, p=["a", "b", None]))


def test_integers_beyond_64_bits():
    huge = pl.Series([2**100, 1], dtype=pl.Int128)
    assert as_matrix(huge.to_frame()).tolist() == [[2.0**100], [1]]
    assert len(set(as_groups(huge, 2))) == 2
    with pytest.raises(ValueError, match="Unknown label type in y"):
        find_classes(as_labels(huge, 2))


@of_labels
def test_the_public_functions_take_such_labels(wrap, a, b):
    X = np.linspace(-1, 1, 40)[:, None]
    labels = [a] * 20 + [b] * 20
    y = wrap(labels)
    for model in (hs.HalfspaceClassifier(random_state=0), hs.svm.SoftMarginSVM()):
        assert model.fit(X, y).score(X, y) > 0.9
    chances = np.linspace(0, 1, 40)
    assert hs.find_label_errors(None, y, pred_probs=chances).labels.tolist() == labels
