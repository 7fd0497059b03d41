"""DaskHalfspaceClassifier on the schedulers that run in this process."""

import copy
import pickle
import random
import re
import subprocess
import sys
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from dask.callbacks import Callback
from dask.sizeof import sizeof
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import NotFittedError

import dask
import halfspaces as hs
from halfspaces.dask import DaskHalfspaceClassifier


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def task(n, d=6, seed=1):
    """Correlated, unscaled rows with tail flips, and their clean labels."""
    problem = hs.Problem(hs.marginals.Gaussian(d), hs.noise.TailFlips(0.08), seed=0)
    X, y = problem.sample(n, seed=seed)
    mixing = np.random.default_rng(0).standard_normal((d, d)) / d**0.5 + 2 * np.eye(d)
    units = 10.0 ** (np.arange(d) % 5 - 2)
    clean = np.where(X @ problem.w_star >= 0, 1, -1)
    return ((X @ mixing + 3) * units).astype(np.float32), y.astype(int), clean


X, Y, CLEAN = task(1200)
FRAME = pd.DataFrame(X, columns=list("abcdef"))
FIXED = {"sigma": 1.0}  # The quickest fit, for tests that are about something else.


def fit(X, y, sample_weight=None, groups=None, **options):
    model = DaskHalfspaceClassifier(random_state=0, **options)
    return model.fit(X, y, sample_weight, groups=groups)


def cut(array, rows=400):
    return da.from_array(array, (rows, *array.shape[1:]), asarray=False)


def assert_close(a, b, tolerance=2e-3):
    scores = [hs.HalfspaceClassifier.decision_function(model, X) for model in (a, b)]
    first, second = (values / values.std() for values in scores)
    np.testing.assert_allclose(first, second, atol=tolerance)


@pytest.fixture(scope="module")
def model():
    return fit(cut(X), cut(Y), **FIXED)


@pytest.mark.parametrize("by", ["chance", "label", "feature"])
def test_accuracy_is_within_three_tenths_of_a_point_of_the_local_fit(by):
    rows, labels, _ = task(100_000, 10)
    test, _, truth = task(50_000, 10, seed=2)
    local = hs.HalfspaceClassifier(random_state=0).fit(rows, labels).score(test, truth)
    order = np.argsort({"chance": labels * 0, "label": labels, "feature": rows[:, 0]}[by])
    negatives = int((labels < 0).sum())
    chunks = (negatives - 9, 9, 30_000, 70_000 - negatives)
    spread = fit(cut(rows[order], chunks), cut(labels[order], chunks)).score(test, truth)
    assert local > 0.98
    assert spread >= local - 0.003


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_real_data_with_one_class_a_partition(load):
    rows, truth = load(return_X_y=True)
    labels = hs.noise.flip_labels(rows, truth, "random", 0.1, seed=0)
    order, chunks = np.argsort(labels), tuple(np.bincount(labels).tolist())
    spread = fit(cut(rows[order], chunks), labels[order])
    local = hs.HalfspaceClassifier(random_state=0).fit(rows, labels)
    assert spread.coef_.shape == local.coef_.shape
    assert spread.score(rows, truth) >= local.score(rows, truth) - 0.01


class Traffic(Callback):
    """Counts the rounds, and the bytes that each brings back."""

    def __init__(self):
        self.sizes = []

    def _finish(self, graph, state, errored):
        self.sizes.append(sizeof(list(state["cache"].values())))


