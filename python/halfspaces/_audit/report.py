"""Finds the rows whose labels are probably wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._classifier import HalfspaceClassifier
from halfspaces._fit.calibration import label_probabilities
from halfspaces._fit.ladder import Fit, fit_recipe
from halfspaces._fit.local import LocalRows, scorer
from halfspaces._fit.plan import SCEPTIC, Settings
from halfspaces._fit.protocol import Models
from halfspaces._fit.sample import values_per_row
from halfspaces._fit.statistics import predictions
from halfspaces._fit.workers import Workers
from halfspaces._typing import Array, MatrixLike


@dataclass(frozen=True, eq=False)
class LabelReport:
    """What `find_label_errors` found. Arrays follow the rows of X.

    Attributes
    ----------
    quality
        One number in [0, 1] per row; lower is more suspect.
    suspects
        Positions of the rows whose label is more likely wrong than right, most suspect first.
    labels, suggested_labels
        One per row: the given label, and the same with each suspect's replaced.
    noise_rate
        The estimated share of wrong labels. It includes those too near the boundary to single out.
    index
        The index of X, or else of y, if either is a pandas object; otherwise row numbers.
    """

    quality: Array
    suspects: Array
    labels: Array
    suggested_labels: Array
    noise_rate: float
    index: Any

    def to_frame(self) -> Any:
        """A pandas DataFrame on `index`: label, suggested_label, quality and is_suspect."""
        try:
            import pandas as pd
        except ImportError:
            raise ImportError("to_frame needs pandas: pip install pandas") from None
        is_suspect = np.zeros(len(self.labels), bool)
        is_suspect[self.suspects] = True
        columns = {
            "label": self.labels,
            "suggested_label": self.suggested_labels,
            "quality": self.quality,
            "is_suspect": is_suspect,
        }
        return pd.DataFrame(columns, index=self.index)

    def __repr__(self) -> str:
        return (
            f"LabelReport({len(self.suspects)} suspects among {len(self.labels)} rows, "
            f"noise_rate={self.noise_rate:.3f})"
        )


def find_label_errors(
    X: MatrixLike,
    y: ArrayLike,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> LabelReport:
    """Rank the rows by how much a robust linear model doubts their labels.

    X and y are as for `HalfspaceClassifier.fit`. Where rows are few enough for the model to
    memorise them, each row is scored by a fit that did not see it. A label can look wrong merely
    because the true boundary is not linear, so review suspects before changing them.
    """
    model = HalfspaceClassifier(n_jobs=n_jobs, random_state=random_state)
    with Workers(model._threads()) as workers:
        rows = model._prepare(X, y, None, workers)[0]
        fit = fit_recipe(rows, Settings(verbose=bool(verbose), audit=True))
    codes, n_classes = rows.data.codes, rows.data.n_classes
    quality, trust, predicted = _judge_rows(fit, rows)

    # Bayes' rule under the noise model of the calibration.
    noise = fit.calibration.noise
    wrong, right = (1 - trust) * noise / (n_classes - 1), trust * (1 - noise)
    suspects = np.flatnonzero((wrong > right) & (predicted != codes))
    suspects = suspects[np.argsort(quality[suspects], kind="stable")]
    suggested = codes.copy()
    suggested[suspects] = predicted[suspects]
    inputs: list[Any] = [X, y]
    indexes = [given.index for given in inputs if hasattr(given, "iloc")]
    return LabelReport(
        quality=quality,
        suspects=suspects,
        labels=model.classes_[codes],
        suggested_labels=model.classes_[suggested],
        noise_rate=noise,
        index=indexes[0] if indexes else np.arange(len(codes)),
    )


def _judge_rows(fit: Fit, rows: LocalRows) -> tuple[Array, Array, Array]:
    """Per row: its quality, the model's probability of its label, and the predicted class."""
    X, codes, search = rows.data.X, rows.data.codes, fit.search
    quality, trust, predicted = np.empty(len(codes)), np.empty(len(codes)), np.empty_like(codes)
    sceptic = np.flatnonzero((search.loss == SCEPTIC[0]) & (search.sigma == SCEPTIC[1]))[-1]
    ranking = (search.share + np.eye(len(search.share))[sceptic]) / 2
    step = max(256, int((1 << 20) / max(values_per_row(X), 8 * rows.data.n_classes)))
    for candidates, judged in fit.trials:
        assert isinstance(judged, LocalRows)
        pair = Models.join([candidates.mix(ranking), candidates.mix(search.share)])
        score = scorer(*fit.frame.lift(pair.weights, pair.bias), X.dtype)
        for start in range(0, judged.n_rows, step):
            part = judged.row_numbers(np.arange(start, min(start + step, judged.n_rows)))
            scores = score(X[part]).astype(np.float64) * fit.calibration.slope
            quality[part], trust[part] = label_probabilities(scores, codes[part])
            predicted[part] = predictions(scores[1])
    return quality, trust, predicted
