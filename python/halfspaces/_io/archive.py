"""Named arrays in an uncompressed .npz file: written atomically, read without trusting a size."""

import contextlib
import io
import math
import os
import secrets
import shutil
import sys
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from halfspaces._io.manifest import ARRAY_KINDS
from halfspaces._typing import Array


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` once the block has ended without an error."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a directory; give the name of a file")
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is not a regular file; open it and pass the file object")
    # Renaming over a file ignores its permissions, and `access` lets root write anything.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(f"{path} is read-only; make it writable, or save under another name")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no directory {target.parent}")
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            with contextlib.suppress(OSError):  # No earlier file, or a file system without modes.
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def sending(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """A buffer that is written to `file`, front to back, once the block has ended without an error.

    zipfile goes back to fill in headers, which a compressed or appending file cannot do.
    """
    buffer = io.BytesIO()
    yield buffer
    rest = buffer.getbuffer()
    while rest:  # An unbuffered file may take only a part.
        rest = rest[file.write(rest) or len(rest) :]


def write_arrays(file: IO[bytes], arrays: Mapping[str, Array]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # A ZipInfo has a fixed date, so equal models give equal files.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


class ArrayReader:
    """Members are stored uncompressed, so together they cannot be larger than the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._size = self._unclaimed = file.seek(0, os.SEEK_END)
        try:
            self._archive = zipfile.ZipFile(file)
        except zipfile.BadZipFile:
            file.seek(0)
            start = file.read(2)
            if start == b"PK":
                raise ValueError("it is truncated or damaged") from None
            if start == b"\x1f\x8b":
                raise ValueError("it is compressed; pass gzip.open(path)") from None
            raise ValueError("it is not an .npz file, so hs.save did not write it") from None
        self.names = [name.removesuffix(".npy") for name in self._archive.namelist()]

    def read(self, name: str) -> Array:
        info = self._archive.getinfo(f"{name}.npy")
        if info.compress_type != zipfile.ZIP_STORED or info.flag_bits & 1:
            raise ValueError(f"{name!r} is compressed or encrypted, which the format forbids")
        self._unclaimed -= max(info.file_size, info.compress_size)
        if self._unclaimed < 0 or not 0 <= info.header_offset < self._size:
            raise ValueError(f"{name!r} claims {info.file_size} bytes, more than the file holds")
        with self._archive.open(info) as member:
            # Reading to the end verifies the checksum before anything is parsed.
            while member.read(1 << 20):
                pass
            member.seek(0)
            if npy.read_magic(member) != (1, 0):
                raise ValueError(f"{name!r} is not in version 1.0 of the .npy format")
            shape, _, dtype = npy.read_array_header_1_0(member)
            if dtype.kind not in ARRAY_KINDS or dtype.itemsize == 0:
                raise ValueError(f"{name!r} has dtype {dtype}, which the format forbids")
            held = info.file_size - member.tell()
            if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != held:
                raise ValueError(f"{name!r} claims the shape {shape}, but holds {held} bytes")
            member.seek(0)
            array: Array = npy.read_array(member, allow_pickle=False)
        array = array.astype(dtype.newbyteorder("="), copy=False)
        if dtype.kind == "U" and (array.ravel().view(np.uint32) > sys.maxunicode).any():
            raise ValueError(f"{name!r} holds invalid text")
        return array
