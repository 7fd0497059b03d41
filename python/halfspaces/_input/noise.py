"""Reads `noise_matrix`."""

from typing import Any

import numpy as np

from halfspaces import _core
from halfspaces._input.labels import matcher
from halfspaces._input.targets import listed
from halfspaces._typing import Array


def read_noise_matrix(given: Any, classes: Array) -> Array:
    """(K, K) in the order of the classes, with NaN for what is not known."""
    if isinstance(given, str):
        raise ValueError(f"noise_matrix must be None, 'estimate' or an array; got {given!r}")
    try:
        matrix: Array = np.ma.filled(np.ma.array(given, float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"noise_matrix must be a square array of numbers: {error}") from None
    n_classes = len(classes)
    if matrix.shape != (n_classes, n_classes):
        raise ValueError(
            f"noise_matrix must have shape {n_classes, n_classes}, with a row and a column for "
            f"each of the classes {listed(classes)}; got {matrix.shape}"
        )
    if hasattr(given, "iloc"):
        matrix = matrix[np.ix_(_order(given.index, classes), _order(given.columns, classes))]
    _core.check_noise_matrix(matrix, n_classes)
    return np.array(matrix, order="C")


def _order(names: Any, classes: Array) -> Array:
    """Where each class is along a frame's axis. Plain numbering stands for the sorted classes."""
    codes = [*map(matcher(classes), names)]
    in_order = list(range(len(classes)))
    if sorted(codes) == in_order:
        return np.argsort(codes)
    if list(names) == in_order:
        return np.arange(len(classes))
    raise ValueError(
        f"noise_matrix has the labels {listed(list(names))}; name each of the classes "
        f"{listed(classes)} once, or pass an array in that order"
    )
