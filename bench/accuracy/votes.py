"""Learning from several votes a row, beside majority vote, Dawid-Skene and cleanlab's CROWDLAB.

A task is an .npz file as in `real_noise`, without `y_train`, and with one entry a vote in
`vote_row`, `vote_source` (-1 if anonymous) and `vote_label`. Rows without a vote are left out of
the peers' fits. The peers run once, and their records are kept.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from time import process_time
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

import halfspaces as hs
from bench import tables as markdown
from bench.accuracy import real_noise, report
from bench.accuracy.cases import UNKNOWN, Split
from bench.accuracy.methods import OURS, Trial
from bench.accuracy.records import Record, Store
from bench.peers import tuned_logistic

ROOT = Path(__file__).resolve().parents[2]
RANKED_VOTES = 20  # A source is ranked if this many of its votes are on rows of known truth.
EM_ROUNDS = 50


@dataclass(frozen=True)
class Task:
    X: Any
    y_true: Any
    X_test: Any
    y_test: Any
    votes: pd.DataFrame

    @property
    def counts(self) -> Any:
        counts = np.zeros((len(self.y_true), self.votes.label.max() + 1))
        np.add.at(counts, (self.votes.row, self.votes.label), 1)
        return counts

    def trial(self, labels: Any, seed: int) -> Trial:
        voted = np.unique(self.votes.row)
        parts = self.X[voted], labels[voted], self.y_true[voted], self.X_test, self.y_test
        return Trial(Split(*parts), seed)


def load(path: Path) -> Task:
    with np.load(path) as file:
        votes = pd.DataFrame({k: file[f"vote_{k}"].astype(int) for k in ("row", "source", "label")})
        X, X_test = (real_noise.matrix(file, name) for name in ("X_train", "X_test"))
        votes["source"] = votes.source.where(votes.source >= 0)
        return Task(X, file["y_true"].astype(int), X_test, file["y_test"].astype(int), votes)


# Test predictions, a label for each training row, and each source's estimated quality or None.
Answer = tuple[Any, Any, pd.Series | None]


def ours(task: Task, seed: int) -> Answer:
    model = hs.HalfspaceClassifier(random_state=seed).fit(task.X, None, votes=task.votes)
    audit = hs.find_label_errors(task.X, votes=task.votes, random_state=seed)
    return model.predict(task.X_test), audit.labels, audit.sources().set_index("source").accuracy


def _majority(task: Task, seed: int) -> Any:
    counts = task.counts
    return (counts + np.random.default_rng(seed).random(counts.shape) / 2).argmax(axis=1)


def _tuned(task: Task, labels: Any, seed: int) -> Any:
    data, _ = task.trial(labels, seed).scaled
    if np.ptp(data.y) == 0:  # As Dawid-Skene's labels are where each rule names one class.
        return np.full(len(task.y_test), data.y[0])
    return tuned_logistic().fit(data.X, data.y).predict(data.X_test)


def majority_and_ours(task: Task, seed: int) -> Answer:
    data = task.trial(labels := _majority(task, seed), seed).data
    model = hs.HalfspaceClassifier(random_state=seed).fit(data.X, data.y)
    return model.predict(task.X_test), labels, None


def majority(task: Task, seed: int) -> Answer:
    labels = _majority(task, seed)
    return _tuned(task, labels, seed), labels, None


def dawid_skene(task: Task, seed: int) -> Answer:
    """EM with a confusion matrix for each source, and one for all anonymous votes."""
    votes, counts = task.votes, task.counts + 1e-9
    sources, names = pd.factorize(votes.source, use_na_sentinel=False)
    truth, n_classes = counts / counts.sum(axis=1, keepdims=True), counts.shape[1]
    for _ in range(EM_ROUNDS):
        joint = np.full((len(names), n_classes, n_classes), 1e-6)  # Source, label, true class.
        np.add.at(joint, (sources, votes.label), truth[votes.row])
        confusion = joint / joint.sum(axis=1, keepdims=True)
        logs = np.tile(np.log(truth[np.unique(votes.row)].mean(axis=0)), (len(truth), 1))
        np.add.at(logs, votes.row, np.log(confusion[sources, votes.label]))
        truth = softmax(logs, axis=1)
    quality = pd.Series(np.einsum("skk->s", joint) / joint.sum(axis=(1, 2)), names)
    return _tuned(task, truth.argmax(axis=1), seed), truth.argmax(axis=1), quality


def crowdlab(task: Task, seed: int) -> Answer:
    """On five-fold probabilities of the tuned logistic. Anonymous votes get columns by position."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    labels, votes = _majority(task, seed), task.votes
    trial = task.trial(labels, seed)
    logistic = LogisticRegression(C=float(np.ravel(trial.tuned.model.C_)[0]), max_iter=1000)
    chances = cross_val_predict(logistic, trial.scaled[0].X, trial.data.y, method="predict_proba")
    columns = votes.source.fillna(-1 - votes.groupby("row").cumcount())
    wide = votes.assign(source=columns).pivot(index="row", columns="source", values="label")
    found = get_label_quality_multiannotator(wide, chances, verbose=False)
    labels[wide.index] = found["label_quality"].consensus_label
    return _tuned(task, labels, seed), labels, found["annotator_stats"].annotator_quality


