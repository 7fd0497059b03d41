"""Reads the labels and weights of every partition, and counts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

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
from halfspaces.dask._rounds import gather, keep, task


@dataclass(frozen=True)
class Labels:
    """The parts are pairs of class numbers and weights. The tallies are (partitions, classes)."""

    classes: Array
    parts: list[Delayed]
    counts: Array  # Of rows with positive weight.
    totals: Array  # Of the weights, which are scaled to at most 1.
    squares: Array

    @classmethod
    def read(cls, X: Partitions, y: Any, sample_weight: Any) -> "Labels":
        raw = checked_targets(X, y, sample_weight)
        found, heaviest = zip(*gather(_summary, raw), strict=True)
        # Joined as they are, numbers beside text would silently turn into text.
        alike = len({part.dtype.kind in "OUST" for part in found}) == 1
        classes = find_classes(np.concatenate(found, dtype=None if alike else object))
        check_two_or_more(classes)
        as_weights(np.array(heaviest), len(heaviest))
        parts = keep([task(partial(_encoded, classes, max(heaviest)), part) for part in raw])
        tallies = np.array(gather(partial(_tally, len(classes)), parts))
        return cls(classes, parts, tallies[:, 0].astype(np.int64), tallies[:, 1], tallies[:, 2])


def checked_targets(X: Partitions, y: Any, sample_weight: Any) -> list[Delayed]:
    """For each part of X, the pair of its labels and its weights."""
    if X.n_rows == 0:
        raise ValueError("X has no rows (0 samples); give at least one")
    if y is None:
        as_labels(y, X.n_rows)  # Raises the usual error.
    if sample_weight is None or np.isscalar(sample_weight):
        as_weights(sample_weight, 1)  # One number for all rows changes nothing.
        weights: Sequence[Delayed | None] = [None] * len(X.parts)
    else:
        weights = X.beside("sample_weight", sample_weight)
    return [
        task(partial(_checked, place), *pair)
        for place, *pair in zip(X.places, X.beside("y", y), weights, strict=True)
    ]


def _checked(place: str, y: Any, weights: Any) -> tuple[Array, Array]:
    with located(place):
        labels = as_labels(y, None)
        checked = as_weights(weights, len(labels), allow_zero=True)
    return labels, np.ones(len(labels), np.float32) if checked is None else checked


def _summary(part: tuple[Array, Array]) -> tuple[Array, float]:
    return find_classes(part[0]), float(part[1].max())


def _encoded(classes: Array, heaviest: float, part: tuple[Array, Array]) -> tuple[Array, Array]:
    weights = (part[1] / heaviest).astype(np.float32)
    weights[weights < 1e-12] = 0
    return encode(part[0], classes), weights


def _tally(n_classes: int, part: tuple[Array, Array]) -> list[Array]:
    codes, weights = part
    return [class_totals(codes, n_classes, w) for w in (weights > 0, weights, weights**2)]
