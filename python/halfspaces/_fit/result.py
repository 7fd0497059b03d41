"""What a fit gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.search import WidthSearch
from halfspaces._typing import Array

# The score of a class that had no weight in training.
ABSENT = -1e4


@dataclass(frozen=True)
class Fit:
    coef: Array  # In the caller's units; with `intercept`, the log-odds of the true class.
    intercept: Array
    noise: NoiseModel
    search: WidthSearch
    n_rows: int
    is_constant: bool  # Whether it gives every row of the sample the same class.
    # For an audit: (rows, scores), each row's log-odds from a model that did not see it.
    scores: Array | None
    noise_weight: float  # From 0 to 1: how far the fit relied on labels being wrong.
    is_counted: bool  # Whether the rows were read as a table of counts.
    costly_codes: list[tuple[int, float]]  # Columns with a far value that costs accuracy, and it.

    @staticmethod
    def of(model: dict[str, Any], n_classes: int) -> "Fit":
        """From the core's model."""
        n_scores = len(model["intercept"])
        matrix = model["noise_matrix"]
        scores = model["scores"]
        sigma, loss, error, share = map(np.array, zip(*model["candidates"], strict=True))
        return Fit(
            coef=model["coef"].reshape(n_scores, -1),
            intercept=model["intercept"],
            noise=NoiseModel(
                n_classes,
                model["noise_rate"],
                matrix.reshape(n_classes, -1) if len(matrix) else None,
            ),
            search=WidthSearch(sigma, loss, error, share, model["held_out"]),
            n_rows=model["n_rows"],
            is_constant=model["is_constant"],
            scores=scores.reshape(-1, n_scores) if len(scores) else None,
            noise_weight=model["noise_weight"],
            is_counted=model["is_counted"],
            costly_codes=model["costly_codes"],
        )


def with_absent(values: Array, present: Array, n_classes: int, filler: float) -> Array:
    """`values` has a first axis of scores for the `present` classes; the result, for all."""
    if len(present) == n_classes:
        return values
    every = np.full((n_classes, *values.shape[1:]), filler, values.dtype)
    every[present] = np.concatenate([-values, values]) / 2 if len(present) == 2 else values
    return every