MAJORITY_OURS = f"majority, {OURS}"
METHODS: dict[str, Callable[[Task, int], Answer]] = {
    OURS: ours,
    MAJORITY_OURS: majority_and_ours,
    "majority": majority,
    "Dawid-Skene": dawid_skene,
    "CROWDLAB": crowdlab,
}


def grade(task: Task, answer: Answer) -> dict[str, float]:
    predictions, labels, quality = answer
    known = task.votes[task.y_true[task.votes.row] != UNKNOWN]
    grades = {
        "accuracy": np.mean(predictions == task.y_test),
        "consensus": np.mean((labels == task.y_true)[np.unique(known.row)]),
    }
    right = (known.label == task.y_true[known.row]).groupby(known.source)
    truth = right.mean()[right.size() >= RANKED_VOTES]
    if quality is not None and len(truth) > 2:
        grades["ranking"] = spearmanr(quality[truth.index], truth).statistic
    return {name: float(value) for name, value in grades.items()}


def slowdown(task: Task) -> float:
    """The CPU time of a fit to the votes, over that of a fit to one label for each row."""
    fit = partial(hs.HalfspaceClassifier(random_state=0).fit, task.X)
    fits = partial(fit, None, votes=task.votes), partial(fit, _majority(task, 0))
    with_votes, plain = (min(repeat(one, timer=process_time, number=1)) for one in fits)
    return with_votes / plain


def main(options: argparse.Namespace) -> None:
    store, records, ratios = Store(options.out, "votes"), [], {}
    for name, path in real_noise.tasks(options.folder).items():
        if options.tasks and name not in options.tasks:
            continue
        task = load(path)
        ratios[name] = slowdown(task)
        for (method, run), seed in product(METHODS.items(), range(real_noise.SEEDS)):
            key = name, "as given", seed
            if (record := store.read(method).get(key)) is None:
                record = Record(*key, method, grade(task, run(task, seed)))
                if method not in (OURS, MAJORITY_OURS):
                    store.add(record)
            records.append(record)
    tables = report.of_votes(records)
    print(markdown.page(tables))
    print("Time over a plain fit:", ", ".join(f"{k} {v:.1f}" for k, v in ratios.items()))
    if options.docs:
        page = ROOT / "docs/votes.md"
        page.write_text(markdown.fill(page.read_text("utf-8"), tables, "votes"), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy.votes", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the tasks")
    parser.add_argument("--out", type=Path, default=ROOT / "bench/out/accuracy", help="for records")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--tasks", nargs="+", help="run only these")
    choice.add_argument("--docs", action="store_true", help="rewrite the tables in docs/votes.md")
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        main(parser.parse_args())
