"""Reads what `true_score` is given about each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halfspaces._input.align import check_same_index, index_of
from halfspaces._input.labels import MISSING
from halfspaces._input.probabilities import classes_of_model, read_probabilities
from halfspaces._input.targets import as_labels, as_weights, encode, find_classes, listed
from halfspaces._input.verified import read_verified
from halfspaces._typing import Array
from halfspaces.metrics._formulas import LOSSES


@dataclass(frozen=True)
class ScoredRows:
    classes: Array
    # Positions in `classes`.
    given: Array
    predicted: Array
    truth: Array  # MISSING where nobody checked.
    probabilities: Array | None  # (n, K), for a loss.
    confidence: Array | None  # Greater where the model is surer, if that is known.
    weights: Array  # At most 1.
    index: Any  # The pandas index, or None.


def read_rows(
    y: Any, y_pred: Any, verified: Any, metric: str, sample_weight: Any, known: Array | None = None
) -> ScoredRows:
    """`known` has the classes of the model, if that is at hand."""
    labels = as_labels(y, None)
    n_rows = len(labels)
    index = index_of(y, y_pred)
    for name, column in ("y_pred", y_pred), ("sample_weight", sample_weight):
        check_same_index(name, column, index, "y")
    classes = find_classes(labels)
    probabilities = confidence = None
    if metric in LOSSES:
        if known is None:
            known = classes_of_model(y_pred, classes, encode(labels, classes), "y_pred", None)
        classes = _joined(classes, known)
        probabilities = read_probabilities(y_pred, n_rows, classes, "y_pred")
        predicted = probabilities.argmax(axis=1)
        confidence = probabilities.max(axis=1)
    else:
        predictions = as_labels(y_pred, None, "y_pred")
        if len(predictions) != n_rows:
            raise ValueError(f"y has {n_rows} rows, but y_pred has {len(predictions)}")
        classes = _joined(classes, find_classes(predictions, "y_pred"))
        classes = classes if known is None else _joined(classes, known)
        predicted = encode(predictions, classes).astype(np.intp)
    # A search may itself be inside a wrapper that recodes y.
    checks = read_verified(verified, index, n_rows, classes, y)
    truth = np.full(n_rows, MISSING)
    truth[checks.rows] = checks.codes
    weights = as_weights(sample_weight, n_rows)
    weights = np.ones(n_rows) if weights is None else weights / weights.max()
    given = encode(labels, classes).astype(np.intp)
    return ScoredRows(classes, given, predicted, truth, probabilities, confidence, weights, index)


def _joined(of_y: Array, of_model: Array) -> Array:
    if (of_y.dtype.kind in "biuf") != (of_model.dtype.kind in "biuf"):
        raise ValueError(f"y has the classes {listed(of_y)}, but y_pred {listed(of_model)}")
    return np.unique(np.concatenate([of_y, of_model]))
