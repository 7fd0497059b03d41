"""Rounds of work on every partition, with results that no scheduler or task order can change."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeVar
from uuid import uuid4

from dask.base import compute, persist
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


def combine(
    job: Callable[[Any], T], parts: Sequence[Delayed], merge: Callable[[T, T], T] = operator.add
) -> T:
    """The job's results merged over a fixed tree, so that they round the same way every time."""
    level = [task(job, part) for part in parts]
    while len(level) > 1:
        groups = (level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN))
        level = [task(partial(_merge_all, merge), *group) for group in groups]
    result: T = compute(level[0])[0]
    return result


def keep(parts: Sequence[Delayed]) -> list[Delayed]:
    """The parts, held where they are computed. Dask computes them again if that worker dies."""
    return list(persist(*parts))


def _merge_all(merge: Callable[[T, T], T], *results: T) -> T:
    return reduce(merge, results)
