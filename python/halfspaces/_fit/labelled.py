"""The caller's rows with all that is known of each."""

from dataclasses import dataclass

import numpy as np

from halfspaces._typing import Array, Matrix

_DTYPES = {"codes": np.int32, "weights": np.float64, "groups": np.uint64, "soft": np.float32}


@dataclass(frozen=True)
class Labelled:
    """Every array has an entry for each row of X, and is held in the form that the core reads."""

    X: Matrix
    codes: Array
    n_classes: int
    weights: Array | None = None  # None means 1.
    groups: Array | None = None  # Hashes; rows with the same one share a fold.
    soft: Array | None = None  # (rows, classes): targets that stand in for the codes.

    def __post_init__(self) -> None:
        for name, dtype in _DTYPES.items():
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.require(values, dtype, ["C", "A"]))
