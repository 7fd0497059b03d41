"""Checks `groups`."""

from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.targets import as_labels
from halfspaces._typing import Array


def as_groups(groups: ArrayLike | None, n_rows: int | None) -> Array | None:
    """A 64-bit hash of each row's group, which is the same in every process and partition."""
    if groups is None:
        return None
    names = as_labels(groups, n_rows, "groups")
    if names.dtype.kind in "iubmM":
        bits = names.astype(np.int64).view(np.uint64)
    elif names.dtype.kind == "f":
        bits = (names.astype(np.float64) + 0.0).view(np.uint64)
    else:
        texts = list(map(str, names.tolist()))
        digests = {
            text: blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest()
            for text in set(texts)
        }
        bits = np.frombuffer(b"".join(map(digests.__getitem__, texts)), np.uint64)
    # SplitMix64's finaliser, so that every bit depends on the whole number.
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    hashes: Array = bits ^ (bits >> np.uint64(31))
    return hashes
