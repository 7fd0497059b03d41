"""Runs the methods over a suite, one record per task, condition, seed and method."""

import sys
import warnings
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, balanced_accuracy_score, log_loss

from bench.accuracy.methods import METHODS, SCHEMES, Outcome
from bench.accuracy.tasks import SUITES, MissingDataError, Split, condition_name, split
from halfspaces.noise import flip_labels

Key = tuple[str, str, int, str]

# One fit takes minutes, and the nine of them longer than all the rest of the benchmark.
TOO_SLOW = {("fashion", "LinearSVC")}


@dataclass(frozen=True)
class Record:
    suite: str
    task: str
    condition: str
    seed: int
    method: str
    accuracy: float
    balanced_accuracy: float
    seconds: float
    average_precision: float | None = None  # Of the ranking of wrong labels.
    log_loss: float | None = None
    calibration_error: float | None = None  # Of the top class, over ten bins of confidence.

    @property
    def key(self) -> Key:
        return self.task, self.condition, self.seed, self.method


@dataclass(frozen=True)
class Selection:
    methods: Sequence[str]
    seeds: int = 3
    max_tasks: int | None = None
    done: Container[Key] = ()


def measure(suite: str, selection: Selection) -> Iterator[Record]:
    for task, load in list(SUITES[suite].tasks.items())[: selection.max_tasks]:
        try:
            data = load()
        except MissingDataError as error:
            print(f"skipping {task}: {error}", file=sys.stderr)
            continue
        many = len(np.unique(data[1])) > 2
        methods = [m for m in selection.methods if (task, m) not in TOO_SLOW]
        methods = [m for m in methods if many or m not in SCHEMES]
        for seed in range(selection.seeds):
            clean = split(data, seed)
            for kind, rate in SUITES[suite].conditions:
                key = task, condition_name(kind, rate), seed
                todo = [m for m in methods if (*key, m) not in selection.done]
                y = flip_labels(clean.X, clean.y, kind, rate, seed) if rate and todo else clean.y
                for method in todo:
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore")
                        outcome = (METHODS | SCHEMES)[method](replace(clean, y=y), seed)
                    yield Record(suite, *key, method, **_grade(outcome, clean, y != clean.y))


def _grade(outcome: Outcome, clean: Split, wrong: Any) -> dict[str, Any]:
    probabilities, right = outcome.probabilities, outcome.predictions == clean.y_test
    grades = {
        "accuracy": float(right.mean()),
        "balanced_accuracy": balanced_accuracy_score(clean.y_test, outcome.predictions),
        "seconds": outcome.seconds,
    }
    if wrong.any() and outcome.quality is not None:
        grades["average_precision"] = average_precision_score(wrong, -outcome.quality)
    if probabilities is not None:
        confidence = probabilities.max(axis=1)
        gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), right - confidence)
        grades["log_loss"] = log_loss(clean.y_test, probabilities)
        grades["calibration_error"] = float(np.abs(gaps).sum() / len(right))
    return grades
