"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(
    total: float, shown: bool, title: str | None = None
) -> Iterator[Callable[[int], object]]:
    """Yields `tick(n)`, which counts n more of `total` rows, on a bar if it is `shown`."""
    if not shown:
        # Even a disabled tqdm starts a thread and fixes multiprocessing's start method.
        yield lambda n: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=round(total), desc=title, unit="row", unit_scale=True) as bar:
        yield bar.update


@contextmanager
def shares_done(shown: bool) -> Iterator[Callable[[float], object] | None]:
    """Yields `report(share)`, which moves a bar to that share of the work; None unless `shown`."""
    if not shown:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(total=1.0, bar_format="{l_bar}{bar}| {elapsed}") as bar:
        yield lambda share: bar.update(share - bar.n)
