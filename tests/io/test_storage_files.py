"""hs.save to every kind of file."""

import bz2
import gzip
import io
import lzma

import numpy as np
import pytest

import halfspaces as hs

X = np.random.default_rng(0).standard_normal((50, 3))
MODEL = hs.SphereSGD(3).update(X, np.sign(X[:, 0]))


@pytest.mark.parametrize("mode", ["wb", "ab", "xb"])
@pytest.mark.parametrize("opener", [open, gzip.open, bz2.open, lzma.open])
def test_any_binary_file_gets_the_same_bytes(opener, mode, tmp_path):
    hs.save(MODEL, tmp_path / "plain")
    with opener(tmp_path / "model", mode) as file:
        hs.save(MODEL, file)
    with opener(tmp_path / "model", "rb") as file:
        assert file.read() == (tmp_path / "plain").read_bytes()
        np.testing.assert_array_equal(hs.load(file).weights, MODEL.weights)


def test_appending_keeps_what_was_there_and_the_last_model_is_loaded(tmp_path):
    path = tmp_path / "model"
    hs.save(hs.SphereSGD(7), path)
    before = path.read_bytes()
    with path.open("ab") as file:
        hs.save(MODEL, file)
    assert path.read_bytes().startswith(before)
    np.testing.assert_array_equal(hs.load(path).weights, MODEL.weights)


def test_a_file_that_takes_a_little_at_a_time_gets_everything():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:100])

    hs.save(MODEL, file := Slow())
    np.testing.assert_array_equal(hs.load(file).weights, MODEL.weights)


def test_the_path_of_a_compressed_model_gets_advice(tmp_path):
    with gzip.open(tmp_path / "model.gz", "wb") as file:
        hs.save(MODEL, file)
    with pytest.raises(ValueError, match=r"gzip\.open"):
        hs.load(tmp_path / "model.gz")


@pytest.mark.parametrize("name", ["model", "link"])
def test_a_read_only_file_is_left_alone(name, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"precious")
    path.chmod(0o444)
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(PermissionError, match="read-only"):
        hs.save(MODEL, tmp_path / name)
    assert path.read_bytes() == b"precious"
    assert len(list(tmp_path.iterdir())) == 2
