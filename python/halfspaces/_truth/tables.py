"""Arithmetic on tables with a row for each row of X and a column for each class.

They are stored by column, since NumPy is several times slower at summing many short rows. Long
tables are worked through in blocks, which do not depend on the number of threads.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from halfspaces import _core
from halfspaces._typing import Array

Rows = Array | slice
T = TypeVar("T")

BLOCK_VALUES = 1 << 20  # The most values in a block, which bounds the memory of a pass.
_BLOCK_ROWS = 1 << 15  # The most rows in a block, so that a narrow one stays in the cache.
_KEYS_PER_PAIR = 4  # Up to this, a table of all possible pairs is no larger than a sort would be.


def blocks(n_rows: int, width: int) -> list[slice]:
    step = min(max(1, BLOCK_VALUES // width), _BLOCK_ROWS)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def map_blocks(work: Callable[[slice], T], parts: list[slice], threads: int) -> list[T]:
    """The result of `work` for each block, in order."""
    if threads == 1 or len(parts) < 2:
        return [work(part) for part in parts]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))


def by_blocks(compute: Callable[[slice], Array], parts: list[slice], threads: int = 1) -> Array:
    """The results of `compute` for the blocks, one below another."""
    first = compute(parts[0])
    whole = np.empty((parts[-1].stop, *first.shape[1:]), first.dtype, order="F")
    whole[parts[0]] = first

    def fill(part: slice) -> None:
        whole[part] = compute(part)

    map_blocks(fill, parts[1:], threads)
    return whole


def take_rows(table: Array, rows: Rows) -> Array:
    """`table[rows]`, stored by column."""
    return table[rows] if isinstance(rows, slice) else table.T.take(rows, axis=1).T


def entries_at(table: Array, columns: Array) -> Array:
    """Each row's entry in the column that is given for it."""
    return _core.entries_at(table, columns)


def one_hot(codes: Array, n_classes: int) -> Array:
    return np.asarray(np.arange(n_classes, dtype=codes.dtype)[:, None] == codes).T


def likeliest(table: Array) -> Array:
    """`table.argmax(axis=1)`, which is slow on a table that is stored by column."""
    n_rows, n_classes = table.shape
    if n_rows > _BLOCK_ROWS:
        return by_blocks(lambda part: likeliest(table[part]), blocks(n_rows, n_classes))
    countdown = np.arange(n_classes, 0, -1, dtype=np.min_scalar_type(n_classes))
    is_largest = ~(table < table.max(axis=1, keepdims=True))  # With NaN, == would match none.
    return np.asarray(n_classes - (is_largest * countdown).max(axis=1), np.intp)


def numbered_pairs(first: Array, second: Array) -> Array:
    """Numbers the distinct pairs in order, from 0."""
    keys = first * (second.max(initial=0) + 1) + second
    if keys.max(initial=0) > _KEYS_PER_PAIR * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    is_used = np.zeros(keys.max(initial=0) + 1, bool)
    is_used[keys] = True
    used = np.flatnonzero(is_used)
    numbers = np.empty(len(is_used), np.intp)
    numbers[used] = np.arange(len(used))
    return np.asarray(numbers.take(keys))


def normalised(table: Array) -> Array:
    shares: Array = table / table.sum(axis=-1, keepdims=True)
    return shares


def softmax_rows(
    logits: Array, power: float = 1, likelihoods: Array | None = None, labels: Array | None = None
) -> Array:
    """Float64 chances, in proportion to exp(power * logits[r, k]) * likelihoods[k, labels[r]]."""
    is_by_column = logits.strides[0] == logits.itemsize
    table = logits if is_by_column else np.asfortranarray(logits)
    return _core.class_chances(table, power, likelihoods, labels)


def counts_by_label(truth: Array, codes: Array, weights: Array) -> Array:
    """(labels, true classes): the expected weight, from (n, K) chances of the true classes."""
    return _core.sums_by_label(truth, codes, weights)


def counted_noise(truth: Array, codes: Array, weights: Array) -> Array:
    """The noise matrix of those counts. A class with no weight keeps its label."""
    return normalised(counts_by_label(truth, codes, weights).T + 1e-9 * np.eye(truth.shape[1]))
