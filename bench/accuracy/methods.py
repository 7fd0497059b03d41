"""The contenders. Peers get standardised dense features, and otherwise their defaults."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import halfspaces as hs
from bench.accuracy.tasks import Split

OURS = "halfspaces"


@dataclass(frozen=True)
class Outcome:
    predictions: Any
    quality: Any  # Per training row; lower is more suspect. None without a ranking.
    probabilities: Any  # Of the test rows; None for a method without them.
    seconds: float  # CPU time of the fit, scaling included.


def ours(data: Split, seed: int) -> Outcome:
    start = time.process_time()
    model = hs.HalfspaceClassifier(random_state=seed).fit(data.X, data.y)
    seconds = time.process_time() - start
    quality = hs.find_label_errors(data.X, data.y, random_state=seed).quality
    return Outcome(model.predict(data.X_test), quality, model.predict_proba(data.X_test), seconds)


def combined(scheme: Callable[[Any], Any], data: Split, seed: int) -> Outcome:
    start = time.process_time()
    model = scheme(hs.HalfspaceClassifier(random_state=seed)).fit(data.X, data.y)
    seconds = time.process_time() - start
    return Outcome(model.predict(data.X_test), None, None, seconds)


def peer(make: Callable[[int], Any], data: Split, seed: int) -> Outcome:
    model, X, X_test = make(seed), data.X, data.X_test
    start = time.process_time()
    if isinstance(X, np.ndarray):
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model.fit(X, data.y)
    seconds = time.process_time() - start
    if hasattr(model, "get_label_issues"):
        quality = model.get_label_issues()["label_quality"].to_numpy()
    else:
        quality = _margins(model.decision_function(X), np.searchsorted(model.classes_, data.y))
    probabilities = model.predict_proba(X_test) if hasattr(model, "predict_proba") else None
    return Outcome(model.predict(X_test), quality, probabilities, seconds)


def _margins(scores: Any, codes: Any) -> Any:
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    own = np.arange(scores.shape[1]) == codes[:, None]
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


class _Recoded:
    """CleanLearning on labels numbered from 0, as it requires."""

    def __init__(self, seed: int) -> None:
        from cleanlab.classification import CleanLearning

        self._model = CleanLearning(
            LogisticRegression(max_iter=1000), seed=seed, find_label_issues_kwargs={"n_jobs": 1}
        )
        self.get_label_issues = self._model.get_label_issues
        self.predict_proba = self._model.predict_proba

    def fit(self, X: Any, y: Any) -> None:
        self._classes, codes = np.unique(y, return_inverse=True)
        self._model.fit(X, codes)

    def predict(self, X: Any) -> Any:
        return self._classes[self._model.predict(X)]


METHODS: dict[str, Callable[[Split, int], Outcome]] = {
    OURS: ours,
    "LogisticRegression": partial(peer, lambda _: LogisticRegression(max_iter=1000)),
    "LogisticRegressionCV": partial(peer, lambda _: LogisticRegressionCV()),
    "LinearSVC": partial(peer, lambda seed: LinearSVC(random_state=seed)),
    "SGDClassifier": partial(peer, lambda seed: SGDClassifier(random_state=seed)),
    "cleanlab": partial(peer, _Recoded),
}

# Only for tasks with more than two classes.
SCHEMES: dict[str, Callable[[Split, int], Outcome]] = {
    "one-vs-rest": partial(combined, OneVsRestClassifier),
    "one-vs-one": partial(combined, OneVsOneClassifier),
}
