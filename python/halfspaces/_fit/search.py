"""The public record of a fit's candidates."""

from dataclasses import dataclass

import numpy as np

from halfspaces._typing import Array


@dataclass(frozen=True)
class WidthSearch:
    """The candidates of a fit, one entry each, and their shares in the final model.

    `loss` is "sigmoid", "logistic", "noisy" (the likelihood under a noise model), "means" (from
    class means alone), "pruned" (a regression's largest weights) or "lifted" (its directions of
    small variance); a stream's model so far is "earlier". `error` is against the given labels,
    wrong ones included: on held-out rows if `held_out`, and otherwise on training rows.
    """

    sigma: Array
    loss: Array
    error: Array
    share: Array
    held_out: bool

    def __repr__(self) -> str:
        rows = zip(self.loss, self.sigma, self.error, self.share, strict=True)
        lines = [f"  {a:<9}{b:<11.4g}{c:<8.4f}{d:.2f}" for a, b, c, d in rows]
        header = f"WidthSearch(held_out={self.held_out})\n  loss     sigma      error   share"
        return "\n".join([header, *lines])

    @property
    def best_sigma(self) -> float:
        """The width with the largest share; a tie goes to the smaller error."""
        tried = np.flatnonzero(np.isfinite(self.sigma))
        return float(self.sigma[tried[np.lexsort((self.error[tried], -self.share[tried]))[0]]])
