"""Which rows are held out from which models."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from halfspaces._fit import tuning
from halfspaces._fit.blocks import Block
from halfspaces._fit.models import NO_FOLD
from halfspaces._fit.sample import Rows
from halfspaces._typing import Array

_TABLE_SIZE = 1 << 20


class Notes(NamedTuple):
    """What is known of the sample's rows besides their features."""

    keys: Array
    codes: Array
    weights: Array
    groups: Array | None

    @classmethod
    def of(cls, block: Block) -> "Notes":
        weights = block.targets.weights / block.outlier_weights
        return cls(block.keys, block.targets.codes, weights, block.groups)


@dataclass(frozen=True)
class Folds:
    count: int  # 0 if rows cannot be held out, so that models are judged on their training rows.
    of_parts: list[Array]  # The fold of each row of the sample, or -1.
    held_share: float  # The most that a fold takes of any class.
    class_factors: Array  # Under these the held-out rows have the classes' true shares.
    stride: int  # One held-out row in this many is enough to judge by.
    n_effective: float  # How many independent rows of equal weight all rows are worth.
    # The hashes of the sample's held-out rows and of their groups, and the fold of each.
    hashes: Array
    of_hashes: Array
    complete: bool  # Whether every row is to be in a fold, also beyond the sample.

    @property
    def numbers(self) -> Array:
        """The fold that each copy of a candidate ignores."""
        return np.arange(self.count, dtype=np.int32) if self.count else NO_FOLD

    def summary(self) -> "Folds":
        """Without what is known of single rows, for sending to every part."""
        return replace(self, of_parts=[], hashes=self.hashes[:0], of_hashes=self.of_hashes[:0])

    def table(self) -> Array:
        """For `look_up`. A collision of hashes merely holds out one more row."""
        table = np.full(_TABLE_SIZE, -1, np.int8)
        table[self.hashes % _TABLE_SIZE] = self.of_hashes
        return table

    def look_up(self, table: Array, block: Block) -> Array:
        """The folds of any rows, such that they agree with the sample's."""
        hashes = block.keys if block.groups is None else block.groups
        found = table[hashes & np.uint64(_TABLE_SIZE - 1)].astype(np.int32)
        if block.groups is not None:
            found = np.where(found < 0, table[block.keys & np.uint64(_TABLE_SIZE - 1)], found)
        if self.complete and self.count:
            found = np.where(found < 0, ((hashes >> 32) % self.count).astype(np.int32), found)
        return np.asarray(found)


@dataclass(frozen=True)
class FoldOptions:
    complete: bool  # Hold out every row in turn, however many there are.
    discrete: bool  # Rows are so simple that they coincide by chance.
    mean_weight: float  # Of the caller's `sample_weight`.


