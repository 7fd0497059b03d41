"""Runs methods on a case, and grades what they give against the trusted labels."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn import metrics

from bench.accuracy.cases import UNKNOWN, Case, Split
from bench.accuracy.methods import METHODS, Outcome, Trial, class_scores
from bench.accuracy.records import Record


def measure(case: Case, methods: Iterable[str]) -> Iterator[Record]:
    trial = Trial(case.load(), case.seed)
    for method in methods:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            outcome = METHODS[method](trial)
            grades = grade_model(outcome, trial.data) | grade_audit(outcome, trial.data)
        yield Record(case.group, *case.key, method, {k: float(v) for k, v in grades.items()})


def grade_model(outcome: Outcome, data: Split) -> dict[str, Any]:
    model, y = outcome.model, data.y_test
    predictions = model.predict(outcome.X_test)
    right = predictions == y
    grades = {
        "seconds": outcome.seconds,
        "accuracy": right.mean(),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predictions),
    }
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(outcome.X_test).astype(float)
        confidence = scores.max(axis=1)
        gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), right - confidence)
        grades["log_loss"] = metrics.log_loss(y, scores, labels=np.arange(scores.shape[1]))
        grades["calibration_error"] = np.abs(gaps).sum() / len(y)
    else:
        scores = class_scores(model, outcome.X_test)
    positives = [1] if scores.shape[1] == 2 else np.unique(y)
    grades["auc"] = np.mean([metrics.roc_auc_score(y == k, scores[:, k]) for k in positives])
    return grades


def grade_audit(outcome: Outcome, data: Split) -> dict[str, Any]:
    """Only the rows whose true label is known are judged."""
    known = data.y_true != UNKNOWN
    wrong = (data.y != data.y_true)[known]
    grades = {"wrong": wrong.mean()}
    if outcome.quality is not None and wrong.any():
        suspicion = -outcome.quality[known]
        grades["average_precision"] = metrics.average_precision_score(wrong, suspicion)
    if outcome.flagged is not None:
        flagged = np.isin(np.flatnonzero(known), outcome.flagged)
        grades["flagged"] = flagged.mean()
        grades["noise_rate"] = outcome.noise_rate
        grades["rate_error"] = abs(outcome.noise_rate - wrong.mean())
        if wrong.any():
            grades["f1"] = metrics.f1_score(wrong, flagged)
    return grades
