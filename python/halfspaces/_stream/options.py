"""The caller's choices for a stream."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from halfspaces._fit.settings import Settings
from halfspaces._typing import Array


@dataclass(frozen=True)
class Options:
    settings: Settings
    half_life: float  # In rows; infinite if old rows count as much as new ones.
    class_factors: Callable[[Array], Array]  # From the classes' total weights.

    def factors(self, totals: Array) -> Array:
        """The weight of each class's rows; 0 if it has none."""
        return self.class_factors(relative(totals))

    def decayed_count(self, n_rows: int) -> float:
        """How many rows the latest `n_rows` count as: the sum of 2^(-age / half_life)."""
        rate = math.log(2) / self.half_life
        return math.expm1(-rate * n_rows) / math.expm1(-rate) if rate else n_rows

    @property
    def noise_name(self) -> str:
        """It changes when `noise_matrix` does, and is empty for None."""
        stated = self.settings.noise_matrix
        if stated is None:
            return "estimate" if self.settings.estimate_noise else ""
        return hashlib.sha256(np.nan_to_num(stated, nan=-1).astype("<f8").tobytes()).hexdigest()


def relative(totals: Array) -> Array:
    """Only ratios of weights matter. The floor keeps those finite."""
    ratios: Array = np.maximum(totals / (totals.max() or 1), 1e-100 * (totals > 0))
    return ratios
