"""What the recipe asks of its training rows, wherever they live."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from halfspaces._legacy.frame import Frame
from halfspaces._typing import Array


@dataclass(frozen=True)
class Models:
    """K linear models in a frame's coordinates. Two classes share one head; more have one each."""

    weights: Array  # (K, heads, d)
    bias: Array  # (K, heads)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, lanes: slice | Array | list[int]) -> "Models":
        return Models(self.weights[lanes], self.bias[lanes])

    def mix(self, shares: Array) -> "Models":
        """The single model sum(shares[k] * model k)."""
        return Models(np.tensordot(shares, self.weights, 1)[None], (shares @ self.bias)[None])

    def shifted(self, offset: Array) -> "Models":
        return Models(self.weights, self.bias + offset)

    @staticmethod
    def join(parts: list["Models"]) -> "Models":
        return Models(
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.bias for part in parts]),
        )


@dataclass(frozen=True)
class Stage:
    """K runs of SphereSGD over the same shuffled rows. Each gives the mean of its second half."""

    start: Models  # One model for all lanes, or one each.
    losses: tuple[str, ...]
    sigma: Array
    step: Array
    n_rows: int  # How many rows to visit, with repeats if there are fewer.
    class_factors: Array  # Multiply the row weights.
    fit_intercept: bool


@dataclass(frozen=True)
class Census:
    n_rows: int
    class_shares: Array  # Of the total weight.
    class_means: Array  # (classes, d), in the frame's coordinates; zero for an absent class.


# Maps a block's scores (K, heads, rows), class numbers and row weights to sums over its rows.
Statistic = Callable[[Array, Array, Array], Array]


class TrainingRows(Protocol):
    """Labelled rows with weights of mean 1. Every class of the whole set has positive weight."""

    @property
    def frame(self) -> Frame: ...

    def census(self) -> Census: ...

    def descend(self, stage: Stage, tick: Callable[[int], object]) -> Models:
        """`tick` hears of progress; its arguments add up to about `stage.n_rows`."""

    def total(self, models: Models, statistic: Statistic, enough: int) -> Array:
        """The statistic summed over all rows, or over a fair sample of about `enough` or more."""

    def split(self, fold: int, n_folds: int) -> tuple[Self, Self]:
        """The rows outside and inside a fold, in the same frame."""
