"""Every estimator through hs.save, pickle and deepcopy."""

import dataclasses
import io
import itertools
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

import halfspaces as hs
from halfspaces.dask import DaskHalfspaceClassifier
from reference import noisy_rows
from test_storage import EXACT_ROUTES, ROUTES, assert_same_learner, through_file
from test_storage_bad_files import edited, packed, parts, refused, saved

# An attribute that the format lacks draws a warning.
pytestmark = pytest.mark.filterwarnings("error:hs.save leaves out")

ESTIMATORS = [
    hs.HalfspaceClassifier,
    hs.svm.SeparatorLP,
    hs.svm.HardMarginSVM,
    hs.svm.SoftMarginSVM,
]
X, SIGNS = noisy_rows(60, 3, flips=0)
CODES = (SIGNS > 0).astype(int)


def assert_same(a, b):
    assert type(a) is type(b)
    if isinstance(a, hs.SphereSGD):
        assert_same_learner(a, b)
    elif isinstance(a, dict):
        assert a.keys() == b.keys()
        for key in a:
            assert_same(a[key], b[key])
    elif isinstance(a, list | tuple):
        assert_same(dict(enumerate(a)), dict(enumerate(b)))
    elif dataclasses.is_dataclass(a):
        for field in dataclasses.fields(a):
            assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, np.random.RandomState):
        assert_same(a.get_state(), b.get_state())
    elif sp.issparse(a):
        assert_same(a.toarray(), b.toarray())
    elif hasattr(a, "get_params"):
        assert_same(vars(a), vars(b))
    else:
        np.testing.assert_array_equal(a, b, strict=True)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "rows",
    [X, X.astype(np.float32), sp.csr_array(X), pd.DataFrame(X, columns=["a", "b c", "é"])],
    ids=["float64", "float32", "sparse", "frame"],
)
def test_a_fitted_estimator_comes_back_whole(estimator, rows):
    model = estimator().fit(rows, np.array(["ham", "späm"])[CODES])
    for route in ROUTES:
        twin = route(model)
        assert_same(twin, model)
        assert_same(twin.decision_function(rows), model.decision_function(rows))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("route", ROUTES)
def test_an_unfitted_estimator_stays_unfitted(estimator, route):
    twin = route(estimator(fit_intercept=False))
    assert_same(twin, estimator(fit_intercept=False))
    with pytest.raises(NotFittedError):
        twin.predict(X)


@pytest.mark.parametrize("route", ROUTES)
def test_a_fit_on_partitions_comes_back_whole(route):
    model = DaskHalfspaceClassifier().fit(da.from_array(X, chunks=(30, 3)), SIGNS)
    assert_same(route(model), model)


def batches(n_classes, kind):
    """The first batch has one class, and the second lacks the last."""
    rows = noisy_rows(900, 12)[0] @ np.triu(np.ones((12, 12)))
    labels = rows[:, :n_classes].argmax(axis=1)
    labels[:30], labels[30:100] = 0, labels[30:100] % 2
    if kind == "sparse":
        rows = sp.csr_array(rows * (rows > np.r_[-9, np.full(11, 2.5)]))
    if kind == "float32":
        rows = np.asfortranarray(rows, np.float32)
    edges = [0, 30, 100, 700, 750, 820, 900]
    return [(rows[a:b], labels[a:b]) for a, b in itertools.pairwise(edges)]


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize(
    ("n_classes", "kind", "fit_first"),
    [(2, "float32", False), (2, "sparse", False), (3, "float64", False), (3, "sparse", True)],
)
def test_a_stream_resumes_bit_for_bit(route, n_classes, kind, fit_first):
    whole, stopped = (hs.HalfspaceClassifier(random_state=0, whiten=True) for _ in range(2))
    stream = batches(n_classes, kind)
    for model in (whole, stopped) if fit_first else ():
        model.fit(*stream[2])
    for batch in stream:
        whole.partial_fit(*batch, classes=range(n_classes))
        stopped = route(stopped.partial_fit(*batch, classes=range(n_classes)))
        assert_same(stopped, whole)


