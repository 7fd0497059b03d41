"""Quantiles of columns from summaries that merge."""

from dataclasses import dataclass

import numpy as np

from halfspaces._typing import Array

_LEVELS = (np.arange(64) + 0.5) / 64


@dataclass(frozen=True)
class Quantiles:
    """Evenly spaced quantiles of each column, and how many values they stand for."""

    points: Array  # (levels, d)
    counts: Array  # (d,)

    @classmethod
    def of(cls, values: Array, counts: Array) -> "Quantiles":
        """Summarises the `counts` largest values of each column."""
        if len(values) == 0:
            return cls(np.zeros((len(_LEVELS), len(counts))), counts)
        places = len(values) - 1 - (_LEVELS[::-1, None] * counts).astype(np.int64)
        return cls(np.take_along_axis(np.sort(values, axis=0), places, 0), counts)

    def at(self, level: float) -> Array:
        point: Array = self.points[int(level * len(_LEVELS))]
        return point

    def __add__(self, other: "Quantiles") -> "Quantiles":
        points = np.vstack([self.points, other.points])
        order = points.argsort(axis=0, kind="stable")
        masses = np.where(order < len(_LEVELS), self.counts, other.counts).cumsum(axis=0)
        places = np.array([(masses < level * masses[-1]).sum(axis=0) for level in _LEVELS])
        merged = np.take_along_axis(points, np.take_along_axis(order, places, 0), 0)
        return Quantiles(merged, self.counts + other.counts)
