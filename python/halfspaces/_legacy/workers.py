"""Threads for the steps of a fit that release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

T = TypeVar("T")


class Workers:
    """Runs jobs and hands their results back in order. With one thread it starts none."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def run(self, jobs: Iterable[Callable[[], T]]) -> list[T]:
        return list(self.stream(jobs, ahead=self.threads))

    def stream(self, jobs: Iterable[Callable[[], T]], ahead: int = 2) -> Iterator[T]:
        """Works at most `ahead` jobs ahead of the result in the caller's hands."""
        if self._pool is None:
            yield from (job() for job in jobs)
            return
        running: deque[Future[T]] = deque()
        for job in jobs:
            running.append(self._pool.submit(job))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
