"""Finds out whether the checks come from one source, such as a site or a period of time.

A source shows as a value, or a range of values, in one column of X.
"""

import math
from typing import Any

import numpy as np

from halfspaces._input.features import rows_of
from halfspaces._truth.directions import dense
from halfspaces._truth.evidence import FEW_CHECKS, SIGNIFICANT_NATS, Evidence
from halfspaces._truth.identifiable import have_other_shares
from halfspaces._truth.sampling import uniform_sample
from halfspaces._typing import Array, Matrix

# The checks come from one source if this share of them lies in a range that most rows lie outside.
_SHARE_OF_SOURCE = 0.9
# The labels' shares must also differ by so much there. Otherwise the source shows no sign of errors
# of its own, and is like the first rows of a numbered file.
_LEAST_LABEL_GAP = 0.1
_SEARCHED_ROWS = 1000  # So many rows are enough to find the column.


def other_source(evidence: Evidence, X: Matrix, rows: Array) -> Array | None:
    """Whether each row is from another source than the checked `rows`, if those come from one."""
    if len(rows) < FEW_CHECKS:
        return None
    checked = rows_of(X, rows[:: math.ceil(len(rows) / _SEARCHED_ROWS)])
    usual = rows_of(X, uniform_sample(evidence.weights, _SEARCHED_ROWS))
    columns = np.flatnonzero(_is_mostly_set(checked) | _is_mostly_set(usual))
    low, high = _ranges(dense(checked[:, columns]))
    values = dense(usual[:, columns])
    inside = ((values >= low) & (values <= high)).mean(axis=0)
    least_inside = inside.min(initial=1)
    by_chance = len(columns) * least_inside ** (_SHARE_OF_SOURCE * checked.shape[0])
    if least_inside > 0.5 or by_chance > np.exp(-SIGNIFICANT_NATS):
        return None
    best = inside.argmin()
    column = dense(X[:, [columns[best]]]).ravel()
    is_other: Array = (column < low[best]) | (column > high[best])
    return is_other if _has_other_labels(evidence, is_other) else None


def _ranges(values: Array) -> tuple[Array, Array]:
    """The ends of each column's range, less any strays."""
    strays = 1 - _SHARE_OF_SOURCE
    low, high = np.quantile(values, [strays / 2, 1 - strays / 2], axis=0, method="nearest")
    # An evenly filled range gets back the ends that were cut off.
    margin = strays * high - strays * low
    return low - margin, high + margin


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