@pytest.mark.parametrize(
    ("n", "parts", "classes", "least"),
    [(3_000, 2, 2, 2), (25_000, 3, 2, 10), (300_000, 12, 2, 10), (60_000, 3, 10, 10)],
)
def test_the_rounds_keep_to_the_manual_whatever_the_rows_and_partitions(n, parts, classes, least):
    """The fewest rows fit in the sample, and so need no rounds of gradients."""
    rows, labels, _ = task(n)
    if classes > 2:
        labels = (rows @ np.random.default_rng(0).normal(size=(rows.shape[1], classes))).argmax(1)
    with Traffic() as traffic:
        fit(cut(rows, n // parts), cut(labels, n // parts))
    manual = (Path(__file__).parents[2] / "docs/scaling.md").read_text()
    most = int(re.search(r"at most\s+(\d+)\s+rounds", manual)[1])
    assert least < len(traffic.sizes) <= most <= 84


def test_few_rows_give_the_model_of_the_local_fit():
    local = hs.HalfspaceClassifier(random_state=0).fit(X, Y)
    np.testing.assert_array_equal(fit(cut(X, 170), cut(Y)).coef_, local.coef_)


def test_only_a_sample_of_the_rows_is_kept_or_fetched():
    rows, labels, _ = task(400_000, 40)
    with Traffic() as traffic:
        fit(cut(rows, 100_000).map_blocks(np.copy), labels, **FIXED)
    assert max(traffic.sizes) < rows.nbytes / 8


def test_the_model_does_not_depend_on_the_scheduler_or_the_order_of_tasks(monkeypatch):
    rows, labels = cut(X, 110), cut(Y, 110)
    expected = fit(rows, labels, **FIXED)
    with dask.config.set(scheduler="threads"):
        threaded = fit(rows, labels, **FIXED)
    shuffler = random.Random(0)
    monkeypatch.setattr("dask.local.order", lambda graph: {key: shuffler.random() for key in graph})
    for other in (threaded, fit(rows, labels, **FIXED)):
        np.testing.assert_array_equal(other.coef_, expected.coef_)
        np.testing.assert_array_equal(other.intercept_, expected.intercept_)


def unknown(array):
    lazy = cut(np.concatenate([array, array]))
    return lazy[cut(np.arange(2 * len(array))) < len(array)]


def frame(values, parts=3):
    return dd.from_pandas(values, npartitions=parts)


LAYOUTS = {
    "y cut elsewhere": lambda: (cut(X), cut(Y, 170)),
    "y in memory": lambda: (cut(X), Y.tolist()),
    "y a frame's column": lambda: (cut(X), frame(pd.Series(Y), 7)),
    "empty partitions": lambda: (cut(X, (0, 400, 0, 800, 0)), cut(Y, (600, 0, 600))),
    "one-row partitions": lambda: (cut(X, (1, 1, 1198)), cut(Y)),
    "columns cut": lambda: (da.from_array(X, (400, 4)), cut(Y)),
    "unknown sizes": lambda: (unknown(X), unknown(Y)),
    "float64, Fortran order": lambda: (cut(np.asfortranarray(X, float)), cut(Y > 0)),
    "sparse chunks": lambda: (cut(X).map_blocks(sp.csr_array), Y),
    "frame": lambda: (frame(FRAME), frame(pd.Series(Y), 2)),
    "nullable frame": lambda: (frame(FRAME.astype("Float64")), pd.Series(Y, index=Y)),
    "strings": lambda: (frame(FRAME), frame(pd.Series(np.where(Y > 0, "yes", "no")))),
    "categories": lambda: (
        cut(X),
        frame(pd.Series(np.where(Y > 0, "b", "a"), dtype="category"), 5),
    ),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_model_of_the_plain_one(layout, model):
    rows, labels = LAYOUTS[layout]()
    fitted = fit(rows, labels, **FIXED)
    assert_close(fitted, model, 0.02)
    assert fitted.score(rows, labels) == pytest.approx(np.mean(model.predict(X) == Y), abs=0.005)


def test_rows_and_labels_stay_together_after_a_shuffle():
    table = frame(FRAME.assign(label=CLEAN, key=np.arange(len(X)) % 7), 6).shuffle("key")
    with dask.config.set(scheduler="threads", num_workers=4):
        fitted = fit(table[list(FRAME)], table["label"], **FIXED)
    assert fitted.score(FRAME, CLEAN) > 0.95


@pytest.mark.parametrize("options", [{"fit_intercept": False}, {"whiten": False}, {"sigma": 0.1}])
def test_options_mean_what_they_mean_locally(options):
    rows = X - X.mean(axis=0)
    spread = fit(cut(rows), Y, **options)
    local = hs.HalfspaceClassifier(random_state=0, **options).fit(rows, Y)
    assert np.mean(spread.predict(rows) == local.predict(rows)) > 0.98
    assert (spread.intercept_ == 0) == (local.intercept_ == 0)


def test_rows_and_classes_without_weight_are_ignored(model):
    rows = np.vstack([X, np.full((400, 6), 1e9, np.float32)])
    labels, weights = np.r_[Y, [1, 0] * 200], np.r_[np.full(1200, 1e200), np.zeros(400)]
    fitted = fit(cut(rows), labels, cut(weights, 500), **FIXED)
    assert fitted.classes_.tolist() == [-1, 0, 1]
    np.testing.assert_array_equal(fitted.predict(X), model.predict(X))


def test_a_class_weight_is_a_weight_on_its_rows():
    by_class = fit(cut(X), Y, class_weight={1: 2}, sigma=0.25)
    assert_close(by_class, fit(cut(X), Y, np.where(Y > 0, 2, 1), sigma=0.25))
    local = hs.HalfspaceClassifier(class_weight={1: 2}, sigma=0.25, random_state=0).fit(X, Y)
    assert np.mean(by_class.predict(X) == local.predict(X)) >= 0.99


@pytest.mark.parametrize("stated", [[[1, 0], [0.3, 0.7]], [[1, 0], [np.nan, np.nan]], "estimate"])
def test_a_stated_noise_gives_the_true_probabilities(stated):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60_000, 5))
    chances = expit(6 * rows[:, 0])
    labels = rng.random(60_000) < 0.7 * chances
    fitted = fit(cut(rows, 20_000), labels, noise_matrix=stated)
    assert np.abs(fitted.predict_proba(rows)[:, 1] - chances).mean() < 0.02
    np.testing.assert_allclose(fitted.noise_matrix_, [[1, 0], [0.3, 0.7]], atol=0.02)


def test_nulls_in_a_chunked_dictionary_are_missing_labels():
    half = pa.array(["a", "b", None] * 200).dictionary_encode()
    with pytest.raises(ValueError, match="missing"):
        fit(cut(X), pa.chunked_array([half, half]))


def test_a_class_weight_minimises_the_weighted_error():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(33000, 10))
    labels = rows.sum(axis=1) + 0.5 * rng.normal(size=33000) > 0
    fitted = fit(cut(rows[:3000], 1000), labels[:3000], class_weight={0: 1, 1: 5})
    assert 1 - fitted.score(rows[3000:], labels[3000:], np.where(labels[3000:], 5, 1)) < 0.034


