"""Finds the rows whose labels are probably wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from halfspaces._fit.arrays import fit_arrays
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.settings import Settings
from halfspaces._input.checks import as_generator, thread_count
from halfspaces._input.features import as_matrix
from halfspaces._input.targets import as_labels, check_two_or_more, encode, find_classes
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
    matrix = as_matrix(X)
    labels = as_labels(y, matrix.shape[0])
    classes = find_classes(labels)
    check_two_or_more(classes)
    codes = encode(labels, classes)
    settings = Settings(threads=thread_count(n_jobs), verbose=bool(verbose), audit=True)
    fit = fit_arrays(Labelled(matrix, codes, len(classes)), settings, as_generator(random_state))
    assert fit.scores is not None
    scores = fit.scores.astype(np.float64)
    chances = softmax(np.c_[0 * scores, scores] if len(classes) == 2 else scores, axis=1)
    joint = chances * fit.noise.dense().T[codes]
    every = np.arange(len(codes))
    quality, predicted = chances[every, codes], joint.argmax(axis=1)
    noise = float(1 - np.mean(joint[every, codes] / (joint.sum(axis=1) + 1e-300)))
    suspects = np.flatnonzero(predicted != codes)
    suspects = suspects[np.argsort(quality[suspects], kind="stable")]
    suggested = codes.copy()
    suggested[suspects] = predicted[suspects]
    inputs: list[Any] = [X, y]
    indexes = [given.index for given in inputs if hasattr(given, "iloc")]
    return LabelReport(
        quality=quality,
        suspects=suspects,
        labels=classes[codes],
        suggested_labels=classes[suggested],
        noise_rate=noise,
        index=indexes[0] if indexes else np.arange(len(codes)),
    )
