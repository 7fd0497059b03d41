"""Linear models side by side, and how each is to be trained."""

from dataclasses import dataclass

import numpy as np

from halfspaces._fit import tuning
from halfspaces._typing import Array

# The folds that a model on all rows ignores.
NO_FOLD = np.array([-1], np.int32)


@dataclass(frozen=True)
class Models:
    """Linear models in float32. Two classes share one score; more have one each."""

    weights: Array  # (features, models, scores)
    bias: Array  # (models, scores)

    def __post_init__(self) -> None:
        for name in ("weights", "bias"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.float32))

    def __len__(self) -> int:
        return len(self.bias)

    def __getitem__(self, chosen: Array) -> "Models":
        return Models(self.weights.take(chosen, axis=1), self.bias[chosen])

    @property
    def n_features(self) -> int:
        return len(self.weights)

    @property
    def is_large(self) -> bool:
        """Whether one model is so large that few should be held at once."""
        return self.weights.size > tuning.LARGE_MODEL * len(self)

    def mixed(self, shares: Array) -> "Models":
        """Model i of the result is the sum of shares[i, k] times model k."""
        shares = shares.astype(np.float32)
        if self.bias.shape[1] == 1:  # One product in place of a stack of small ones.
            return Models((self.weights[..., 0] @ shares.T)[..., None], shares @ self.bias)
        return Models(shares @ self.weights, shares @ self.bias)

    def mean_over_folds(self, chosen: Array, n_folds: int) -> "Models":
        """Of the chosen candidates, if these models are all candidates for each fold in turn."""
        if n_folds == 1:
            return self[chosen]
        return self.mixed(np.tile(np.eye(len(self) // n_folds)[chosen] / n_folds, n_folds))

    def scaled(self, factor: float) -> "Models":
        return Models(factor * self.weights, factor * self.bias)

    def norms(self) -> Array:
        norms: Array = np.sqrt(np.einsum("jmh,jmh->m", self.weights, self.weights))
        return norms

    def normalised(self) -> "Models":
        """The same halfspaces with weights of norm 1; weights of 0 get an arbitrary direction."""
        norms = self.norms()
        flat = norms < 1e-12
        norms[flat] = 1
        weights = self.weights / norms[:, None]
        weights[0, flat, 0] = 1
        return Models(weights, self.bias / norms[:, None])

    def packed(self) -> Array:
        """A row for each model: its weights, then its biases."""
        both = np.concatenate([self.weights, self.bias[None]])
        return both.transpose(1, 0, 2).reshape(len(self), -1)

    @staticmethod
    def unpacked(points: Array, n_scores: int) -> "Models":
        stacked = points.reshape(len(points), -1, n_scores)
        return Models(stacked[:, :-1].transpose(1, 0, 2), stacked[:, -1])

    @staticmethod
    def join(parts: list["Models"]) -> "Models":
        weights = np.concatenate([part.weights for part in parts], axis=1)
        return Models(weights, np.concatenate([part.bias for part in parts]))


@dataclass(frozen=True)
class Losses:
    """Each model's loss. Its noise matrix is (1 - noise) * `noise_matrix` + noise / classes."""

    noise: Array  # float32. 0 is the logistic loss, and 1 stands for the sigmoid loss.
    held_out: Array  # int32: the fold that the model does not train on, or -1.
    noise_matrix: Array | None = None  # float32; None is the identity.

    def __getitem__(self, chosen: Array) -> "Losses":
        return Losses(self.noise[chosen], self.held_out[chosen], self.noise_matrix)


@dataclass(frozen=True)
class Stage:
    """A descent on the sphere of several models over the same shuffled rows."""

    losses: Losses
    sigma: Array
    step: Array
    visits: int  # How many rows to visit, with repeats if there are fewer.
    class_factors: Array  # They multiply the rows' weights.
    fit_intercept: bool


def scores_per_model(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes
