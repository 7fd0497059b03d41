"""The Cython API, through a module that is compiled as a user's would be."""

import importlib
import shlex
import shutil
import subprocess
import sys
import sysconfig
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import halfspaces as hs
from halfspaces._input.checks import as_generator
from reference import descend, noisy_rows

SIGMA, STEP = np.array([0.5, 0.2]), np.array([0.01, 0.002])
PRECISIONS = [np.float32, np.float64]


@pytest.fixture(scope="module")
def c(tmp_path_factory):
    folder, here = tmp_path_factory.mktemp("probe"), Path(__file__).parent
    shutil.copy(here / "capi_probe.pyx", folder)
    build = [sys.executable, here.parents[1] / "examples/cython/setup.py", "build_ext", "--inplace"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFLAGS", "-O0 -g0")
        subprocess.run(build, cwd=folder, check=True)
        patch.syspath_prepend(folder)
        probe = importlib.import_module("capi_probe")
    assert probe.Learner().new(3, SIGMA, STEP) == probe.NOT_IMPORTED
    assert "hs_import()" in probe.message()
    probe.start()
    return probe


def made(c, kind, how, *arguments, **options):
    thing = kind()
    c.check(getattr(thing, how)(*arguments, **options))
    return thing


def weights_of(c, learner, averaged=False):
    info = learner.describe()
    weights = np.empty((info["n_lanes"], info["n_heads"], info["n_features"]))
    bias = np.empty(weights.shape[:2])
    c.check(learner.weights(averaged, weights, bias))
    return weights, bias


@pytest.mark.parametrize("loss", ["sigmoid", "ramp", "logistic", "hinge"])
def test_rows_fed_one_by_one_follow_the_algorithm(c, loss):
    X, y = noisy_rows(300, 7)
    row_weights, w0 = np.linspace(0, 2, 300), np.ones((2, 7))
    options = {"lanes": 2, "bias_step": STEP, "w0": w0, "loss": c.LOSSES[loss], "batch_size": 3}
    learner = made(c, c.Learner, "new", 7, SIGMA, STEP, **options, double_precision=True)
    for i in range(300):
        c.check(learner.update(X[i : i + 1], y[i:], row_weights[i:]))
        if i == 149:
            c.check(learner.restart_average())
    assert learner.describe()["n_seen"] == 300
    for k in range(2):
        common = {"w0": w0[k], "batch": 3, "weights": row_weights, "bias_step": STEP[k]}
        path = descend(X, y, SIGMA[k], STEP[k], loss=loss, **common)
        last = path.weights[-1], path.biases[-1]
        for averaged, expected in ((False, last), (True, path.average(50))):
            for found, wanted in zip(weights_of(c, learner, averaged), expected, strict=True):
                np.testing.assert_allclose(found[k, 0], wanted, atol=1e-10)


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_sparse_rows_and_classes_match_python(c, dtype):
    X, _ = noisy_rows(90, 11, dtype=dtype)
    X, y, b0 = sp.csr_array(X * (X > 0)), (np.arange(90) % 3).astype(dtype), np.array([0.5, 0, 1])
    options = {"heads": 3, "b0": b0, "double_precision": dtype == np.float64}
    learner = made(c, c.Learner, "new", 11, SIGMA, STEP, **options)
    c.check(learner.update_csr(X, y))
    sgd = hs.SphereSGD(11, SIGMA[0], STEP[0], dtype=dtype, n_classes=3, b0=b0).update(X, y)
    np.testing.assert_array_equal(weights_of(c, learner)[0].astype(dtype), sgd.weights)


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_python_objects_are_shared(c, dtype):
    problem = hs.Problem(hs.marginals.Gaussian(5), hs.noise.TailFlips(0.1), seed=4)
    sgd = hs.SphereSGD(5, dtype=dtype)
    learner, sampler = made(c, c.Learner, "of", sgd), made(c, c.Sampler, "of", problem)
    X, y = np.empty((40, 5), dtype), np.empty(40, dtype)
    c.check(sampler.draw(0, X, y))
    c.check(learner.update(X, y))
    c.check(learner.run(sampler, 960))
    expected = hs.SphereSGD(5, dtype=dtype).run(problem, 1000).weights
    np.testing.assert_array_equal(sgd.weights, expected)

    native = weakref.ref(sgd._learner)
    del sgd
    assert learner.describe()["n_seen"] == 1000
    del learner
    assert native() is None


def test_draws_match_python(c):
    for name, family in c.FAMILIES.items():
        X = np.empty((30, 6), np.float32)
        c.check(made(c, c.Sampler, "new", 6, 9, family).draw(100, X))
        np.testing.assert_array_equal(X, getattr(hs.marginals, name)(6).sample(130, seed=9)[100:])


def test_labels_are_flipped_at_the_rate_given(c):
    w_star, X, y = np.array([0.6, -0.8]), np.empty((20_000, 2)), np.empty(20_000)
    c.check(made(c, c.Sampler, "new", 2, 0, w_star=w_star, flip_rate=0.2).draw(0, X, y))
    assert np.mean(np.sign(X @ w_star) != y) == pytest.approx(0.2, abs=0.012)


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_scores(c, dtype):
    X, weights = noisy_rows(9, 21, dtype=dtype)[0], noisy_rows(3, 21, 1, dtype=dtype)[0]
    bias, out = np.arange(3, dtype=dtype), np.empty((9, 3), dtype)
    c.check(c.score(X, 9, 21, weights, bias, 3, out))
    np.testing.assert_allclose(out, X @ weights.T + bias, atol=1e-5)


def test_failures_give_a_code_and_a_message_and_change_nothing(c):
    learner, sampler = made(c, c.Learner, "new", 3, SIGMA, STEP), made(c, c.Sampler, "new", 3, 0)
    X, y = noisy_rows(4, 3, dtype=np.float32)
    y, out = y.astype(np.float32), np.empty(4, np.float32)
    holed, unsorted = X.copy(), sp.csr_array(X)
    holed[2, 1] = np.nan
    unsorted.indices[:2] = 1, 0
    for call, status, message in [
        (lambda: learner.update(holed, y), c.NOT_FINITE, "NaN at row 2, column 1"),
        (lambda: learner.update(X, 0 * y), c.BAD_LABEL, "-1 or +1"),
        (lambda: learner.update(X, None), c.INVALID, "y is missing"),
        (lambda: learner.update(X.reshape(3, 4), y), c.INVALID, "n_features=3"),
        (lambda: learner.update(X.astype(float), y), c.INVALID, "call the _f32 function"),
        (lambda: learner.update_csr(unsorted, y), c.UNSORTED, "indices"),
        (lambda: learner.run(sampler, 5), c.INVALID, "w_star"),
        (lambda: learner.run(c.Sampler(), 5), c.INVALID, "sampler is null"),
        (lambda: learner.weights(False, None), c.INVALID, "weights is null"),
        (lambda: c.Learner().update(X, y), c.INVALID, "learner is null"),
        (lambda: c.Learner().new(3, -SIGMA, STEP), c.INVALID, "sigma must be positive"),
        (lambda: c.Learner().new(3, None, STEP), c.INVALID, "sigma is null"),
        (lambda: c.Learner().new(3, SIGMA, STEP, lanes=-1), c.INVALID, "n_lanes"),
        (lambda: c.Learner().new(3, SIGMA, STEP, loss=9), c.INVALID, "loss"),
        (lambda: c.Learner().new(2**40, SIGMA, STEP, lanes=2), c.NO_MEMORY, "memory"),
        (lambda: c.Learner().of("text"), c.INVALID, "expected a SphereSGD; got str"),
        (lambda: c.Sampler().of(3), c.INVALID, "expected a Problem; got int"),
        (lambda: c.Sampler().new(3, 0, c.FAMILIES["StudentT"], 2), c.INVALID, "dof"),
        (lambda: c.Sampler().new(3, 0, 99), c.INVALID, "family"),
        (lambda: sampler.draw(0, X.reshape(3, 4)), c.INVALID, "n_features=3"),
        (lambda: sampler.draw(-1, X), c.INVALID, "row -1"),
        (lambda: c.score(holed, 4, 3, X, None, 1, out), c.NOT_FINITE, "row 2"),
        (lambda: c.score(X, -4, 3, X, None, 1, out), c.INVALID, "n_rows"),
    ]:
        assert call() == status, message
        assert message in c.message()
    assert learner.describe()["n_seen"] == 0
    assert weights_of(c, learner)[0].tolist() == [[[1, 0, 0]]]
    for status, error in [
        (c.INVALID, ValueError),
        (c.BUSY, RuntimeError),
        (c.NO_MEMORY, MemoryError),
    ]:
        with pytest.raises(error, match="n_rows"):
            c.check(status)


def test_a_shared_sampler_is_busy_and_messages_stay_in_their_thread(c):
    sampler = made(c, c.Sampler, "new", 2, 0, w_star=np.array([1.0, 0]))
    learner, row = made(c, c.Learner, "new", 2, SIGMA, STEP), np.empty((1, 2))
    statuses = set()
    with ThreadPoolExecutor(1) as pool:
        for _ in range(200):
            running = pool.submit(learner.run, sampler, 10**6)
            while not running.done():
                statuses.add(sampler.draw(0, row))
            if c.BUSY in statuses:
                break
        pool.submit(c.Learner().of, None).result()
    assert statuses - {c.OK} == {c.BUSY}
    assert "sampler is in use" in c.message()


def labelled(n_classes, dtype=np.float64, n=600):
    """Rows, their true classes, and labels of which a fifth are wrong."""
    X = noisy_rows(n, 6)[0]
    X = (X * (abs(X) > 0.3)).astype(dtype)
    truth = X[:, :n_classes].argmax(axis=1).astype(np.int32)
    return X, truth, hs.noise.flip_labels(X, truth, rate=0.2, seed=0)


def read(c, call, shape, *rows, dtype=np.float64):
    out = np.empty(shape, dtype)
    c.check(call(*rows, out))
    return out


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("n_classes", "dtype", "options"),
    [
        (2, np.float32, {}),
        (3, np.float64, {"whiten": False, "class_weight": {0: 2.0}}),
        (2, np.float64, {"sigma": 0.3, "fit_intercept": False}),
    ],
)
def test_a_classifier_matches_the_python_one(c, n_classes, dtype, options, form):
    X, _, y = labelled(n_classes, dtype)
    rows, weights, n = form(X), np.linspace(0, 2, len(y)), len(y)
    python = hs.HalfspaceClassifier(random_state=0, **options).fit(rows, y, weights)
    given = {"seed": as_generator(0).integers(2**62), "weights": weights, "threads": 2, **options}
    given["whiten"] = c.WHITEN[python.whiten]
    if given.pop("class_weight", None):
        given["class_weights"] = np.array([2.0, 1, 1])
    model = made(c, c.Classifier, "fit", rows, y, n_classes, **given)

    n_scores = len(python.coef_)
    assert model.describe() == {"n_classes": n_classes, "n_features": 6, "n_scores": n_scores}
    coef = np.empty((n_scores, 6))
    intercept = read(c, model.coefficients, n_scores, coef)
    scores = read(c, model.scores, (n, n_scores), rows)
    probabilities = read(c, model.probabilities, (n, n_classes), rows)
    for found, expected in [
        (coef, python.coef_),
        (intercept, python.intercept_),
        (read(c, model.noise_matrix, (n_classes, n_classes)), python.noise_matrix_),
        (probabilities, python.predict_proba(rows)),
    ]:
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(scores, X @ coef.T + intercept, atol=1e-9)
    predicted = read(c, model.predict, n, rows, dtype=np.int32)
    np.testing.assert_array_equal(predicted, probabilities.argmax(axis=1))


