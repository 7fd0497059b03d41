"""What the likelihood alone does not show about wrong labels."""

import numpy as np
from scipy.special import expit, softmax

from halfspaces._fit import tuning
from halfspaces._fit.blocks import Targets
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._typing import Array


def has_gap(logits: Array) -> bool:
    """Whether the rows, scored as (scores, rows), fall into clusters with next to none between.

    Within a tight cluster the likelihood cannot tell wrong labels from classes that overlap. But
    classes that overlap leave rows near the boundary.
    """
    some = logits[:, :: 1 + logits.size // (1 << 15)]
    if len(some) == 1:
        sides, margins = some[0] > 0, np.abs(some[0])
    else:
        top = np.partition(some, -2, axis=0)
        sides, margins = some.argmax(axis=0), top[-1] - top[-2]
    counts = np.bincount(sides)
    others = len(sides) - counts.max()
    near = np.count_nonzero(margins < tuning.GAP_WIDTH * np.median(margins))
    return bool(others >= tuning.LEAST_CLUSTER and near <= tuning.GAP_SHARE * others)


def misfit(targets: Targets, logits: list[Array], noise: NoiseModel) -> float:
    """From 0 to 1: how clearly a noise matrix fails to describe two classes' wrong labels.

    This is a score test of whether either class's rate of wrong labels varies with any of the
    `logits`, of which the second goes with `noise`. Where the matrix holds, the statistic is
    chi-squared with about four degrees of freedom.
    """
    codes, weights, matrix = targets.codes, targets.weights, noise.dense()
    features = np.concatenate(logits, dtype=np.float64)
    chances = expit(np.array([-features[1], features[1]]))
    features /= features.std(axis=1, keepdims=True) + 1e-9
    of_one = np.clip(matrix[:, 1] @ chances, 1e-6, 1 - 1e-6)
    of_label = np.where(codes, of_one, 1 - of_one)
    statistic = 0.0
    for code, chance in enumerate(chances * weights):
        slopes = np.where(codes == code, -chance, chance) / of_label
        information = chance**2 / (of_one * (1 - of_one)) + 1e-30
        centred = features - (features @ information / information.sum())[:, None]
        covariance = (centred * np.maximum(information, slopes**2)) @ centred.T
        covariance += 1e-3 * information.sum() * np.eye(len(centred))
        statistic += (centred @ slopes) @ np.linalg.solve(covariance, centred @ slopes)

    # With many rows a real misfit is unmistakable, and a false alarm costs more.
    n = float(weights.sum())
    rejected = statistic / (tuning.MISFIT_LEVEL * (1 + n / tuning.MANY_ROWS)) - 1
    # With few, a tilted boundary passes the test, and leaves a little noise that runs one way.
    least, most = sorted([matrix[0, 1], matrix[1, 0]])
    slight = (1 - least / (most + 1e-12)) * np.clip(2 - most / tuning.SLIGHT_NOISE, 0, 1)
    slight *= np.clip(2 - n / tuning.MANY_ROWS, 0, 1)
    wrong = (chances @ weights) @ (1 - np.diag(matrix)) / n
    return float(np.clip(max(rejected, slight), 0, 1) * min(wrong / tuning.FEW_WRONG, 1))


def errors_grow_with_distance(targets: Targets, scores: Array) -> float:
    """From 0 to 1: how clearly the furthest rows on a side are the ones most often contradicted.

    Honest overlap does the opposite. This is the attack that tilts a convex fit the most, and a
    tilted boundary can then explain the labels better than the true one does.
    """
    order, split = np.argsort(scores), np.count_nonzero(scores < 0)
    clearest = 0.0
    for code, rows in enumerate([order[:split][::-1], order[split:]]):
        third = len(rows) // 3
        weights = targets.weights[rows[len(rows) - 2 * third :]].reshape(2, third)
        wrong = targets.codes[rows[len(rows) - 2 * third :]].reshape(2, third) != code
        totals = weights.sum(axis=1) + 1e-9
        middle, far = (weights * wrong).sum(axis=1) / totals
        standard_error = np.sqrt(((middle + far) / 2 + 0.01) * np.sum(1 / totals))
        clearest = max(clearest, (far - middle) / standard_error * (far > tuning.FAR_WRONG))
    return float(np.clip(clearest / tuning.FAR_ERRORS - 1, 0, 1))


def outweighs_a_class(targets: Targets, logits: Array, noise: NoiseModel) -> float:
    """From 0 to 1: how clearly the noise model calls most rows with some label wrong."""
    both = np.concatenate([0 * logits, logits]) if len(logits) == 1 else logits
    flows = (softmax(both, axis=0) @ targets.weights)[:, None] * noise.dense()
    wrong = 1 - (np.diag(flows) / (flows.sum(axis=0) + 1e-30)).min()
    return float(np.clip((wrong - 0.5) / 0.2, 0, 1))
