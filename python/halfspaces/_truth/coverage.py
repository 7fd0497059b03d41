"""Keeps what the checks teach away from rows that they passed over.

People check the label or the source that they distrust, or the rows with the highest scores. Those
checks do not show how other rows go wrong, and a model that is fitted to them would find the same
errors everywhere.
"""

import math
from typing import Any

import numpy as np
from scipy.special import expit, logit

from halfspaces._input.features import rows_of
from halfspaces._input.verified import Verified
from halfspaces._truth.directions import dense
from halfspaces._truth.evidence import LEAST_ERROR_ODDS, PROBABILITY_FLOOR, Chances, Evidence
from halfspaces._truth.identifiable import have_other_shares
from halfspaces._truth.sampling import uniform_sample
from halfspaces._truth.selection import SYSTEMATIC_SHARE
from halfspaces._truth.tables import Rows, entries_at, likeliest
from halfspaces._typing import Array, Matrix
from halfspaces._warn import warn

# Rows that were passed over are guessed to be wrong as often as the checked ones, up to this rate.
_MOST_GUESSED_RATE = 0.15
# A warning says so if this share of all rows follow that guess.
_NOTABLE_SHARE = 0.2
# The checks come from one source if there are so many, this share of them has one value in some
# column, and most rows have another. The labels' shares must also differ by so much there, or the
# source would show no sign of errors of its own.
_FEWEST_SOURCE_CHECKS = 20
_SHARE_OF_SOURCE = 0.9
_LEAST_LABEL_GAP = 0.1
_SEARCHED_ROWS = 1000  # So many rows are enough to find that column, or a usual score.


def score_bands(evidence: Evidence) -> Array:
    """For each row, the class whose chance is the greatest multiple of that class's usual one.

    Weak features give no slope that can be carried far, so each band is then halved at its median.
    """
    rows = uniform_sample(evidence.weights, _SEARCHED_ROWS)
    usual = evidence.probabilities(rows).mean(axis=0) + PROBABILITY_FLOOR

    def leanings(part: Rows) -> tuple[Array, Array]:
        multiples = evidence.probabilities(part) / usual
        return likeliest(multiples), multiples.max(axis=1)

    cuts = np.full(len(usual), np.inf)
    if evidence.strength < 1:
        classes, multiples = leanings(rows)
        for each in np.unique(classes):
            cuts[each] = np.median(multiples[classes == each])

    def bands(part: slice) -> Array:
        classes, multiples = leanings(part)
        return np.asarray(2 * classes + (multiples > cuts[classes]), np.int32)

    return evidence.for_all(bands)


def other_source(evidence: Evidence, X: Matrix, rows: Array) -> Array | None:
    """Whether each row is from another source than the checked `rows`, if those come from one."""
    if len(rows) < _FEWEST_SOURCE_CHECKS:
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


def cautious_guess(evidence: Evidence, rate: float) -> Chances:
    """For rows of which the checks say little: the labels, with errors at the checks' `rate`."""
    rate = min(rate, _MOST_GUESSED_RATE)
    odds = max(rate / (1 - rate) / (len(evidence.noise) - 1), LEAST_ERROR_ODDS)
    return lambda rows: evidence.posterior(rows, odds)


def spare_passed_over(
    evidence: Evidence, table: Array, verified: Verified, groupings: list[Array], guess: Chances
) -> None:
    """Moves the chances of the true classes towards `guess`, in groups that have too few checks.

    Each grouping has a number for each row. A group's own checks weigh the two, so the table must
    hold predictions that did not see them.
    """
    share = max(_spare(evidence, table, verified, groups, guess) for groups in groupings)
    if share > _NOTABLE_SHARE:
        warn(
            f"The checks pass over about {share:.0%} of the rows, which have other labels, scores "
            "or sources. Those labels are taken to be mostly right, so the count of errors and the "
            "fit may be far off. To find out, check a few dozen rows at random."
        )


def _spare(
    evidence: Evidence, table: Array, verified: Verified, groups: Array, guess: Chances
) -> float:
    """Returns the share of all rows that then follow the guess."""
    rows = verified.rows
    weights = np.bincount(groups, evidence.weights) / evidence.weights.sum()
    # Even `next_batch`, which favours suspects, gives each group so many checks on average.
    expected = SYSTEMATIC_SHARE * len(rows) * weights
    lacking = (expected - np.bincount(groups[rows], minlength=len(weights))).clip(0)
    # The prior chance of the guess is near 1 for a group that lacks all of many expected checks.
    priors = lacking**2 / (expected**2 + 1)
    if not priors.any():
        return 0.0
    by_guess = entries_at(guess(rows), verified.codes) + PROBABILITY_FLOOR
    by_table = entries_at(table[rows], verified.codes) + PROBABILITY_FLOOR
    gains = np.bincount(groups[rows], np.log(by_guess / by_table), len(weights))
    shares = expit(logit(priors) + gains).astype(table.dtype)

    def spare(part: slice) -> None:
        table[part] += shares[groups[part], None] * (guess(part) - table[part])

    evidence.for_each_block(spare)
    return float(weights @ shares)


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
