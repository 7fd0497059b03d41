"""Samples of a long table, from which its means and sums are estimated.

A sample depends on the table alone, and not on the caller's seed. A short table is taken whole.
"""

from typing import NamedTuple

import numpy as np

from halfspaces._truth.tables import blocks
from halfspaces._typing import Array

# A share that is estimated from this many rows has a standard error of about 0.2 points at most.
SAMPLE_ROWS = 50_000
# Checked rows are ranked among this many rows for each check. That adds a hundredth to the
# variance of their mean rank.
REFERENCE_ROWS_PER_CHECK = 100
# Each row gets one random number. Under a common seed, such as 0, it could be the very number from
# which a simulation drew the row's class.
_UNCOMMON_SEED = 0x9E3779B97F4A7C15


class Sample(NamedTuple):
    rows: Array  # In order.
    weights: Array  # Each row's weight over its chance of being drawn, so that sums are unbiased.


def uniform_sample(weights: Array, most: int) -> Array:
    """The rows of positive weight, or `most` of them at random; in order."""
    rows = np.flatnonzero(weights > 0)
    rng = np.random.default_rng(0)
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _stratum_rates(totals: Array, size: int) -> Array:
    """For strata with these total weights, the rows to draw for each unit of weight.

    Each gets its proportional part of `size` rows, or an equal part if that is more. So a rare
    class is taken whole.
    """
    equal_part = size / np.count_nonzero(totals)
    return np.asarray(np.maximum(size / totals.sum(), equal_part / np.maximum(totals, 1e-200)))


def stratified_sample(
    weights: Array, strata: list[Array], size: int = SAMPLE_ROWS, least_chances: Array | float = 0
) -> Sample:
    """Each of `strata` groups the rows in some way, and every group is well represented.

    Each row is drawn with at least its entry of `least_chances`.
    """
    if np.count_nonzero(weights > 0) <= size:
        rows = np.flatnonzero(weights > 0)
        return Sample(rows, weights[rows])
    rates = [_stratum_rates(np.bincount(groups, weights), size) for groups in strata]
    least_chances = np.broadcast_to(least_chances, len(weights))
    rng = np.random.default_rng(_UNCOMMON_SEED)
    drawn = []
    scaled_weights = []
    for part in blocks(len(weights), len(strata)):
        each = [rate.take(groups[part]) for rate, groups in zip(rates, strata, strict=True)]
        chances = np.maximum(np.max(each, axis=0) * weights[part], least_chances[part])
        rows = np.flatnonzero((rng.random(len(chances)) < chances) & (weights[part] > 0))
        drawn.append(part.start + rows)
        scaled_weights.append(weights[part][rows] / np.minimum(chances[rows], 1))
    return Sample(np.concatenate(drawn), np.concatenate(scaled_weights))
