"""A vote that is repeated is not new evidence.

The consensus believes sources that agree with each other, so a poor source that is listed three
times would outvote two good ones, and be rated perfect. Such votes share the weight of one.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from halfspaces._input.votes import Votes
from halfspaces._truth.tables import numbered_pairs
from halfspaces._typing import Array

# Sources with fewer votes than this are not compared, since they may agree throughout by chance.
_LEAST_VOTES = 30
# Two sources are near copies if the larger covers all but this fraction of the smaller's rows, and
# they disagree at most this fraction as often as by chance. A language model that is asked twice
# differs about that much.
_SLACK = 0.1
_STANDARD_ERRORS = 3  # The usual test, which chance passes about once in a thousand.


def without_repeats(votes: Votes) -> Votes:
    """The votes, with weights that sum to 1 over a row's votes from one source and its copies.

    Anonymous votes keep their weight, since nothing shows who cast them.
    """
    is_named = _is_named(votes)
    if not is_named.any():
        return votes
    counted_once = lines_counted_once(votes)
    named_weights = counted_once if is_named.all() else counted_once * is_named
    groups = _originals(votes, named_weights)
    if len(np.unique(groups)) == len(groups):
        return replace(votes, weights=counted_once)
    originals = groups[votes.sources]
    n_copies = _times_listed(votes.rows, originals, named_weights)
    weights = np.divide(named_weights, n_copies, out=np.ones(len(named_weights)), where=is_named)
    return replace(votes, weights=weights, originals=originals)


def lines_counted_once(votes: Votes) -> Array:
    """Weights that sum to 1 over a row's votes under one name."""
    keys = votes.rows * len(votes.names) + votes.sources
    if (keys[1:] > keys[:-1]).all():  # As from a wide table, which has no repeats.
        return np.ones(len(keys))
    return np.where(_is_named(votes), 1 / _times_listed(votes.rows, votes.sources), 1)


def _is_named(votes: Votes) -> Array:
    return np.asarray(np.array([name is not None for name in votes.names]).take(votes.sources))


def votes_by_row(rows: Array, columns: Array, weights: Array, n_rows: int) -> sp.csr_array:
    """A matrix with each vote's weight in its row and column. Entries may repeat, and add up."""
    if (rows[1:] < rows[:-1]).any():
        order = np.argsort(rows, kind="stable")
        columns = columns[order]
        weights = weights[order]
    starts = np.zeros(n_rows + 1, np.intp)
    np.cumsum(np.bincount(rows, minlength=n_rows), out=starts[1:])
    return sp.csr_array((weights, columns, starts), shape=(n_rows, columns.max() + 1))


def _times_listed(rows: Array, sources: Array, weights: Array | None = None) -> Array:
    """For each vote, the number or the weight of those with its row and source."""
    which = numbered_pairs(rows, sources)
    return np.asarray(np.bincount(which, weights).take(which))


def _originals(votes: Votes, weights: Array) -> Array:
    """For each source, a number that it shares with those that repeat it."""
    n_sources = len(votes.names)
    sizes = np.bincount(votes.sources, weights, n_sources).round()
    is_comparable = (sizes >= _LEAST_VOTES).take(votes.sources)
    if not is_comparable.any():
        return np.arange(n_sources)

    def by_source(columns: Array) -> sp.csr_array:
        kept = slice(None) if is_comparable.all() else is_comparable
        places = votes.sources[kept], columns[kept]
        return sp.csr_array((weights[kept], places), shape=(n_sources, columns.max() + 1))

    voted = by_source(votes.rows)
    pairs = sp.triu(voted @ voted.T, 1, "coo")
    covers = pairs.data >= (1 - _SLACK) * np.minimum(sizes[pairs.row], sizes[pairs.col])
    if not covers.any():
        return np.arange(n_sources)
    one = pairs.row[covers]
    other = pairs.col[covers]
    shared = pairs.data[covers]

    said = by_source(numbered_pairs(votes.rows, votes.codes))
    disagreements = (shared - (said @ said.T)[one, other]).round(6)
    n_classes = len(votes.classes)
    cells = votes.sources * n_classes + votes.codes
    totals = np.bincount(cells, weights, n_sources * n_classes).reshape(n_sources, n_classes)
    chance = 1 - np.sum(totals[one] * totals[other], axis=1) / (sizes[one] * sizes[other])

    def joined(is_copy: Array) -> Array:
        links = np.ones(np.count_nonzero(is_copy)), (one[is_copy], other[is_copy])
        graph = sp.csr_array(links, shape=(n_sources, n_sources))
        return np.asarray(connected_components(graph, directed=False)[1])

    exact = joined(disagreements == 0)
    near = joined(disagreements <= _SLACK * np.maximum(chance, 0) * shared)
    doubtful = np.flatnonzero(np.bincount(near[np.unique(exact, return_index=True)[1]]) > 1)
    if not len(doubtful):
        return exact
    # Two excellent sources also nearly agree, so those that do count as one only if they are wrong.
    votes_of_row = sp.csr_array((np.ones(len(weights)), (votes.rows, np.arange(len(weights)))))
    rows_of_group = sp.csr_array((np.ones(len(weights)), (near[votes.sources], votes.rows)))
    for group in doubtful:
        nearby = votes_of_row[rows_of_group[[group]].indices].indices
        groups = near[votes.sources[nearby]]
        if _is_outvoted(int(group), groups, votes.rows[nearby], votes.codes[nearby]):
            exact[near == group] = exact[np.argmax(near == group)]
    return exact


def _is_outvoted(group: int, groups: Array, rows: Array, codes: Array) -> bool:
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
    return bool(products.sum() > _STANDARD_ERRORS * np.linalg.norm(products) + 1e-9)
