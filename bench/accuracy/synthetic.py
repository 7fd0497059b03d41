"""Real rows whose training labels are flipped by the adversaries of `flip_labels`."""

import gzip
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split

from bench.accuracy.cases import CLEAN, Case, Data, MissingDataError, Split
from bench.accuracy.ordinary import two_class_table
from halfspaces.noise import flip_labels

FASHION = Path("/usr/share/datasets/fashion-mnist")
FORTUNES = Path("/usr/share/games/fortunes")
SPLITS = 3


def digits_halves() -> Data:
    X, y = datasets.load_digits(return_X_y=True)
    return X, y >= 5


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


_TABLES = "page_blocks0 segment0 satimage vehicle2 australian yeast3 pima ada"
_TASKS: dict[str, dict[str, Callable[[], Data]]] = {
    "two classes": {
        "breast_cancer": partial(datasets.load_breast_cancer, return_X_y=True),
        "digits 0-4/5-9": digits_halves,
        **{name: partial(two_class_table, name) for name in _TABLES.split()},
        "fashion 0/2": partial(fashion, (0, 2), 3000),
        "fashion 7/9": partial(fashion, (7, 9), 3000),
    },
    "ten classes": {
        "digits": partial(datasets.load_digits, return_X_y=True),
        "fashion": partial(fashion, tuple(range(10)), 4000),
    },
    "text": {
        "fortunes 2": partial(fortunes, "computers", "people"),
        "fortunes 4": partial(fortunes, "computers", "politics", "science", "songs-poems"),
        "fortunes 8": partial(
            fortunes,
            *["art", "definitions", "law", "linux", "men-women", "startrek", "work", "zippy"],
        ),
    },
}
_SLOW = {"fashion 0/2", "fashion 7/9", "fashion", "fortunes 8"}
_TWO_CLASS_NOISE = (
    *product(("random", "far", "leverage", "boundary"), (0.1, 0.2)),
    ("missed", 0.3),
)
_CLASS_NOISE = (("random", 0.2), ("confused", 0.2))


def cases() -> Iterator[Case]:
    for group, tasks in _TASKS.items():
        noises = [(CLEAN, 0), *(_TWO_CLASS_NOISE if group == "two classes" else _CLASS_NOISE)]
        for (task, read), seed, (kind, rate) in product(tasks.items(), range(SPLITS), noises):
            if (task, kind) == ("fortunes 2", "confused"):
                continue  # With two classes these are the random flips again.
            condition = f"{kind} {rate:.0%}" if rate else kind
            load = partial(split, read, kind, rate, seed)
            yield Case(group, task, condition, seed, load, seed == 0 and task not in _SLOW)
