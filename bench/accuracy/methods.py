"""The contenders. Peers get standardised dense features, unless the rows have unit length."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import halfspaces as hs
from bench.accuracy.cases import UNKNOWN, Split
from bench.peers import TUNED, tuned_logistic

OURS = "halfspaces"
TRUE_LABELS = "true labels"
ESTIMATE = 'with "estimate"'
SHARES = {"true shares": 0, "shares a fifth off": 0.2}


@dataclass(frozen=True)
class Outcome:
    model: Any
    X_test: Any  # As the model expects it.
    seconds: float  # CPU time of the fit, scaling and tuning included.
    quality: Any = None  # Per training row; lower is more suspect.
    flagged: Any = None  # Positions of the training rows that it calls wrong.
    noise_rate: float | None = None


class Trial:
    """A split, and the work on it that several methods share."""

    def __init__(self, data: Split, seed: int, audit: bool = True) -> None:
        self.data, self.seed, self.audit = data, seed, audit

    @cached_property
    def without_a_row(self) -> "Trial":
        data = self.data
        kept = np.arange(len(data.y)) != np.random.default_rng(self.seed).integers(len(data.y))
        fewer = replace(data, X=data.X[kept], y=data.y[kept], y_true=data.y_true[kept])
        return Trial(fewer, self.seed, audit=False)

    @cached_property
    def scaled(self) -> tuple[Split, float]:
        data, start = self.data, time.process_time()
        if isinstance(data.X, np.ndarray) and not _has_unit_rows(data.X):
            scaler = StandardScaler().fit(data.X)
            data = replace(data, X=scaler.transform(data.X), X_test=scaler.transform(data.X_test))
        return data, time.process_time() - start

    @cached_property
    def tuned(self) -> Outcome:
        return peer(lambda _: tuned_logistic(), self)

    @cached_property
    def tuned_on_truth(self) -> Outcome:
        """What the wrong labels cost: the tuned logistic, given the rows whose truth is known."""
        data, seconds = self.scaled
        known = data.y_true != UNKNOWN
        known_rows = replace(data, X=data.X[known], y=data.y_true[known])
        return _fit(tuned_logistic(), known_rows, seconds)


def _has_unit_rows(X: Any) -> bool:
    return np.allclose(np.linalg.norm(X[:100], axis=1), 1, atol=0.01)


def _fit(model: Any, data: Split, seconds_before: float = 0) -> Outcome:
    start = time.process_time()
    model.fit(data.X, data.y)
    return Outcome(model, data.X_test, seconds_before + time.process_time() - start)


def ours(trial: Trial) -> Outcome:
    outcome = _fit(hs.HalfspaceClassifier(random_state=trial.seed), trial.data)
    if not trial.audit:
        return outcome
    report = hs.find_label_errors(trial.data.X, trial.data.y, random_state=trial.seed)
    return replace(
        outcome, quality=report.quality, flagged=report.suspects, noise_rate=report.noise_rate
    )


def with_estimate(trial: Trial) -> Outcome:
    model = hs.HalfspaceClassifier(random_state=trial.seed, noise_matrix="estimate")
    return _fit(model, trial.data)


def with_shares(error: float, trial: Trial) -> Outcome:
    """Told the true shares, each too high or too low by `error` times itself."""
    counts = np.bincount(trial.data.y_true[trial.data.y_true != UNKNOWN])
    signs = np.random.default_rng(trial.seed).permutation(np.resize([1, -1], len(counts)))
    shares = dict(enumerate(counts * (1 + error * signs)))
    return _fit(hs.HalfspaceClassifier(random_state=trial.seed, class_shares=shares), trial.data)


def combined(scheme: Callable[[Any], Any], trial: Trial) -> Outcome:
    return _fit(scheme(hs.HalfspaceClassifier(random_state=trial.seed)), trial.data)


def peer(make: Callable[[int], Any], trial: Trial) -> Outcome:
    """Ranks the training rows by their margins."""
    data, seconds = trial.scaled
    outcome = _fit(make(trial.seed), data, seconds)
    scores = class_scores(outcome.model, data.X)
    own = np.arange(scores.shape[1]) == data.y[:, None]
    return replace(outcome, quality=scores[own] - np.where(own, -np.inf, scores).max(axis=1))


def class_scores(model: Any, X: Any) -> Any:
    scores = model.decision_function(X)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def cleanlab(trial: Trial) -> Outcome:
    from cleanlab.classification import CleanLearning

    logistic = LogisticRegression(C=float(np.ravel(trial.tuned.model.C_)[0]), max_iter=1000)
    model = CleanLearning(logistic, seed=trial.seed, find_label_issues_kwargs={"n_jobs": 1})
    outcome = _fit(model, trial.scaled[0], trial.tuned.seconds)
    issues = model.get_label_issues()
    return replace(
        outcome,
        quality=issues["label_quality"].to_numpy(),
        flagged=np.flatnonzero(issues["is_label_issue"]),
        noise_rate=1 - np.trace(model.confident_joint) / model.confident_joint.sum(),
    )


METHODS: dict[str, Callable[[Trial], Outcome]] = {
    OURS: ours,
    ESTIMATE: with_estimate,
    "LogisticRegression": partial(peer, lambda _: LogisticRegression(max_iter=1000)),
    TUNED: lambda trial: trial.tuned,
    "cleanlab": cleanlab,
    TRUE_LABELS: lambda trial: trial.tuned_on_truth,
    **{name: partial(with_shares, error) for name, error in SHARES.items()},
    "LinearSVC": partial(peer, lambda seed: LinearSVC(random_state=seed)),
    "SGDClassifier": partial(peer, lambda seed: SGDClassifier(random_state=seed)),
    "one-vs-rest": partial(combined, OneVsRestClassifier),
    "one-vs-one": partial(combined, OneVsOneClassifier),
}
# The others run only when they are named. LinearSVC takes minutes a fit on Fashion-MNIST.
PEERS = ["LogisticRegression", TUNED, "cleanlab", TRUE_LABELS]


def usual(yardstick: str) -> list[str]:
    """The methods of the manual's tables. The other yardsticks have clean labels as a condition."""
    own = {
        "real": [*PEERS, *SHARES],
        "everyday": ["LogisticRegression"],
        "held-out": [ESTIMATE, *PEERS[:-1]],
    }
    return [OURS, *own.get(yardstick, PEERS[:-1])]