@pytest.mark.parametrize("first_row", [[0.9, 0.1], [np.nan, np.nan]])
def test_a_classifier_takes_a_noise_matrix(c, first_row):
    X, _, y = labelled(2, np.float64)
    stated = np.array([first_row, [np.nan, np.nan]])
    python = hs.HalfspaceClassifier(random_state=0, noise_matrix=stated).fit(X, y)
    seed = as_generator(0).integers(2**62)
    model = made(c, c.Classifier, "fit", X, y, 2, seed=seed, noise_matrix=stated)
    found = read(c, model.probabilities, (len(y), 2), X)
    np.testing.assert_allclose(found, python.predict_proba(X), atol=1e-4)
    with pytest.raises(ValueError, match="noise_matrix is singular"):
        c.Classifier().fit(X, y, 2, noise_matrix=np.full((2, 2), 0.5), raising=True)


def test_a_classifier_learns_from_soft_targets_in_place_of_the_labels(c):
    X, truth, _ = labelled(3)
    soft, useless = np.eye(3, dtype=np.float32)[truth], np.arange(len(X), dtype=np.int32) % 3
    model = made(c, c.Classifier, "fit", X, useless, 3, soft=0.7 * soft + np.float32(0.1))
    assert np.mean(read(c, model.predict, len(X), X, dtype=np.int32) == truth) > 0.9


