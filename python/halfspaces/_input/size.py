"""Stops, before it starts, a fit that is probably a mistake or that cannot finish."""

import numpy as np

from halfspaces._input.memory import usable_memory
from halfspaces._typing import Matrix
from halfspaces._warn import warn

# In a handful of rows, most labels are unique by chance.
_FEW_ROWS = 20
# For each class and column in use: a fit holds about 32 models in float32.
_BYTES_PER_WEIGHT = 128
_ALWAYS_FITS = 1 << 25  # Asking the system costs more than so small a fit.


def check_model_size(X: Matrix, n_classes: int) -> None:
    """Refuses a fit that needs more memory than the process may use."""
    (n_rows, width) = X.shape
    n_scores = 1 if n_classes == 2 else n_classes
    if _BYTES_PER_WEIGHT * n_scores * width <= _ALWAYS_FITS:
        return
    usable = usable_memory()
    used = width
    if _BYTES_PER_WEIGHT * n_scores * width > usable and not isinstance(X, np.ndarray):
        used = np.count_nonzero(np.bincount(X.indices[X.indptr[0] : X.indptr[-1]]))
    needed = n_scores * max(_BYTES_PER_WEIGHT * used, 8 * width)
    if needed > usable:
        raise ValueError(
            f"A fit of {n_classes:,} classes × {width:,} columns needs about "
            f"{needed / 1e9:,.1f} GB of memory, and this process may use {usable / 1e9:,.1f} GB "
            f"more. {_doubt_of_an_id(n_rows, n_classes) or 'Use fewer columns, or merge classes.'}"
        )


def warn_of_an_id(n_rows: int, n_classes: int) -> None:
    if doubt := _doubt_of_an_id(n_rows, n_classes):
        warn(f"{doubt} The fit's time grows with the classes.")


def _doubt_of_an_id(n_rows: int, n_classes: int) -> str:
    if n_rows <= _FEW_ROWS or n_classes <= n_rows / 2:
        return ""
    return (
        f"y has {n_classes:,} classes in {n_rows:,} rows, so most labels are unique. "
        "Is it an ID column, or a quantity to regress on?"
    )