def test_wild_rows_and_dull_columns_do_not_ruin_the_fit():
    rows = np.column_stack([X, X[:, 0], np.full(len(X), 7, np.float32)])
    spoilt = rows.copy()
    spoilt[:30, 1] = 999_999  # Most of the first partition.
    assert fit(cut(spoilt, (40, 1160)), CLEAN).score(rows, CLEAN) > 0.97


def test_a_rare_class_and_a_rare_column_are_found_beyond_the_sample():
    rows = np.random.default_rng(0).standard_normal((100_000, 2))
    labels = np.arange(len(rows)) >= len(rows) - 3
    rows[:, 1] = 1e-3 * labels
    fitted = fit(cut(rows, 50_000), labels, class_weight="balanced")
    np.testing.assert_array_equal(fitted.predict(rows), labels)


@pytest.mark.parametrize("n", [1200, 30_000])
def test_partitions_of_one_row_one_class_or_no_weight(n):
    rows, labels, clean = task(n)
    order = np.argsort(labels)
    chunks = (1, 0, 100, 1, n // 3, n - n // 3 - 103, 1)
    weights = np.r_[1, np.zeros(101), np.ones(n - 102)]
    fitted = fit(cut(rows[order], chunks), labels[order], weights)
    local = hs.HalfspaceClassifier(random_state=0).fit(rows[order], labels[order], weights)
    assert fitted.n_samples_seen_ == n - 101
    assert fitted.score(rows, clean) > local.score(rows, clean) - 0.01


def test_wide_correlated_rows_are_learnt():
    """More columns than are all decorrelated, and more rows than the sample holds."""
    rng = np.random.default_rng(0)
    rows = np.zeros((24_000, 1030), np.float32)
    rows[:, :300] = rng.standard_normal((24_000, 1)) * 10
    rows[:, :40] += rng.standard_normal((24_000, 40))
    labels = rows[:, 0] > rows[:, 1]
    assert fit(cut(rows, 8000), labels).score(rows, labels) > 0.98


def hashed_text(n, n_classes):
    rng = np.random.default_rng(0)
    chances = np.exp(0.6 * rng.normal(size=(n_classes, 3000))) / np.arange(5, 3005)
    chances = (chances / chances.sum(axis=1, keepdims=True)).cumsum(axis=1)[:, :-1]
    labels = np.arange(n) % n_classes
    words = np.array([np.searchsorted(chances[label], rng.random(30)) for label in labels])
    entries = np.repeat(np.arange(n), 30), rng.integers(2**20, size=3000)[words.ravel()]
    return sp.csr_array((np.ones(words.size, np.float32), entries), (n, 2**20)), labels


@pytest.mark.parametrize(("n", "n_classes"), [(2000, 5), (24_000, 2)])
def test_hashed_text_is_learnt_as_well_as_locally(n, n_classes):
    rows, truth = hashed_text(n + 5000, n_classes)
    labels = hs.noise.flip_labels(rows[:n], truth[:n], "random", 0.1, seed=0)
    order = np.argsort(labels)
    with Traffic() as traffic:
        fitted = fit(cut(rows[order], n // 4), labels[order])
    local = hs.HalfspaceClassifier(random_state=0).fit(rows[:n], labels)
    assert fitted.coef_.shape == local.coef_.shape
    assert fitted.score(rows[n:], truth[n:]) > local.score(rows[n:], truth[n:]) - 0.01 > 0.8
    assert max(traffic.sizes) < 8 * 2**20  # Less than one gradient of all the columns.


def test_the_model_does_not_depend_on_which_partitions_are_sparse():
    rows, labels = hashed_text(600, 2)
    rows = rows[:, np.unique(rows.indices)]
    sparse, dense = cut(rows, 300), cut(rows.toarray(), 300)
    mixed = sparse.map_blocks(lambda part, block_id=(0,): part.toarray() if block_id[0] else part)
    for other in (dense, mixed):
        np.testing.assert_array_equal(fit(other, labels).coef_, fit(sparse, labels).coef_)


@pytest.mark.filterwarnings("ignore:The fit is a constant classifier")
@pytest.mark.parametrize("by", ["copies", "groups"])
def test_related_rows_share_a_fold_across_partitions(by):
    rng = np.random.default_rng(0)
    names = rng.permutation(np.repeat(np.arange(150), 8))
    rows, labels = rng.normal(size=(150, 100))[names], rng.integers(2, size=150)[names]
    if by == "groups":
        rows += 0.01 * rng.normal(size=rows.shape)
        assert fit(cut(rows), labels).search_.error.min() < 0.2
    groups = frame(pd.Series(names).astype(str), 5) if by == "groups" else None
    assert fit(cut(rows), labels, groups=groups).search_.error.min() > 0.35  # Coin tosses.


def test_the_noise_matrix_is_recovered():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30_000, 5))
    labels = (rows[:, 0] > 0) & (rng.random(30_000) > 0.3)
    order = np.argsort(labels)
    fitted = fit(cut(rows[order], 10_000), labels[order])
    np.testing.assert_allclose(fitted.noise_matrix_, [[1, 0], [0.3, 0.7]], atol=0.03)


@pytest.mark.parametrize(
    "method", ["predict", "decision_function", "predict_proba", "predict_log_proba"]
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_prediction_is_lazy_and_equals_the_local_one(method, n_classes):
    names = np.array(["ant", "bee", "cicada"])[X[:, 0].argsort().argsort() * n_classes // len(X)]
    fitted = DaskHalfspaceClassifier(**FIXED).fit(X, names)
    expected = getattr(fitted, method)(X)
    with Traffic() as traffic:
        lazy = [getattr(fitted, method)(rows) for rows in (cut(X, (0, 700, 500)), unknown(X))]
        sparse = getattr(fitted, method)(cut(X).map_blocks(sp.csr_array))
    assert traffic.sizes == []
    assert lazy[0].shape == expected.shape
    fitted.fit(X, names[::-1])
    for result in lazy:
        np.testing.assert_array_equal(result.compute(), expected, strict=True)
    if method != "predict":
        np.testing.assert_allclose(sparse.compute(), expected, atol=0.01)


def test_a_stream_goes_on_from_a_fit_and_ends_at_the_next(model):
    fitted = copy.deepcopy(model).partial_fit(cut(X), cut(Y))
    assert fitted.n_samples_seen_ == 2 * len(X)
    assert fitted.score(X, CLEAN) > 0.85
    assert vars(fitted.fit(cut(X), cut(Y))).keys() == vars(model).keys()


def test_a_weighted_score(model):
    weights = np.arange(len(X))
    expected = np.average(model.predict(X) == Y, weights=weights)
    assert model.score(cut(X), cut(Y, 500), cut(weights, 70)) == pytest.approx(expected)
    with pytest.raises(ValueError, match="another type"):
        model.score(cut(X), Y.astype(str))


def with_value(array, value, row=450):
    changed = array.astype(type(value) if isinstance(value, float) else object)
    changed[row] = value
    return changed


BAD = {
    "starts at row 400: X has NaN at row 50": lambda: (cut(with_value(X, np.nan)), Y),
    "starts at row 400: y has a missing value": lambda: (cut(X), with_value(Y, None)),
    "starts at row 400: groups has a missing": lambda: (cut(X), Y, None, with_value(Y, None)),
    "groups has length 3": lambda: (cut(X), Y, None, [1, 2, 3]),
    "sample_weight has -1": lambda: (cut(X), Y, with_value(Y * Y, -1.0)),
    "sample_weight is all zero": lambda: (cut(X), Y, cut(0 * Y)),
    "fewer than two classes": lambda: (cut(X), Y, Y > 0),
    "only one class": lambda: (cut(X), cut(Y * Y)),
    "continuous": lambda: (cut(X), cut(X[:, 0])),
    "mixes labels": lambda: (cut(X), [1] * 400 + ["a"] * 800),
    "1200 rows but y has length 1199": lambda: (unknown(X), cut(Y[1:])),
    "sample_weight has length 3": lambda: (cut(X), Y, [1, 2, 3]),
    "1d array": lambda: (cut(X), cut(X[:, :2])),
    "requires y": lambda: (cut(X), None),
    "one value per row": lambda: (cut(X), 1),
    "no rows": lambda: (cut(X)[:0], Y[:0]),
    "0 feature": lambda: (cut(X)[:, :0], Y),
    "two-dimensional": lambda: (cut(Y), Y),
    "text in column 'g'": lambda: (frame(FRAME.assign(g="word")), Y),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(message, model):
    fitted = copy.copy(model)
    before = dict(vars(fitted))
    with pytest.raises(ValueError, match=message):
        fitted.fit(**dict(zip(("X", "y", "sample_weight", "groups"), BAD[message](), strict=False)))
    assert vars(fitted).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(fitted).items())


def test_wrong_columns_are_refused_before_anything_is_computed(model):
    with pytest.raises(NotFittedError):
        DaskHalfspaceClassifier().predict(cut(X))
    with pytest.raises(ValueError, match="5 features"):
        model.predict(cut(X[:, 1:]))
    with pytest.raises(ValueError, match="same order"):
        fit(frame(FRAME), Y, **FIXED).predict(frame(FRAME.iloc[:, ::-1]))


@pytest.mark.filterwarnings("error")
def test_a_model_is_saved_and_pickled(model, tmp_path):
    hs.save(model, tmp_path / "model.npz")
    for twin in (hs.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(cut(X)).compute(), model.predict(X))


def test_without_dask_the_import_says_what_to_install():
    code = "import sys; sys.modules['dask'] = None; import halfspaces.dask"
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "halfspaces[dask]"' in child.stderr


def test_verified_rows_are_taken_in_memory_and_refused_on_a_collection():
    verified = {row: Y[-row] for row in range(20)}
    local = hs.HalfspaceClassifier(random_state=0).fit(X, Y, verified=verified)
    model = DaskHalfspaceClassifier(random_state=0).fit(X, Y, verified=verified)
    with pytest.raises(ValueError, match=r"verified needs the rows in this process"):
        model.fit(cut(X), Y, verified=verified)
    np.testing.assert_array_equal(model.coef_, local.coef_)