def make_folds(
    rows: Rows, parts: list[Notes], options: FoldOptions, rng: np.random.Generator
) -> Folds:
    keys, codes, weights = (np.concatenate([part[i] for part in parts]) for i in range(3))
    groups = None if parts[0].groups is None else np.concatenate([part[3] for part in parts])
    notes, n = Notes(keys, codes, weights, groups), len(keys)
    copies, n_effective, counted = _copies(notes, rows, options)
    units = copies
    if groups is not None:
        units = _joined(copies, groups)
        n_effective = min(n_effective, rows.n_effective / _design_effect(units, codes))

    folds, count, held_share = np.full(n, -1, np.int32), 0, 0.0
    if not counted:
        count, shares = _plan(rows, np.bincount(codes), options)
        folds = _deal(units, codes, count, shares, rng)
        held = np.bincount(codes[folds >= 0], minlength=rows.n_classes)
        held_share = 1.0 if groups is not None else float((held / rows.counts).max()) / count
        if np.count_nonzero(held) < 2 or held.sum() < tuning.LEAST_HELD_OUT:
            folds, count, held_share = np.full(n, -1, np.int32), 0, 0.0
    # Rows that coincide by chance are not followed beyond the sample.
    followed = np.flatnonzero((folds >= 0) & (groups is not None or not options.discrete))
    hashes = np.concatenate([each[followed] for each in (keys, groups) if each is not None])
    edges = np.cumsum([len(part.keys) for part in parts])[:-1]
    of_hashes = np.resize(folds[followed], len(hashes))
    of_parts = np.split(folds, edges)
    is_judged = (folds >= 0) | (count == 0)
    judged = np.bincount(codes, weights * is_judged, rows.n_classes)
    wanted = _likely_shares(rows.shares, n_effective) * judged.sum()
    factors = np.divide(wanted, judged, out=np.ones(len(judged)), where=judged > 0)
    stride = -(-int(is_judged.sum()) // int(tuning.N_FOLDS * _enough_rows(rows.n_classes)))
    return Folds(
        count,
        of_parts,
        held_share,
        factors,
        stride,
        n_effective,
        hashes,
        of_hashes,
        options.complete,
    )


def given_folds(numbers: Array, n_classes: int, n_effective: float) -> Folds:
    """For one part whose every row has its fold, and whose model is to be the folds' mean."""
    none, enough = np.empty(0, np.uint64), tuning.N_FOLDS * _enough_rows(n_classes)
    return Folds(
        count=tuning.N_FOLDS,
        of_parts=[numbers],
        held_share=0.0,
        class_factors=np.ones(n_classes),
        stride=-(-len(numbers) // int(enough)),
        n_effective=n_effective,
        hashes=none,
        of_hashes=none,
        complete=True,
    )


def _copies(notes: Notes, rows: Rows, options: FoldOptions) -> tuple[Array, float, bool]:
    """Each row's first copy; what the rows are worth; and whether they are a table of counts.

    Identical rows are mostly one observation entered several times, and a model that has seen one
    must not be judged on another. But where rows take few values, as a category does, or are
    common and differ in their labels, repeats are separate observations, and a model that has seen
    none of them has no chance.
    """
    n, ordered = len(notes.keys), np.sort(notes.keys)
    if not (ordered[1:] == ordered[:-1]).any():
        return np.arange(n), rows.n_effective, False
    _, first, sets, sizes = np.unique(notes.keys, True, True, True)
    pairs = np.unique(sets * rows.n_classes + notes.codes)
    mixed = np.bincount(pairs // rows.n_classes) > 1
    is_mixed = np.average(mixed[sets], weights=notes.weights) >= 0.5
    if options.mean_weight >= tuning.LEAST_COUNT and n <= 4 * len(pairs):
        if is_mixed or options.discrete:
            return np.arange(n), rows.n_rows * min(options.mean_weight, tuning.MOST_COUNT), True
    elif options.discrete and is_mixed and n == len(pairs) and rows.n_effective < 0.999 * n:
        return np.arange(n), rows.n_rows * tuning.ASSUMED_COUNT, True  # Shares, not counts.
    common = sizes >= tuning.COMMON_ROW
    by_chance = options.discrete | (common & mixed[common].any())
    copies = np.where(by_chance[sets], np.arange(n), first[sets])
    together, apart = np.bincount(copies, notes.weights), notes.weights.astype(np.float64)
    return copies, rows.n_effective * float((apart @ apart) / (together @ together)), False


def _joined(copies: Array, groups: Array) -> Array:
    """Each row's first relative, through copies and groups alike."""
    _, first, sets = np.unique(groups, True, True)
    n = len(copies)
    links = np.ones(2 * n, bool), (np.tile(np.arange(n), 2), np.r_[copies, first[sets]])
    components = connected_components(sp.coo_array(links, (n, n)), directed=False)[1]
    relatives: Array = np.unique(components, return_index=True)[1][components]
    return relatives


def _design_effect(units: Array, codes: Array) -> float:
    """How many rows of a group are worth one independent row, going by how their labels agree."""
    n, by_class = len(units), np.bincount(codes)
    cells = np.unique(units * len(by_class) + codes, return_counts=True)[1]
    pairs, agreeing = np.square(np.bincount(units)).sum() - n, np.square(cells).sum() - n
    by_chance = by_class @ by_class / n**2
    effect = 1 + (agreeing - by_chance * pairs) / (1 - by_chance) / n
    return float(np.clip(effect, 1, tuning.COMMON_ROW))


def _likely_shares(shares: Array, n_rows: float) -> Array:
    """The classes' shares; for two, equal ones if chance explains the difference."""
    squared_errors = n_rows * (shares[0] - shares[1]) ** 2
    pull = np.clip(2 - squared_errors / tuning.BALANCED_WITHIN**2, 0, 1) * (len(shares) == 2)
    likely: Array = shares + pull * (0.5 - shares)
    return likely


def _enough_rows(n_classes: int) -> float:
    """To judge the candidates by."""
    rows = max(tuning.HELD_OUT_ROWS / n_classes, tuning.LEAST_HELD_OUT_ROWS)
    return min(rows, max(tuning.HELD_OUT_SCORES / n_classes, tuning.FEWEST_HELD_OUT_ROWS))


def _plan(rows: Rows, sampled: Array, options: FoldOptions) -> tuple[int, Array]:
    """How many folds, and the share of each class's sampled rows that is in any."""
    n, others = rows.n_effective, rows.n_rows - rows.counts.max()
    work = rows.n_rows * rows.values_per_row * (rows.n_classes - 1)
    scarce = min(n, 2 * others) < tuning.FOLDED_ROWS or (
        options.discrete and rows.sample is rows.whole
    )
    scarce &= work < tuning.FOLDED_WORK
    if options.complete or scarce or n < tuning.ALWAYS_FOLDED:
        return tuning.N_FOLDS, np.ones(rows.n_classes)
    most = _enough_rows(rows.n_classes)
    wanted = most * rows.counts / rows.n_rows
    wanted = np.maximum(wanted, min(tuning.HELD_OUT_PER_CLASS, most / rows.n_classes))
    return 1, np.minimum(np.minimum(wanted, rows.counts / tuning.N_FOLDS) / sampled, 0.5)


def _deal(units: Array, codes: Array, count: int, shares: Array, rng: np.random.Generator) -> Array:
    """Deals out each class's units in turn, so that every fold has its share of the class."""
    firsts = np.flatnonzero(units == np.arange(len(units)))
    firsts = rng.permutation(firsts)
    firsts = firsts[
        np.argsort(codes[firsts].astype(np.min_scalar_type(len(shares))), kind="stable")
    ]
    classes = codes[firsts]
    sizes = np.bincount(classes, minlength=len(shares))
    places = np.arange(len(firsts))
    ranks = places - (np.cumsum(sizes) - sizes)[classes]
    # A model cannot learn a class whose only unit is held out.
    lone = (sizes == 1) & (np.bincount(codes, codes[units] != codes, len(shares)) == 0)
    quotas = np.floor(shares * sizes + rng.random(len(shares)))
    held = (ranks < quotas[classes]) & ~lone[classes]
    folds = np.full(len(units), -1, np.int32)
    folds[firsts[held]] = places[held] % count
    dealt: Array = folds[units]
    return dealt
