"""Which sources of votes cover the same rows, and how closely they agree on them."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from halfspaces._input.votes import Votes
from halfspaces._truth.evidence import STANDARD_ERRORS
from halfspaces._truth.tables import numbered_pairs
from halfspaces._typing import Array

# Sources with fewer votes than this are not compared, since they may agree throughout by chance.
_LEAST_VOTES = 30
# Nor are two sources, unless the larger covers this share of the smaller's rows.
_LEAST_COVER = 0.9


@dataclass(frozen=True)
class Pairs:
    """Of sources that can be compared."""

    n_sources: int
    one: Array
    other: Array
    disagreements: Array
    by_chance: Array  # The disagreements that unrelated votes would have.

    def groups(self, slack: float) -> Array:
        """A number for each source, shared by those that disagree at most `slack` times chance."""
        is_close = self.disagreements <= slack * self.by_chance
        links = np.ones(np.count_nonzero(is_close)), (self.one[is_close], self.other[is_close])
        graph = sp.csr_array(links, shape=(self.n_sources, self.n_sources))
        return np.asarray(connected_components(graph, directed=False)[1])


def comparable_pairs(votes: Votes, weights: Array) -> Pairs | None:
    n_sources = len(votes.names)
    sizes = np.bincount(votes.sources, weights, n_sources).round()
    is_comparable = (sizes >= _LEAST_VOTES).take(votes.sources)
    if not is_comparable.any():
        return None

    def by_source(columns: Array) -> sp.csr_array:
        kept = slice(None) if is_comparable.all() else is_comparable
        places = votes.sources[kept], columns[kept]
        return sp.csr_array((weights[kept], places), shape=(n_sources, columns.max() + 1))

    voted = by_source(votes.rows)
    pairs = sp.triu(voted @ voted.T, 1, "coo")
    covers = pairs.data >= _LEAST_COVER * np.minimum(sizes[pairs.row], sizes[pairs.col])
    if not covers.any():
        return None
    one = pairs.row[covers]
    other = pairs.col[covers]
    shared = pairs.data[covers]

    said = by_source(numbered_pairs(votes.rows, votes.codes))
    disagreements = (shared - (said @ said.T)[one, other]).round(6)
    n_classes = len(votes.classes)
    cells = votes.sources * n_classes + votes.codes
    totals = np.bincount(cells, weights, n_sources * n_classes).reshape(n_sources, n_classes)
    chance = 1 - np.sum(totals[one] * totals[other], axis=1) / (sizes[one] * sizes[other])

    return Pairs(n_sources, one, other, disagreements, np.maximum(chance, 0) * shared)


def groups_of_several(groups: Array, finer: Array) -> Array:
    """The numbers of the groups that join several of the finer ones."""
    return np.flatnonzero(np.bincount(groups[np.unique(finer, return_index=True)[1]]) > 1)


def is_outvoted(group: int, groups: Array, rows: Array, codes: Array) -> bool:
    """Whether the other groups of sources tend to contradict this one on the same rows.

    Were it nearly always right, their contradictions would be their own slips, and independent.
    """
    rows = np.unique(rows, return_inverse=True)[1]
    own = groups == group
    said = np.zeros(rows.max() + 1, int)
    said[rows[own]] = codes[own]
    # One vote from each other group on each row.
    others = np.flatnonzero(~own)
    others = others[np.unique(numbered_pairs(rows, groups)[others], return_index=True)[1]]
    rows = rows[others]
    contradicts = codes[others] != said[rows]
    kinds = numbered_pairs(said[rows], groups[others])
    residuals = contradicts - (np.bincount(kinds, contradicts) / np.bincount(kinds))[kinds]
    products = np.bincount(rows, residuals) ** 2 - np.bincount(rows, residuals**2)
    return bool(products.sum() > STANDARD_ERRORS * np.linalg.norm(products) + 1e-9)
