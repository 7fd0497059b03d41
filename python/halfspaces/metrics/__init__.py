"""Scores against the true labels, and the errors, losses and margins of hyperplanes.

`true_score` and `true_scorer` take any model's predictions, and `batch_sample` finds the checks
that they may count. For the others, `model` is one of:

- weights of shape (d,), with an optional `intercept`; y is then -1 or +1;
- weights of shape (K, d): the K candidates share one pass over the rows, in memory that does not
  grow with rows times K, and the result has one value for each;
- a fitted two-class linear classifier, scikit-learn's included; y then holds its `classes_`.
  A Pipeline is measured in the space that its last step sees.

X is dense or sparse. A score of exactly 0 predicts +1, or `classes_[1]`.
"""

from halfspaces.metrics._errors import (
    ErrorRate,
    angle,
    binomial_interval,
    disagreement,
    zero_one_error,
)
from halfspaces.metrics._margins import (
    canonical_scaling,
    geometric_margin,
    gradient_norm,
    hinge_loss,
    margin_error,
    margins,
    ramp_loss,
    surrogate_loss,
)
from halfspaces.metrics._sample import batch_sample
from halfspaces.metrics._true_score import TrueScore, true_score, true_scorer

__all__ = [
    "ErrorRate",
    "TrueScore",
    "angle",
    "batch_sample",
    "binomial_interval",
    "canonical_scaling",
    "disagreement",
    "geometric_margin",
    "gradient_norm",
    "hinge_loss",
    "margin_error",
    "margins",
    "ramp_loss",
    "surrogate_loss",
    "true_score",
    "true_scorer",
    "zero_one_error",
]
