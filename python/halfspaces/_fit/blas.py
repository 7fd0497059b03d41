"""Keeps the threads of BLAS and LAPACK from changing a model."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import scipy.linalg.cython_lapack  # noqa: F401  Only a library that is loaded can be limited.
from threadpoolctl import ThreadpoolController


@functools.cache
def _libraries() -> list[Any]:
    """Finding them takes longer than a small fit, so it is done once."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _Limit:
    """The number of threads belongs to the process, so the last fit to end puts it back."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: list[int] = []  # The threads that are inside a fit.
        self.before: dict[Any, int] = {}

    def hold(self) -> None:
        with self.lock:
            self.holders.append(threading.get_ident())
            for library in _libraries():
                if (threads := library.get_num_threads() or 1) > 1:
                    self.before.setdefault(library, threads)
                    library.set_num_threads(1)

    def release(self) -> None:
        with self.lock:
            if threading.get_ident() in self.holders:
                self.holders.remove(threading.get_ident())
            self._restore_if_free()

    def forget_other_threads(self) -> None:
        """A forked child has only the thread that forked."""
        self.lock = threading.Lock()
        self.holders = [holder for holder in self.holders if holder == threading.get_ident()]
        self._restore_if_free()

    def _restore_if_free(self) -> None:
        while self.before and not self.holders:
            library, threads = self.before.popitem()
            library.set_num_threads(threads)


_LIMIT = _Limit()
os.register_at_fork(after_in_child=_LIMIT.forget_other_threads)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS shares a sum out among its threads, so its rounding depends on how many there are.

    A fit can turn such a difference into another choice of candidates.
    """
    try:
        _LIMIT.hold()
        yield
    finally:
        _LIMIT.release()
