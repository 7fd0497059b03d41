"""How the other libraries are called: with their defaults, on one thread."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier

from halfspaces._typing import Array, Matrix

# A peer's epoch is timed as one of this many, so that it is not charged the whole set-up.
EPOCHS = 3
TUNED = "tuned logistic"


def tuned_logistic() -> LogisticRegressionCV:
    return LogisticRegressionCV(Cs=np.logspace(-3, 2, 8), cv=3, scoring="neg_log_loss")


def hinge_epochs(X: Matrix, y: Array) -> SGDClassifier:
    """Unshuffled epochs, spared the pass that looks for NaN."""
    with config_context(assume_finite=True):
        return SGDClassifier(loss="hinge", max_iter=EPOCHS, tol=None, shuffle=False).fit(X, y)


def clean_learning(cleanlab: ModuleType) -> Any:
    return cleanlab.classification.CleanLearning(
        LogisticRegression(), seed=0, find_label_issues_kwargs={"n_jobs": 1}
    )


class River:
    """river's logistic regression, which learns row by row, behind scikit-learn's methods."""

    def __init__(self, linear_model: ModuleType) -> None:
        self._model = linear_model.LogisticRegression()

    def partial_fit(self, X: Array, y: Array, classes: object = None) -> None:
        for row, label in zip(X.tolist(), y.tolist(), strict=True):
            self._model.learn_one(dict(enumerate(row)), label)

    def predict(self, X: Array) -> Array:
        return np.array([self._model.predict_one(dict(enumerate(row))) for row in X.tolist()])


class VowpalWabbit:
    """Learns from its binary cache, which is built beforehand and is not timed."""

    def __init__(self, module: ModuleType, X: Array, y: Array, folder: Path) -> None:
        self._workspace: Callable[..., Any] = module.Workspace
        self._d = X.shape[1]
        text, cache = folder / f"{len(X)}.txt", folder / f"{len(X)}.cache"
        # Numbered features are their own indices, so no two share a weight.
        line = "%d | " + " ".join(f"{column}:%.5g" for column in range(self._d))
        np.savetxt(text, np.column_stack([np.where(y > 0, 1, -1), X]), fmt=line)
        self._arguments = [
            "--quiet",
            "--data",
            str(text),
            "--cache_file",
            str(cache),
        ]
        self._workspace(arg_list=self._arguments).finish()
        text.write_text("")  # From here on the rows can come from the cache alone.
        self._rows = len(X)

    def learn(self, *options: str) -> "VowpalWabbit":
        """One pass over the cache."""
        with _one_core():
            model = self._workspace(arg_list=[*self._arguments, *options])
        if model.get_weighted_examples() != self._rows:
            raise RuntimeError("Vowpal Wabbit did not read its whole cache")
        self._weights = np.array([model.get_weight(column) for column in range(self._d)])
        self._bias = model.predict("|")
        model.finish()
        return self

    def predict(self, X: Array) -> Array:
        return X @ self._weights + self._bias >= 0


@contextmanager
def _one_core() -> Iterator[None]:
    """Vowpal Wabbit's Python package always reads on a second thread; this makes the two share."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
