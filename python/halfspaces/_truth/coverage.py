"""Keeps what the checks teach away from rows that they passed over.

People check the label or the source that they distrust, the rows with the highest scores, or those
that a model doubts. Such checks may not show how other rows go wrong, and a model that is fitted to
them would find the same errors everywhere.
"""

import math
from typing import Any

import numpy as np
from scipy.special import expit, logit

from halfspaces._input.features import rows_of
from halfspaces._input.verified import Verified
from halfspaces._truth.directions import dense
from halfspaces._truth.evidence import FEW_CHECKS, PROBABILITY_FLOOR, Chances, Evidence
from halfspaces._truth.guess import blend
from halfspaces._truth.identifiable import have_other_shares
from halfspaces._truth.pick import Pick
from halfspaces._truth.sampling import uniform_sample
from halfspaces._truth.selection import SYSTEMATIC_SHARE
from halfspaces._truth.tables import Rows, entries_at, likeliest, take_rows
from halfspaces._typing import Array, Matrix
from halfspaces._warn import warn

# A warning says so if this share of all rows follow the guess.
_NOTABLE_SHARE = 0.2
# The checks come from one source if this share of them has one value in some column, and most rows
# have another. The labels' shares must also differ by so much there, or the source would show no
# sign of errors of its own.
_SHARE_OF_SOURCE = 0.9
_LEAST_LABEL_GAP = 0.1
_SEARCHED_ROWS = 1000  # So many rows are enough to find that column, or a usual score.


def spare_passed_over(
    evidence: Evidence,
    table: Array,
    verified: Verified,
    guess: Chances,
    pick: Pick,
    is_other: Array | None,
) -> float:
    """Moves the chances of the true classes towards `guess`, in groups that have too few checks.

    A group's own checks weigh the two, so the table must hold predictions that did not see them.
    `is_other` marks the rows of other sources. The result is the share of rows that were moved.
    """
    # Where no check speaks, the guess and the table are averaged. The guess weighs as much as two
    # labels agree by chance, since an unfounded change does most harm where one class is large.
    # It weighs more where the scores often contradict the labels, as the table then carries less.
    least = float(evidence.shares @ evidence.shares)
    most = min(least + evidence.contradicted, 1)

    def spare(groups: Array, weight: float) -> float:
        """Returns the share of all rows that were passed over."""
        shares = _shares_of_guess(evidence, table, verified, groups, guess)
        if not shares.any():
            return 0.0
        of_rows = shares[groups]
        blend(evidence, table, guess, weight * of_rows)
        return float(np.average(of_rows, weights=evidence.weights))

    groupings = [evidence.codes]
    if not pick.has_sample:  # A batch is spread over all scores.
        groupings.append(_leanings(evidence))
        if pick.suspicion.mean() > 0.5:
            # Checks of doubtful rows find every kind of error, so the table keeps more weight.
            spare(_kinds_of_doubt(evidence), least)
        else:
            groupings.append(_kinds_of_doubt(evidence))
    if is_other is not None:
        groupings.append(is_other.view(np.int8))
    return max(spare(groups, most) for groups in groupings)


def warn_of_passed_over(share: float) -> None:
    if share > _NOTABLE_SHARE:
        warn(
            f"The checks pass over about {share:.0%} of the rows, which have other labels, scores "
            "or sources. Their errors are only guessed, so the count of errors and the "
            "fit may be far off. To find out, check a few dozen rows at random."
        )


def other_source(evidence: Evidence, X: Matrix, rows: Array) -> Array | None:
    """Whether each row is from another source than the checked `rows`, if those come from one."""
    if len(rows) < FEW_CHECKS:
        return None
    checked = rows_of(X, rows[:: math.ceil(len(rows) / _SEARCHED_ROWS)])
    usual = rows_of(X, uniform_sample(evidence.weights, _SEARCHED_ROWS))
    columns = np.flatnonzero(_is_mostly_set(checked) | _is_mostly_set(usual))
    values = dense(checked[:, columns])
    medians = np.quantile(values, 0.5, axis=0, method="lower")
    is_shared = (values == medians).mean(axis=0) >= _SHARE_OF_SOURCE
    columns = columns[is_shared]
    medians = medians[is_shared]
    elsewhere = (dense(usual[:, columns]) != medians).mean(axis=0)
    if elsewhere.max(initial=0) < 0.5:
        return None
    best = elsewhere.argmax()
    is_other: Array = dense(X[:, [columns[best]]]).ravel() != medians[best]
    return is_other if _has_other_labels(evidence, is_other) else None


def _leanings(evidence: Evidence) -> Array:
    """For each row, the class whose chance is the greatest multiple of that class's usual one."""
    rows = uniform_sample(evidence.weights, _SEARCHED_ROWS)
    usual = evidence.probabilities(rows).mean(axis=0) + PROBABILITY_FLOOR
    return evidence.for_all(lambda part: likeliest(evidence.probabilities(part) / usual))


def _kinds_of_doubt(evidence: Evidence) -> Array:
    """From 0 to 3: whether a row's predicted class is surer than most, and is its label."""

    def runners_up(rows: Rows) -> Array:
        """In log-odds, since the probabilities of most rows may round to 1."""
        logs = take_rows(evidence.logs, rows)
        return np.asarray(np.where(logs < 0, logs, -np.inf).max(axis=1))

    median = np.median(runners_up(uniform_sample(evidence.weights, _SEARCHED_ROWS)))

    def kinds(part: slice) -> Array:
        is_sure = runners_up(part) <= median
        agrees = evidence.own(evidence.logs[part], part) == 0
        return np.asarray(2 * is_sure + agrees, np.int8)

    return evidence.for_all(kinds)


def _shares_of_guess(
    evidence: Evidence, table: Array, verified: Verified, groups: Array, guess: Chances
) -> Array:
    """For each group, the chance that the guess describes it better than the table does."""
    rows = verified.rows
    weights = np.bincount(groups, evidence.weights) / evidence.weights.sum()
    # Even `next_batch`, which favours suspects, gives each group so many checks on average.
    expected = SYSTEMATIC_SHARE * len(rows) * weights
    lacking = (expected - np.bincount(groups[rows], minlength=len(weights))).clip(0)
    # The prior chance is near 1 for a group that lacks all of many expected checks.
    priors = lacking**2 / (expected**2 + 1)
    by_guess = entries_at(guess(rows), verified.codes) + PROBABILITY_FLOOR
    by_table = entries_at(table[rows], verified.codes) + PROBABILITY_FLOOR
    gains = np.bincount(groups[rows], np.log(by_guess / by_table), len(weights))
    return np.asarray(expit(logit(priors) + gains), table.dtype)


def _is_mostly_set(X: Any) -> Array:
    return np.asarray((X != 0).sum(axis=0) >= X.shape[0] / 2)


def _has_other_labels(evidence: Evidence, is_other: Array) -> bool:
    is_used = evidence.weights > 0
    within = evidence.codes[is_used & ~is_other]
    outside = evidence.codes[is_used & is_other]
    own = np.bincount(within, minlength=len(evidence.noise))
    others = np.bincount(outside, minlength=len(evidence.noise))
    overall = (own + others) / (len(within) + len(outside))
    gap = np.abs(own / own.sum() - others / others.sum()).sum() / 2
    return bool(gap > _LEAST_LABEL_GAP) and have_other_shares(within, overall)
