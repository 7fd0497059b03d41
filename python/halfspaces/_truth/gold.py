"""Detects checks that were picked by their true class, as a gold set or a list of known cases is.

Taken as a blind pick, they would make that class seem common among all rows. They confirm its label
more often than a random sample would. A pick by label or by score can do that too, but differs in
the checks that have other labels. One by label leaves their scores for that class typical, and one
by score raises them all, whatever their true class.
"""

import numpy as np
import scipy

from halfspaces._input.verified import Verified
from halfspaces._truth.evidence import Evidence, ranks
from halfspaces._truth.sampling import SAMPLE_ROWS, uniform_sample
from halfspaces._truth.selection import in_systematic_sample
from halfspaces._typing import Array
from halfspaces._warn import warn

# A random sample would confirm a label so often with at most this chance.
_CHANCE = 0.001
# This chance is enough if a random sample would also mean that most labels are wrong.
_CHANCE_IF_MOST_CHANGE = 0.05
# In standard errors of their mean rank: rows that are so far above the middle seem raised, and
# surely are at the second. To miss a gold set costs far more than to suspect one.
_SEEMS_RAISED = 2
_SURELY_RAISED = 3
# A pick by label seldom finds that this share of all other labels belong to one class.
_MISSED_SHARE = 1 / 3
_RANK_OF_SUSPECTS = 0.9  # The most suspect rows all rank above this.


def are_picked_by_class(evidence: Evidence, verified: Verified) -> bool:
    """If they are, it warns."""
    if not _look_picked_by_class(evidence, verified):
        return False
    warn(
        "The checked rows seem to have been picked by their true class, as for a gold set, unless "
        "y and verified name the classes differently. Such checks say little of other rows, so "
        "they only replace their own labels. To learn more, pick rows at random or by next_batch."
    )
    return True


def _look_picked_by_class(evidence: Evidence, verified: Verified) -> bool:
    labels = evidence.codes[verified.rows]
    counts = np.bincount(verified.codes, minlength=len(evidence.noise))
    sizes = np.bincount(evidence.codes[evidence.weights > 0], minlength=len(counts))
    favoured = int(np.argmax(counts / counts.sum() - sizes / sizes.sum()))
    is_missed = verified.codes[labels != favoured] == favoured
    n_confirmed = counts[favoured] - np.count_nonzero(is_missed)
    chance = scipy.special.bdtrc(n_confirmed - 1, len(labels), sizes[favoured] / sizes.sum())
    is_doubtful = chance < _CHANCE_IF_MOST_CHANGE or counts[favoured] == len(labels)
    most_change = 2 * np.count_nonzero(is_missed) > len(labels)
    if not is_missed.any() or not (chance < _CHANCE or (most_change and is_doubtful)):
        return False
    if in_systematic_sample(verified.rows, len(evidence.codes)).any():
        return False

    places = _ranks_for(evidence, favoured, verified.rows[labels != favoured])
    if _height(places[~is_missed]) > _SURELY_RAISED:
        return False
    if chance >= _CHANCE:
        return bool(places.min() < _RANK_OF_SUSPECTS)
    is_balanced = counts.min() == counts.max()
    return bool(is_balanced or is_missed.mean() > _MISSED_SHARE or _height(places) > _SEEMS_RAISED)


def _ranks_for(evidence: Evidence, favoured: int, rows: Array) -> Array:
    """Of the rows' scores for that class, among all rows with another label."""
    others = uniform_sample(evidence.weights * (evidence.codes != favoured), SAMPLE_ROWS)
    both = np.r_[rows, others]
    is_reference = np.arange(len(both)) >= len(rows)
    places = ranks(evidence.logs[both, favoured], is_reference, np.random.default_rng(0))
    return places[: len(rows)]


def _height(places: Array) -> float:
    """Ranks of typical rows are uniform, with the variance 1/12."""
    return float(np.sum(places - 0.5) / np.sqrt(max(len(places), 1) / 12))