def test_inconsistent_streams():
    data = saved(hs.HalfspaceClassifier().partial_fit(*batches(2, "sparse")[2], classes=[0, 1]))
    arrays = parts(data)[1]
    for name, change, message in [
        ("_stream.kept.0.X.1", lambda indices: indices + 12, "column"),
        ("_stream.kept.0.codes", lambda codes: codes.astype(int) + 2**40, "must lie in"),
        ("_stream.kept.0.keys", lambda keys: keys[1:], "rows"),
        ("_stream.period.online.limit", lambda limits: limits[1:], "do not agree"),
        ("_stream.period.online.numbers", lambda numbers: np.r_[numbers, -1], "classes"),
        ("_stream.period.online.mean", lambda weights: weights[1:], "do not agree"),
        ("_stream.period.online.factor", lambda factors: factors * np.nan, "NaN"),
        ("_stream.period.online.norms", lambda norms: norms[None], "shape"),
        ("_stream.period.bounds", lambda bounds: bounds[:1], "expected 2"),
        ("_stream.kept.0.weights", np.negative, "must lie in"),
        ("_stream.counts", lambda counts: counts // 2, "do not agree"),
    ]:
        refused(edited(data, arrays={name: change(arrays[name])}), message)
    manifest, arrays = parts(data)
    manifest["model"] = manifest["model"]["fields"]["search_"]
    own = {name: array for name, array in arrays.items() if name.startswith("search_")}
    refused(packed(manifest, own), "'WidthSearch', which is not a model")


def test_an_array_of_a_summary_cannot_lose_an_entry():
    model = hs.HalfspaceClassifier().partial_fit(*batches(3, "float64")[2], classes=range(3))
    data = saved(through_file(model, checkpoint=False))
    arrays = {name: array for name, array in parts(data)[1].items() if ".summary." in name}
    assert len(arrays) >= 12
    for name, array in arrays.items():
        refused(edited(data, arrays={name: array[:-1]}), "_stream")
        refused(edited(data, arrays={name: array * np.nan}), "_stream")


@pytest.mark.parametrize("sparse", [False, True])
def test_a_damaged_model_of_a_stream_is_refused_or_harmless(sparse):
    rows, labels = batches(3, "float64")[2]
    rows = sp.hstack([rows, sp.eye_array(len(rows), 99)], format="csr") if sparse else rows
    data = saved(hs.HalfspaceClassifier(whiten=True).partial_fit(rows, labels, classes=range(3)))
    (manifest, arrays), n_refused = parts(data), 0
    online = manifest["model"]["fields"]["_stream"]["fields"]["period"]["fields"]["online"]
    for name, node in dict(online["fields"]).items():
        if isinstance(node, dict) and "array" in node:
            array = arrays[node["array"]]
            others = array[1:], np.r_[array, np.ones(1, array.dtype)], -array, 99 + array
            files = [packed(manifest, arrays | {node["array"]: other}) for other in others]
        else:
            files = []
            for online["fields"][name] in (0, 1, -1, 2**40, "1", node):
                files.append(packed(manifest, arrays))
        for file in files:
            try:
                model = hs.load(io.BytesIO(file)).partial_fit(rows[:40], labels[:40])
            except ValueError:
                n_refused += 1
            else:
                assert np.isfinite(model.coef_).all(), name
    assert n_refused > 60


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([3, 2**63], np.uint64),
        np.array([-1, 1], np.float32),
        np.array([b"a", b"\xff"]),
        np.array([b"a", b"\0b"], object),
        np.array(["", "\0\N{SNOWMAN}"], object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        *([np.array(["no", "yes"], "T")] if hasattr(np.dtypes, "StringDType") else []),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_keep_their_type(classes):
    model = hs.svm.SeparatorLP().fit(X, classes[CODES])
    assert_same(through_file(model).predict(X), classes[CODES])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "value",
    [{0: 1.5, "a": 2, np.int64(7): np.float32(3)}, (1, [None, 2**70]), -np.inf, np.arange(3)],
)
def test_parameters_keep_their_type(route, value):
    assert_same(route(hs.svm.SoftMarginSVM(C=value)).C, value)


STATED = [[1, 0], [np.nan, np.nan]]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "stated",
    [
        STATED,
        np.array(STATED),
        np.ma.masked_invalid(STATED),
        pd.DataFrame(STATED),
        pd.DataFrame(STATED, ["no", "yes"], ["no", "yes"]).iloc[::-1].rename_axis("true"),
    ],
    ids=["list", "array", "masked", "frame", "named frame"],
)
def test_a_noise_matrix_keeps_its_form(route, stated):
    y = np.array(["no", "yes"])[CODES]
    model = hs.HalfspaceClassifier(random_state=0, noise_matrix=stated)
    unfitted = route(model)
    fitted = route(model.fit(X, y))
    assert_same(unfitted.fit(X, y).coef_, model.coef_)
    assert_same(fitted.noise_matrix_, model.noise_matrix_)
    assert type(fitted.noise_matrix) is type(stated)
    assert repr(fitted.noise_matrix) == repr(stated)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.Generator])
