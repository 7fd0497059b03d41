"""Round trips through hs.save, pickle and deepcopy."""

import copy
import io
import os
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import scipy.sparse as sp

import halfspaces as hs
from halfspaces._io import archive
from reference import noisy_rows


def through_file(model, *, checkpoint=True):
    file = io.BytesIO()
    hs.save(model, file, checkpoint=checkpoint)
    return hs.load(file)


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


ROUTES = [through_file, through_pickle, copy.deepcopy]
EXACT_ROUTES = [through_file, copy.copy, copy.deepcopy]
RESULTS = [
    "weights",
    "bias",
    "averaged_weights",
    "averaged_bias",
    "iterates",
    "iterate_biases",
    "n_seen",
]


def assert_same_learner(a, b):
    assert repr(a) == repr(b)
    for name in RESULTS:
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), name, strict=True)


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize("seed", range(16))
def test_a_learner_resumes_bit_for_bit(route, seed):
    rng = np.random.default_rng(seed)
    d, sparse, n_classes = rng.integers(1, 40), seed % 4 == 3, rng.choice([None, None, 3])
    X, y = noisy_rows(4500, d, seed)
    X = sp.csr_array(X * (X > 0.5)) if sparse else X
    y = y if n_classes is None else rng.integers(3, size=len(y))
    options = {
        "sigma": rng.uniform(0.05, 1, rng.integers(1, 10)),
        "loss": str(rng.choice(["sigmoid", "logistic"])),
        "batch_size": 1 if sparse else rng.choice([1, 7]),
        "dtype": rng.choice([np.float32, np.float64]),
        "fit_intercept": rng.random() < 0.5,
        "keep_every": rng.choice([None, 333]),
        "n_classes": n_classes,
    }
    stop = rng.integers(1, 4400)
    stopped = hs.SphereSGD(d, **options).update(X[:stop], y[:stop])
    resumed = route(stopped).update(X[stop:], y[stop:])
    assert_same_learner(resumed, hs.SphereSGD(d, **options).update(X, y))
    assert stopped.n_seen == stop


@pytest.mark.parametrize("route", ROUTES)
def test_a_new_learner_keeps_its_start(route):
    sgd = hs.SphereSGD(3, w0=[1, 2, 3], b0=0.5)
    assert_same_learner(route(sgd), sgd)


def test_another_process_continues_a_run_and_an_update(tmp_path):
    problem = "hs.Problem(hs.marginals.StudentT(9), hs.noise.RandomFlips(0.1), seed=3)"
    proceed = f"sgd.run({problem}, 5001).update(*{problem}.sample(77, seed=1))"
    sgd = hs.SphereSGD(9, sigma=[0.1, 0.3], batch_size=4, fit_intercept=True, keep_every=1000)
    scope = {"hs": hs, "sgd": sgd}
    hs.save(eval(proceed, scope), tmp_path / "sgd", checkpoint=True)
    code = f"sgd = hs.load(sys.argv[1]); hs.save({proceed}, sys.argv[1], checkpoint=True)"
    outcome = python(f"import sys, halfspaces as hs; {code}", tmp_path / "sgd")
    assert outcome.returncode == 0, outcome.stderr
    assert_same_learner(hs.load(tmp_path / "sgd"), eval(proceed, scope))


class Annotated(hs.SphereSGD):
    __slots__ = ("slot",)

    def __init__(self, note):
        super().__init__(2)
        self.note, self.slot, self.itself = note, 5, self


class Locked(hs.SphereSGD):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state):
        vars(self).update(state, lock=threading.Lock())


@pytest.mark.parametrize("route", ROUTES[1:])
def test_subclasses_keep_their_own_state(route):
    original = Annotated("x").update([[1.0, 2.0]], [-1])
    twin = route(original)
    assert (type(twin), twin.note, twin.slot) == (Annotated, "x", 5)
    assert twin.itself is twin
    assert_same_learner(twin, original)

    locked = Locked(2)
    locked.lock = threading.Lock()
    assert route(locked).lock is not locked.lock


def test_a_pickle_from_a_newer_version_is_refused():
    function, (cls, version, *fields), _ = hs.SphereSGD(2).__reduce__()
    with pytest.raises(ValueError, match=r"format 5.*upgrade"):
        function(cls, version + 1, *fields)


@pytest.mark.parametrize("thing", [Annotated("x"), np.ones(3), "model.npz", None])
def test_other_objects_are_refused(thing, tmp_path):
    with pytest.raises(TypeError, match="Use pickle"):
        hs.save(thing, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_attributes_outside_the_format_draw_a_warning():
    sgd = hs.SphereSGD(2)
    sgd.note = "x"
    with pytest.warns(UserWarning, match="leaves out the attributes note"):
        through_file(sgd)


def test_the_file_is_a_plain_npz_and_the_same_each_time(tmp_path):
    sgd = hs.SphereSGD(3, sigma=[0.1, 0.2])
    for name in "ab":
        hs.save(sgd, str(tmp_path / name))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    with np.load(tmp_path / "a", allow_pickle=False) as archive:
        assert dict(archive)["sigma"].tolist() == [0.1, 0.2]


def test_saving_follows_links_and_keeps_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    hs.save(hs.SphereSGD(4), link)
    assert link.is_symlink()
    assert hs.load(target).n_features == 4
    assert target.stat().st_mode & 0o777 == 0o600


def test_bad_destinations(tmp_path):
    sgd = hs.SphereSGD(2)
    os.mkfifo(tmp_path / "pipe")
    for path, error, message in [
        (tmp_path, IsADirectoryError, "is a directory"),
        (tmp_path / "no" / "model", FileNotFoundError, "no directory"),
        (tmp_path / "pipe", ValueError, "not a regular file"),
        (3, TypeError, "path must be"),
        (io.StringIO(), TypeError, "binary file"),
    ]:
        with pytest.raises(error, match=message):
            hs.save(sgd, path)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_earlier_file(error, tmp_path, monkeypatch):
    path = tmp_path / "model"
    hs.save(hs.SphereSGD(2), path)

    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(archive.npy, "write_array", fail)
    with pytest.raises(error):
        hs.save(hs.SphereSGD(3), path)
    assert hs.load(path).n_features == 2
    assert list(tmp_path.iterdir()) == [path]


def test_a_killed_save_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "model"
    hs.save(hs.SphereSGD(2), path)
    # The system kills the child at the write that takes the file past 100 kB.
    outcome = python(
        """
import resource, signal, sys, halfspaces as hs
save = hs.save
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
save(hs.SphereSGD(50_000), sys.argv[1])
""",
        path,
    )
    assert outcome.returncode == -signal.SIGXFSZ, outcome.stderr
    assert max(file.stat().st_size for file in tmp_path.iterdir()) == 100_000
    assert hs.load(path).n_features == 2
