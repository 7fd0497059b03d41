"""Out-of-fold scores and a noise matrix: from a fit, or from another model's probabilities."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from halfspaces._audit.evidence import Evidence, counted_noise, counts_by_label
from halfspaces._fit import select, tuning
from halfspaces._fit.arrays import fit_arrays
from halfspaces._fit.blocks import Targets
from halfspaces._fit.calibrate import Calibrator
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import ABSENT, with_absent
from halfspaces._fit.settings import Settings
from halfspaces._fit.training import HeldOut
from halfspaces._input.features import linear_scores
from halfspaces._input.targets import check_two_or_more_weighted
from halfspaces._typing import Array

_LEAST_PROBABILITY = 1e-6  # Trees and neighbours give exact zeros.


def evidence_of_fit(
    data: Labelled, settings: Settings, rng: np.random.Generator, repeats: int = 1
) -> Evidence:
    """The mean of that many fits, each with its own folds."""
    weights = relative_weights(data.weights, len(data.codes))
    counts = np.bincount(data.codes[weights > 0], minlength=data.n_classes)
    # A fit that has not seen a class's only row knows nothing of that class.
    learnt = counts > (1 if np.count_nonzero(counts > 1) >= 2 else 0)
    settings, seen = replace(settings, audit=True), learnt[data.codes] & (weights > 0)
    fits = [fit_arrays(data, settings, rng, learnt.astype(np.float64)) for _ in range(repeats)]
    scores = np.empty((len(seen), len(fits[0].intercept)))
    scores[seen] = np.mean(np.array([fit.scores for fit in fits]), axis=0)
    if not seen.all():
        unseen = data.X[np.flatnonzero(~seen)]
        scores[~seen] = linear_scores(unseen, fits[0].coef, fits[0].intercept)
    logits, noise = _for_each_class(scores), np.mean([fit.noise.dense() for fit in fits], axis=0)
    is_noisy = np.median([fit.noise_credit for fit in fits]) > tuning.SURE_OF_NOISE
    if is_noisy:
        # The fit hedges its confidence between readings of the labels. Bayes' rule needs scores
        # and a matrix that belong to the same one.
        logits, noise = _calibrated(logits, data.codes, weights * seen)
    if is_noisy or fits[0].continuous:
        apart = _if_apart(logits[:, learnt], weights * seen)
        if apart is not None:
            logits[:, learnt], logits[:, ~learnt] = apart, ABSENT
            noise = counted_noise(softmax(logits, axis=1), data.codes, weights)
    return Evidence.of(data.codes, weights, logits, noise)


def evidence_of_probabilities(table: Array, codes: Array, given_weights: Array | None) -> Evidence:
    weights = relative_weights(given_weights, len(codes))
    logs = np.log(np.maximum(table, _LEAST_PROBABILITY))
    return Evidence.of(codes, weights, *_calibrated(logs, codes, weights))


def _calibrated(logits: Array, codes: Array, weights: Array) -> tuple[Array, Array]:
    """The logits with a new slope and offsets, and the noise matrix that goes with them."""
    present, rows = np.flatnonzero(np.bincount(codes, weights)), np.flatnonzero(weights)
    check_two_or_more_weighted(len(present))
    logs = logits[:, present].T
    logs = logs[1:] - logs[:1] if len(present) == 2 else logs - logs.mean(axis=0)
    scores = np.ascontiguousarray(logs[None], np.float32)

    numbers = np.searchsorted(present, codes[rows]).astype(np.int32)
    targets = Targets(numbers, len(present), weights[rows].astype(np.float32))
    moments = np.array([[logs @ weights], [logs**2 @ weights]])
    held_out = HeldOut(np.ascontiguousarray(scores[:, :, rows]), targets, np.zeros(1), moments)
    calibrator = Calibrator(held_out, 1.0, fit_intercept=True)
    verdict = select.select(select.Judging(calibrator, np.zeros(1), continuous=False))
    blend = verdict.noisy if verdict.noise_credit > tuning.SURE_OF_NOISE else verdict.clean

    n_classes = logits.shape[1]
    noise = np.eye(n_classes)
    noise[np.ix_(present, present)] = blend.noise.dense()
    return _for_each_class(with_absent(blend.logits(scores), present, n_classes, ABSENT).T), noise


def _if_apart(logits: Array, weights: Array) -> Array | None:
    """A linear discriminant's log-odds, if the predicted classes are clusters that lie apart.

    The likelihood is nearly flat in where the boundary crosses a gap, and may put it at the edge of
    a cluster, which passes off some of that cluster's wrong labels as overlap.
    """
    n_classes, predicted = logits.shape[1], logits.argmax(axis=1)
    sizes = np.bincount(predicted, weights, n_classes)
    if not sizes.all():
        return None
    centred = logits - logits.mean(axis=1, keepdims=True)
    means = counts_by_label(centred, predicted, weights) / sizes[:, None]
    variance = np.average((centred - means[predicted]) ** 2, 0, weights).sum() / (n_classes - 1)
    odds = (centred @ means.T - np.sum(means**2, axis=1) / 2) / (variance + 1e-9)
    odds -= odds.max(axis=1, keepdims=True)
    between = weights @ (softmax(odds, axis=1).max(axis=1) < 1 - tuning.BETWEEN_CLUSTERS)
    return odds if between < tuning.BETWEEN_CLUSTERS * np.sort(sizes)[-2] else None


def relative_weights(weights: Array | None, n_rows: int) -> Array:
    """Of mean 1 over the rows where they are positive."""
    if weights is None:
        return np.ones(n_rows)
    ratios: Array = np.where(weights > 0, np.maximum(weights / weights.max(), 1e-15), 0)
    return ratios * float(np.count_nonzero(ratios) / ratios.sum())


def _for_each_class(scores: Array) -> Array:
    return (np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores).astype(np.float64)
