"""How far a stream without its rows flattens its model.

A summary cannot choose a penalty, so with few rows for each weight its model is too sure. Each
batch is scored before it is learnt, by that model at several slopes, and the best of those ships.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from halfspaces._input.features import linear_scores
from halfspaces._stream.linear import Scores, per_class
from halfspaces._stream.reservoir import Batch
from halfspaces._typing import Array

# The last leaves a model that has learnt mere noise all but flat. At lower ones, the classes'
# shares would overrule a model that has just caught up with a change.
SLOPES = 0.75 ** np.arange(9)
# A flat model gives the classes their shares. It turns to them as this power of the slope that it
# has lost, so that a little flattening does not undo a boundary that allows for wrong labels.
_PULL_POWER = 3
# One label's chance counts as at least so much, or a single row could decide.
_LEAST_LIKELIHOOD = 1e-6


class Unflattened(NamedTuple):
    model: Scores
    spread: float  # The standard deviation of its scores.
    flat_scores: Array  # For each head, the score of a model that knows only the classes' shares.

    def offsets_at(self, slope: float) -> Array:
        return (1 - slope) ** _PULL_POWER * self.flat_scores


@dataclass(frozen=True, eq=False)
class Flattening:
    """Of recent rows: their loss at each of the SLOPES, and the mean spread of the models."""

    losses: Array = field(default_factory=lambda: np.zeros(len(SLOPES)))
    spread: float = 0.0

    def with_rows(self, own: Unflattened, rows: Batch, noise: Array, kept: float) -> "Flattening":
        """The earlier rows keep the share `kept`."""
        scores = per_class(linear_scores(rows.X, *own.model).T)
        likelihoods = noise[:, rows.codes]
        losses = kept * self.losses
        for place, slope in enumerate(SLOPES):
            chances = softmax(slope * scores + per_class(own.offsets_at(slope))[:, None], axis=0)
            of_labels = (chances * likelihoods).sum(axis=0)
            losses[place] -= rows.weights @ np.log(of_labels + _LEAST_LIKELIHOOD)
        return Flattening(losses, float(kept * self.spread + (1 - kept) * own.spread))

    def applied(self, own: Unflattened) -> Scores:
        slope = float(SLOPES[self.losses.argmin()])
        # A model that has since become flatter by itself needs less.
        if 0 < own.spread < self.spread:
            slope = min(slope * self.spread / own.spread, 1)
        return Scores(slope * own.model.coef, slope * own.model.intercept + own.offsets_at(slope))


def scores_of_shares(class_weights: Array) -> Array:
    """Each class counts one row more, as it may have none."""
    logs = np.log(class_weights + 1)
    scores: Array = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()
    return scores
