"""Out-of-fold scores and a noise matrix: from a fit, or from another model's probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit, logsumexp

from halfspaces._fit.arrays import fit_arrays
from halfspaces._fit.calibrate import calibrate
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.result import ABSENT
from halfspaces._fit.settings import Settings
from halfspaces._input.memory import usable_memory
from halfspaces._truth.clusters import clusters_of
from halfspaces._truth.directions import dense
from halfspaces._truth.evidence import Evidence, NoiseSource
from halfspaces._truth.sampling import SAMPLE_ROWS, uniform_sample
from halfspaces._truth.tables import (
    blocks,
    counted_noise,
    softmax_rows,
    take_rows,
)
from halfspaces._typing import Array, Matrix

_LEAST_PROBABILITY = 1e-6  # Trees and neighbours give exact zeros.
# A table of under this many rows is split into folds several times. Otherwise a seventh of its
# suspects owe their place to the split.
_SMALL_TABLE_ROWS = 1000
_SPLITS = 5
# On fewer rows than this, another model seems as good as its luck. It is then taken at face value,
# and this share of the labels is taken to be drawn at random.
_LEAST_ROWS_TO_CALIBRATE = 30
_ASSUMED_NOISE = 0.2
_ROWS_TO_JUDGE_COLUMNS = 100  # Enough to tell a continuous column from a discrete one.
_NEGLIGIBLE_BYTES = 1 << 20  # Asking the system for its free memory takes as long as a small fit.
_BYTES_PER_ENTRY = 20  # At the peak, for each row and class. The result takes 8 of them.


def check_memory(n_rows: int, n_classes: int, audits: int = 1) -> None:
    """Raises unless there is memory for that many plain audits."""
    needed = audits * _BYTES_PER_ENTRY * n_rows * n_classes
    if needed > _NEGLIGIBLE_BYTES and needed > (usable := usable_memory()):
        raise ValueError(
            f"Judging the labels of {n_rows:,} rows in {n_classes:,} classes needs about "
            f"{needed / 1e9:,.1f} GB of memory, and this process may use {usable / 1e9:,.1f} GB "
            "more. Take a part of the rows at a time, or merge rare classes."
        )


def evidence_of_fit(
    data: Labelled, settings: Settings, *, repeat: bool = True, with_plain: bool = False
) -> Evidence:
    """With `repeat`, a small table is split into folds several times, for steadier scores.

    The splits follow from the rows alone, so the same table always has the same suspects.
    Only a fit to checks needs `Evidence.plain`, which takes a second table.
    """
    weights = relative_weights(data.weights, len(data.codes))
    counts = np.bincount(data.codes, weights > 0, data.n_classes)
    # A fit that has not seen a class's only row knows nothing of that class.
    learnt = counts > (1 if np.count_nonzero(counts > 1) >= 2 else 0)
    seen = learnt.take(data.codes) & (weights > 0)

    def held_out_scores(split: int) -> tuple[Array, NoiseModel]:
        rng = np.random.default_rng(split)
        fit = fit_arrays(data, replace(settings, audit=True), rng, learnt.astype(np.float64))
        assert fit.scores is not None
        return fit.scores.clip(ABSENT, -ABSENT, out=fit.scores), fit.noise

    n_splits = _SPLITS if repeat and len(seen) < _SMALL_TABLE_ROWS else 1
    logits, noise = held_out_scores(0)
    for split in range(1, n_splits):
        logits += held_out_scores(split)[0]
    logits /= n_splits
    if logits.shape[1] == 1:
        logits = np.vstack([-logits.T, logits.T]).T / 2
    logits = np.asfortranarray(logits)
    plain = None
    if with_plain and settings.noise_matrix is None and not settings.estimate_noise:
        plain = Evidence.of(data.codes, weights, logits, noise.dense(), threads=settings.threads)
    evidence = _evidence(logits, data.codes, weights, seen, settings, _is_continuous(data.X, seen))
    return replace(evidence, plain=plain)


def evidence_of_probabilities(
    table: Array, codes: Array, given_weights: Array | None, settings: Settings
) -> Evidence:
    weights = relative_weights(given_weights, len(codes))
    logits = np.log(np.maximum(table, _LEAST_PROBABILITY, dtype=np.float32, order="F"))
    if np.count_nonzero(weights) < _LEAST_ROWS_TO_CALIBRATE:
        return _at_face_value(logits, codes, weights, settings)
    is_hard = _is_hard(take_rows(logits, uniform_sample(weights, SAMPLE_ROWS)))
    evidence = _evidence(logits, codes, weights, weights > 0, settings, continuous=False)
    return replace(_with_lacking_classes(evidence, table), is_hard=is_hard)


def _is_hard(logits: Array) -> bool:
    """Whether a model's predicted classes are clusters that lie apart, but for its ties."""
    is_top = logits == logits.max(axis=1, keepdims=True)
    is_decided = is_top.sum(axis=1) == 1
    decided = logits[np.ix_(is_decided, is_top[is_decided].any(axis=0))]
    ones = np.ones(len(decided))
    clusters = clusters_of(decided, ones) if decided.size else None
    return clusters is not None and clusters.lie_apart(decided, ones)


