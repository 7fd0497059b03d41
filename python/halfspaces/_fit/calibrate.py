"""Fits a blend of scores, and a noise model, by the likelihood of the labels."""

import math
from dataclasses import dataclass, replace

import numpy as np

from halfspaces import _core
from halfspaces._fit import tuning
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

    def scaled(self, factor: float) -> "Blend":
        return replace(self, slopes=factor * self.slopes, offsets=factor * self.offsets)


class Calibrator:
    """Held-out scores, ready for blends of them to be fitted.

    `independence` is what the rows are worth beside as many that are not copies of one another.
    """

    def __init__(self, held_out: HeldOut, independence: float, *, fit_intercept: bool) -> None:
        targets, weights = held_out.targets, held_out.targets.weights.astype(np.float64)
        total = weights.sum()
        # Weights are scaled to add up to the number of equal rows that they are worth.
        self.n_effective = float(independence * total**2 / (weights @ weights))
        scaled = (weights * (self.n_effective / total)).astype(np.float32)
        self.targets, self.scores = replace(targets, weights=scaled), held_out.scores
        self.totals = np.bincount(targets.codes, scaled, targets.n_classes)
        self.fit_intercept = fit_intercept
        self.centres, self.spreads = held_out.centres_and_spreads(centred=fit_intercept)
        self._sums = _core.Likelihood(self.scores, self.targets)

    def fit(self, start: Blend) -> Blend:
        """The likeliest blend near `start`, with its kind of noise. Slopes of 0 stay 0."""
        n, (count, heads) = self.n_effective, self.centres.shape
        # The variables are the slopes' square roots, the offsets of centred scores, and the noise,
        # each in units of about its standard error.
        information = self.totals * (1 - self.totals / n)
        precision = tuning.OFFSET_PRECISION if heads > 1 else 1e-3
        free = self.fit_intercept * (self.totals[-heads:] > 0)
        usable = (start.slopes > 0) & (self.spreads > 0)
        spreads = np.where(usable, self.spreads, 1)
        units = np.r_[
            usable * tuning.SLOPE_UNIT / math.sqrt(information.sum() + 1),
            free / np.sqrt(information[-heads:] / 2 + precision),
        ]
        centres, size = self.centres / spreads[:, None], count + heads
        steep = start.slopes * spreads * usable
        first = np.r_[np.sqrt(steep), start.offsets + steep @ centres]
        noise = _noise_variables(start.noise, self.totals)
        line = np.empty(size)

        def read(point: Array) -> tuple[Array, Array]:
            values = point[:size] * units
            roots = values[:count]
            steep = roots * roots
            line[:count], line[count:] = steep / spreads, values[count:] - steep @ centres
            return roots, steep

        def objective(points: Array, _: Array) -> tuple[list[float], list[Array]]:
            (roots, steep), offsets = read(points[0]), line[count:]
            model = noise.read(points[0, size:])
            loss, by_line, by_rate, by_matrix = self._sums.at(line, model.rate, model.matrix)
            by_offsets = by_line[count:] + precision * offsets
            prior, by_steep = _slope_prior(steep, n if start.noise else 0)
            by_steep += by_line[:count] / spreads - centres @ by_offsets
            noise_prior, by_noise = noise.differentiate(model, by_rate, by_matrix)
            gradient = np.concatenate([2 * by_steep * roots, by_offsets, by_noise])
            gradient[:size] *= units
            return [loss + prior + noise_prior + precision / 2 * (offsets @ offsets)], [gradient]

        point = np.r_[np.divide(first, units, out=np.zeros(size), where=units > 0), noise.start]
        effort = Effort(tuning.BLEND_ROUNDS, tuning.BLEND_TOLERANCE, reach=n**0.5, memory=20)
        (point,), (loss,) = minimise(objective, point[None], effort)
        read(point)
        return Blend(line[:count].copy(), line[count:].copy(), noise.read(point[size:]), loss)

    def tempered(self, blend: Blend) -> Blend:
        """The likeliest multiple of the blend, under its own noise."""
        line, noise = np.r_[blend.slopes, blend.offsets], blend.noise
        unit = 2 / math.sqrt(self.n_effective)

        def objective(points: Array, _: Array) -> tuple[list[float], list[Array]]:
            factor = math.exp(points[0, 0] * unit)
            loss, by_line, _, _ = self._sums.at(factor * line, noise.rate, noise.matrix)
            steep = factor * blend.slopes * self.spreads
            prior, by_steep = _slope_prior(steep, 0)
            return [loss + prior], [np.array([unit * (factor * by_line @ line + by_steep @ steep)])]

        effort = Effort(tuning.BLEND_ROUNDS, tuning.BLEND_TOLERANCE, reach=0.5 / unit)
        return blend.scaled(math.exp(minimise(objective, np.zeros((1, 1)), effort)[0][0, 0] * unit))

    def even(self, steepness: float, noise: NoiseModel) -> Blend:
        """A start: equal shares for all candidates that vary."""
        varies = self.spreads > 0
        slopes = varies * steepness / max(varies.sum(), 1) / np.where(varies, self.spreads, 1)
        heads = self.centres.shape[1]
        return Blend(slopes, np.zeros(heads), noise)


