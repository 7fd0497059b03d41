"""All the rows of a fit, and the sample of them that stays at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from halfspaces._fit import order, tuning
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.parts import Parts
from halfspaces._typing import Array, Matrix


@dataclass(frozen=True)
class Rows:
    """Every class has positive weight. Weights have mean 1, in the sample as in the whole."""

    whole: Parts[Labelled]
    sample: Parts[Labelled]
    n_sampled: int
    counts: Array  # Of each class's rows.
    shares: Array  # Of each class in the weight.
    n_effective: float  # How many rows of equal weight they are worth.
    n_features: int
    values_per_row: float  # In a block.

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def n_classes(self) -> int:
        return len(self.counts)

    @property
    def is_sparse(self) -> bool:
        return self.values_per_row < self.n_features

    @property
    def rows_per_score(self) -> float:
        return self.n_effective / (self.n_classes - 1)


def values_per_row(n_features: int, entries_per_row: float) -> float:
    """How many values a row holds in a block."""
    entries = max(entries_per_row, 1)
    is_dense = n_features <= max(tuning.ALWAYS_DENSE, tuning.SPARSE_RATIO * entries)
    return n_features if is_dense else entries


def entries_of(X: Matrix) -> int:
    return int(X.size if isinstance(X, np.ndarray) else X.indptr[-1] - X.indptr[0])


def draw_sample(whole: Parts[Labelled], rng: np.random.Generator, *, local: bool = True) -> Rows:
    """Small data is its own sample. Otherwise each part gives its share, and more of a rare class.

    If `local`, the sample may be larger, since it costs no traffic, and it refers to the whole.
    Otherwise it is a copy, so that the whole need not stay in memory.
    """
    tallies, shapes = zip(*whole.each(_describe), strict=True)
    counts, totals, squares = np.sum(tallies, axis=0)
    n_rows, (stored, entries, _), d = counts.sum(), np.sum(shapes, axis=0), int(shapes[0][2])
    if totals.sum() != n_rows:
        whole = whole.map(partial(_scaled, np.full(len(counts), n_rows / totals.sum())))
    values = values_per_row(d, entries / stored)
    n_effective = float(totals.sum() ** 2 / squares.sum())
    shares = totals / totals.sum()
    rows = Rows(whole, whole, int(n_rows), counts, shares, n_effective, d, values)

    size = min(max(tuning.SAMPLE_VALUES / values, n_rows / 16, 256), tuning.SAMPLE_ROWS)
    if n_rows <= size or (local and n_rows * (values + 8) <= tuning.RESIDENT_VALUES):
        kept = whole.kept()
        return replace(rows, whole=kept, sample=kept)
    least = np.minimum(tuning.ROWS_PER_CLASS / counts, 1)
    seeds: Sequence[int] = rng.integers(2**62, size=len(tallies)).tolist()
    sample = whole.map(partial(_draw, size / n_rows, least), seeds)
    if not local:
        sample = sample.map(Labelled.compacted).kept()
    drawn, weights, _ = sample.total(Labelled.tally)
    sample = sample.map(partial(_scaled, shares * drawn.sum() / weights))
    return replace(rows, sample=sample, n_sampled=int(drawn.sum()))


def _describe(part: Labelled) -> tuple[Array, tuple[int, int, int]]:
    return part.tally(), (part.X.shape[0], entries_of(part.X), part.X.shape[1])


def _scaled(factors: Array, part: Labelled) -> Labelled:
    return part.reweighted(factors)


def _draw(share: float, least: Array, part: Labelled, seed: int) -> Labelled:
    """`share` of the rows, and of each class at least its share in `least`."""
    if part.n_rows == 0:
        return part
    rng = np.random.default_rng(seed)
    positions = order.spread_rows(part.n_rows, int(np.ceil(share * part.n_rows)), rng)
    codes = part.codes if part.rows is None else part.codes[part.rows]
    wanted = np.ceil(least * part.tally()[0] - 1e-9)
    short = np.bincount(codes[positions], minlength=part.n_classes) < wanted
    if short.any():
        members = rng.permutation(np.flatnonzero(short[codes]))
        members = members[np.argsort(codes[members], kind="stable")]
        ranks = np.arange(len(members)) - np.searchsorted(codes[members], codes[members])
        positions = np.union1d(positions, members[ranks < wanted[codes[members]]])
    return replace(part, rows=part.row_numbers(positions))
