"""The fit's choice of a noise model, made on another model's out-of-fold scores."""

from typing import NamedTuple

import numpy as np

from halfspaces import _core
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import ABSENT, with_absent
from halfspaces._input.targets import check_two_or_more_weighted
from halfspaces._typing import Array


class Calibration(NamedTuple):
    """The log-odds (1 - weight) C + weight N, and the noise matrix that goes with them.

    C is the best multiple of the scores, with offsets, if all labels are right; N, under noise.
    """

    logits: Array  # (rows, classes)
    noise: Array  # (classes, classes)
    weight: float  # From 0 to 1, as the likelihood of N exceeds that of C.


def calibrate(logits: Array, codes: Array, weights: Array, most: float = 1) -> Calibration:
    """`logits` is (rows, classes). The weight of the noise is at most `most`."""
    n_classes, present = logits.shape[1], np.flatnonzero(np.bincount(codes, weights))
    check_two_or_more_weighted(len(present))
    scores: Array = logits[:, present].astype(np.float32, copy=False)
    if len(present) == 2:
        scores = scores[:, 1:] - scores[:, :1]
    else:
        scores -= scores.mean(axis=1, keepdims=True)
    numbers = np.searchsorted(present, codes).clip(max=len(present) - 1)
    clean, noisy, matrix, weight = _core.calibrate(Labelled(scores, numbers, len(present), weights))
    weight = min(weight, most)
    scores *= (1 - weight) * clean[0] + weight * noisy[0]
    scores += (1 - weight) * clean[1] + weight * noisy[1]
    if n_classes == 2:
        scores = np.hstack([-scores, scores]) / 2
    noise, among = np.eye(n_classes), np.ix_(present, present)
    noise[among] += weight * (matrix.reshape(len(present), -1) - noise[among])
    return Calibration(with_absent(scores.T, present, n_classes, ABSENT).T, noise, weight)
