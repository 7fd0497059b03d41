"""What checking some labels buys, on the tasks with real label errors.

`table` checks 200 rows a task, or a fifth of those with a trusted label if that is fewer.
`hard` checks rows that were picked because they were wrong, and gives some checks a wrong label.
`suspects` gives the F1 of the flagged rows without checks, beside cleanlab's.
`interval` counts how often the noise rate's interval holds the true rate. `figure` draws accuracy
against the number of checked rows. Only rows with a trusted label can be checked.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import halfspaces as hs
from bench.accuracy import real_noise
from bench.accuracy.cases import UNKNOWN, MissingDataError, Split
from bench.accuracy.methods import Trial
from bench.peers import tuned_logistic
from bench.tables import fill

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 4
COUNTS = [0, 50, 100, 200, 500, 1000]


class Draw:
    """A task and a seed: the ways to pick m rows, and the ways to use them."""

    def __init__(self, data: Split, seed: int) -> None:
        self.data, self.seed = data, seed
        self.known = data.y_true != UNKNOWN
        self.wrong = self.known & (data.y != data.y_true)
        self.budget = min(200, self.known.sum() // 5)

    def checked(self, rows: Any) -> Any:
        verified = np.full(len(self.known), np.nan)
        verified[rows] = self.data.y_true[rows]
        return verified

    def with_slips(self, rows: Any, share: float) -> Any:
        """The checks, of which that share name another class at random."""
        verified, rng = self.checked(rows), np.random.default_rng([self.seed, 1])
        slips, n_classes = rng.permutation(rows)[: round(share * len(rows))], self.data.y.max() + 1
        verified[slips] = (verified[slips] + rng.integers(1, n_classes, len(slips))) % n_classes
        return verified

    def audit(self, rows: Any) -> Any:
        return hs.find_label_errors(
            self.data.X, self.data.y, self.seed, verified=self.checked(rows)
        )

    @cached_property
    def first_audit(self) -> Any:
        return self.audit(np.zeros(0, int))

    def checkable(self, order: Any, m: int) -> Any:
        return order[self.known[order]][:m]

    def random(self, m: int) -> Any:
        return self.checkable(np.random.default_rng(self.seed).permutation(len(self.known)), m)

    def corrections(self, m: int, besides: Any = ()) -> Any:
        wrong = np.setdiff1d(np.flatnonzero(self.wrong), besides)
        return np.random.default_rng([self.seed, 2]).permutation(wrong)[:m]

    def most_suspect(self, m: int) -> Any:
        return self.checkable(np.argsort(self.first_audit.quality, kind="stable"), m)

    def next_batch(self, m: int) -> Any:
        rows = np.zeros(0, int)
        for done in np.arange(1, ROUNDS + 1) * m // ROUNDS:
            report = self.audit(rows) if len(rows) else self.first_audit
            asked = wanted = done - len(rows)
            while len(batch := self.checkable(report.next_batch(asked), wanted)) < wanted:
                asked += wanted - len(batch)
            rows = np.r_[rows, batch]
        return rows

    def fit(self, y: Any, verified: Any = None) -> tuple[float, float]:
        """Test accuracy in percent, and CPU seconds."""
        start = time.process_time()
        model = hs.HalfspaceClassifier(random_state=self.seed).fit(
            self.data.X, y, verified=verified
        )
        seconds = time.process_time() - start
        return 100 * model.score(self.data.X_test, self.data.y_test), seconds

    def verify(self, rows: Any) -> float:
        return self.fit(self.data.y, self.checked(rows))[0]

    def overwritten(self, rows: Any) -> Any:
        y = self.data.y.copy()
        y[rows] = self.data.y_true[rows]
        return y

    def overwrite(self, rows: Any) -> float:
        return self.fit(self.overwritten(rows))[0]

    def alone(self, rows: Any) -> float:
        """Test accuracy in percent of a fit to the checked rows and no others."""
        truth = self.overwritten(rows)[rows]
        if len(np.unique(truth)) == 1:
            return 100 * float(np.mean(self.data.y_test == truth[0]))
        model = hs.HalfspaceClassifier(random_state=self.seed).fit(self.data.X[rows], truth)
        return 100 * model.score(self.data.X_test, self.data.y_test)


def table_row(draw: Draw) -> dict[str, float]:
    picks = draw.random(draw.budget), draw.most_suspect(draw.budget), draw.next_batch(draw.budget)
    random, suspect, batches = picks
    report, rest = draw.audit(random), np.setdiff1d(np.flatnonzero(draw.known), random)
    rate = np.mean(1 - report.quality[draw.known])
    accuracy, seconds = draw.fit(draw.data.y, draw.checked(random))
    plain, plain_seconds = draw.fit(draw.data.y)
    return {
        "as given": plain,
        "random, overwritten": draw.overwrite(random),
        "random, alone": draw.alone(random),
        "random": accuracy,
        "suspect, overwritten": draw.overwrite(suspect),
        "suspect, alone": draw.alone(suspect),
        "suspect": draw.verify(suspect),
        "next_batch, overwritten": draw.overwrite(batches),
        "next_batch, alone": draw.alone(batches),
        "next_batch": draw.verify(batches),
        "errors in random": draw.wrong[random].sum(),
        "errors in next_batch": draw.wrong[batches].sum(),
        "AP on the rest, %": 100 * average_precision_score(draw.wrong[rest], -report.quality[rest]),
        "error of rate, points": 100 * abs(rate - draw.wrong[draw.known].mean()),
        "time ÷ plain fit": seconds / plain_seconds,
    }


def hard_row(draw: Draw) -> dict[str, float]:
    """The lead of `verified` over overwriting the same labels, in points of test accuracy."""
    y, half = draw.data.y, draw.random(draw.budget // 2)
    sheets = {
        "corrections alone": draw.checked(draw.corrections(len(half))),
        "half corrections": draw.checked(np.r_[half, draw.corrections(len(half), half)]),
        "random, a tenth wrong": draw.with_slips(draw.random(draw.budget), 0.1),
    }
    return {
        name: draw.fit(y, sheet)[0] - draw.fit(np.where(np.isnan(sheet), y, sheet).astype(int))[0]
        for name, sheet in sheets.items()
    }


def suspects_row(draw: Draw) -> dict[str, float]:
    """The last two judge the same five-fold probabilities of a logistic regression."""
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression

    data, trial = draw.data, Trial(draw.data, draw.seed)
    logistic = LogisticRegression(C=float(np.ravel(trial.tuned.model.C_)[0]), max_iter=1000)
    table = cross_val_predict(logistic, trial.scaled[0].X, data.y, method="predict_proba")
    flagged = {
        "own fit": draw.first_audit.suspects,
        "pred_probs": hs.find_label_errors(data.X, data.y, draw.seed, pred_probs=table).suspects,
        "cleanlab": np.flatnonzero(find_label_issues(data.y, table, n_jobs=1)),
    }
    known = np.flatnonzero(draw.known)
    return {
        name: 100 * f1_score(draw.wrong[known], np.isin(known, rows))
        for name, rows in flagged.items()
    }


def interval_row(draw: Draw) -> dict[str, float]:
    """On the rows with a trusted label alone, since the true rate of the others is unknown."""
    data, known = draw.data, draw.known
    draw = Draw(Split(data.X[known], data.y[known], data.y_true[known], None, None), draw.seed)
    row = {}

    def half_corrections(m: int) -> Any:
        return np.r_[draw.random(m // 2), draw.corrections(m // 2, draw.random(m // 2))]

    for pick in (draw.random, draw.next_batch, draw.most_suspect, half_corrections):
        low, high = draw.audit(pick(draw.budget)).noise_rate_interval
        row[f"{pick.__name__}: covered, %"] = 100 * (low <= draw.wrong.mean() <= high)
        row[f"{pick.__name__}: width, points"] = 100 * (high - low)
    return row


def curves(draw: Draw) -> dict[str, Any]:
    """Accuracy at each of COUNTS. A task with too few trusted labels checks all that it has."""
    from cleanlab.classification import CleanLearning
    from sklearn.linear_model import LogisticRegression

    trial = Trial(draw.data, draw.seed)
    data = trial.scaled[0]
    logistic = LogisticRegression(C=float(np.ravel(trial.tuned.model.C_)[0]), max_iter=1000)
    peer = CleanLearning(logistic, seed=draw.seed, find_label_issues_kwargs={"n_jobs": 1})
    worst_first = np.argsort(peer.find_label_issues(data.X, data.y)["label_quality"].to_numpy())

    def relabel(m: int) -> float:
        """Corrects the m rows that cleanlab doubts most, and drops the others that it flags."""
        rows = draw.checkable(worst_first, m)
        kept = ~peer.get_label_issues()["is_label_issue"].to_numpy()
        kept[rows] = True
        logistic.fit(data.X[kept], draw.overwritten(rows)[kept])
        return 100 * logistic.score(data.X_test, data.y_test)

    def alone(m: int) -> float:
        if m == 0:
            return np.nan
        rows = draw.random(m)
        # Tuning needs a class in every fold.
        rows = rows[np.bincount(data.y_true[rows])[data.y_true[rows]] >= 3]
        model = tuned_logistic().fit(data.X[rows], data.y_true[rows])
        return 100 * np.mean(model.predict(data.X_test) == data.y_test)

    methods: dict[str, Callable[[int], float]] = {
        "verified, next_batch": lambda m: draw.verify(draw.next_batch(m)),
        "verified, random rows": lambda m: draw.verify(draw.random(m)),
        "overwritten, random rows": lambda m: draw.overwrite(draw.random(m)),
        "cleanlab's worst relabelled": relabel,
        "logistic on the checked rows": alone,
    }
    counts = np.minimum(COUNTS, draw.known.sum())
    lines = {}
    for name, method in methods.items():
        found = {m: method(m) for m in set(counts)}
        lines[name] = [found[m] for m in counts]
    return lines | {"all true labels": [draw.verify(np.flatnonzero(draw.known))] * len(COUNTS)}


def plot(lines: dict[str, Any], n_tasks: int, path: Path) -> None:
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    colours = ["#0072b2", "#56b4e9", "#e69f00", "#009e73", "#d55e00", "#777777"]
    for (name, line), colour in zip(lines.items(), colours, strict=True):
        axes.plot(COUNTS, line, "--" if np.ptp(line) == 0 else ".-", color=colour, label=name)
    axes.set(xlabel="rows checked", ylabel=f"test accuracy, %, mean of {n_tasks} tasks")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, axis="y")
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)


def mean(rows: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.mean([row[name] for row in rows], axis=0) for name in rows[0]}


def show(rows: dict[str, dict[str, Any]], columns: list[Any]) -> None:
    print("|  |", " | ".join(map(str, columns)), "|\n|---|" + "--:|" * len(columns))
    for name, values in rows.items():
        print(f"| {name} |", " | ".join(f"{value:.1f}" for value in values), "|")


def write_docs(means: dict[str, float]) -> None:
    table = f"""\
