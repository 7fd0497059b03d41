"""Images and text, with many columns, whose training labels are flipped by `flip_labels`."""

import gzip
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split

from bench.accuracy.cases import CLEAN, Case, Data, MissingDataError, Split
from halfspaces.noise import flip_labels

FASHION = Path("/usr/share/datasets/fashion-mnist")
FORTUNES = Path("/usr/share/games/fortunes")
SPLITS = 3


@cache
def fashion(classes: tuple[int, ...], n_rows: int) -> Data:
    """The first rows of these classes in the training file."""
    if not FASHION.exists():
        raise MissingDataError("apt install dataset-fashion-mnist")

    def read(name: str, header: int) -> Any:
        return np.frombuffer(
            gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header
        )

    y = read("train-labels-idx1-ubyte.gz", 8)
    rows = np.flatnonzero(np.isin(y, classes))[:n_rows]
    X = read("train-images-idx3-ubyte.gz", 16).reshape(len(y), -1)
    return X[rows].astype(np.float32), y[rows].astype(int)


@cache
def fortunes(*categories: str) -> Data:
    if not (FORTUNES / categories[0]).exists():
        raise MissingDataError("apt install fortunes")
    files = [(FORTUNES / name).read_text(errors="replace") for name in categories]
    groups = [[text for text in file.split("\n%\n") if text.strip()] for file in files]
    labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return np.array([text for group in groups for text in group], dtype=object), labels


def split(read: Callable[[], Data], kind: str, rate: float, seed: int) -> Split:
    X, labels = read()
    codes = np.unique(labels, return_inverse=True)[1]
    X, X_test, y, y_test = train_test_split(
        X, codes, test_size=0.3, stratify=codes, random_state=seed
    )
    if X.dtype == object:
        tfidf = TfidfVectorizer()
        X, X_test = tfidf.fit_transform(X), tfidf.transform(X_test)
    return Split(X, flip_labels(X, y, kind, rate, seed) if rate else y, y, X_test, y_test)


_TASKS: dict[str, Callable[[], Data]] = {
    "fashion": partial(fashion, tuple(range(10)), 4000),
    "fortunes 4": partial(fortunes, "computers", "politics", "science", "songs-poems"),
    "fortunes 8": partial(
        fortunes,
        *["art", "definitions", "law", "linux", "men-women", "startrek", "work", "zippy"],
    ),
}
_RATES = {CLEAN: 0, "random": 0.2, "confused": 0.2}


def cases() -> Iterator[Case]:
    for (task, read), seed, (kind, rate) in product(_TASKS.items(), range(SPLITS), _RATES.items()):
        load = partial(split, read, kind, rate, seed)
        yield Case(task, f"{kind} {rate:.0%}" if rate else kind, seed, load)
