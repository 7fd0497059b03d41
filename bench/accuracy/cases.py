"""What every yardstick is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

UNKNOWN = -1
CLEAN = "clean"

Data = tuple[Any, Any]


class MissingDataError(Exception):
    """Says which package to install."""


@dataclass(frozen=True)
class Split:
    """Classes are numbered from 0. `y` is what a method is given; the other labels are trusted."""

    X: Any
    y: Any
    y_true: Any  # UNKNOWN where nobody checked the row.
    X_test: Any
    y_test: Any


@dataclass(frozen=True)
class Case:
    """One split of one task under one kind of noise. Nothing is read until `load` is called."""

    task: str
    condition: str
    seed: int
    load: Callable[[], Split]
    refit: bool = False  # Whether to fit again without one row, to see how steady a method is.

    @property
    def key(self) -> tuple[str, str, int]:
        return self.task, self.condition, self.seed
