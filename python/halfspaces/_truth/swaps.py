"""Warns of checks that could be corrections, or could show that classes are swapped in y.

Checks that nearly all change a label are taken as picked for being wrong, and so count for little.
That misleads if nearly all labels are in fact wrong. Only the caller knows which it is.
"""

import numpy as np
import scipy

from halfspaces._input.verified import Verified
from halfspaces._truth.evidence import SIGNIFICANT_NATS, Evidence
from halfspaces._truth.selection import in_systematic_sample
from halfspaces._truth.tables import one_hot, take_rows
from halfspaces._typing import Array
from halfspaces._warn import warn

# With fewer checks, corrections too often look like a random sample.
_FEWEST_CHECKS = 30
# So many rows of a systematic sample show that the checks were not picked for being wrong.
_FEWEST_SAMPLED = 10
# A swap must explain this share of the checks. With fewer, enough agree with y to be believed.
_SWAPPED_SHARE = 0.7


def warn_of_swapped_classes(evidence: Evidence, verified: Verified) -> None:
    labels = evidence.codes[verified.rows]
    n_changed = np.count_nonzero(labels != verified.codes)
    if len(labels) < _FEWEST_CHECKS or n_changed < _SWAPPED_SHARE * len(labels):
        return
    is_swapped = _follow_a_swap(labels, verified.codes, len(evidence.noise))
    if is_swapped.mean() < _SWAPPED_SHARE:
        return
    is_suspect = _look_suspect(evidence, verified.rows[is_swapped])
    if is_suspect and not _shows_in_a_batch(len(evidence.codes), verified.rows, is_swapped):
        return
    warn(
        f"{n_changed} of {len(labels)} checks change a label, and nothing shows that those rows "
        "were picked for being wrong. If they were, they say little of other rows, and the result "
        "may take them so. If not, classes are probably swapped in y: swap them back."
    )


def _follow_a_swap(labels: Array, checks: Array, n_classes: int) -> Array:
    """Whether each check replaces its label as most checks of that label do.

    That is no swap if the checks mostly confirm the label that it is replaced by.
    """
    counts = np.zeros((n_classes, n_classes), np.int32)
    np.add.at(counts, (labels, checks), 1)
    usual = counts.argmax(axis=1)
    is_kept = counts.any(axis=1) & (usual == np.arange(n_classes))
    return np.asarray((checks == usual[labels]) & ~is_kept[checks])


def _shows_in_a_batch(n_rows: int, rows: Array, is_swapped: Array) -> bool:
    """Whether the swap also explains the systematic sample in the rows of `next_batch`."""
    in_sample = is_swapped[in_systematic_sample(rows, n_rows)]
    return len(in_sample) >= _FEWEST_SAMPLED and bool(in_sample.mean() > _SWAPPED_SHARE)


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
    return bool(test.pvalue < np.exp(-SIGNIFICANT_NATS))