def test_random_generators_continue(route, bits, kind):
    generator = kind(getattr(np.random, bits)(1))
    generator.normal()  # RandomState now holds the second of a pair.
    twin = route(hs.svm.SoftMarginSVM(C=generator)).C
    assert_same(twin.normal(size=3), generator.normal(size=3))


def test_a_generator_cannot_point_outside_its_state():
    data = saved(hs.svm.SoftMarginSVM(C=np.random.RandomState(0)))
    node = parts(data)[0]["model"]["fields"]["C"]
    dict(node["RandomState"]["dict"])["state"]["dict"][1][:] = "pos", 10**6
    refused(edited(data, fields={"C": node}), "position of a random generator")


def test_other_parameters_pickle_but_do_not_save():
    model = hs.svm.SoftMarginSVM(C={1: np.ones(2), 2: Fraction(1, 3)})
    for route in ROUTES[1:]:
        assert_same(route(model), model)
    with pytest.raises(TypeError, match=r"cannot save this SoftMarginSVM: C.* is a Fraction"):
        hs.save(model, io.BytesIO())


class Scaled(hs.svm.SoftMarginSVM):
    def __init__(self, factor):
        super().__init__(C=factor * 2)
        self.factor = factor


@pytest.mark.parametrize("route", ROUTES[1:])
def test_a_subclass_pickles(route):
    model = Scaled(3).fit(X, SIGNS)
    assert_same(route(model), model)


def test_a_model_edited_into_nonsense_is_not_saved():
    model = hs.svm.SeparatorLP().fit(X, SIGNS)
    model.coef_ = np.ones((1, 4))
    with pytest.raises(ValueError, match=r"cannot save.*coef_ has 4 features"):
        hs.save(model, io.BytesIO())


@pytest.mark.parametrize(
    ("fields", "arrays", "message"),
    [
        ({"n_features_in_": 4}, {}, "features"),
        ({"feature_names_in_": {"objects": ["a"]}}, {}, "features"),
        ({"predict": 1}, {}, "unknown field 'predict'"),
        ({"margin_": "wide"}, {}, "margin_ must be float"),
        ({}, {"classes_": np.arange(3)}, "models"),
        ({}, {"classes_": np.array([1, 1])}, "sorted and distinct"),
        ({}, {"intercept_": np.array([np.inf])}, "infinity"),
        ({}, {"support_": np.arange(50)}, "support vectors"),
        ({}, {"support_": np.array([60])}, r"must lie in \[0, 60\)"),
    ],
)
def test_inconsistent_estimators(fields, arrays, message):
    data = saved(hs.svm.HardMarginSVM().fit(X, SIGNS))
    refused(edited(data, fields=fields, arrays=arrays), message)
