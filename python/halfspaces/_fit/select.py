"""Chooses the model from the candidates' held-out scores.

There are three readings of the labels, and the result is their mean, each by its credit.

- They are right: the blend of candidates with the greatest logistic likelihood.
- They are wrong at rates that depend on the class alone: the same under a noise matrix.
- They are wrong in a way that no noise matrix describes, as an adversary's are. Likelihoods then
  mislead, and for two classes the sigmoid loss, which assumes nothing, decides.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from halfspaces._fit import tuning
from halfspaces._fit.calibrate import Blend, Calibrator
from halfspaces._fit.diagnose import (
    errors_grow_with_distance,
    has_gap,
    long_tailed,
    misfit,
    outweighs_a_class,
)
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._typing import Array


class Judging(NamedTuple):
    """All that the choice rests on."""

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


def select(judging: Judging, earlier: Verdict | None = None) -> Verdict:
    """`earlier` is the verdict on the first of the same candidates, from which this goes on."""
    calibrator, sigmoid_shares, continuous = judging
    n_classes = len(calibrator.totals)
    start = calibrator.even(tuning.CLEAN_START, NoiseModel(n_classes))
    clean = calibrator.fit(start if earlier is None else _extended(earlier.clean, start))
    # Soft targets have had their noise taken out, and a table of counts has no rows to show any.
    is_counted = calibrator.n_effective > 2 * len(calibrator.targets.codes)
    is_small = calibrator.n_effective < tuning.LEAST_NOISY_ROWS
    if calibrator.targets.soft is not None or is_counted or is_small:
        return Verdict(calibrator.tempered(clean, 0) if is_small else clean, clean, clean, 0.0, 0.0)

    noisy = _fit_noise(calibrator, earlier)
    readings, targets = [clean, noisy], calibrator.targets
    if n_classes == 2 and sigmoid_shares.any():
        readings.append(Blend(sigmoid_shares, np.zeros(1), noisy.noise))
    logits = [reading.logits(calibrator.scores) for reading in readings]

    # Are labels wrong, and if so, does the noise model describe how?
    gain, apart = clean.loss - noisy.loss, continuous and has_gap(logits[1])
    if min(clean.loss, noisy.loss) > calibrator.constant_loss - tuning.LEAST_SIGNAL * n_classes:
        gain = -np.inf  # Without signal, noise means nothing.
    elif apart:
        gain += tuning.GAP_CREDIT * n_classes
    doubt = min(1 + calibrator.n_effective / tuning.MANY_ROWS, tuning.MOST_DOUBT)
    attacked = unexplained = 0.0
    if n_classes <= tuning.MATRIX_CLASSES:
        attacked = unexplained = errors_grow_with_distance(targets, logits[-1])
        if gain > doubt - 2:  # Below that the credit is under 2%.
            unexplained = max(misfit(targets, logits, noisy.noise), attacked)
    credit = max(float(expit(tuning.CREDIT_SLOPE * (gain - doubt))), attacked)

    # The boundary is the readings' mean. They differ in steepness, which must not count.
    credits = [1 - credit, credit * (1 - unexplained), credit * unexplained]
    if n_classes > 2:
        share = credit * _trust(calibrator, clean, noisy, gain, unexplained - attacked)
        credits = [1 - share, share]
    elif len(readings) == 2:
        credits = [1 - credit, credit]
    weights = targets.weights / calibrator.n_effective
    spreads = np.array([_spread(values, weights) for values in logits])
    shares = credits / spreads * (spreads[:2] @ [credits[0], 1 - credits[0]])
    slopes, offsets = zip(*((reading.slopes, reading.offsets) for reading in readings), strict=True)
    mixed = Blend(shares @ slopes, shares @ offsets, noisy.noise)

    # To be more certain than the labels are takes firmer evidence, the more so for a matrix, which
    # can also mimic a curve that is not quite logistic.
    sure = (1 - unexplained**2) * _sureness(gain, noisy.noise)
    if n_classes == 2 and not apart:
        sure *= 1 - long_tailed(logits[1][0])
    if noisy.noise.matrix is not None or n_classes == 2:
        sure *= 1 - outweighs_a_class(targets, logits[1], noisy.noise)
    noise = noisy.noise.weakened(credit if credit > 0.5 else 0)
    blend = replace(calibrator.tempered(mixed, sure), noise=noise)
    return Verdict(blend, clean, noisy, credit, unexplained)


def _sureness(gain: float, noise: NoiseModel) -> float:
    doubt = tuning.UNIFORM_DOUBT if noise.matrix is None else tuning.MATRIX_DOUBT * noise.n_classes
    return float(expit(tuning.SURENESS_SLOPE * (gain / doubt - 1)))


def _trust(calibrator: Calibrator, clean: Blend, noisy: Blend, gain: float, misfit: float) -> float:
    """How far to follow the noisy reading of more than two classes, which have no third."""
    n_classes, trust = noisy.noise.n_classes, 1.0
    if noisy.noise.matrix is not None and gain > 0:
        trust = gain / (gain + tuning.ENTRY_DOUBT * n_classes * (n_classes - 1))
    # The boundary may merely be curved, unless the noise explains far more than a curve would. Go
    # only as far as would then cost little; the cost of a share grows as its square.
    misfit *= float(np.clip(2 - gain / calibrator.n_effective / tuning.CURVE_GAIN, 0, 1))
    if misfit > 0:
        losses = [calibrator.tempered(reading, 0).loss for reading in (noisy, clean)]
        regret = max((losses[0] - losses[1]) / calibrator.n_effective, tuning.MOST_REGRET)
        trust = min(trust, 1 - misfit * (1 - math.sqrt(tuning.MOST_REGRET / regret)))
    return trust


def _extended(earlier: Blend, even: Blend) -> Blend:
    """Half way from an earlier blend to an even one of as many candidates or more."""
    slopes, count = even.slopes / 2, len(earlier.slopes)
    if count < len(slopes):  # A candidate that has lost once is not tried again, to save time.
        slopes[:count] *= earlier.slopes > tuning.LEAST_SHARE * earlier.slopes.sum()
    slopes[:count] += earlier.slopes / 2 * (slopes[:count] > 0)
    return Blend(slopes, (earlier.offsets + even.offsets) / 2, even.noise)


def _fit_noise(calibrator: Calibrator, earlier: Verdict | None) -> Blend:
    """Under one rate for all classes, or under a full matrix if that is clearly likelier."""
    n_classes = len(calibrator.totals)
    start = calibrator.even(tuning.NOISY_START, NoiseModel(n_classes, tuning.START_RATE))
    start = start if earlier is None else _extended(earlier.noisy, start)
    uniform = calibrator.fit(start)
    if n_classes > tuning.MATRIX_CLASSES or calibrator.n_effective < n_classes**2:
        return uniform
    noise = NoiseModel(n_classes, max(uniform.noise.rate, tuning.START_RATE)).as_matrix()
    full = calibrator.fit(_extended(uniform, replace(start, noise=noise)))
    # A matrix that calls most of a class's labels wrong has only renamed the classes.
    renames = n_classes == 2 and np.diag(full.noise.dense()).min() < tuning.LEAST_RIGHT
    return full if full.loss < uniform.loss - tuning.MATRIX_GAIN and not renames else uniform


def _spread(logits: Array, weights: Array) -> float:
    variance = np.square(logits) @ weights - np.square(logits @ weights)
    return math.sqrt(max(variance.mean(), 1e-12))
