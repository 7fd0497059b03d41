"""Keeps what the checks teach away from rows that they passed over.

People check the label or the source that they distrust. Those checks do not show how other rows go
wrong, and a model that is fitted to them would find the same errors everywhere.
"""

import warnings
from typing import Any

import numpy as np
from scipy.special import expit, logit

from halfspaces._input.features import rows_of
from halfspaces._input.verified import Verified
from halfspaces._truth.directions import dense
from halfspaces._truth.evidence import LEAST_ERROR_ODDS, PROBABILITY_FLOOR, Evidence
from halfspaces._truth.identifiable import have_other_shares
from halfspaces._truth.sampling import uniform_sample
from halfspaces._truth.selection import SYSTEMATIC_SHARE
from halfspaces._truth.tables import Rows, entries_at
from halfspaces._typing import Array, Matrix

# Rows that were passed over are guessed to be wrong as often as the checked ones, up to this rate.
_MOST_GUESSED_RATE = 0.15
# A warning says so if that guess spares this share of all labels.
_NOTABLE_SHARE = 0.1
# A column's range among the checked rows leaves out this share at each end, for stray checks.
_STRAY_SHARE = 0.05
# The rows beyond that range count as another source if they are this share of all rows, and the
# labels' shares differ by so much there. Otherwise the first rows of a file, which has a date or a
# serial number, could not speak for the rest.
_LEAST_SOURCE_SHARE = 0.5
_LEAST_LABEL_GAP = 0.1
_RANGE_ROWS = 1000  # So many rows are enough to find that column.


def other_source(evidence: Evidence, X: Matrix, rows: Array) -> Array | None:
    """Whether each row lies beyond the checked `rows` in some column, if most rows do."""
    checked = rows_of(X, rows[:: -(-len(rows) // _RANGE_ROWS)])
    usual = rows_of(X, uniform_sample(evidence.weights, _RANGE_ROWS))
    columns = np.flatnonzero(_is_common(checked) | _is_common(usual))
    if len(columns) == 0:
        return None
    ordered = np.sort(dense(checked[:, columns]), axis=0)
    n_stray = int(_STRAY_SHARE * len(ordered))
    low = ordered[n_stray]
    high = ordered[-1 - n_stray]
    values = dense(usual[:, columns])
    shares = ((values < low) | (values > high)).mean(axis=0)
    best = shares.argmax()
    if shares[best] < _LEAST_SOURCE_SHARE:
        return None
    column = dense(X[:, [columns[best]]]).ravel()
    is_beyond: Array = (column < low[best]) | (column > high[best])
    return is_beyond if _has_other_labels(evidence, is_beyond) else None


def spare_passed_over(
    evidence: Evidence, table: Array, verified: Verified, groups: Array, rate: float
) -> None:
    """Moves the chances of the true classes towards a guess, in groups that have too few checks.

    The guess follows the labels, with errors at the checks' `rate`. A group's own checks weigh it
    against the table, which must hold predictions that did not see them.
    """
    rows = verified.rows
    weights = np.bincount(groups, evidence.weights) / evidence.weights.sum()
    # Even `next_batch`, which favours suspects, would give each group so many checks.
    expected = SYSTEMATIC_SHARE * len(rows) * weights
    lacking = (expected - np.bincount(groups[rows], minlength=len(weights))).clip(0)
    priors = lacking**2 / (expected**2 + 1)
    if not priors.any():
        return
    rate = min(rate, _MOST_GUESSED_RATE)
    odds = max(rate / (1 - rate) / (len(evidence.noise) - 1), LEAST_ERROR_ODDS)

    def guess(part: Rows) -> Array:
        return evidence.posterior(part, odds)

    by_guess = entries_at(guess(rows), verified.codes) + PROBABILITY_FLOOR
    by_table = entries_at(table[rows], verified.codes) + PROBABILITY_FLOOR
    gains = np.bincount(groups[rows], np.log(by_guess / by_table), len(weights))
    shares = expit(logit(priors) + gains).astype(table.dtype)

    def spare(part: slice) -> float:
        change = shares[groups[part], None] * (guess(part) - table[part])
        table[part] += change
        return float(evidence.weights[part] @ evidence.own(change, part))

    at_stake = sum(evidence.for_each_block(spare)) / evidence.weights.sum()
    if at_stake > _NOTABLE_SHARE:
        warnings.warn(
            "The checks pass over some labels or some source of rows, so those are taken to be "
            f"mostly right. If they go wrong as the checked rows do, another {at_stake:.0%} of all "
            "labels are wrong. To find out, check a few dozen rows at random.",
            UserWarning,
            stacklevel=6,
        )


def _is_common(X: Any) -> Array:
    """Whether each column is set often enough to mark a source."""
    return np.asarray((X != 0).sum(axis=0) >= _LEAST_SOURCE_SHARE * X.shape[0])


def _has_other_labels(evidence: Evidence, is_beyond: Array) -> bool:
    within = evidence.codes[~is_beyond & (evidence.weights > 0)]
    beyond = evidence.codes[is_beyond & (evidence.weights > 0)]
    own = np.bincount(within, minlength=len(evidence.noise))
    others = np.bincount(beyond, minlength=len(evidence.noise))
    overall = (own + others) / (len(within) + len(beyond))
    gap = np.abs(own / own.sum() - others / others.sum()).sum() / 2
    return bool(gap > _LEAST_LABEL_GAP) and have_other_shares(within, overall)
