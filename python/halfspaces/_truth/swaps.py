"""Warns of checks that could be corrections, or could show that classes are swapped in y.

Checks that nearly all change a label are taken as picked for being wrong, and so count for little.
That misleads if nearly all labels are in fact wrong. Only the caller knows which it is.
"""

import warnings

import numpy as np
import scipy

from halfspaces._input.verified import Verified
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.tables import one_hot, take_rows
from halfspaces._typing import Array

# With fewer checks, corrections too often look like a random sample.
_FEWEST_CHECKS = 15
# A swap must explain this share of the checks. If more of them agree with y, they are believed.
_SWAPPED_SHARE = 0.7
# Checked labels look worse than others if a random sample would do so with at most this chance.
_CHANCE = 0.001


def warn_of_swapped_classes(evidence: Evidence, verified: Verified) -> None:
    labels = evidence.codes[verified.rows]
    n_changed = np.count_nonzero(labels != verified.codes)
    if len(labels) < _FEWEST_CHECKS or n_changed < _SWAPPED_SHARE * len(labels):
        return
    is_swapped = _follow_a_swap(labels, verified.codes, len(evidence.noise))
    if is_swapped.mean() < _SWAPPED_SHARE or _look_suspect(evidence, verified.rows[is_swapped]):
        return
    warnings.warn(
        f"{n_changed} of {len(labels)} checks change a label, though those labels look no worse "
        "than others. They may be taken as corrections, which say little of other rows. If you did "
        "not pick them for being wrong, classes are probably swapped in y: swap them back.",
        UserWarning,
        stacklevel=5,
    )


def _follow_a_swap(labels: Array, checks: Array, n_classes: int) -> Array:
    """Whether each check gives its label's usual class, whose own label usually changes too."""
    counts = np.zeros((n_classes, n_classes), np.int32)
    np.add.at(counts, (labels, checks), 1)
    usual = counts.argmax(axis=1)
    changes = counts.any(axis=1) & (usual != np.arange(n_classes))
    return np.asarray((checks == usual[labels]) & changes[labels] & changes[checks])


def _look_suspect(evidence: Evidence, rows: Array) -> bool:
    """Whether the scores support these rows' labels less than the same labels on other rows."""

    def margins(part: Array) -> Array:
        logs = take_rows(evidence.logs, part)
        is_own = one_hot(evidence.codes[part], logs.shape[1])
        return np.asarray(evidence.own(logs, part) - np.where(is_own, -np.inf, logs).max(axis=1))

    others = evidence.sample.rows
    others = others[np.isin(evidence.codes[others], evidence.codes[rows])]
    checked = evidence.for_rows(margins, rows)
    usual = evidence.for_rows(margins, others)
    test = scipy.stats.mannwhitneyu(checked, usual, alternative="less", method="asymptotic")
    return bool(test.pvalue < _CHANCE)
