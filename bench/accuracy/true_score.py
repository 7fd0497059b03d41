"""How close `true_score` comes to the score on trusted labels, on the tasks with real errors.

The predictions are out of fold, from a model that saw no checks. Each draw checks 200 rows: at
random, mostly where prediction and label disagree, or only there.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_predict

import halfspaces as hs
from bench.accuracy import real_noise
from bench.accuracy.cases import UNKNOWN

CHECKS = 200
# How much likelier a row is to be checked if its prediction and its label disagree.
PICKS = {"random": 1, "mostly disagreeing": 4, "only disagreeing": np.inf}
METRICS = ["accuracy", "balanced_accuracy", "precision", "recall", "f1"]


def exact(metric: str, truth: Any, predicted: Any) -> float:
    options = {}
    if "accuracy" not in metric:
        options = {"average": "binary" if truth.max() == 1 else "macro", "zero_division": 0}
    return getattr(metrics, f"{metric}_score")(truth, predicted, **options)


def measure(task: Any, metric: str, odds: float, draws: int) -> Any:
    """The mean error, the share of intervals that hold the score, and their mean width."""
    y, predicted, truth = (column[task[2] != UNKNOWN] for column in task)
    score, rng = exact(metric, truth, predicted), np.random.default_rng(0)
    chances, results = np.where(y != predicted, 1, 1 / odds), []
    for _ in range(draws):
        count = min(CHECKS, np.count_nonzero(chances))
        rows = rng.choice(len(y), count, replace=False, p=chances / chances.sum())
        verified = np.full(len(y), np.nan)
        verified[rows] = truth[rows]
        found = hs.metrics.true_score(y, predicted, verified=verified, metric=metric)
        low, high = found.interval
        results.append([found.value - score, low <= score <= high, high - low])
    return 100 * np.mean(results, axis=0)


def report(tasks: list[Any], names: list[str], draws: int) -> None:
    print("| metric | rows checked | bias | worst | coverage | worst | width |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for metric in names:
        for pick, odds in PICKS.items():
            bias, held, width = np.transpose([measure(t, metric, odds, draws) for t in tasks])
            cells = bias.mean(), max(bias, key=abs), held.mean(), held.min(), width.mean()
            print(f"| {metric} | {pick} |", " | ".join(f"{cell:.1f}" for cell in cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--metrics", nargs="+", choices=METRICS, default=METRICS)
    options = parser.parse_args()
    model, tasks = hs.HalfspaceClassifier(random_state=0), []
    for data in map(real_noise.load, real_noise.tasks(options.folder).values()):
        tasks.append((data.y, cross_val_predict(model, data.X, data.y, cv=KFold(3)), data.y_true))
    report(tasks, options.metrics, options.draws)


if __name__ == "__main__":
    main()
