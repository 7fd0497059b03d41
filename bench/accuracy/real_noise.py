"""Tasks whose labels came from crowds, rules or a language model, with trusted labels beside them.

A task is an .npz file of `X_train`, `y_train`, `y_true` (-1 where unknown), `X_test` and `y_test`.
A sparse matrix is stored as its CSR parts, such as `X_train_data`, `_indices`, `_indptr`, `_shape`.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from bench.accuracy.cases import Case, MissingDataError, Split

SEEDS = 3


def tasks(folder: Path) -> dict[str, Path]:
    """The files of the folder, by the name of their task."""
    files = {path.stem: path for path in sorted(folder.glob("*.npz"))}
    if not files:
        raise MissingDataError(f"{folder} holds no .npz file")
    return files


def load(path: Path) -> Split:
    with np.load(path) as file:
        y, y_true, y_test = (file[name].astype(int) for name in ("y_train", "y_true", "y_test"))
        return Split(matrix(file, "X_train"), y, y_true, matrix(file, "X_test"), y_test)


def cases(folder: Path) -> Iterator[Case]:
    for name, path in tasks(folder).items():
        read = partial(load, path)
        yield from (Case(name, "as given", seed, read) for seed in range(SEEDS))


def matrix(file: Any, name: str) -> Any:
    if name in file:
        return file[name].astype(np.float32)
    data, indices, indptr, shape = (
        file[f"{name}_{part}"] for part in ("data", "indices", "indptr", "shape")
    )
    return sp.csr_matrix((data.astype(np.float32), indices, indptr), shape=tuple(shape))
