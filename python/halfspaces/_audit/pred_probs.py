"""Reads out-of-fold probabilities from another model."""

from typing import Any

import numpy as np

from halfspaces._input.targets import listed
from halfspaces._typing import Array

_ROUNDING = 0.02  # How far from 1 a row may sum, as one written with two decimals does.


def read_pred_probs(given: Any, n_rows: int, classes: Array) -> Array:
    """(n, K), in the order of `classes`. A frame whose columns are the classes is read by name."""
    if hasattr(given, "iloc") and given.ndim == 2 and set(given.columns) == set(classes.tolist()):
        given = given.iloc[:, np.argsort(given.columns.to_numpy())]
    try:
        table = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"pred_probs must hold numbers, in a dense array: {error}") from None
    if table.shape != (n_rows, len(classes)):
        raise ValueError(
            f"pred_probs must have shape {n_rows, len(classes)}, with a column for each of y's "
            f"classes, {listed(classes)}; got {table.shape}"
        )
    is_valid = (table >= 0).all(axis=1) & (np.abs(table.clip(0).sum(axis=1) - 1) <= _ROUNDING)
    if not is_valid.all():
        row = int(np.argmin(is_valid))
        raise ValueError(
            f"pred_probs has {listed(table[row])} at row {row}; "
            "a row must hold probabilities that sum to 1"
        )
    return table
