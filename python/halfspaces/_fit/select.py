"""Chooses the model from the candidates' held-out scores.

There are three readings of the labels, and the result is their mean, each by its credit.

- They are right: the blend of candidates with the greatest logistic likelihood.
- They are wrong at rates that depend on the class alone: the same under a noise matrix.
- They are wrong in a way that no noise matrix describes, as an adversary's are. Likelihoods then
  mislead, and the sigmoid loss, which assumes nothing, decides.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from halfspaces._fit import tuning
from halfspaces._fit.calibrate import Blend, Calibrator
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._typing import Array


class Evidence(NamedTuple):
    calibrator: Calibrator
    sigmoid_shares: Array  # The mix of candidates for the third reading; all 0 leaves that out.
    continuous: bool  # Whether a gap between the classes cannot come from a discrete column.


@dataclass(frozen=True)
class Verdict:
    blend: Blend  # The choice.
    clean: Blend
    noisy: Blend
    noise_credit: float  # The chance that labels are wrong at all,
    sigmoid_credit: float  # and if so, that no noise matrix describes it.


def select(evidence: Evidence, earlier: Verdict | None = None) -> Verdict:
    """`earlier` is the verdict on the first of the same candidates, from which this goes on."""
    calibrator, sigmoid_shares, continuous = evidence
    n_classes = len(calibrator.totals)
    clean = calibrator.even(tuning.CLEAN_START, NoiseModel(n_classes))
    clean = calibrator.fit(clean if earlier is None else _extended(earlier.clean, clean))
    if calibrator.targets.soft is not None or calibrator.n_effective < tuning.LEAST_NOISY_ROWS:
        return Verdict(clean, clean, clean, 0.0, 0.0)
    noisy = _fit_noise(calibrator, earlier)

    logits = [blend.logits(calibrator.scores) for blend in (clean, noisy)]
    gain = clean.loss - noisy.loss
    has_gap = continuous and _has_gap(logits[1], calibrator.targets.weights)
    if has_gap:
        gain += tuning.GAP_CREDIT
    credit = float(expit((gain - tuning.NOISE_DOUBT) / tuning.SOFT))
    readings, credits, misfit = [clean, noisy], [1 - credit, credit], 0.0
    if n_classes == 2 and sigmoid_shares.any():
        readings.append(Blend(sigmoid_shares, np.zeros(1), noisy.noise))
        logits.append(readings[2].logits(calibrator.scores))
        misfit = _misfit(calibrator, np.concatenate(logits), noisy.noise.dense())
        credits[1:] = credit * (1 - misfit), credit * misfit

    # The readings differ in steepness, which would otherwise outweigh their credits.
    weights = calibrator.targets.weights / calibrator.n_effective
    spreads = np.array([_spread(values, weights) for values in logits])
    shares = np.array(credits) / spreads * spreads[0]
    slopes, offsets = zip(*((reading.slopes, reading.offsets) for reading in readings), strict=True)
    # That fixes the boundary. To be more certain than the labels are takes firmer evidence.
    sure = 1.0 if has_gap else max(gain, 0) ** tuning.SOFT2 / (max(gain, 0) ** tuning.SOFT2 + (tuning.CONFIDENCE_DOUBT * n_classes) ** tuning.SOFT2) * (1 - misfit)
    blend = calibrator.tempered(Blend(shares @ slopes, shares @ offsets, noisy.noise), sure)
    blend = replace(blend, noise=noisy.noise.weakened(credit if credit > tuning.LEAST_CREDIT else 0))
    return Verdict(blend, clean, noisy, credit, misfit)


def _extended(earlier: Blend, even: Blend) -> Blend:
    """Half way from an earlier blend to an even one of as many candidates or more."""
    slopes = np.pad(earlier.slopes, (0, len(even.slopes) - len(earlier.slopes)))
    return Blend((slopes + even.slopes) / 2, (earlier.offsets + even.offsets) / 2, earlier.noise)


def _fit_noise(calibrator: Calibrator, earlier: Verdict | None) -> Blend:
    """Under a full matrix where there are rows enough for one, and otherwise under one rate."""
    n_classes = len(calibrator.totals)
    start = calibrator.even(tuning.NOISY_START, NoiseModel(n_classes, tuning.START_RATE))
    if earlier is not None:
        start = replace(_extended(earlier.noisy, start), noise=start.noise)
    if n_classes == 2:
        return calibrator.fit(replace(start, noise=start.noise.as_matrix()))
    uniform = calibrator.fit(start)
    if n_classes > tuning.MATRIX_CLASSES or calibrator.n_effective < n_classes**2:
        return uniform
    noise = NoiseModel(n_classes, max(uniform.noise.rate, tuning.LEAST_START_RATE)).as_matrix()
    full = calibrator.fit(replace(uniform, slopes=uniform.slopes + start.slopes / 50, noise=noise))
    full = replace(full, loss=full.loss + tuning.MATRIX_DOUBT * n_classes)
    return min(uniform, full, key=lambda blend: blend.loss)


def _spread(logits: Array, weights: Array) -> float:
    """Their root mean square, which unlike a deviation is of use for a constant score too."""
    first = logits @ weights
    variance = float((np.square(logits) @ weights).mean() - np.mean(first**2))
    return max(variance, 1e-12) ** 0.5


def _has_gap(logits: Array, weights: Array) -> bool:
    """Whether the rows fall into clusters with next to none between them.

    Within a tight cluster the likelihood cannot tell wrong labels from classes that overlap. But
    classes that overlap leave rows near the boundary.
    """
    some = logits[:, :: 1 + len(weights) * len(logits) // (1 << 15)]
    if len(some) == 1:
        sides, margins = some[0] > 0, np.abs(some[0])
    else:
        top = np.partition(some, -2, axis=0)
        sides, margins = some.argmax(axis=0), top[-1] - top[-2]
    near = np.mean(margins < tuning.GAP_WIDTH * np.median(margins))
    return bool(near < tuning.GAP_SHARE and np.bincount(sides).max() < 0.9 * len(sides))


def _misfit(calibrator: Calibrator, logits: Array, matrix: Array) -> float:
    """From 0 to 1: how clearly a noise matrix fails to describe two classes' wrong labels.

    This is a score test of whether either class's rate of wrong labels varies with any reading's
    score. Where the matrix holds, the statistic is chi-squared with about four degrees of freedom.
    """
    codes, weights = calibrator.targets.codes, calibrator.targets.weights
    chances = expit(np.array([-logits[1], logits[1]], np.float64))
    of_one = np.clip(matrix[:, 1] @ chances, 1e-6, 1 - 1e-6)
    of_label = np.where(codes, of_one, 1 - of_one)
    features = logits / (logits.std(axis=1, keepdims=True, dtype=np.float64) + 1e-9)
    statistic = 0.0
    for code, chance in enumerate(chances * weights):
        slopes = np.where(codes == code, -chance, chance) / of_label
        information = chance**2 / (of_one * (1 - of_one)) + 1e-30
        centred = features - (features @ information / information.sum())[:, None]
        covariance = (centred * np.maximum(information, slopes**2)) @ centred.T
        covariance += 1e-3 * information.sum() * np.eye(len(centred))
        statistic += (centred @ slopes) @ np.linalg.solve(covariance, centred @ slopes)
    low, high = tuning.MISFIT_RANGE
    rejected = (statistic - low) / (high - low)
    # A little noise that runs one way is what a tilted or shifted boundary leaves behind.
    least, most = sorted([matrix[0, 1], matrix[1, 0]])
    slight = (1 - least / most) * np.clip(2 - most / tuning.SLIGHT_NOISE, 0, 1)
    wrong = (chances @ weights) @ (1 - np.diag(matrix)) / weights.sum()
    return float(np.clip(max(rejected, slight * tuning.SLIGHT), 0, 1) * min(wrong / tuning.FEW_WRONG, 1))
