"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def shares_done(shown: bool, title: str = "") -> Iterator[Callable[[float], object] | None]:
    """Yields `report(share)`, which moves a bar to that share of the work; None unless `shown`."""
    if not shown:
        # Even a disabled tqdm starts a thread and fixes multiprocessing's start method.
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(total=1.0, desc=title, bar_format="{l_bar}{bar}| {elapsed}") as bar:
        yield lambda share: bar.update(share - bar.n)