def test_out_of_fold_scores_keep_groups_together(c):
    """A row's features show only its group, and a group's label is random."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(100, dtype=np.uint64), 6)
    X = rng.standard_normal((100, 150))[groups] + 0.1 * rng.standard_normal((600, 150))
    y, scores = rng.integers(2, size=100, dtype=np.int32)[groups], np.empty(600, np.float32)
    made(c, c.Classifier, "fit", X, y, 2, out_of_fold=scores)
    assert np.mean((scores > 0) == y) > 0.9
    made(c, c.Classifier, "fit", X, y, 2, out_of_fold=scores, groups=groups)
    assert np.mean((scores > 0) == y) < 0.7


def test_a_fit_reports_its_progress_and_can_be_cancelled(c):
    (X, _, y), shares, model = labelled(2), [], c.Classifier()
    made(c, c.Classifier, "fit", X, y, 2, progress=shares.append)
    assert shares == sorted(shares)
    assert 0 <= shares[0] < shares[-1] == 1
    assert model.fit(X, y, 2, progress=lambda share: share > 0) == c.CANCELLED
    assert "cancelled" in c.message()
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y, 2, progress=lambda share: 1 / 0, raising=True)
    with pytest.raises(ValueError, match="model is null"):
        model.describe()


def test_a_classifier_refuses_bad_arguments(c):
    (X, _, y), out, new = labelled(2, n=30), np.empty(60), c.Classifier
    model, holed, unsorted = made(c, new, "fit", X, y, 2), X.copy(), sp.csr_array(X + 9)
    holed[2, 1] = np.nan
    unsorted.indices[:2] = 1, 0
    for call, status, message in [
        (lambda: new().fit(holed, y, 2), c.NOT_FINITE, "NaN at row 2, column 1"),
        (lambda: new().fit(unsorted, y, 2), c.UNSORTED, "indices"),
        (lambda: new().fit(X, y + 1, 2), c.BAD_LABEL, "class"),
        (lambda: new().fit(X, y, 2, weights=-np.ones(30)), c.BAD_LABEL, "weight"),
        (lambda: new().fit(X, None, 2), c.INVALID, "classes is null"),
        (lambda: new().fit(X, y, -1), c.INVALID, "n_classes"),
        (lambda: new().fit(X[:0], y, 2), c.INVALID, "n_rows"),
        (lambda: new().fit(X, y, 2, sigma=-1), c.INVALID, "sigma"),
        (lambda: new().fit(X, y, 2, threads=0), c.INVALID, "threads"),
        (lambda: new().fit(X, y, 2, whiten=3), c.INVALID, "whiten"),
        (lambda: model.scores(holed, out), c.NOT_FINITE, "row 2"),
        (lambda: model.probabilities(X.reshape(60, 3), out), c.INVALID, "3 columns"),
        (lambda: model.predict(X, None), c.INVALID, "out is null"),
        (lambda: new().noise_matrix(out), c.INVALID, "model is null"),
    ]:
        assert call() == status, message
        assert message in c.message()


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_header_compiles_without_warnings(language, standard):
    command = [
        *shlex.split(sysconfig.get_config_var("CC")),
        *f"-x {language} -std={standard} -fsyntax-only -Wall -Wextra -Wpedantic -Werror".split(),
        *("-isystem", sysconfig.get_path("include"), "-I", hs.get_include(), "-"),
    ]
    source = "#include <halfspaces_capi.h>\n"
    outcome = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stderr
