"""The caller's choices."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from halfspaces._input.checks import check_flag, check_real, thread_count
from halfspaces._input.noise import read_noise_matrix
from halfspaces._typing import Array


@dataclass(frozen=True)
class Settings:
    sigma: float | None = None  # Fixes the loss as the sigmoid of this width; None searches.
    fit_intercept: bool = True
    whiten: bool | None = None  # None decides from the data.
    threads: int = 1
    verbose: bool = False
    audit: bool = False  # Hold out every row in turn, and return its scores.
    estimate_noise: bool = False  # Take what looks like noise for noise.
    noise_matrix: Array | None = None  # (classes, classes), with NaN for what is not known.

    def with_noise(self, noise_matrix: object, classes: Array) -> Self:
        """With what the argument `noise_matrix` says."""
        if noise_matrix is None:
            return self
        if isinstance(noise_matrix, str) and noise_matrix == "estimate":
            return replace(self, estimate_noise=True)
        return replace(self, noise_matrix=read_noise_matrix(noise_matrix, classes))


def read_settings(
    sigma: object, fit_intercept: object, whiten: object, n_jobs: int | None, verbose: object
) -> Settings:
    """From the classifier's parameters."""
    if isinstance(sigma, str) and sigma != "auto":
        raise ValueError(f"sigma must be 'auto' or a positive number; got {sigma!r}")
    width = None if isinstance(sigma, str) else check_real("sigma", sigma)
    if width is not None:
        check_real("sigma", width, 1e-5, 1e5, bounds="[]")
    is_flag = isinstance(whiten, bool | np.bool_)
    if not is_flag and not (isinstance(whiten, str) and whiten == "auto"):
        raise ValueError(f"whiten must be 'auto', True or False; got {whiten!r}")
    intercept = check_flag("fit_intercept", fit_intercept)
    rotate = bool(whiten) if is_flag else None
    return Settings(width, intercept, rotate, thread_count(n_jobs), bool(verbose))
