"""Saving and loading models."""

import json
import os
from contextlib import nullcontext
from importlib.metadata import version
from typing import IO, Any

import numpy as np

from halfspaces._input.checks import check_flag
from halfspaces._io import state
from halfspaces._io.archive import ArrayReader, replacing, sending, write_arrays
from halfspaces._io.schema import VERSION, is_model
from halfspaces._warn import warn

_File = str | os.PathLike[str] | IO[bytes]

_MANIFEST = "manifest"


def save(obj: object, path: _File, *, checkpoint: bool = False) -> None:
    """Write an estimator or a SphereSGD as an .npz file with no pickle inside.

    The file holds no training rows, except an SVM's support vectors. The loaded model predicts the
    same, and goes on learning, as a pickled one does. With `checkpoint=True` the file also holds
    the rows that a stream keeps, and learning resumes exactly as if it had never stopped.

    `path` is used as given, with no suffix added. The file there is replaced atomically: a save
    that fails or is killed leaves it whole, and a read-only one is refused. Any file object open
    for binary writing works too.
    """
    _check_file(path, "write")
    if not is_model(type(obj)):
        raise TypeError(
            f"hs.save takes a SphereSGD or an estimator of halfspaces; got {type(obj).__name__}. "
            "Use pickle for subclasses, pipelines and other objects."
        )
    try:
        node, arrays = state.encode(obj, checkpoint=check_flag("checkpoint", checkpoint))
        state.decode(node, arrays, VERSION)  # A model edited by hand should fail now.
    except (TypeError, ValueError) as error:
        raise type(error)(f"cannot save this {type(obj).__name__}: {error}") from None
    if left_out := state.attributes_outside_state(obj):
        message = f"hs.save leaves out the attributes {', '.join(left_out)}; pickle keeps them"
        warn(message)

    manifest = {
        "format": "halfspaces",
        "version": VERSION,
        "written_by": version("halfspaces"),
        "model": node,
    }
    text = np.array(json.dumps(manifest, allow_nan=False).encode("ascii"))
    with replacing(path) if isinstance(path, str | os.PathLike) else sending(path) as file:
        write_arrays(file, {_MANIFEST: text, **arrays})


def load(path: _File) -> Any:
    """Read what `save` wrote, from a path or a seekable binary file object.

    No code from the file is run. A truncated, foreign, inconsistent or newer file raises
    ValueError.
    """
    _check_file(path, "read")
    named = isinstance(path, str | os.PathLike)
    with open(path, "rb") if isinstance(path, str | os.PathLike) else nullcontext(path) as file:
        try:
            return _read(ArrayReader(file))
        except ValueError as error:
            reason = str(error)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # zipfile, NumPy and json have many ways to report bad input.
            reason = f"it is damaged ({type(error).__name__}: {error})"
    raise ValueError(f"cannot load {path if named else 'the file'}: {reason}")


def _read(reader: ArrayReader) -> Any:
    text = reader.read(_MANIFEST).item() if _MANIFEST in reader.names else None
    match json.loads(text) if isinstance(text, bytes) else None:
        case {"format": "halfspaces", "version": number, **rest}:
            state.check_version(number)
        case _:
            raise ValueError("it has no halfspaces manifest, so hs.save did not write it")
    arrays = {name: reader.read(name) for name in reader.names if name != _MANIFEST}
    return state.decode(rest["model"], arrays, number)


def _check_file(path: object, method: str) -> None:
    is_binary_file = hasattr(path, method) and not hasattr(path, "encoding")
    if not (isinstance(path, str | os.PathLike) or is_binary_file):
        raise TypeError(f"path must be a path or a binary file object; got {type(path).__name__}")
