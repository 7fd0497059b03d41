"""Checks `groups`."""

from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.targets import as_labels
from halfspaces._typing import Array


def as_groups(groups: ArrayLike | None, n_rows: int | None) -> Array | None:
    """A 64-bit number for each row's group, which is the same in every process and partition."""
    if groups is None:
        return None
    names = as_labels(groups, n_rows, "groups")
    if names.dtype.kind in "iubmM":
        return names.astype(np.int64).view(np.uint64)
    if names.dtype.kind == "f":
        return np.asarray(names.astype(np.float64) + 0.0).view(np.uint64)  # So -0.0 is 0.0.
    texts = list(map(str, names.tolist()))
    digests = {
        text: blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest()
        for text in set(texts)
    }
    return np.frombuffer(b"".join(map(digests.__getitem__, texts)), np.uint64)
