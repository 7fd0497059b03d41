"""Runs the methods over a suite, one record per task, condition, seed and method."""

import sys
import warnings
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from sklearn.metrics import average_precision_score, balanced_accuracy_score

from bench.accuracy.methods import METHODS
from bench.accuracy.tasks import SUITES, MissingDataError, split
from halfspaces._flips import flip_labels

Key = tuple[str, str, int, str]


@dataclass(frozen=True)
class Record:
    suite: str
    task: str
    condition: str
    seed: int
    method: str
    accuracy: float
    balanced_accuracy: float
    average_precision: float | None  # Of the ranking of wrong labels; None without any.
    seconds: float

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
        for seed in range(selection.seeds):
            clean = split(data, seed)
            for kind, rate in SUITES[suite].conditions:
                condition = f"{kind} {rate:.0%}" if rate else kind
                todo = [
                    m for m in selection.methods if (task, condition, seed, m) not in selection.done
                ]
                if not todo:
                    continue
                y = flip_labels(clean.X, clean.y, kind, rate, seed) if rate else clean.y
                for method in todo:
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore")
                        outcome = METHODS[method](replace(clean, y=y), seed)
                    yield Record(
                        *(suite, task, condition, seed, method),
                        accuracy=float((outcome.predictions == clean.y_test).mean()),
                        balanced_accuracy=balanced_accuracy_score(
                            clean.y_test, outcome.predictions
                        ),
                        average_precision=(
                            average_precision_score(y != clean.y, -outcome.quality)
                            if rate
                            else None
                        ),
                        seconds=outcome.seconds,
                    )
