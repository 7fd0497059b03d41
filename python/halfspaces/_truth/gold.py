"""Detects checks that were picked by their true class, as a gold set or a list of known cases is.

Taken as a blind pick, they make that class seem common among all rows. They confirm its label more
often than a random sample would. So can a pick by label or by score, which shows in the checks that
have other labels. A pick by label leaves their scores for that class typical. A pick by score
raises even those of other classes, if it holds any; one that holds none looks like a gold set.
"""

import numpy as np
from scipy.special import bdtrc, logit

from halfspaces._input.verified import Verified
from halfspaces._truth.evidence import Evidence, ranks
from halfspaces._truth.sampling import SAMPLE_ROWS, uniform_sample
from halfspaces._typing import Array
from halfspaces._warn import warn

# Checks are doubted only if they multiply the odds of a class by this much.
_LEAST_GROWTH = 1.5
# A random sample would confirm a label so often with at most this chance.
_CHANCE = 0.001
# This chance is enough if a random sample would also mean that most labels are wrong.
_CHANCE_IF_MOST_CHANGE = 0.05
# Rows seem to score high if their mean rank is so many standard errors above the middle.
_SEEMS_RAISED = 2
# From so many they surely do. The checks are trusted only then, as a missed gold set costs more
# than a false alarm.
_SURELY_RAISED = 3
# A pick by label seldom finds that this share of all other labels belong to one class.
_MISSED_SHARE = 1 / 3


def favoured_class(evidence: Evidence, verified: Verified, in_sample: Array) -> int | None:
    """The class by which the checks seem to have been picked, if any.

    `in_sample` marks those that belong to the systematic sample of `next_batch`.
    """
    if in_sample.any():
        return None
    labels = evidence.codes[verified.rows]
    counts = np.bincount(verified.codes, minlength=len(evidence.noise))
    sizes = np.bincount(evidence.codes[evidence.weights > 0], minlength=len(counts))
    favoured = int(np.argmax(counts / counts.sum() - sizes / sizes.sum()))
    is_missed = verified.codes[labels != favoured] == favoured
    n_confirmed = counts[favoured] - np.count_nonzero(is_missed)
    chance = bdtrc(n_confirmed - 1, len(labels), sizes[favoured] / sizes.sum())
    most_change = 2 * np.count_nonzero(is_missed) > len(labels)
    is_alone = counts[favoured] == len(labels) and (most_change or evidence.shares[favoured] < 0.5)
    is_doubtful = is_alone or (most_change and chance < _CHANCE_IF_MOST_CHANGE)
    if not is_missed.any() or not (chance < _CHANCE or is_doubtful):
        return None

    places = _ranks_for(evidence, favoured, verified.rows[labels != favoured])
    if _height(places[~is_missed]) > _SURELY_RAISED:
        return None
    is_odd = is_doubtful or counts.min() == counts.max() or is_missed.mean() > _MISSED_SHARE
    return favoured if is_odd or _height(places) > _SEEMS_RAISED else None


def has_grown(favoured: int, evidence: Evidence, learnt: Array) -> bool:
    """Whether `learnt` hands that class many more rows than the labels do, which draws a warning.

    `learnt` has the chances of the true classes if the checks are taken as a blind pick.
    """
    rows, weights = evidence.sample
    by_labels = evidence.posterior(rows)[:, favoured]
    # Rows that leave the class make up for none that join it.
    with_gains = np.maximum(learnt[rows, favoured], by_labels)
    before, after = (np.average(each, weights=weights) for each in (by_labels, with_gains))
    if logit(after) < logit(before) + np.log(_LEAST_GROWTH):
        return False
    warn(
        "The checked rows seem to have been picked by their true class, as for a gold set. Such "
        "checks say little of other rows, so they only replace their own labels. To learn more, "
        "add checks from next_batch, and make sure that y and verified name the classes alike."
    )
    return True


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
