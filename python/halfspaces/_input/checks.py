"""Checks of scalar arguments. Each returns the plain Python value, or raises naming the range."""

import importlib
import math
import numbers
import secrets
from collections.abc import Collection
from typing import Any

import joblib
import numpy as np
from numpy.typing import DTypeLike

_MOST_THREADS = 256


def check_real(
    name: str, value: object, low: float = 0.0, high: float = math.inf, *, bounds: str = "()"
) -> float:
    """A number in an interval, by default (0, inf); `bounds` is "()", "[)", "(]" or "[]"."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number; got {value!r}")
    number = float(value)
    above = number >= low if bounds[0] == "[" else number > low
    below = number <= high if bounds[1] == "]" else number < high
    if not (above and below):
        interval = f"in {bounds[0]}{low:g}, {high:g}{bounds[1]}"
        wanted = "positive and finite" if interval == "in (0, inf)" else interval
        raise ValueError(f"{name} must be {wanted}; got {number!r}")
    return number


def check_int(name: str, value: object, low: int = 1, high: int = 2**62) -> int:
    """An integer in [low, high]. A whole float such as 1e6 counts as one."""
    whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole:
        raise TypeError(f"{name} must be an integer; got {value!r}")
    number: int = int(value)  # type: ignore[call-overload]
    if number < low:
        raise ValueError(f"{name} must be at least {low}; got {number}")
    if number > high:
        raise ValueError(f"{name} must be at most {high}; got {number}")
    return number


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def check_precision(name: str, value: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(value)
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"{name} must be float32 or float64; got {dtype}")
    return dtype


def thread_count(n_jobs: int | None) -> int:
    """scikit-learn's convention: -1 is every CPU within any quota, and -2 all but one.

    None is the `n_jobs` of an enclosing `joblib.parallel_config`, and otherwise 1.
    """
    if n_jobs is None:
        _, n_jobs = joblib.parallel.get_active_backend()
    if n_jobs is None:
        return 1
    count = check_int("n_jobs", n_jobs, -(2**31))
    if count == 0:
        raise ValueError("n_jobs must not be 0; use None or 1 for one thread, -1 for every CPU")
    if count > 0:
        return min(count, _MOST_THREADS)
    return max(1, int(joblib.cpu_count()) + 1 + count)


def check_seed(seed: int | None, name: str = "seed") -> int:
    """A 64-bit seed; None takes a fresh one."""
    return secrets.randbits(64) if seed is None else check_int(name, seed, 0, 2**64 - 1)


def as_generator(
    state: int | np.random.RandomState | np.random.Generator | None,
) -> np.random.Generator:
    """A generator of its own, seeded by scikit-learn's conventions for `random_state`."""
    if isinstance(state, np.random.Generator):
        return np.random.default_rng(state.integers(2**62))
    if state is None or isinstance(state, np.random.RandomState):
        return np.random.default_rng((state or np.random).randint(2**31, size=2))
    # The caller may have chosen which labels to flip by default_rng(state). With the same random
    # numbers the fit would hold out exactly those rows, so the spawn key gives it others.
    seed = check_seed(state, "random_state")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(2**31,)))


def import_extra(module: str, extra: str = "") -> Any:
    """An optional dependency, or an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = f'"halfspaces[{extra}]"' if extra else module
        raise ImportError(f"this needs {module}: pip install {package}") from error
