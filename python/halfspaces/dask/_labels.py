"""Reads the labels, weights and groups of every partition, and counts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.base import persist
from dask.delayed import Delayed

from halfspaces._input.groups import as_groups
from halfspaces._input.targets import (
    as_labels,
    as_weights,
    check_two_or_more,
    class_totals,
    encode,
    find_classes,
)
from halfspaces._typing import Array
from halfspaces.dask._partitions import Partitions, located
from halfspaces.dask._rounds import gather, task


class Encoded(NamedTuple):
    """What a worker keeps for each row of a partition."""

    codes: Array
    weights: Array | None
    groups: Array | None


@dataclass(frozen=True)
class Labels:
    classes: Array
    parts: list[Delayed]  # Of `Encoded`.
    heaviest: float  # The largest weight.
    # Both are (partitions, classes).
    counts: Array  # Of the rows of positive weight.
    totals: Array  # Of the weights, divided by the largest.

    @classmethod
    def read(cls, X: Partitions, y: Any, sample_weight: Any, groups: Any) -> "Labels":
        raw = checked_targets(X, y, sample_weight)
        names = [None] * len(raw) if groups is None else X.beside("groups", groups)
        found, largest = zip(*gather(_summary, raw), strict=True)
        # Joined as they are, numbers beside text would silently turn into text.
        alike = len({part.dtype.kind in "OUST" for part in found}) == 1
        classes = find_classes(np.concatenate(found, dtype=None if alike else object))
        check_two_or_more(classes)
        as_weights(np.array(largest), len(largest))  # Raises if all weights are 0.
        columns = zip(X.places, raw, names, strict=True)
        # They stay where they are computed. Dask computes them again if that worker dies.
        parts = persist(*(task(partial(_encoded, classes, at), *pair) for at, *pair in columns))
        tallies = np.array(gather(partial(_tally, len(classes), max(largest)), parts))
        return cls(classes, list(parts), max(largest), tallies[:, 0], tallies[:, 1])


def checked_targets(X: Partitions, y: Any, sample_weight: Any) -> list[Delayed]:
    """For each part of X, the pair of its labels and its weights."""
    if X.n_rows == 0:
        raise ValueError("X has no rows (0 samples); give at least one")
    if y is None:
        as_labels(y, X.n_rows)  # Raises the usual error.
    if sample_weight is None or np.isscalar(sample_weight):
        as_weights(sample_weight, 1)  # Checks a single number here, and not in every partition.
        weights: Sequence[Any] = [sample_weight] * len(X.parts)
    else:
        weights = X.beside("sample_weight", sample_weight)
    return [
        task(partial(_checked, place), *pair)
        for place, *pair in zip(X.places, X.beside("y", y), weights, strict=True)
    ]


def _checked(place: str, y: Any, weights: Any) -> tuple[Array, Array | None]:
    with located(place):
        labels = as_labels(y, None)
        return labels, as_weights(weights, len(labels), allow_zero=True)


def _summary(part: tuple[Array, Array | None]) -> tuple[Array, float]:
    labels, weights = part
    return find_classes(labels), 1.0 if weights is None else float(weights.max())


def _encoded(classes: Array, place: str, part: tuple[Array, Array | None], groups: Any) -> Encoded:
    with located(place):
        return Encoded(encode(part[0], classes), part[1], as_groups(groups, None))


def _tally(n_classes: int, heaviest: float, part: Encoded) -> list[Array]:
    weights = np.ones(len(part.codes)) if part.weights is None else part.weights
    # The floor keeps a class of very light rows present.
    ratios = np.maximum(weights / heaviest, 1e-300) * (weights > 0)
    return [class_totals(part.codes, n_classes, each) for each in (weights > 0, ratios)]