def _with_lacking_classes(evidence: Evidence, table: Array) -> Evidence:
    """Restores the classes that no row is labelled with, where the model prefers one of them.

    No label says how far to trust the model on such a class, so calibration has left it out.
    """
    codes = evidence.codes
    lacking = np.flatnonzero(np.bincount(codes, minlength=table.shape[1]) == 0)
    rows, columns = np.nonzero(table[:, lacking] > 0.5)
    if not len(rows):
        return evidence
    chances = np.minimum(table[rows, lacking[columns]], 1 - _LEAST_PROBABILITY)
    logs = evidence.logs.copy()
    logs[rows, lacking[columns]] = logit(chances) + logsumexp(logs[rows], axis=1)
    noise = evidence.noise.copy()
    if evidence.noise_source != "stated":
        noise[lacking] = evidence.shares  # A row of such a class has some other label.
    return Evidence.of(
        codes, evidence.weights, logs, noise, evidence.noise_source, evidence.threads
    )


def _at_face_value(logits: Array, codes: Array, weights: Array, settings: Settings) -> Evidence:
    """Uncalibrated evidence, where rows are too few to judge a model or to estimate the noise."""
    n_classes = logits.shape[1]
    noise = NoiseModel(n_classes, _ASSUMED_NOISE, None).with_stated(settings.noise_matrix).dense()
    return Evidence.of(codes, weights, logits, noise, "stated", settings.threads)


def _evidence(
    logits: Array, codes: Array, weights: Array, seen: Array, settings: Settings, continuous: bool
) -> Evidence:
    """Calibrates `logits` in place. They are out-of-fold scores on the rows that are `seen`."""
    seen_weights = weights * seen
    noise = calibrate(logits, codes, seen_weights, settings)
    if settings.noise_matrix is not None:
        return Evidence.of(codes, weights, logits, noise, "stated", settings.threads)
    # A discrete column also leaves gaps between clusters, which say nothing about the labels.
    may_have_gaps = continuous or np.trace(noise) < len(noise)
    clusters = clusters_of(logits, seen_weights) if may_have_gaps else None
    if clusters is not None and clusters.lie_apart(logits, seen_weights):
        clusters.move_boundaries_midway(logits)
        noise = counted_noise(softmax_rows(logits), codes, weights)
    noise_source: NoiseSource = "estimated" if settings.estimate_noise else "cautious"
    return Evidence.of(codes, weights, logits, noise, noise_source, settings.threads)


def _is_continuous(X: Matrix, seen: Array) -> bool:
    """Whether most values in each column are distinct, going by the first distinct rows."""
    rows: Any = X[np.flatnonzero(seen)[:_ROWS_TO_JUDGE_COLUMNS]]
    if not isinstance(rows, np.ndarray) and 2 * rows.nnz < np.prod(rows.shape):
        return False
    rows = dense(rows)
    # Adding 0 gives -0.0 the bytes of 0.0.
    distinct = list({(row + 0).tobytes(): place for place, row in enumerate(rows)}.values())
    for columns in blocks(rows.shape[1], len(distinct)):
        values = np.sort(np.ascontiguousarray(rows[distinct, columns].T))
        if (2 * np.sum(values[:, 1:] != values[:, :-1], axis=1) < len(distinct)).any():
            return False
    return True


def relative_weights(weights: Array | None, n_rows: int) -> Array:
    """The weights, scaled to mean 1 over the rows where they are positive."""
    if weights is None:
        return np.ones(n_rows)
    ratios: Array = np.where(weights > 0, np.maximum(weights / weights.max(), 1e-15), 0)
    return ratios * float(np.count_nonzero(ratios) / ratios.sum())


def noise_between(truth: Array, data: Labelled) -> NoiseModel:
    matrix = counted_noise(truth, data.codes, relative_weights(data.weights, len(truth)))
    return NoiseModel(len(matrix), 0.0, np.ascontiguousarray(matrix, np.float32))
