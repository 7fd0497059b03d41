"""Reads `class_shares`."""

from typing import Any

import numpy as np

from halfspaces._input.checks import check_real
from halfspaces._input.labels import matcher
from halfspaces._input.recoded import check_keys_not_recoded
from halfspaces._input.targets import listed
from halfspaces._typing import Array


def read_shares(given: Any, classes: Array, y: Any = None) -> Array | None:
    """One share for each class, summing to 1, from a mapping or a pandas Series.

    Pass y itself, as it came, wherever a wrapper could have recoded it.
    """
    if given is None:
        return None
    if not hasattr(given, "items"):
        raise ValueError(
            f"class_shares must be a dict from each class to its share; got {type(given).__name__}"
        )
    check_keys_not_recoded("class_shares", y, [key for key, _ in given.items()])
    shares = np.full(len(classes), np.nan)
    match = matcher(classes)
    for key, value in given.items():
        if (code := match(key)) < 0:
            raise ValueError(f"class_shares names {key!r}, but the classes are {listed(classes)}")
        if not np.isnan(shares[code]):
            raise ValueError(f"class_shares names the class {key!r} twice")
        shares[code] = check_real(f"class_shares[{key!r}]", value, bounds="[)")
    if np.isnan(shares).any():
        raise ValueError(f"class_shares has no share for {listed(classes[np.isnan(shares)])}")
    if np.count_nonzero(shares) < 2:
        raise ValueError("class_shares must give at least two classes a positive share")
    shares /= shares.max()
    return np.asarray(shares / shares.sum())
