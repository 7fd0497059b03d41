"""What the likelihood alone does not show about wrong labels."""

import numpy as np
from scipy.special import softmax

from halfspaces._fit import tuning
from halfspaces._fit.blocks import Targets
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._typing import Array

_NEGLIGIBLE_CHANCE = 0.02  # Such rows say nothing of a class, and are skipped to save time.


def has_gap(logits: Array) -> bool:
    """Whether the rows, scored as (scores, rows), fall into clusters with next to none between.

    Within a tight cluster the likelihood cannot tell wrong labels from classes that overlap. But
    classes that overlap leave rows near the boundary.
    """
    sides, margins = _sides_and_margins(logits[:, :: 1 + logits.size // (1 << 15)])
    counts = np.bincount(sides)
    others = len(sides) - counts.max()
    near = np.count_nonzero(margins < tuning.GAP_WIDTH * np.median(margins))
    return bool(others >= tuning.LEAST_CLUSTER and near <= tuning.GAP_SHARE * others)


def long_tailed(logits: Array) -> float:
    """From 0 to 1: how clearly two classes' log-odds have a longer tail than a Gaussian's.

    Skewed columns do that, and their effect usually levels off, just as it would under noise.
    """
    some = logits[:: 1 + len(logits) // (1 << 11)]
    distances = np.sort(np.abs(some - np.median(some)))
    ratio = distances[len(distances) * 49 // 50] / (distances[len(distances) // 2] + 1e-30)
    return float(np.interp(ratio, tuning.LONG_TAIL, [0, 1]))


def misfit(targets: Targets, logits: list[Array], noise: NoiseModel) -> float:
    """From 0 to 1: how clearly a noise matrix fails to describe the wrong labels.

    This is a score test of whether any class's rate of wrong labels varies with any of the
    `logits`, of which the second goes with `noise`.
    """
    codes, weights, matrix = targets.codes, targets.weights, noise.dense()
    features, chances = np.concatenate(logits, dtype=np.float64), _chances(logits[1])
    features /= features.std(axis=1, keepdims=True) + 1e-9
    expected = np.clip(matrix.T @ chances, 1e-6, 1 - 1e-6)
    statistic = freedom = 0.0
    for code, (chance, share) in enumerate(zip(chances * weights, expected, strict=True)):
        rows = np.flatnonzero(chances[code] > _NEGLIGIBLE_CHANCE)
        chance, share, own = chance[rows], share[rows], features[:, rows]
        slopes = chance / np.where(codes[rows] == code, -share, 1 - share)
        information = chance**2 / (share * (1 - share))
        own -= (own @ information / (information.sum() + 1e-30))[:, None]
        covariance = (own * np.maximum(information, slopes**2)) @ own.T
        floor = (1e-3 * information.sum() + 1e-9) * np.eye(len(own))
        inverse, score = np.linalg.inv(covariance + floor), own @ slopes
        statistic += score @ inverse @ score
        freedom += np.vdot(inverse, (own * information) @ own.T)

    # With many rows a real misfit is unmistakable, and a false alarm costs more.
    n = float(weights.sum())
    excess = (statistic - freedom) / np.sqrt(2 * freedom + 1)
    rejected = excess / (tuning.MISFIT_LEVEL * (1 + n / tuning.MANY_ROWS)) - tuning.MISFIT_SLACK
    if len(matrix) == 2:
        # With few rows a tilted boundary passes, and leaves a little noise that runs one way.
        least, most = sorted([matrix[0, 1], matrix[1, 0]])
        slight = (1 - least / (most + 1e-12)) * np.clip(2 - most / tuning.SLIGHT_NOISE, 0, 1)
        rejected = max(rejected, slight * np.clip(2 - n / tuning.MANY_ROWS, 0, 1))
    wrong = (chances @ weights) @ (1 - np.diag(matrix)) / n
    return float(np.clip(rejected, 0, 1) * min(wrong / tuning.FEW_WRONG, 1))


def errors_grow_with_distance(targets: Targets, logits: Array) -> float:
    """From 0 to 1: how clearly the rows deepest in some class are the most often contradicted.

    Honest overlap does the opposite. This is the attack that tilts a convex fit the most, and a
    tilted boundary can then explain the labels better than the true one does.
    """
    sides, margins = _sides_and_margins(logits)
    order, clearest = np.argsort(margins), 0.0
    for code in range(targets.n_classes):
        rows = order[sides[order] == code]
        third = len(rows) // 3
        weights = targets.weights[rows[len(rows) - 2 * third :]].reshape(2, third)
        wrong = targets.codes[rows[len(rows) - 2 * third :]].reshape(2, third) != code
        totals = weights.sum(axis=1) + 1e-9
        middle, far = (weights * wrong).sum(axis=1) / totals
        standard_error = np.sqrt(((middle + far) / 2 + 0.01) * np.sum(1 / totals))
        clearest = max(clearest, (far - middle) / standard_error * (far > tuning.FAR_WRONG))
    return float(np.clip(clearest / tuning.FAR_ERRORS - 1, 0, 1))


def outweighs_a_class(targets: Targets, logits: Array, noise: NoiseModel) -> float:
    """From 0 to 1: how clearly the noise model calls most rows with some label wrong.

    One rate for all does that to any rare class, so it counts only if a mere handful are left.
    """
    flows = (_chances(logits) @ targets.weights)[:, None] * noise.dense()
    right = np.diag(flows)
    if noise.matrix is None and right.min() >= tuning.LEAST_CLUSTER:
        return 0.0
    wrong = 1 - (right / (flows.sum(axis=0) + 1e-30)).min()
    return float(np.interp(wrong, tuning.MOSTLY_WRONG, [0, 1]))


def _chances(logits: Array) -> Array:
    every = np.concatenate([0 * logits, logits]) if len(logits) == 1 else logits
    chances: Array = softmax(every.astype(np.float64), axis=0)
    return chances


def _sides_and_margins(logits: Array) -> tuple[Array, Array]:
    """Each row's likeliest class, and its lead over the next."""
    if len(logits) == 1:
        return logits[0] > 0, np.abs(logits[0])
    top = np.partition(logits, -2, axis=0)
    return logits.argmax(axis=0), top[-1] - top[-2]
