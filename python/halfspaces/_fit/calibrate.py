"""The fit's choice of a noise model, made on another model's out-of-fold scores."""

from dataclasses import replace

import numpy as np

from halfspaces import _core
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.result import ABSENT, with_absent
from halfspaces._fit.settings import Settings
from halfspaces._input.targets import check_two_or_more_weighted
from halfspaces._typing import Array


def calibrate(
    logits: Array, codes: Array, weights: Array, settings: Settings
) -> tuple[Array, Array]:
    """The (rows, classes) logits with their best slope and offsets, and a noise matrix.

    Bayes' rule needs the two to come from one hypothesis, so it does not blend as a fit does. It
    takes the one, clean labels or noisy ones, to which a fit would give the larger weight.
    """
    n_classes, present = logits.shape[1], np.flatnonzero(np.bincount(codes, weights))
    check_two_or_more_weighted(len(present))
    scores: Array = logits[:, present].astype(np.float32, copy=False)
    if len(present) == 2:
        scores = scores[:, 1:] - scores[:, :1]
    else:
        scores -= scores.mean(axis=1, keepdims=True)
    numbers = np.searchsorted(present, codes).clip(max=len(present) - 1)
    stated = settings.noise_matrix
    if stated is not None:
        settings = replace(settings, noise_matrix=stated[np.ix_(present, present)])
    data = Labelled(scores, numbers, len(present), weights)
    clean, noisy, matrix, weight = _core.calibrate(data, settings)
    is_noisy = weight > 0.5 or stated is not None
    slope, offsets = noisy if is_noisy else clean
    scores *= slope
    scores += offsets
    if n_classes == 2:
        scores = np.hstack([-scores, scores]) / 2
    noise = np.eye(n_classes)
    if is_noisy:
        noise[np.ix_(present, present)] = matrix.reshape(len(present), -1)
    noise = NoiseModel(n_classes, 0.0, noise).with_stated(stated).dense()
    return with_absent(scores.T, present, n_classes, ABSENT).T, noise
