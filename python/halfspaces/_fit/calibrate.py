"""Fits a blend of scores, and a noise model, by the likelihood of the labels."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from halfspaces import _core
from halfspaces._fit import tuning
from halfspaces._fit.blocks import Targets
from halfspaces._fit.minimise import Effort, minimise
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.training import HeldOut
from halfspaces._typing import Array


@dataclass(frozen=True)
class Blend:
    """The true class has the log-odds `slopes @ scores + offsets`, and then suffers `noise`."""

    slopes: Array
    offsets: Array
    noise: NoiseModel
    loss: float = 0.0  # In nats: minus the logarithm of the likelihood times the priors.

    def logits(self, scores: Array) -> Array:
        """(scores per model, rows), from the candidates' scores."""
        flat = self.slopes.astype(np.float32) @ scores.reshape(len(scores), -1)
        logits: Array = flat.reshape(scores.shape[1:]) + self.offsets[:, None].astype(np.float32)
        return logits


class Calibrator:
    """Held-out scores, ready for blends of them to be fitted.

    `independence` is what the rows are worth beside as many that are not copies of one another.
    Candidates that the rows cannot tell apart get shares in proportion to `favour`.
    """

    def __init__(
        self,
        held_out: HeldOut,
        independence: float,
        *,
        fit_intercept: bool,
        favour: Array | float = 1.0,
        threads: int = 1,
    ) -> None:
        targets, weights = held_out.targets, _flattened(held_out.targets)
        total = weights.sum()
        # Weights are scaled to add up to the number of equal rows that they are worth.
        self.n_effective = float(independence * total**2 / (weights @ weights))
        scaled = (weights * (self.n_effective / total)).astype(np.float32)
        self.targets, self.scores = replace(targets, weights=scaled), held_out.scores
        self.totals = np.bincount(targets.codes, scaled, targets.n_classes)
        self.fit_intercept = fit_intercept
        self.centres, self.spreads = held_out.centres_and_spreads(centred=fit_intercept)
        self._sums = _core.Likelihood(self.scores, self.targets, threads)
        self._favour = favour * np.ones(len(self.scores))

    @property
    def constant_loss(self) -> float:
        """That of the classes' frequencies alone."""
        return -float(xlogy(self.totals, self.totals / self.n_effective).sum())

    def fit(self, start: Blend) -> Blend:
        """The likeliest blend near `start`, with its kind of noise. Slopes of 0 stay 0."""
        n_rows = min(self.n_effective, len(self.targets.codes))
        slopes, offsets, rate, matrix, loss = self._sums.fit(
            self,
            _Priors.under(start.noise, n_rows, self._favour),
            start,
            tuning.BLEND_ROUNDS,
            tuning.BLEND_TOLERANCE,
        )
        n_classes = len(self.totals)
        noise = NoiseModel(n_classes, rate, matrix.reshape(n_classes, -1) if len(matrix) else None)
        return Blend(slopes, offsets, noise, loss)

    def tempered(self, blend: Blend, sure: float) -> Blend:
        """Its best multiple, if with chance `sure` its noise is real, and else all labels right."""
        if not blend.slopes.any():
            return blend
        line, noise = np.r_[blend.slopes, blend.offsets], blend.noise
        unit = 2 / math.sqrt(self.n_effective)
        # A few rows are often separable by chance, and cannot justify certainty.
        power = tuning.STEEP_POWER + tuning.SCARCE_POWER / self.n_effective
        steep = min(tuning.STEEP, math.sqrt(self.n_effective))
        steepness = float(blend.slopes @ self.spreads) / steep

        def objective(points: Array, _: Array) -> tuple[list[float], list[Array]]:
            logarithm = points[0, 0] * unit
            factor = math.exp(logarithm)
            loss, by_line = 0.0, np.zeros(len(line))
            for chance, model in ((sure, noise), (1 - sure, NoiseModel(noise.n_classes))):
                if chance > 1e-3:
                    found = self._sums.at(factor * line, model.rate, model.matrix)
                    loss, by_line = loss + chance * found[0], by_line + chance * found[1]
            square = (factor * steepness) ** 2
            loss += power / 2 * math.log1p(square) - tuning.SIGNAL * logarithm
            slope = factor * by_line @ line + power * square / (1 + square) - tuning.SIGNAL
            return [loss], [np.array([unit * slope])]

        effort = Effort(tuning.BLEND_ROUNDS, tuning.BLEND_TOLERANCE, reach=0.5 / unit)
        ((found,),), (loss,) = minimise(objective, np.zeros((1, 1)), effort)
        factor = math.exp(found * unit)
        return Blend(factor * blend.slopes, factor * blend.offsets, noise, loss)

    def even(self, steepness: float, noise: NoiseModel) -> Blend:
        """A start: equal shares for all candidates that vary."""
        varies = self.spreads > 0
        slopes = varies * steepness / max(varies.sum(), 1) / np.where(varies, self.spreads, 1)
        return Blend(slopes, -slopes @ self.centres, noise)


def _flattened(targets: Targets) -> Array:
    """The weights, made more alike within each class if a handful of rows would decide alone."""
    weights = given = targets.weights.astype(np.float64)
    enough = min(len(given) / 20, tuning.LEAST_JUDGING_ROWS)
    for power in (0.5, 0.25, 0.1):
        if weights.sum() ** 2 >= enough * (weights @ weights):
            break
        weights = given**power
        sums = [np.bincount(targets.codes, each)[targets.codes] for each in (given, weights)]
        weights *= sums[0] / (sums[1] + 1e-300)
    return weights


class _Priors(NamedTuple):
    """csrc/fit/calibration.hpp has the formula."""

    steep: float
    steep_power: float
    signal: float
    evenness: Array
    offset_precision: float
    right_labels: float
    matrix_counts: Array | None

    @classmethod
    def under(cls, noise: NoiseModel, n_rows: float, favour: Array) -> "_Priors":
        n_classes, counts = noise.n_classes, None
        if noise.matrix is not None and n_classes == 2:
            counts = np.where(np.eye(2), tuning.RIGHT_LABELS, tuning.WRONG_LABELS)
        elif noise.matrix is not None:  # Many entries, with few rows each, stay near the start.
            counts = noise.matrix * float(tuning.MATRIX_ROWS * n_classes)
        return cls(
            tuning.STEEP,
            # Under noise a step function can fit a few rows' quirks, so this prior is then firmer.
            tuning.STEEP_POWER_UNDER_NOISE if noise else tuning.STEEP_POWER,
            tuning.SIGNAL,
            (tuning.EVENNESS + tuning.EVENNESS_PER_ROW * n_rows * (n_classes > 2)) / favour,
            tuning.OFFSET_PRECISION * n_classes if n_classes > 2 else 1e-3,
            tuning.RIGHT_LABELS,
            counts,
        )
