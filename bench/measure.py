"""Measures time and memory."""

import ctypes
import gc
import mmap
import threading
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

_STATM = Path("/proc/self/statm")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def exponent(sizes: ArrayLike, costs: ArrayLike) -> float:
    """The p of the least-squares fit of cost = c * size^p, in logarithms."""
    return float(np.polyfit(np.log(sizes), np.log(costs), 1)[0])


def peak_heap(work: Callable[[], object]) -> int:
    """The most bytes that `work` holds at once, beyond what was held before it.

    tracemalloc sees every NumPy array, however brief, but nothing that C++ allocates; on Linux,
    sampling the anonymous resident memory sees that too. The larger of the two counts. Neither
    counts the pages of a mapped file, which the system drops at will.
    """
    gc.collect()
    if _STATM.exists() and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # or `work` could reuse freed pages unseen
    samples = [_anonymous_bytes()]
    done = threading.Event()

    def watch() -> None:
        highest = 0
        while not done.wait(0.001):
            highest = max(highest, _anonymous_bytes())
        samples.append(highest)

    watcher = threading.Thread(target=watch)
    watcher.start()
    tracemalloc.start()
    try:
        work()
        traced = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        done.set()
        watcher.join()
    return max(traced, max(samples) - samples[0])


def _anonymous_bytes() -> int:
    if not _STATM.exists():
        return 0
    _, resident, shared, *_ = map(int, _STATM.read_text().split())
    return (resident - shared) * mmap.PAGESIZE
