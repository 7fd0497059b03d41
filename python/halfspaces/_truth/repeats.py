"""A vote that is repeated is not new evidence.

The consensus believes sources that agree with each other, so a poor source that is listed three
times would outvote two good ones, and be rated perfect. Such votes share the weight of one.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from halfspaces._input.votes import Votes
from halfspaces._truth.agreement import comparable_pairs, groups_of_several, is_outvoted
from halfspaces._truth.tables import numbered_pairs
from halfspaces._typing import Array

# Two sources are near copies if they disagree at most this fraction as often as by chance. A
# language model that is asked twice differs about that much.
_SLACK = 0.1


def without_repeats(votes: Votes) -> Votes:
    """The votes, with weights that sum to 1 over a row's votes from one source and its copies.

    Anonymous votes keep their weight, since nothing shows who cast them.
    """
    is_named = is_named_vote(votes)
    if not is_named.any():
        return votes
    counted_once = lines_counted_once(votes)
    named_weights = counted_once if is_named.all() else counted_once * is_named
    groups = _originals(votes, named_weights)
    if len(np.unique(groups)) == len(groups):
        return replace(votes, weights=counted_once)
    return with_groups(votes, groups, named_weights)


def with_groups(votes: Votes, groups: Array, named_weights: Array) -> Votes:
    """With weights that sum to 1 over a row's votes from each group of named sources.

    `named_weights` are those of `lines_counted_once`, and 0 for anonymous votes.
    """
    is_named = named_weights > 0
    originals = groups[votes.sources]
    n_copies = _times_listed(votes.rows, originals, named_weights)
    weights = np.divide(named_weights, n_copies, out=np.ones(len(named_weights)), where=is_named)
    return replace(votes, weights=weights, originals=originals)


def lines_counted_once(votes: Votes) -> Array:
    """Weights that sum to 1 over a row's votes under one name."""
    keys = votes.rows * len(votes.names) + votes.sources
    if (keys[1:] > keys[:-1]).all():  # As from a wide table, which has no repeats.
        return np.ones(len(keys))
    return np.where(is_named_vote(votes), 1 / _times_listed(votes.rows, votes.sources), 1)


def is_named_vote(votes: Votes) -> Array:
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
    pairs = comparable_pairs(votes, weights)
    if pairs is None:
        return np.arange(len(votes.names))
    exact = pairs.groups(0)
    near = pairs.groups(_SLACK)
    doubtful = groups_of_several(near, exact)
    if not len(doubtful):
        return exact
    # Two excellent sources also nearly agree, so those that do count as one only if they are wrong.
    votes_of_row = sp.csr_array((np.ones(len(weights)), (votes.rows, np.arange(len(weights)))))
    rows_of_group = sp.csr_array((np.ones(len(weights)), (near[votes.sources], votes.rows)))
    for group in doubtful:
        nearby = votes_of_row[rows_of_group[[group]].indices].indices
        groups = near[votes.sources[nearby]]
        if is_outvoted(int(group), groups, votes.rows[nearby], votes.codes[nearby]):
            exact[near == group] = exact[np.argmax(near == group)]
    return exact