| rows checked | labels overwritten | checked rows alone | as `verified` |
|---|--:|--:|--:|
| none | {means["as given"]:.1f} | | |
"""
    titles = {
        "next_batch": "four rounds of `next_batch`",
        "random": "random",
        "suspect": "the most suspect",
    }
    for name, title in titles.items():
        cells = (f"{means[name + use]:.1f}" for use in (", overwritten", ", alone", ""))
        table += f"| {title} | {' | '.join(cells)} |\n"
    page = ROOT / "docs/labels.md"
    page.write_text(fill(page.read_text("utf-8"), {"checks": table}, "checks"), "utf-8")


def main() -> None:
    measures = {
        "table": table_row,
        "hard": hard_row,
        "suspects": suspects_row,
        "interval": interval_row,
        "figure": curves,
    }
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy.verified", description=__doc__)
    parser.add_argument("measure", choices=list(measures))
    parser.add_argument("folder", type=Path, help="the tasks with real label errors")
    parser.add_argument("--draws", type=int, default=3, help="for each task; default: 3")
    parser.add_argument("--tasks", nargs="+", help="run only these")
    parser.add_argument("--figure", type=Path, default=ROOT / "docs/figures/verified.png")
    parser.add_argument("--docs", action="store_true", help="write `table` into docs/labels.md")
    options = parser.parse_args()
    try:
        files = real_noise.tasks(options.folder)
    except MissingDataError as error:
        parser.error(str(error))
    if unknown := set(options.tasks or ()) - set(files):
        parser.error(f"no task is called {min(unknown)!r}")

    results = {}
    for name in tqdm(options.tasks or files, unit=" tasks", disable=None):
        data, measure = real_noise.load(files[name]), measures[options.measure]
        results[name] = mean([measure(Draw(data, seed)) for seed in range(options.draws)])
    overall = mean(list(results.values()))
    if options.measure == "figure":
        show(overall, COUNTS)
        plot(overall, len(results), options.figure)
    else:
        rows = {name: row.values() for name, row in (results | {"mean": overall}).items()}
        show(rows, list(overall))
    if options.docs and options.measure == "table":
        write_docs(overall)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
