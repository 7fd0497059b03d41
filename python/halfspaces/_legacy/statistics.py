"""Sums over blocks of scores (K, heads, rows), and what the recipe reads from their totals."""

import numpy as np

from halfspaces._typing import Array


def margins(scores: Array, codes: Array) -> Array:
    """(K, rows): the label's score less the best other score; for one head, the signed score."""
    if scores.shape[1] == 1:
        signed: Array = scores[:, 0] * (2 * codes.astype(scores.dtype) - 1)
        return signed
    own = np.arange(scores.shape[1])[:, None] == codes
    lead: Array = scores[:, codes, np.arange(len(codes))] - np.where(own, -np.inf, scores).max(1)
    return lead


def sigmoid(t: Array) -> Array:
    """NumPy's exp is vectorised, which makes this several times faster than SciPy's expit."""
    limit = 40 if t.dtype == np.float32 else 700  # Denormal results, or squares, would be slow.
    result: Array = 1 / (1 + np.exp(-np.clip(t, -limit, limit)))
    return result


def score_moments(scores: Array, codes: Array, weights: Array) -> Array:
    wide, weights = scores.astype(np.float64), weights.astype(np.float64)
    return np.stack([np.full(scores.shape[:2], weights.sum()), wide @ weights, wide**2 @ weights])


def score_spread(moments: Array) -> Array:
    """Per model, the standard deviation of its score, or of a difference between two heads."""
    total, first, second = moments
    variance = np.maximum(second / total - (first / total) ** 2, 0).mean(axis=1)
    heads = total.shape[1]
    spread: Array = np.sqrt(variance if heads == 1 else variance * 2 * heads / (heads - 1))
    return np.where(spread > 1e-6, spread, 1.0)


def loss_moments(widths: Array, scores: Array, codes: Array, weights: Array) -> Array:
    """Sums of products among a column of ones, K smoothed errors and K plain errors.

    The smoothed error of model k on a row is sigmoid(-margin / widths[k]).
    """
    lead = margins(scores, codes)
    weights = weights.astype(np.float32)
    errors = (lead <= 0).astype(np.float32) @ weights
    losses = np.ones((len(lead) + 1, len(codes)), np.float32)
    losses[1:] = sigmoid(lead * (-1 / widths[:, None]).astype(np.float32))
    return np.vstack([(losses * weights) @ losses.T, np.r_[0, errors]]).astype(np.float64)


def mean_losses(moments: Array) -> tuple[Array, Array]:
    """Each model's smoothed error and plain error."""
    return moments[0, 1:] / moments[0, 0], moments[-1, 1:] / moments[0, 0]


def shares(moments: Array, eligible: Array) -> Array:
    """Weights of sum 1 that fall off with a model's distance from the best, in standard errors.

    Models that the rows cannot tell apart are thus averaged, which is steadier than picking one.
    """
    total, smoothed = moments[0, 0], mean_losses(moments)[0]
    best = np.where(eligible, smoothed, np.inf).argmin()
    gap, products = smoothed - smoothed[best], moments[1:-1, 1:] / total
    variance = np.diag(products) + products[best, best] - 2 * products[best] - gap**2
    # The floor is the rounding of the float32 products.
    weights: Array = eligible * np.exp(-total * gap**2 / np.maximum(variance, 1e-7) / 2)
    weights /= weights.sum()
    return weights


def margin_sums(scores: Array, codes: Array, weights: Array) -> Array:
    """Per model: the weight of all rows, that of its errors, and its sum of log |margin|."""
    lead = margins(scores, codes)
    terms = np.stack([np.ones_like(lead), lead <= 0, np.log(np.abs(lead) + 1e-6)])
    sums: Array = terms @ weights.astype(np.float64)
    return sums


def predictions(scores: Array) -> Array:
    """Class numbers from one model's scores (heads, rows)."""
    codes: Array = scores.argmax(axis=0) if len(scores) > 1 else scores[0] >= 0
    return codes


def class_counts(scores: Array, codes: Array, weights: Array) -> Array:
    """The weight of each class, as the first model predicts it and as it is labelled."""
    n_classes = max(scores.shape[1], 2)
    return np.array([np.bincount(c, weights, n_classes) for c in (predictions(scores[0]), codes)])
