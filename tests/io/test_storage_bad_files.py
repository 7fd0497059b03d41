"""hs.load refuses what hs.save did not write, with a ValueError and little memory."""

import io
import json
import pickle
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy

import halfspaces as hs
from reference import noisy_rows


def saved(model):
    file = io.BytesIO()
    hs.save(model, file, checkpoint=True)
    return file.getvalue()


def parts(data):
    arrays = dict(np.load(io.BytesIO(data)))
    return json.loads(arrays.pop("manifest").item()), arrays


def packed(manifest, arrays, save=np.savez):
    file = io.BytesIO()
    save(file, manifest=np.array(json.dumps(manifest).encode()), **arrays)
    return file.getvalue()


def edited(data, *, fields=(), arrays=(), **top):
    manifest, members = parts(data)
    manifest["model"]["fields"].update(fields)
    return packed(manifest | top, members | dict(arrays))


def refused(data, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"cannot load the file: .*{message}"):
            hs.load(io.BytesIO(data))
        assert tracemalloc.get_traced_memory()[1] < 3 << 20
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def good():
    sgd = hs.SphereSGD(3, sigma=[0.2, 0.4], batch_size=4, keep_every=5)
    data = saved(sgd.update(*noisy_rows(11, 3)))
    assert hs.load(io.BytesIO(edited(data))).n_seen == 11
    return data


def test_truncated_files(good):
    for length in [*range(2, len(good), 97), len(good) - 1]:
        refused(good[:length], "truncated")


def test_a_changed_byte_is_noticed_or_harmless(good):
    rng = np.random.default_rng(0)
    # The index at the end of the file has no checksum, so it gets half of the changes.
    index = good.index(b"PK\x01\x02")
    noticed = 0
    for place in [*rng.integers(index, size=200), *rng.integers(index, len(good), size=200)]:
        data = bytearray(good)
        data[place] ^= int(rng.integers(1, 256))
        try:
            loaded = hs.load(io.BytesIO(data))
        except ValueError:
            noticed += 1
        else:
            assert saved(loaded) == good
    assert noticed > 200


def test_foreign_files(good, tmp_path):
    for data in (b"", b"x,y\n1,2\n", pickle.dumps(hs.SphereSGD(2))):
        refused(data, "not an .npz file")
    file = io.BytesIO()
    np.savez(file, weights=np.ones(3))
    refused(file.getvalue(), "no halfspaces manifest")
    refused(edited(good, format="other"), "no halfspaces manifest")
    refused(packed([1], {}), "no halfspaces manifest")
    with pytest.raises(FileNotFoundError):
        hs.load(tmp_path / "absent")


def test_versions(good):
    refused(edited(good, version=5, model="anything"), "format 5.*upgrade halfspaces")
    for version in (0, "1", True, None):
        refused(edited(good, version=version), "format version")


def test_only_registered_classes_are_built(good):
    for name in ("Path", "collections.OrderedDict", "LinearClassifier"):
        refused(edited(good, model={"class": name, "fields": {}}), "names the class")
    refused(edited(good, model=[1]), "unknown form")


def test_pickled_arrays_are_not_read(good):
    refused(edited(good, arrays={"sigma": np.array([0.2, None])}), "dtype object")


@pytest.mark.parametrize(
    ("fields", "arrays", "message"),
    [
        ({"n_features": 10**11}, {}, "3 features, where other fields have 100000000000"),
        ({"n_classes": 10**9}, {}, "scores"),
        ({"n_features": "3"}, {}, "must be an integer"),
        ({"n_seen": 10**15}, {}, "kept weights"),
        ({"n_seen": 10**30}, {}, "n_seen"),
        ({"n_seen": -1}, {}, "n_seen"),
        ({"batch_size": 1}, {}, "pending"),
        ({"loss": "cubic"}, {}, "loss must be one of"),
        ({"dtype": {"dtype": "O"}}, {}, "unknown form"),
        ({"colour": 1}, {}, "unknown field 'colour'"),
        ({"lag": {"array": "total"}}, {}, "used twice"),
        ({}, {"spare": np.ones(1)}, "belongs to no field"),
        ({}, {"sigma": np.ones(3)}, "widths"),
        ({}, {"sigma": np.array([1.0, -1.0])}, "sigma must be positive"),
        ({}, {"sigma": np.array(["a", "b"])}, "dtype"),
        ({}, {"sigma": np.array([2**31], np.uint32).view("U1")}, "invalid text"),
        ({}, {"direction": np.zeros((2, 1, 3))}, "not a unit vector"),
        ({}, {"direction": np.ones(6)}, "shape"),
        ({}, {"total": np.full((2, 1, 3), np.nan)}, "NaN"),
    ],
)
def test_inconsistent_learners(good, fields, arrays, message):
    refused(edited(good, fields=fields, arrays=arrays), message)


def test_missing_parts(good):
    manifest, arrays = parts(good)
    del arrays["lag"]
    refused(packed(manifest, arrays), "'lag' is missing")
    del manifest["model"]["fields"]["lag"]
    refused(packed(manifest, arrays), "lacks lag")


def with_member(data, content):
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("extra.npy", content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("<f8", (10**12,)), ("<f8", (2**62, 4)), ("<f8", (-1, -1)), ("<U0", (10**15,))],
)
def test_an_array_header_cannot_claim_memory(good, dtype, shape):
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    refused(with_member(good, header.getvalue() + bytes(8)), "(claims the shape|dtype)")


def test_the_zip_index_cannot_claim_memory(good):
    data = bytearray(good)
    struct.pack_into("<II", data, data.index(b"PK\x01\x02") + 20, 2**31, 2**31)
    refused(data, "claims 2147483648 bytes")


def test_compression_is_refused(good):
    manifest, arrays = parts(good)
    refused(packed(manifest, arrays | {"lag": np.zeros(10**6)}, np.savez_compressed), "compressed")


def test_deep_nesting_is_refused():
    file = io.BytesIO()
    np.savez(file, manifest=np.array(b"[" * 100_000))
    refused(file.getvalue(), "damaged")


def test_big_endian_arrays_load(good):
    manifest, arrays = parts(good)
    swapped = {name: array.astype(">f8") for name, array in arrays.items()}
    assert saved(hs.load(io.BytesIO(packed(manifest, swapped)))) == good
