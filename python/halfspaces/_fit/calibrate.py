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


def calibrate(logits: Array, codes: Array, weights: Array, settings: Settings) -> Array:
    """Gives the (rows, classes) logits their best slope and offsets, and returns a noise matrix.

    They come from the likelier hypothesis, clean labels or noisy ones, and from between the two
    where those are about as likely.
    """
    n_classes = logits.shape[1]
    present = np.flatnonzero(np.bincount(codes, weights))
    check_two_or_more_weighted(len(present))
    scores: Array = logits.T[present].T.astype(np.float32, order="F", copy=False)
    if len(present) == 2:
        scores = scores[:, 1:] - scores[:, :1]
    else:
        scores -= scores.mean(axis=1, keepdims=True)
    numbers = codes
    if len(present) < n_classes:
        numbers = np.searchsorted(present, codes).clip(max=len(present) - 1)
    stated = settings.noise_matrix
    if stated is not None:
        settings = replace(settings, noise_matrix=stated[np.ix_(present, present)])
    data = Labelled(scores, numbers, len(present), weights)
    clean, noisy, matrix, weight = _core.calibrate(data, settings)
    share = 1 if stated is not None else float(np.clip(2 * weight - 0.5, 0, 1))
    # This gives the harmonic mean of the slopes. Their plain mean would be nearly as steep as the
    # noisy one, and with only a part of its noise that fits worse than either hypothesis.
    pulls = np.array([(1 - share) * abs(noisy[0]), share * abs(clean[0])])
    of_noisy = pulls[1] / pulls.sum() if pulls.all() else share
    scores *= (1 - of_noisy) * clean[0] + of_noisy * noisy[0]
    scores += (1 - of_noisy) * clean[1] + of_noisy * noisy[1]
    if n_classes == 2:
        scores = np.vstack([-scores.T, scores.T]).T / 2
    logits[:] = with_absent(scores.T, present, n_classes, ABSENT).T
    noise = np.eye(n_classes)
    among = np.ix_(present, present)
    noise[among] += share * (matrix.reshape(len(present), -1) - noise[among])
    return NoiseModel(n_classes, 0.0, noise).with_stated(stated).dense()
