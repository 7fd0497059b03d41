"""Checks `class_weight`."""

from collections.abc import Mapping

import numpy as np

from halfspaces._input.checks import check_real
from halfspaces._input.targets import listed
from halfspaces._typing import Array


def class_factors(class_weight: object, classes: Array, totals: Array) -> Array:
    """One factor per class, given each class's total sample weight; 0 for a class with none."""
    if class_weight is None:
        return np.where(totals > 0, 1.0, 0.0)
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors: Array = np.divide(
            totals.max(), totals, out=np.zeros(len(totals)), where=totals > 0
        )
        return factors
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}")
    labels = classes.tolist()
    # A class can be missing from one fold of a cross-validation, so extra keys are allowed as long
    # as they cannot be misspellings of a class that has no weight.
    known = set(labels)
    strangers = [key for key in class_weight if key not in known]
    if strangers and not all(label in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {listed(strangers)}, but the classes are {listed(classes)}"
        )
    given = [
        check_real(f"class_weight[{c!r}]", class_weight.get(c, 1), bounds="[)") for c in labels
    ]
    return np.where(totals > 0, given, 0.0)
