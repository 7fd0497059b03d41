"""Ordinary input gives the result of its clean form; bad input is named and changes nothing."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import DataConversionWarning, NotFittedError

import halfspaces as hs
from conftest import blobs, documents, fit, halfspace

NAMES = list("abcd")
# Small whole numbers, which every dtype holds exactly; the last column is 0 or 1.
X, Y = blobs(240, 4, 2)
X = np.round(4 * X + 20)
X[:, 3] = X[:, 3] > 20


def mapped(rows, folder):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", mmap_mode="r")


def frame(**dtypes):
    return pd.DataFrame(X, columns=NAMES).astype(dtypes)


FEATURES = {
    "lists": lambda _: X.tolist(),
    "fortran": lambda _: np.asfortranarray(X),
    "strided": lambda _: np.repeat(np.repeat(X[::-1], 2, 0), 3, 1)[::-2, ::3],
    "memory map": lambda folder: mapped(X, folder),
    "big-endian": lambda _: X.astype(">f8"),
    **{dtype: (lambda _, t=dtype: X.astype(t)) for dtype in ("i8", "u1", "f2", "f4", "g", "O")},
    "pandas": lambda _: frame(),
    "pandas mixed": lambda _: frame(a=int, b="f4", d=bool),
    "pandas nullable": lambda _: frame(a="Int64", b="Float32", c=object, d="boolean"),
    "pandas arrow": lambda _: frame(a="int32[pyarrow]", b="double[pyarrow]"),
    "pandas sparse": lambda _: frame().astype(pd.SparseDtype(float, 0)),
    "polars": lambda _: pl.DataFrame(X, NAMES).cast({"a": pl.Int32, "d": pl.Boolean}),
    "pandas categories of numbers": lambda _: frame(a="category", b=pd.SparseDtype(float, 0)),
    "polars decimals": lambda _: pl.DataFrame(X, NAMES).cast({"a": pl.Decimal(9, 2)}),
    "arrow": lambda _: pa.table(frame(a=int, d=bool)),
    "sparse": lambda _: sp.csr_matrix(X),
}


@pytest.mark.parametrize("form", FEATURES)
def test_forms_of_features(form, tmp_path):
    given, clean = FEATURES[form](tmp_path), fit(X, Y)
    model = fit(given, Y)
    assert_allclose(model.coef_, clean.coef_, rtol=1e-6)
    assert_allclose(model.decision_function(given), clean.decision_function(X), atol=1e-4)
    if hasattr(given, "columns"):
        assert model.feature_names_in_.tolist() == NAMES


LABELS = {
    "strings": np.array(["no", "yes"])[Y],
    "string list": [("no", "yes")[k] for k in Y],
    "booleans": Y == 1,
    "floats": Y * 2.0 - 1,
    "objects": Y.astype(object),
    "categorical": pd.Series(Y).map({0: "a", 1: "b"}).astype("category"),
    "nullable": pd.Series(Y, dtype="Int64"),
    "nullable booleans": pd.Series(Y == 1, dtype="boolean"),
    "pandas strings": pd.Series(Y).astype("string"),
    "polars": pl.Series(Y).cast(pl.String).cast(pl.Categorical),
}
if hasattr(np.dtypes, "StringDType"):
    LABELS["NumPy's StringDType"] = np.array(["a", "b"], np.dtypes.StringDType())[Y]


@pytest.mark.parametrize("form", LABELS)
def test_forms_of_labels(form):
    model, clean = fit(X, LABELS[form]), fit(X, Y)
    assert_array_equal(model.coef_, clean.coef_)
    assert model.classes_.tolist() == [LABELS[form][0], LABELS[form][1]]
    assert np.mean(model.predict(X) == np.asarray(LABELS[form])) == clean.score(X, Y)


@pytest.mark.parametrize("column", [Y[:, None], pd.DataFrame({"y": Y})])
def test_labels_in_one_column(column):
    with pytest.warns(DataConversionWarning):
        assert_array_equal(fit(X, column).coef_, fit(X, Y).coef_)


def shuffled_halves(rows):
    """Each entry split in two, in reverse column order."""
    order = np.lexsort((-rows.indices, np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))))
    arrays = np.repeat(rows.data[order] / 2, 2), np.repeat(rows.indices[order], 2), 2 * rows.indptr
    return sp.csr_array(arrays, shape=rows.shape)


def wide_indices(rows):
    rows = rows.copy()
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


@pytest.mark.parametrize(
    "form",
    [
        sp.csc_array,
        sp.coo_matrix,
        sp.lil_array,
        sp.dok_array,
        sp.bsr_array,
        wide_indices,
        shuffled_halves,
    ],
)
def test_forms_of_sparse_rows(form):
    rows, y = documents(40, 2)
    rows = sp.vstack([rows, sp.csr_array((2, rows.shape[1]))], format="csr")
    y, given = np.r_[y, 0, 1], form(rows)
    before = given.copy()
    model = fit(given, y)
    assert_array_equal(model.coef_, fit(rows, y).coef_)
    assert_allclose(model.decision_function(given), model.decision_function(rows), atol=1e-12)
    if given.format == "csr":
        assert_array_equal(given.indices, before.indices)
        assert_array_equal(given.data, before.data)


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e9, 1e200])
def test_any_scale_or_offset(scale):
    rows, y = load_breast_cancer(return_X_y=True)
    moved = (rows + np.linspace(-1e5, 1e5, 30)) * scale * 10.0 ** (np.arange(30) % 7)
    assert np.mean(fit(moved, y).predict(moved) == fit(rows, y).predict(rows)) > 0.995


@pytest.mark.parametrize("scale", [1e-40, 1e-20, 1e30])
def test_float32_of_any_scale(scale):
    rows, y = halfspace(25_000, 5)
    rows = (rows * scale).astype(np.float32)
    assert fit(rows, y).score(rows, y) > 0.99


def test_sparse_columns_of_any_scale():
    rows, y = documents(3000, 2)
    scaled = sp.csr_array(rows * 10.0 ** np.random.default_rng(0).uniform(-6, 6, rows.shape[1]))
    clean, moved = (fit(r[:2000], y[:2000]).score(r[2000:], y[2000:]) for r in (rows, scaled))
    assert moved > clean - 0.03


def test_constant_and_repeated_columns():
    rows, y = halfspace(1500, 5)
    jitter = np.where(np.arange(1500) % 2, 0.1 + 0.2, 0.3)
    padded = np.c_[rows, rows[:, :2], np.zeros(1500), np.full(1500, 1e9), jitter]
    model = fit(padded, y)
    assert model.score(padded, y) > 0.985
    assert not model.coef_[0, -3:].any()


def test_a_column_that_is_rarely_set_still_counts():
    rows, y = halfspace(60_000, 3)
    rare = np.arange(len(y)) % 1500 == 7
    assert fit(np.c_[rows, rare * 1e-7], y | rare).coef_[0, 3] > 0


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_large_map_sorted_by_label(n_classes, tmp_path):
    rows, y = blobs(120_000, 30, n_classes)
    order = np.argsort(y, kind="stable")
    on_disk = mapped(rows[order].astype(np.float32), tmp_path)
    model = fit(on_disk, y[order])
    assert model.score(rows, y) > np.mean(rows[:, :n_classes].argmax(axis=1) == y) - 0.002
    assert_array_equal(model.coef_, fit(np.array(on_disk), y[order]).coef_)


@pytest.mark.parametrize("n", [60, 600, 40_000])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_with_two_rows(n, n_classes):
    rows, y = blobs(n, 4, n_classes - 1)
    rows[-2:], y[-2:] = [[0, 0, 0, 12], [0, 0, 1, 12]], 9
    model = fit(rows, y)
    assert model.predict(rows[-2:]).tolist() == [9, 9]
    assert model.score(rows, y) > 0.95


@pytest.mark.parametrize("sentinel", [999999, -1e300])
@pytest.mark.parametrize("whole_row", [False, True])
@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_few_wild_rows(sentinel, whole_row, n, n_classes):
    rows, y = blobs(n + 3000, 6, n_classes)
    wild = rows[:n].copy()
    wild[::49, slice(None) if whole_row else 0] = sentinel
    clean = fit(rows[:n], y[:n]).score(rows[n:], y[n:])
    with warnings.catch_warnings(record=True, action="always") as caught:
        hit = fit(wild, y[:n]).score(rows[n:], y[n:])
    # To use such a column is to be certain about its wild rows, which can cost more than it gains.
    assert hit > clean - 0.01 or f"holds {sentinel!r}" in str(caught[0].message)


def test_wild_sparse_entries():
    rows, y = documents(3000, 2)
    wild = rows[:2000].copy()
    wild.data[: wild.indptr[10]] = 999999
    clean, hit = (fit(r, y[:2000]).score(rows[2000:], y[2000:]) for r in (rows[:2000], wild))
    assert hit > clean - 0.015


def changed(array, place, value, dtype=None):
    copy = np.array(array, dtype)
    copy[place] = value
    return copy


def broken(form, attribute, value):
    rows = form(X)
    getattr(rows, attribute)[5] = value
    return rows


BAD = [
    ({"X": changed(X, (7, 2), np.nan)}, "NaN at row 7, column 2"),
    ({"X": changed(X, (7, 2), np.inf)}, "infinity at row 7, column 2"),
    ({"X": changed(X, (7, 2), None, object)}, "NaN at row 7, column 2"),
    ({"X": changed(X, (7, 2), pd.NA, object)}, "NaN at row 7, column 2"),
    ({"X": sp.csc_array(changed(X, (7, 2), np.nan))}, "NaN at row 7, column 2"),
    ({"X": pd.DataFrame(changed(X, (7, 2), np.nan)).astype("Int64")}, "NaN at row 7, column 2"),
    ({"X": pl.DataFrame(changed(X, (7, 2), np.nan)).fill_nan(None)}, "NaN at row 7, column 2"),
    ({"X": np.ma.masked_invalid(changed(X, (7, 2), np.nan))}, "masked.* at row 7"),
    ({"X": changed(X, (7, 2), "n/a", object).tolist()}, "text.*'n/a'.* at row 7, column 2"),
    ({"X": frame().assign(c="x")}, "text in column 'c'"),
    ({"X": frame().assign(c=pd.Timestamp(0))}, "datetime.* in column 'c'"),
    ({"X": pl.DataFrame(X, NAMES).cast({"c": pl.String})}, "text in column 'c'"),
    ({"X": pa.table(frame().assign(c="x"))}, "text in column 'c'"),
    ({"X": frame().assign(c=pd.cut(X[:, 0], 3))}, "category in column 'c'"),
    ({"X": frame().assign(c=pd.Period("2020-01"))}, "period.* in column 'c'"),
    ({"X": frame().assign(c=[[1, 2]] * 240)}, "object in column 'c'"),
    ({"X": pl.DataFrame(X, NAMES).cast({"c": int}).cast({"c": pl.Date})}, "Date in column 'c'"),
    ({"X": [[1, 2], [3]]}, "rows of equal length"),
    ({"X": X[:0], "y": Y[:0]}, "no rows"),
    ({"X": X[:, 0]}, "two dimensions"),
    ({"X": broken(sp.csr_array, "indices", 4)}, "index 4 at row 1, out of range"),
    ({"X": broken(sp.csr_array, "indices", -1)}, "index -1 at row 1, out of range"),
    ({"X": broken(sp.csr_array, "indptr", 10**6)}, "indptr is inconsistent"),
    ({"X": broken(sp.csc_array, "indices", 10**6)}, "indices out of range"),
    ({"X": broken(sp.coo_array, "col", 10**6)}, "indices out of range"),
    ({"y": Y[:-1]}, "240 rows but y has length 239"),
    ({"y": np.zeros(240)}, "only one class"),
    ({"y": X[:, 0] / 7}, "continuous"),
    ({"y": changed(Y, 3, np.nan, float)}, "missing value.* at row 3"),
    ({"y": changed(LABELS["strings"], 3, None, object)}, "missing value.* at row 3"),
    ({"y": changed(LABELS["strings"], 3, np.nan, object).tolist()}, "missing value.* at row 3"),
    ({"y": LABELS["nullable booleans"].mask(np.arange(240) == 3)}, "missing value.* at row 3"),
    ({"y": changed(Y, 3, "one", object)}, "mixes labels of types int, str"),
    ({"y": np.c_[Y, Y]}, "1d array.*Rows with several tags"),
    ({"sample_weight": changed(np.ones(240), 3, -1)}, "sample_weight has -1 at row 3"),
    ({"sample_weight": changed(np.ones(240), 3, np.nan)}, "sample_weight has nan at row 3"),
    ({"sample_weight": np.zeros(240)}, "all zero"),
    ({"sample_weight": Y}, "fewer than two classes"),
    ({"sample_weight": np.ones(7)}, "sample_weight has length 7"),
    *(({"sigma": bad}, "sigma must be") for bad in (0, -1, np.nan, np.inf, "wide", 1e-30)),
    ({"whiten": "yes"}, "whiten must be"),
    ({"fit_intercept": "no"}, "fit_intercept must be"),
    ({"n_jobs": 0}, "n_jobs must not be 0"),
    ({"random_state": -1}, "random_state must be"),
    ({"class_weight": "even"}, "class_weight must be"),
    ({"class_weight": {0: -1}}, r"class_weight\[0\] must be"),
    ({"class_weight": {"0": 2}}, r"class_weight names \['0'\]"),
]


@pytest.mark.parametrize(("change", "message"), BAD)
def test_bad_input_is_named_and_the_model_stays(change, message):
    model = fit(pd.DataFrame(X[:, :3], columns=NAMES[:3]), LABELS["strings"])
    model.set_params(**{k: v for k, v in change.items() if k in model.get_params()})
    before = dict(vars(model))
    data = {"X": X, "y": Y} | {k: v for k, v in change.items() if k not in before}
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(**data)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


def test_predicting_checks_its_input():
    with pytest.raises(NotFittedError):
        hs.HalfspaceClassifier().predict(X)
    model = fit(frame(), Y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame()[NAMES[::-1]])
    with pytest.raises(ValueError, match="unseen at fit time:\n- z"):
        model.predict(frame().rename(columns={"a": "z"}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    with pytest.raises(ValueError, match="3 features, but HalfspaceClassifier is expecting 4"):
        fit(X, Y).predict(X[:, :3])
    with pytest.raises(ValueError, match="NaN at row 7, column 2"):
        fit(X, Y).predict(changed(X, (7, 2), np.nan))


def test_the_callers_arrays_are_only_read():
    arrays = [X.astype(np.float32), Y.copy(), np.linspace(0, 9, 240)]
    for array in arrays:
        array.flags.writeable = False
    assert fit(*arrays, class_weight="balanced").score(X, Y) > 0.95