def _slope_prior(steep: Array, n_noisy: float) -> tuple[float, Array]:
    """Minus the log prior of slopes on standardised scores, and its gradient.

    It keeps their sum finite on separable rows, and shares it among candidates that the rows cannot
    tell apart. Under noise a step function can fit a few rows' quirks, so it is then firmer.
    """
    total = float(steep.sum()) + 1e-6
    scale = tuning.STEEP if not n_noisy else tuning.STEEP_UNDER_NOISE
    power = tuning.STEEP_POWER if not n_noisy else tuning.STEEP_POWER_UNDER_NOISE
    lumpiness = tuning.EVENNESS * float(steep @ steep) / total**2
    value = power * math.log1p((total / scale) ** 2) / 2 + lumpiness - tuning.SIGNAL * math.log(total)
    common = power * total / (scale**2 + total**2) - (2 * lumpiness + tuning.SIGNAL) / total
    return value, steep * (2 * tuning.EVENNESS / total**2) + common


class _NoNoise:
    def __init__(self, model: NoiseModel, totals: Array) -> None:
        self.start, self._model = np.empty(0), model

    def read(self, variables: Array) -> NoiseModel:
        return self._model

    def differentiate(
        self, model: NoiseModel, by_rate: float, by_matrix: Array
    ) -> tuple[float, Array]:
        """Minus the log prior, and the whole objective's gradient in the variables."""
        return 0.0, self.start


class _UniformNoise(_NoNoise):
    """The variable is the log-odds of the rate."""

    def __init__(self, model: NoiseModel, totals: Array) -> None:
        self._model, self._unit = model, (totals.sum() * model.rate / 2 + 1) ** -0.5
        self.start = np.array([math.log(model.rate / (1 - model.rate)) / self._unit])

    def read(self, variables: Array) -> NoiseModel:
        log_odds = min(max(variables[0] * self._unit, -20), 6)
        return NoiseModel(self._model.n_classes, 1 / (1 + math.exp(-log_odds)))

    def differentiate(
        self, model: NoiseModel, by_rate: float, by_matrix: Array
    ) -> tuple[float, Array]:
        rate, right = model.rate, tuning.RIGHT_LABELS
        slope = (by_rate * (1 - rate) + right) * rate * self._unit
        return -right * math.log1p(-rate), np.array([slope])


class _MatrixNoise(_NoNoise):
    """The variables are each row's logits, under a Dirichlet prior."""

    def __init__(self, model: NoiseModel, totals: Array) -> None:
        assert model.matrix is not None
        if len(totals) == 2:
            self._counts = np.where(np.eye(2), tuning.RIGHT_LABELS, tuning.WRONG_LABELS)
        else:  # Many entries, with few rows behind each, are drawn towards the start.
            self._counts = model.matrix * float(tuning.MATRIX_ROWS * len(totals))
        self._mode = self._counts / self._counts.sum(axis=1, keepdims=True)
        self._unit = (totals[:, None] * np.minimum(model.matrix, 0.25) / 2 + self._counts) ** -0.5
        self.start = (np.log(model.matrix) / self._unit).ravel()

    def read(self, variables: Array) -> NoiseModel:
        logits = variables.reshape(self._unit.shape) * self._unit
        odds = np.exp(np.minimum(np.maximum(logits, -20), 20))
        return NoiseModel(len(odds), 0.0, (odds / odds.sum(axis=1)[:, None]).astype(np.float32))

    def differentiate(
        self, model: NoiseModel, by_rate: float, by_matrix: Array
    ) -> tuple[float, Array]:
        by_logs = by_matrix * model.matrix - self._counts
        slope = (by_logs - model.matrix * by_logs.sum(axis=1)[:, None]) * self._unit
        return float(np.vdot(self._counts, np.log(self._mode / model.matrix))), slope.ravel()


def _noise_variables(model: NoiseModel, totals: Array) -> _NoNoise:
    kind = _MatrixNoise if model.matrix is not None else _UniformNoise if model else _NoNoise
    return kind(model, totals)
