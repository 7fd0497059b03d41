"""Out-of-fold scores and a noise matrix: from a fit, or from another model's probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit, logsumexp, softmax

from halfspaces._fit.arrays import fit_arrays
from halfspaces._fit.calibrate import calibrate
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.result import ABSENT
from halfspaces._fit.settings import Settings
from halfspaces._input.memory import usable_memory
from halfspaces._truth.directions import dense
from halfspaces._truth.evidence import (
    BLOCK_VALUES,
    Belief,
    Evidence,
    blocks,
    counted_noise,
    counts_by_label,
)
from halfspaces._truth.tuning import ASSUMED_NOISE, BETWEEN_CLUSTERS, REPEATED_ROWS, TELLING_ROWS
from halfspaces._typing import Array, Matrix

_LEAST_PROBABILITY = 1e-6  # Trees and neighbours give exact zeros.
_DEALS = 5
_BYTES_PER_ENTRY = 20  # At the peak, for each row and class. The result takes 8 of them.


def check_memory(n_rows: int, n_classes: int, audits: int = 1) -> None:
    """For work that takes as much memory as that many plain audits."""
    needed = audits * _BYTES_PER_ENTRY * n_rows * n_classes
    # Asking the system takes as long as a small fit.
    if needed > BLOCK_VALUES and needed > (usable := usable_memory()):
        raise ValueError(
            f"Judging the labels of {n_rows:,} rows in {n_classes:,} classes needs about "
            f"{needed / 1e9:,.1f} GB of memory, and this process may use {usable / 1e9:,.1f} GB "
            "more. Take a part of the rows at a time, or merge rare classes."
        )


def evidence_of_fit(data: Labelled, settings: Settings, *, repeat: bool = True) -> Evidence:
    """With `repeat`, a small table is dealt into folds several times, for steadier scores.

    The deals follow from the rows alone, so the same table always has the same suspects.
    """
    weights = relative_weights(data.weights, len(data.codes))
    counts = np.bincount(data.codes[weights > 0], minlength=data.n_classes)
    # A fit that has not seen a class's only row knows nothing of that class.
    learnt = counts > (1 if np.count_nonzero(counts > 1) >= 2 else 0)
    seen = learnt[data.codes] & (weights > 0)

    def held_out_scores(deal: int) -> Array:
        rng = np.random.default_rng(deal)
        fit = fit_arrays(data, replace(settings, audit=True), rng, learnt.astype(np.float64))
        assert fit.scores is not None
        return fit.scores.clip(ABSENT, -ABSENT, out=fit.scores)

    deals = _DEALS if repeat and len(seen) < REPEATED_ROWS else 1
    logits = np.mean([held_out_scores(deal) for deal in range(deals)], axis=0)
    logits = np.hstack([-logits, logits]) / 2 if logits.shape[1] == 1 else logits
    return _evidence(logits, data.codes, weights, seen, settings, _is_continuous(data.X, seen))


def evidence_of_probabilities(
    table: Array, codes: Array, given_weights: Array | None, settings: Settings
) -> Evidence:
    weights = relative_weights(given_weights, len(codes))
    logits = np.log(np.maximum(table, _LEAST_PROBABILITY, dtype=np.float32))
    if np.count_nonzero(weights) < TELLING_ROWS:
        return _at_face_value(logits, codes, weights, settings)
    evidence = _evidence(logits, codes, weights, weights > 0, settings, continuous=False)
    # No label says how far to trust the model on a class that these rows lack, so calibration has
    # left that class out. It comes back where the model holds it likelier than all the others.
    lacking = np.flatnonzero(np.bincount(codes, minlength=table.shape[1]) == 0)
    rows, columns = np.nonzero(table[:, lacking] > 0.5)
    if not len(rows):
        return evidence
    chances = np.minimum(table[rows, lacking[columns]], 1 - _LEAST_PROBABILITY)
    logs = evidence.logs.copy()
    logs[rows, lacking[columns]] = logit(chances) + logsumexp(logs[rows], axis=1)
    noise = evidence.noise.copy()
    if evidence.belief != "stated":
        noise[lacking] = evidence.shares  # A row of such a class has some other label.
    return replace(Evidence.of(codes, weights, logs, noise), belief=evidence.belief)


def _at_face_value(logits: Array, codes: Array, weights: Array, settings: Settings) -> Evidence:
    """For rows that are too few to judge a model by, or to estimate their noise."""
    n_classes = logits.shape[1]
    noise = NoiseModel(n_classes, ASSUMED_NOISE, None).with_stated(settings.noise_matrix).dense()
    return replace(Evidence.of(codes, weights, logits, noise), belief="stated")


def _evidence(
    logits: Array, codes: Array, weights: Array, seen: Array, settings: Settings, continuous: bool
) -> Evidence:
    """`logits` are out of fold where `seen`. They are overwritten."""
    logits[:], noise = calibrate(logits, codes, weights * seen, settings)
    if settings.noise_matrix is not None:
        return replace(Evidence.of(codes, weights, logits, noise), belief="stated")
    # The levels of a discrete column open gaps too, and those show nothing about the labels.
    if (continuous or np.trace(noise) < len(noise)) and _set_apart(logits, weights * seen):
        noise = counted_noise(softmax(logits, axis=1), codes, weights)
    belief: Belief = "estimated" if settings.estimate_noise else "cautious"
    return replace(Evidence.of(codes, weights, logits, noise), belief=belief)


def _is_continuous(X: Matrix, seen: Array) -> bool:
    """Whether most values in each column are distinct, going by the first distinct rows."""
    rows: Any = X[np.flatnonzero(seen)[:100]]
    if not isinstance(rows, np.ndarray) and 2 * rows.nnz < np.prod(rows.shape):
        return False
    sample = np.sort(np.unique(dense(rows), axis=0), axis=0)
    return bool((2 * np.sum(sample[1:] != sample[:-1], axis=0) >= len(sample)).all())


def _set_apart(logits: Array, weights: Array) -> bool:
    """If the predicted classes are clusters that lie apart, puts the boundaries midway.

    The likelihood is nearly flat in where the boundary crosses a gap, and may put it at the edge of
    a cluster, which passes off some of that cluster's wrong labels as overlap.
    """
    predicted = logits.argmax(axis=1)
    sizes = np.bincount(predicted, weights, logits.shape[1])
    present = np.flatnonzero(logits[np.argmax(weights)] > ABSENT)
    if len(present) < 2 or not sizes[present].all():
        return False
    parts = blocks(*logits.shape)

    def centred(table: Array) -> Array:
        return np.asarray(table[:, present] - table[:, present].mean(axis=1, keepdims=True), float)

    means = centred(
        counts_by_label(logits, predicted, weights) / np.maximum(sizes, 1e-300)[:, None]
    )
    squares = sum(weights[p] @ (centred(logits[p]) - means[predicted[p]]) ** 2 for p in parts)
    variance, means = np.sum(squares) / weights.sum() / (len(present) - 1) + 1e-9, means[present]

    def discriminant(part: slice) -> Array:
        odds = (centred(logits[part]) @ means.T - np.sum(means**2, axis=1) / 2) / variance
        return np.asarray(np.maximum(odds - odds.max(axis=1, keepdims=True), ABSENT))

    unsure = np.hstack([softmax(discriminant(p), 1).max(1) < 1 - BETWEEN_CLUSTERS for p in parts])
    if weights @ unsure >= BETWEEN_CLUSTERS * np.sort(sizes)[-2]:
        return False
    for part in parts:
        logits[part, present] = discriminant(part)
    return True


def relative_weights(weights: Array | None, n_rows: int) -> Array:
    """Of mean 1 over the rows where they are positive."""
    if weights is None:
        return np.ones(n_rows)
    ratios: Array = np.where(weights > 0, np.maximum(weights / weights.max(), 1e-15), 0)
    return ratios * float(np.count_nonzero(ratios) / ratios.sum())


def noise_between(truth: Array, data: Labelled) -> NoiseModel:
    matrix = counted_noise(truth, data.codes, relative_weights(data.weights, len(truth)))
    return NoiseModel(len(matrix), 0.0, np.ascontiguousarray(matrix, np.float32))
