"""How close `true_score` comes to the score on trusted labels, on the tasks with real errors.

The predictions are out of fold, from a model that saw no checks. Each draw checks 200 rows, in one
of the ways of PICKS. The last three break the rules, and should be refused or doubted wherever
they mislead.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_predict

import halfspaces as hs
from bench.accuracy import real_noise
from bench.accuracy.cases import UNKNOWN

CHECKS = 200
LOSSES = ["log_loss", "brier"]
METRICS = ["accuracy", "balanced_accuracy", "precision", "recall", "f1", *LOSSES]


@dataclass(frozen=True)
class Task:
    y: Any
    truth: Any
    probabilities: Any
    batch: Any  # The rows of `next_batch`, three times CHECKS where there are enough.

    def checks(self, rows: Any) -> Any:
        return np.where(np.isin(np.arange(len(self.y)), rows), self.truth, np.nan)

    def drawn(self, rng: np.random.Generator, odds: Any) -> Any:
        count = min(CHECKS, len(self.y) // 2)
        return self.checks(rng.choice(len(self.y), count, replace=False, p=odds / odds.sum()))

    def third(self, rng: np.random.Generator) -> Any:
        return rng.random(len(self.y)) < 1 / 3


def load(path: Path) -> Task:
    data = real_noise.load(path)
    known = np.flatnonzero(data.y_true != UNKNOWN)
    X = data.X[known]
    y = data.y[known]
    truth = data.y_true[known]
    model = hs.HalfspaceClassifier(random_state=0)
    probabilities = np.zeros((len(y), max(y.max(), truth.max()) + 1))
    folds = KFold(3, shuffle=True, random_state=0)
    probabilities[:, np.unique(y)] = cross_val_predict(
        model, X, y, cv=folds, method="predict_proba"
    )
    batch = hs.find_label_errors(X, y, 0).next_batch(min(3 * CHECKS, len(y) // 3))
    return Task(y, truth, probabilities, batch)


# The rows that are scored, and the arguments of `true_score` that have an entry for every row.
Draw = tuple[Any, dict[str, Any]]


def at_random(task: Task, rng: np.random.Generator) -> Draw:
    return slice(None), {"verified": task.drawn(rng, np.ones(len(task.y)))}


def mostly_disagreeing(task: Task, rng: np.random.Generator) -> Draw:
    strata = task.y != task.probabilities.argmax(axis=1)
    return slice(None), {"verified": task.drawn(rng, 1 + 3 * strata), "strata": strata}


def batch_with_its_sample(task: Task, rng: np.random.Generator) -> Draw:
    verified = task.checks(task.batch)
    return task.third(rng), {"verified": verified, "sample": hs.metrics.batch_sample(verified)}


def stretch_of_a_batch(task: Task, rng: np.random.Generator) -> Draw:
    start = rng.integers(2 * len(task.y) // 3)
    return slice(start, start + len(task.y) // 3), {"verified": task.checks(task.batch)}


def shuffled_batch(task: Task, rng: np.random.Generator) -> Draw:
    return task.third(rng), {"verified": task.checks(task.batch)}


def balanced_by_true_class(task: Task, rng: np.random.Generator) -> Draw:
    classes, sizes = np.unique(task.truth, return_counts=True)
    count = min(CHECKS // len(classes), sizes.min())
    rows = [rng.choice(np.flatnonzero(task.truth == k), count, replace=False) for k in classes]
    return slice(None), {"verified": task.checks(rows)}


PICKS: dict[str, Callable[[Task, np.random.Generator], Draw]] = {
    "random": at_random,
    "mostly disagreeing, with strata": mostly_disagreeing,
    "next_batch, any third, with sample": batch_with_its_sample,
    "next_batch, a third in one piece": stretch_of_a_batch,
    "next_batch, any third": shuffled_batch,
    "balanced by true class": balanced_by_true_class,
}


def exact(metric: str, truth: Any, probabilities: Any) -> float:
    labels = np.arange(probabilities.shape[1])
    if metric == "log_loss":
        return metrics.log_loss(truth, probabilities, labels=labels)
    if metric == "brier":
        squares = np.sum((probabilities - np.eye(len(labels))[truth]) ** 2, axis=1)
        return squares.mean() / (2 if len(labels) == 2 else 1)
    options = {}
    if "accuracy" not in metric:
        options = {"average": "binary" if len(labels) == 2 else "macro", "zero_division": 0}
    return getattr(metrics, f"{metric}_score")(truth, probabilities.argmax(axis=1), **options)


def measure(task: Task, metric: str, pick: str, draws: int) -> Any:
    """In %: draws refused or doubted, those whose interval misses, the others' error and width."""
    rng = np.random.default_rng(0)
    results = []
    for _ in range(draws):
        rows, columns = PICKS[pick](task, rng)
        table = task.probabilities[rows]
        y_pred = table if metric in LOSSES else table.argmax(axis=1)
        given = {name: column[rows] for name, column in columns.items()}
        try:
            with warnings.catch_warnings(action="error", category=UserWarning):
                found = hs.metrics.true_score(task.y[rows], y_pred, metric=metric, **given)
        except (ValueError, UserWarning):
            results.append([1, 0, np.nan, np.nan])
            continue
        score = exact(metric, task.truth[rows], table)
        low, high = found.interval
        results.append([0, not low - 1e-9 <= score <= high + 1e-9, found.value - score, high - low])
    return 100 * np.nanmean(results, axis=0)


def report(tasks: list[Task], names: list[str], draws: int) -> None:
    print("| metric | rows checked | refused | missed | worst | bias | worst | width |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for metric in names:
        for pick in PICKS:
            results = [measure(task, metric, pick, draws) for task in tasks]
            refused, missed, bias, width = np.transpose(results)
            worst = max(np.nan_to_num(bias), key=abs)
            cells = refused.mean(), missed.mean(), missed.max(), np.nanmean(bias), worst
            shown = " | ".join(f"{cell:.1f}" for cell in (*cells, np.nanmean(width)))
            print(f"| {metric} | {pick} | {shown} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--metrics", nargs="+", choices=METRICS, default=METRICS)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        tasks = [load(path) for path in real_noise.tasks(options.folder).values()]
        report(tasks, options.metrics, options.draws)


if __name__ == "__main__":
    main()
