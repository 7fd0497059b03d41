"""Rounds of work on every partition, with results that no scheduler or task order can change."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar
from uuid import uuid4

from dask.base import compute, persist
from dask.delayed import Delayed, delayed
from dask.utils import funcname

from halfspaces._fit.parts import Parts

T = TypeVar("T")
R = TypeVar("R")
_FAN_IN = 8


def task(job: Callable[..., Any], *inputs: Delayed | None) -> Delayed:
    """`job(*inputs)`, later. Constants go in a `partial`, where Dask leaves them as they are."""
    # Tasks that share a name form a group. A cluster takes a large group with few inputs for one
    # that loads data, and spreads it over the workers without regard to where those inputs are.
    key = (f"{funcname(job).strip('_')}-{uuid4().hex}", 0)
    result: Delayed = delayed(job, pure=False)(*inputs, dask_key_name=key)
    return result


def gather(job: Callable[[Any], T], parts: Sequence[Delayed]) -> list[T]:
    """The job's result on each part."""
    return list(compute(*(task(job, part) for part in parts)))


def combine(level: Sequence[Delayed]) -> Any:
    """Their sum, over a fixed tree so that it rounds the same way every time."""
    while len(level) > 1:
        groups = (level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN))
        level = [task(_add, *group) for group in groups]
    return compute(level[0])[0]


def keep(parts: Sequence[Delayed]) -> list[Delayed]:
    """The parts, held where they are computed. Dask computes them again if that worker dies."""
    return list(persist(*parts))


@dataclass(frozen=True)
class DelayedParts(Parts[T]):
    """Part i is `makers[i](*inputs[i])`, made anew in each task that uses it."""

    makers: Sequence[Callable[..., T]]
    inputs: Sequence[tuple[Delayed, ...]]

    def each(self, job: Callable[[T], R]) -> list[R]:
        return list(compute(*self.map(job)._tasks()))

    def total(self, job: Callable[[T], R]) -> R:
        result: R = combine(self.map(job)._tasks())
        return result

    def map(self, job: Callable[..., R], *beside: Sequence[Any]) -> "DelayedParts[R]":
        steps = zip(self.makers, *beside, strict=True)
        return DelayedParts([partial(_step, job, make, rest) for make, *rest in steps], self.inputs)

    def kept(self) -> "DelayedParts[T]":
        parts = keep(self._tasks())
        return DelayedParts([identity] * len(parts), [(part,) for part in parts])

    def _tasks(self) -> list[Delayed]:
        return [task(make, *given) for make, given in zip(self.makers, self.inputs, strict=True)]


def identity(value: T) -> T:
    return value


def _step(job: Callable[..., R], make: Callable[..., Any], values: list[Any], *inputs: Any) -> R:
    return job(make(*inputs), *values)


def _add(*results: Any) -> Any:
    return reduce(operator.add, results)
