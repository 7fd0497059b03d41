"""Runs methods on a case, and grades what they give against the trusted labels."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn import metrics

from bench.accuracy.cases import UNKNOWN, Split
from bench.accuracy.methods import METHODS, Outcome, Trial, class_scores


def measure(method: str, trial: Trial, refit: bool) -> dict[str, float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        outcome = METHODS[method](trial)
        predictions = outcome.model.predict(outcome.X_test)
        grades = grade_model(outcome, predictions, trial.data.y_test)
        grades |= grade_audit(outcome, trial.data)
        if refit:
            again = METHODS[method](trial.without_a_row)
            grades["changed"] = np.mean(again.model.predict(again.X_test) != predictions)
    return {name: float(value) for name, value in grades.items()}


def grade_model(outcome: Outcome, predictions: Any, y: Any) -> dict[str, Any]:
    """In NumPy, because scikit-learn's metrics take longer than a small fit."""
    model, right, present = outcome.model, predictions == y, np.unique(y)
    grades = {
        "seconds": outcome.seconds,
        "accuracy": right.mean(),
        "balanced_accuracy": np.mean([right[y == k].mean() for k in present]),
    }
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(outcome.X_test).astype(float)
        own = scores[np.arange(len(y)), y]
        grades["log_loss"] = -np.log(np.maximum(own, np.finfo(float).eps)).mean()
        rarest = np.bincount(y).argmin()
        grades["rarest_mean"] = scores[:, rarest].mean() / np.mean(y == rarest)
    else:
        scores = class_scores(model, outcome.X_test)
    positives = [1] if scores.shape[1] == 2 else present
    grades["auc"] = np.mean([_auc(y == k, scores[:, k]) for k in positives])
    return grades


def _auc(positive: Any, scores: Any) -> Any:
    return (rankdata(scores)[positive].mean() - (positive.sum() + 1) / 2) / (~positive).sum()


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
