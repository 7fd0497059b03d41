"""Finds out whether the checks come from one source, such as a site or a period of time.

A source shows as a value, or a range of values, in one column of X, or as a direction in which the
checked rows stand apart.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from halfspaces._input.features import rows_of
from halfspaces._truth.directions import dense
from halfspaces._truth.evidence import FEW_CHECKS, SIGNIFICANT_NATS, STANDARD_ERRORS, Evidence
from halfspaces._truth.identifiable import have_other_shares
from halfspaces._truth.sampling import uniform_sample
from halfspaces._typing import Array, Matrix

# The checks come from one source if this share of them lies in a range that most rows lie outside.
_SHARE_OF_SOURCE = 0.9
# The labels' shares must also differ by so much there, or the share that the scores contradict.
# Otherwise the source shows no sign of errors of its own, like the first rows of a numbered file.
_LEAST_GAP = 0.1
_SEARCHED_ROWS = 1000  # So many rows are enough to find the column.
# The mean of m random unit rows lies within a squared distance of this over m from that of all.
_CHANCE_GAP = 4
_SPARSE_COLUMNS = 32  # A direction has at most so many, so that sparse rows stay sparse without it.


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
    return np.asarray((column < low[best]) | (column > high[best]))


def has_errors_of_its_own(evidence: Evidence, is_other: Array) -> bool:
    """Whether the labels of the checked source show a sign of that."""
    is_used = evidence.weights > 0
    is_contradicted = 1 * (evidence.own(evidence.logs) < 0)
    return any(
        _differ(groups[is_used & ~is_other], groups[is_used & is_other])
        for groups in (evidence.codes, is_contradicted)
    )


def direction_of_pick(checked: Any, mean: Array) -> Array:
    """From the `mean` of all unit rows to that of the `checked` ones.

    Its length rises from 0 to 1 as the distance between them outgrows chance.
    """
    of_checked = checked.mean(axis=0)
    gap = of_checked - mean
    variances = (checked**2).mean(axis=0) - of_checked**2
    gap[gap**2 * checked.shape[0] < STANDARD_ERRORS**2 * variances] = 0
    if sp.issparse(checked):
        gap[np.argsort(np.abs(gap))[:-_SPARSE_COLUMNS]] = 0
    square = float(gap @ gap) + 1e-30
    share = max(1 - _CHANCE_GAP / (checked.shape[0] * square), 0)
    return np.asarray(gap * np.sqrt(share / square), np.float32)


def without_direction(rows: Any, direction: Array) -> Any:
    """The rows, less their parts along `direction`."""
    form = sp.csr_array if sp.issparse(rows) else np.asarray
    return rows - form((rows @ direction)[:, None]) @ form(direction[None])


def _ranges(values: Array) -> tuple[Array, Array]:
    """The ends of each column's range, less any strays."""
    strays = 1 - _SHARE_OF_SOURCE
    low, high = np.quantile(values, [strays / 2, 1 - strays / 2], axis=0, method="nearest")
    # An evenly filled range gets back the ends that were cut off.
    margin = strays * high - strays * low
    return low - margin, high + margin


def _is_mostly_set(X: Any) -> Array:
    return np.asarray((X != 0).sum(axis=0) >= X.shape[0] / 2)


def _differ(within: Array, outside: Array) -> bool:
    """Whether two sets of rows clearly differ in the shares of some numbered groups."""
    n_groups = 1 + int(max(within.max(), outside.max()))
    own = np.bincount(within, minlength=n_groups)
    others = np.bincount(outside, minlength=n_groups)
    overall = (own + others) / (len(within) + len(outside))
    gap = np.abs(own / own.sum() - others / others.sum()).sum() / 2
    return bool(gap > _LEAST_GAP) and have_other_shares(within, overall)
