"""The fit of rows that are in this process."""

import numpy as np

from halfspaces import _core
from halfspaces._fit.blas import one_blas_thread
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import Fit
from halfspaces._fit.settings import Settings
from halfspaces._input.size import check_model_size, warn_of_an_id
from halfspaces._input.targets import check_two_or_more_weighted, class_totals
from halfspaces._progress import shares_done
from halfspaces._typing import Array


def fit_arrays(
    data: Labelled, settings: Settings, rng: np.random.Generator, factors: Array | None = None
) -> Fit:
    """`data` has the caller's weights. `factors` weighs the classes; 0 leaves one out."""
    if factors is None:
        factors = np.sign(class_totals(data.codes, data.n_classes, data.weights))
    n_classes = int(np.count_nonzero(factors))
    check_two_or_more_weighted(n_classes)
    check_model_size(data.X, n_classes)
    warn_of_an_id(len(data.codes), n_classes)
    with shares_done(settings.verbose) as report, one_blas_thread():
        found = _core.fit(data, settings, factors, int(rng.integers(2**62)), report)
    return Fit.of(found, data.n_classes)
