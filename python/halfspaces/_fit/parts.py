"""What the fit asks of its rows, wherever they live. Arrays are the case of a single part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
R = TypeVar("R")


class Parts(Protocol[T_co]):
    """Values that stay where they are, while jobs go to them. A job must be picklable."""

    def each(self, job: Callable[[T_co], R]) -> list[R]:
        """The job's result on every part."""

    def total(self, job: Callable[[T_co], R]) -> R:
        """The sum of those results."""

    def map(self, job: Callable[..., R], *beside: Sequence[Any]) -> "Parts[R]":
        """`job(part, *values)`, perhaps anew at every use; `beside` has a value for each part."""

    def kept(self) -> "Parts[T_co]":
        """The same values, computed once and held where they are."""


@dataclass(frozen=True)
class OnePart(Parts[T]):
    value: T

    def each(self, job: Callable[[T], R]) -> list[R]:
        return [job(self.value)]

    def total(self, job: Callable[[T], R]) -> R:
        return job(self.value)

    def map(self, job: Callable[..., R], *beside: Sequence[Any]) -> "OnePart[R]":
        return OnePart(job(self.value, *(values[0] for values in beside)))

    def kept(self) -> "OnePart[T]":
        return self
