"""Rounds of work on every partition, with results that no scheduler or task order can change."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from uuid import uuid4

from dask.base import compute
from dask.delayed import Delayed, delayed
from dask.utils import funcname

T = TypeVar("T")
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


def identity(value: T) -> T:
    return value


def _add(*results: Any) -> Any:
    return sum(results[1:], results[0])
