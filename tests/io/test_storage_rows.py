"""A pickle, or a file without checkpoint=True, holds no training rows, and can still learn."""

import io
import pickle

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

import halfspaces as hs
from reference import noisy_rows
from test_storage import assert_same_learner, through_file, through_pickle
from test_storage_bad_files import parts


def shipped(model):
    return through_file(model, checkpoint=False)


def arrays_in(model, checkpoint):
    """Those of a file and, unless that is a checkpoint, those of a pickle."""
    hs.save(model, file := io.BytesIO(), checkpoint=checkpoint)
    arrays = list(parts(file.getvalue())[1].values())

    class Collector(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray) and not checkpoint:
                arrays.append(value)

    Collector(io.BytesIO()).dump(model)
    return arrays


def reveals_a_row(model, X, checkpoint=False):
    """Whether some run of stored numbers is a multiple of a row of X."""
    unit, d = X / np.linalg.norm(X, axis=1, keepdims=True), X.shape[1]
    for array in arrays_in(model, checkpoint):
        if array.dtype.kind == "f" and array.size >= d:
            values = np.nan_to_num(array.ravel().astype(float), posinf=0, neginf=0)
            runs = np.lib.stride_tricks.sliding_window_view(values, d)
            if (abs(runs @ unit.T) > (1 - 1e-6) * np.linalg.norm(runs, axis=1)[:, None]).any():
                return True
    return False


def classes_of(n, n_classes, seed):
    X = np.random.default_rng(seed).standard_normal((n, 8))
    return X, X[:, :n_classes].argmax(axis=1)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("fit_first", [False, True])
def test_a_streamed_classifier_keeps_its_predictions_and_not_its_rows(form, fit_first):
    X, y = classes_of(303, 3, 0)
    model = hs.HalfspaceClassifier(random_state=0)
    if fit_first:
        model.fit(form(X), y)
    model.partial_fit(form(X[:300]), y[:300], classes=range(3)).partial_fit(form(X[300:]), y[300:])
    assert reveals_a_row(model, X, checkpoint=True)
    assert not reveals_a_row(model, X)
    assert model._stream.waiting  # Saving changed nothing.

    twin = shipped(model)
    assert_array_equal(twin.predict_proba(form(X)), model.predict_proba(form(X)))
    assert_array_equal(twin.noise_matrix_, model.noise_matrix_)
    assert twin.n_samples_seen_ == model.n_samples_seen_


@pytest.mark.parametrize("dump", [pickle.dump, joblib.dump])
def test_no_value_of_a_row_is_in_a_pickle(dump):
    X, y = classes_of(1203, 3, 0)
    model = hs.HalfspaceClassifier(random_state=0)
    for rows in np.split(np.arange(1203), [1, 2, 600, 603, 1200]):
        dump(model.partial_fit(X[rows], y[rows], classes=range(3)), file := io.BytesIO())
        stored = file.getvalue()
        assert not any(value.tobytes() in stored for value in X.ravel())
        if len(rows) == 3:
            model = joblib.load(io.BytesIO(stored))


@pytest.mark.parametrize("n_rows", [1, 2, 50])
def test_the_only_row_of_a_class_is_not_its_stored_mean(n_rows):
    X, y = classes_of(n_rows, 2, 0)
    y[0] = 2
    model = through_pickle(hs.HalfspaceClassifier().partial_fit(X, y, classes=range(3)))
    moments = model._stream.summary.moments
    assert np.linalg.norm(moments.means[2] * moments.units - X[0]) > np.linalg.norm(X[0]) / 10


def test_rows_that_were_waiting_are_learnt():
    X, y = classes_of(403, 2, 0)
    model = hs.HalfspaceClassifier(random_state=0).partial_fit(X[:400], y[:400], classes=[0, 1])
    model.partial_fit(X[400:] + 9, y[400:])
    assert model._stream.waiting
    moments = through_pickle(model)._stream.summary.moments
    X[400:] += 9
    np.testing.assert_allclose(moments.mean * moments.units, X.mean(axis=0), atol=0.01)


def test_a_stream_with_a_bad_parameter_can_be_stored():
    X, y = classes_of(100, 2, 0)
    model = hs.HalfspaceClassifier().partial_fit(X, y, [0, 1]).set_params(half_life="long")
    assert through_pickle(model).set_params(half_life=None).partial_fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_that_is_shipped_after_every_batch_keeps_improving(n_classes):
    (X, y), test = classes_of(2000, n_classes, 0), classes_of(4000, n_classes, 1)
    y = hs.noise.flip_labels(X, y, rate=0.15, seed=0)
    model = hs.HalfspaceClassifier(random_state=0)
    for rows in np.split(np.arange(2000), 20):
        model = shipped(model.partial_fit(X[rows], y[rows], classes=range(n_classes)))
    assert model.n_samples_seen_ == 2000
    assert model.score(*test) > LogisticRegression().fit(X, y).score(*test) - 0.03


@pytest.mark.parametrize(("n_classes", "n_seen"), [(2, 1), (3, 1), (3, 2), (4, 3)])
def test_a_shipped_stream_learns_the_classes_that_it_had_not_seen(n_classes, n_seen):
    (X, y), (later, labels) = classes_of(1000, n_classes, 0), classes_of(500, n_classes, 1)
    X, y = X[y < n_seen], y[y < n_seen]
    model = shipped(hs.HalfspaceClassifier(random_state=0).partial_fit(X, y, range(n_classes)))
    model.partial_fit(later, labels)
    assert model.n_samples_seen_ == len(y) + 500
    assert model.score(*classes_of(2000, n_classes, 2)) > 0.85


def test_a_shipped_stream_learns_although_one_class_never_comes():
    X, y = classes_of(2020, 2, 0)
    model = shipped(hs.HalfspaceClassifier(random_state=0).partial_fit(X[:20], y[:20], range(3)))
    assert model.partial_fit(X[20:], y[20:]).score(*classes_of(2000, 2, 1)) > 0.97


# One row into a batch, the batch's sum is that row. Single rows wait for their block.
@pytest.mark.parametrize(("batch_size", "n"), [(4, 101), (1, 4098)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("route", [shipped, through_pickle])
def test_a_learner_keeps_its_results_and_not_its_last_rows(batch_size, n, dtype, route):
    X, y = noisy_rows(n + 3000, 9)
    options = {"batch_size": batch_size, "dtype": dtype, "fit_intercept": True, "keep_every": 50}
    sgd = hs.SphereSGD(9, [1.0, 0.5], 0.01, **options).update(X[:n], y[:n])
    assert reveals_a_row(sgd, X[:n], checkpoint=True)
    assert not reveals_a_row(sgd, X[:n])

    twin = route(sgd)
    assert_same_learner(twin, sgd)
    # It goes on as if the rows of the unfinished batch had had no weight.
    weights = np.ones(len(X))
    weights[n - n % batch_size : n] = 0
    whole = hs.SphereSGD(9, [1.0, 0.5], 0.01, **options).update(X, y, weights)
    twin.update(X[n:], y[n:])
    # Single rows that were waiting for their block have been stepped on early, which rounds anew.
    rounding = 0 if batch_size > 1 else 10 * np.finfo(dtype).eps
    np.testing.assert_allclose(twin.weights, whole.weights, rtol=0, atol=rounding)
    np.testing.assert_allclose(twin.averaged_weights, whole.averaged_weights, atol=1e-5)


def test_checkpoint_is_a_flag():
    with pytest.raises(TypeError, match="checkpoint"):
        hs.save(hs.SphereSGD(2), io.BytesIO(), checkpoint="no")
