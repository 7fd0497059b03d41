"""Warns of sources that may share their mistakes, and so outvote better ones.

One language model under several prompts does that. The sign is that the features do not side
with them on the rows where they have overruled the others. But the features also side with rules
that read them, however poor the rules are. Only the caller knows which it is.
"""

from dataclasses import replace

import numpy as np

from halfspaces._input.votes import Votes
from halfspaces._truth.agreement import (
    comparable_pairs,
    groups_of_several,
    is_outvoted,
)
from halfspaces._truth.consensus import tally
from halfspaces._truth.evidence import PROBABILITY_FLOOR, STANDARD_ERRORS
from halfspaces._truth.repeats import is_named_vote, lines_counted_once, with_groups
from halfspaces._truth.tables import entries_at, likeliest
from halfspaces._typing import Array
from halfspaces._warn import warn

# Sources are tried as a group at each of these disagreements, as fractions of that by chance.
_SLACKS = np.arange(1, 15) / 20
# To save time, only groups that cast this share of the votes are tried.
_LEAST_SHARE = 0.05
# A group that overrules the others on this share of the rows is named unless the features side with
# it, by a standard error. Otherwise weak features would never draw the warning.
_NOTABLE_SHARE = 0.05
_NAMED = 20  # The warning names at most so many sources.


def warn_of_clique(votes: Votes, rows: Array, model: Array, agreed: Array) -> None:
    """Warns if, among the `rows`, a group of similar sources outvotes better ones.

    `model` has a model's probabilities for them, and `agreed` the classes of the consensus.
    """
    some = _on_rows(votes, rows)
    named_weights = lines_counted_once(some) * is_named_vote(some)
    pairs = comparable_pairs(some, named_weights)
    if pairs is None:
        return
    known = np.arange(len(votes.names))  # Copies of one source share a number.
    known[some.sources] = some.originals + len(known)
    support = np.log(model + PROBABILITY_FLOOR) - np.log(model.mean(axis=0) + PROBABILITY_FLOOR)
    n_votes = np.bincount(some.sources, minlength=len(known))
    finer = known
    clique = []
    for slack in _SLACKS:
        groups = pairs.groups(slack)
        shares = np.bincount(groups, n_votes) / n_votes.sum()
        joined = groups_of_several(groups, finer)
        for group in joined[shares[joined] >= _LEAST_SHARE]:
            is_member = groups == group
            if np.ptp(known[is_member]) == 0 or shares[group] == 1:
                continue
            if _misleads(with_groups(some, groups, named_weights), group, support, agreed):
                clique = [votes.names[source] for source in np.flatnonzero(is_member)]
        finer = groups
    if clique:
        warn(_finding(clique))


def _finding(names: list[object]) -> str:
    return (
        f"The sources {names[:_NAMED]} agree closely, and outvote the others on rows "
        "where the features do not support them. If they share their mistakes, as one model does "
        "under several prompts, the consensus is wrong there: keep one of them, or give them one "
        "name in a long table. If the others are rules or models that read X, this is expected."
    )


def _on_rows(votes: Votes, rows: Array) -> Votes:
    """With each row's place among `rows` as its number."""
    places = np.full(max(votes.rows.max(), rows.max()) + 1, -1)
    places[rows] = np.arange(len(rows))
    renumbered = replace(votes, rows=places[votes.rows])
    return _among(renumbered, renumbered.rows >= 0)


def _among(votes: Votes, mask: Array) -> Votes:
    kept = np.flatnonzero(mask)
    fields = "rows", "sources", "codes", "weights", "originals"
    return replace(votes, **{name: getattr(votes, name)[kept] for name in fields})


def _misleads(votes: Votes, group: int, support: Array, agreed: Array) -> bool:
    """`votes` count each group as one source. `support` has the model's log-likelihood ratios."""
    is_own = votes.originals == group
    own = tally(_among(votes, is_own), len(agreed))
    others = tally(_among(votes, ~is_own), len(agreed))
    rival = likeliest(others)
    is_covered = own.sum(axis=1) > 0
    is_contested = entries_at(others, rival) >= entries_at(others, agreed) + 1
    is_overruled = is_contested & is_covered & (likeliest(own) == agreed)
    leads = (entries_at(support, rival) - entries_at(support, agreed))[is_overruled]
    # The lead that the overruled side needs, in standard errors.
    needed = -1 if is_overruled.mean() > _NOTABLE_SHARE else STANDARD_ERRORS
    # Independent sources slip too, but seldom all at once.
    is_unanimous = np.count_nonzero(own, axis=1) == 1
    if not (leads.sum() > needed * np.linalg.norm(leads) and is_unanimous.any()):
        return False
    nearby = _among(votes, is_unanimous[votes.rows])
    sources = np.where(nearby.originals == group, 0, nearby.sources + 1)
    return is_outvoted(0, sources, nearby.rows, nearby.codes)
