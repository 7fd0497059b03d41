"""The model depends neither on the threads of BLAS nor on how SciPy declares LAPACK."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import cython_lapack
from threadpoolctl import threadpool_info, threadpool_limits

import halfspaces as hs


def correlated(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) @ rng.normal(size=(d, d))
    return X, (X[:, :3] + 8 * rng.normal(size=(n, 3))).argmax(axis=1)


def new():
    return hs.HalfspaceClassifier(random_state=0, n_jobs=1)


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.parametrize(
    "learn",
    [
        lambda X, y: new().fit(X, y).coef_,
        lambda X, y: new().fit(X, y, verified=dict(enumerate(X[:200, :3].argmax(axis=1)))).coef_,
        lambda X, y: new().partial_fit(X, y, range(3)).coef_,
        lambda X, y: hs.find_label_errors(X, y, 0).probabilities,
        lambda X, y: hs.find_label_errors(X, y, 0, verified=dict(enumerate(y[:99]))).probabilities,
    ],
    ids=["fit", "checks", "stream", "audit", "checked audit"],
)
def test_the_threads_of_blas_change_nothing(learn):
    X, y = correlated(1500, 256)
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            results.append(learn(X, y))
            assert blas_threads() <= {threads}
    assert_array_equal(*results)


def test_overlapping_and_failed_fits_put_the_threads_back():
    X, y = correlated(300, 40)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: new().fit(X, y), range(9)))
        with pytest.raises(ValueError, match="class"):
            new().fit(X, y, sample_weight=y == 0)
        assert blas_threads() <= {2}


@pytest.mark.parametrize(
    ("integer", "width"),
    [("int64_t", ctypes.c_int64), ("blas_int", ctypes.c_int64), ("blas_int", ctypes.c_int32)],
)
@pytest.mark.parametrize("is_known", [True, False])
def test_lapack_is_called_as_it_is_declared(monkeypatch, integer, width, is_known):
    X, y = correlated(2000, 6)
    expected = new().fit(X, y).predict_proba(X)
    sizes = []

    def dsyevd(_job, _half, n, matrix, stride, values, _work, doubles, _more, ints, status):
        sizes.append((n[0], stride[0], doubles[0], ints[0]))
        square = np.ctypeslib.as_array(matrix, (n[0] % 2**32,) * 2)
        np.ctypeslib.as_array(values, (len(square),))[:], vectors = np.linalg.eigh(square)
        square[:] = vectors.T
        status[0] = 0

    whole = ctypes.POINTER(width)
    real = ctypes.POINTER(ctypes.c_double)
    kinds = [ctypes.c_void_p] * 2 + [whole, real, whole, real, real] + [whole] * 4
    routine = ctypes.CFUNCTYPE(None, *kinds)(dsyevd)
    declared = repr(cython_lapack.__pyx_capi__["dsyevd"]).split('"')[1]
    name = declared.replace(declared.split(", ")[2], f"{integer} *").encode()
    name = name if is_known else name.replace(b")", b", size_t)")
    capsule_of = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    monkeypatch.setitem(cython_lapack.__pyx_capi__, "dsyevd", capsule_of(routine, name, None))

    assert_allclose(new().fit(X, y).predict_proba(X), expected, atol=0.02)
    assert bool(sizes) == is_known
    assert all(size[1:] == (n := size[0], 1 + 6 * n + 2 * n * n, 3 + 5 * n) for size in sizes)
