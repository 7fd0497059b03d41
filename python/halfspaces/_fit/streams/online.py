"""The candidates that learn from every row of a stream, in a copy for each fold."""

from dataclasses import dataclass, replace

import numpy as np

from halfspaces import _core
from halfspaces._fit import order, tuning
from halfspaces._fit.blocks import Block
from halfspaces._fit.ladder import SIGMOID, Ladder, Rung, loss_names, step_sizes
from halfspaces._fit.models import Losses, Models, Stage
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.settings import Settings
from halfspaces._typing import Array


@dataclass(frozen=True, eq=False)
class Online:
    """Projected SGD with steps that fall as 1 / rows, and a running mean of its iterates."""

    rates: Array  # Of each candidate, as in `Rung`; the sigmoid losses come first.
    widths: Array
    unit: float  # See `Ladder`.
    noise_matrix: Array | None
    current: Models  # Every candidate without the first fold, then without the second...
    mean: Models

    @property
    def n_sigmoids(self) -> int:
        return int(np.count_nonzero(self.rates == SIGMOID))

    @property
    def losses(self) -> list[str]:
        return loss_names(self.rates, noisy=self.noise_matrix is not None)

    def widened(self, places: Array) -> "Online":
        return replace(self, current=widened(self.current, places), mean=widened(self.mean, places))

    def after(
        self,
        block: Block,
        squared_norm: float,
        n_rows: float,
        settings: Settings,
        rng: np.random.Generator,
    ) -> "Online":
        """Having learnt from a block of a stream that counts as `n_rows` rows of weight 1."""
        rates, widths = (np.tile(each, tuning.N_FOLDS) for each in (self.rates, self.widths))
        folds = np.arange(tuning.N_FOLDS, dtype=np.int32).repeat(len(self.rates))
        losses = Losses(rates.astype(np.float32), folds, self.noise_matrix)
        sigma, n_classes = self.unit * widths, block.targets.n_classes
        bounds = tuning.LEAST_STREAM_TRAVEL / n_rows, tuning.STREAM_TRAVEL / n_rows
        steps = step_sizes(rates, sigma, tuning.STREAM_PACE / squared_norm, bounds)
        stage = Stage(
            losses, sigma, steps, block.n_rows, np.ones(n_classes), settings.fit_intercept
        )
        ladder = _core.Ladder(
            stage,
            self.current,
            None,
            None,
            n_classes=n_classes,
            dense=block.columns is None,
            batch=1,
            threads=settings.threads,
        )
        rows, weights = order.epochs(block.targets.weights, block.n_rows, rng)
        ladder.update(block, replace(block.targets, weights=weights), rows, (1.0, 1.0))
        current = Models(*ladder.read())
        del ladder  # It holds a copy of the weights.

        # An exponential moving average, whose memory is a fixed share of the stream.
        share = -float(np.expm1(-tuning.MEAN_RECENCY * block.targets.weights.sum() / n_rows))
        mean = current.weights - self.mean.weights
        mean *= share
        mean += self.mean.weights
        bias = self.mean.bias + share * (current.bias - self.mean.bias)
        return replace(self, current=current, mean=Models(mean, bias))


def start_online(
    start: Models, ladder: Ladder, noise: NoiseModel, sigma: float | None, n_rows: float
) -> Online:
    """From a model for each fold: sigmoid losses of several widths, and the model's own loss."""
    width = ladder.width_of(start)
    rungs = [*ladder.sigmoid_rungs(int(n_rows)), Rung(noise.rate, width)]
    rungs = rungs if sigma is None else [Rung(SIGMOID, sigma)]
    rates, widths = np.array(rungs).T.copy()
    copies = start.normalised()[np.arange(len(start)).repeat(len(rungs))]
    return Online(rates, widths, ladder.unit, noise.matrix, copies, copies)


def widened(models: Models, places: Array) -> Models:
    """With weights of 0 inserted, for new columns."""
    if len(places) == 0:
        return models
    return Models(np.insert(models.weights, places, 0, axis=0), models.bias)
