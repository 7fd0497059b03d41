"""Every kind of table has its column names recorded and checked."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import halfspaces as hs

X = np.random.default_rng(0).standard_normal((200, 3))
Y = X[:, 0] > 0
COLUMNS = dict(zip(["a", "b", "column_names"], X.T.copy(), strict=True))
TABLES = [pd.DataFrame, pl.DataFrame, pa.table, pa.RecordBatch.from_pydict]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fitted_on", TABLES)
def test_names_carry_over_between_kinds_of_table(fitted_on):
    model = hs.HalfspaceClassifier(random_state=0).fit(fitted_on(COLUMNS), Y)
    assert model.feature_names_in_.tolist() == list(COLUMNS)
    expected = np.mean((X @ model.coef_[0] + model.intercept_ >= 0) != Y)
    for table in TABLES:
        assert np.mean(model.predict(table(COLUMNS)) != Y) == expected
        assert hs.metrics.zero_one_error(model, table(COLUMNS), Y).error == expected


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("table", TABLES)
def test_swapped_columns_are_refused(table):
    model = hs.HalfspaceClassifier(random_state=0).fit(table(COLUMNS), Y)
    swapped = table({name: COLUMNS[name] for name in ("a", "column_names", "b")})
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(swapped)
    with pytest.raises(ValueError, match=r"\['column_names', 'b'\] from position 1"):
        hs.metrics.margins(model, swapped, Y)
