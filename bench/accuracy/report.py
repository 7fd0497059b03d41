"""Markdown tables from the records, by the names of their markers in docs/accuracy.md."""

from dataclasses import dataclass

import pandas as pd

from bench.accuracy.cases import CLEAN
from bench.accuracy.methods import METHODS, OURS, TRUE_LABELS
from bench.accuracy.records import Record
from bench.peers import TUNED


@dataclass(frozen=True)
class Grade:
    title: str
    scale: float = 1
    digits: int = 3
    lower_is_better: bool = False


GRADES = {
    "accuracy": Grade("accuracy, %", 100, 1),
    "balanced_accuracy": Grade("balanced accuracy, %", 100, 1),
    "auc": Grade("AUC, %", 100, 1),
    "log_loss": Grade("log-loss", lower_is_better=True),
    "calibration_error": Grade("calibration error", lower_is_better=True),
    "average_precision": Grade("average precision"),
    "f1": Grade("F1 of flagged rows", digits=2),
    "rate_error": Grade("error of the noise rate", digits=2, lower_is_better=True),
    "flagged": Grade("rows flagged, %", 100, 1, lower_is_better=True),
    "seconds": Grade("milliseconds", 1000, 0, lower_is_better=True),
}


def frame(records: list[Record]) -> pd.DataFrame:
    return pd.DataFrame([vars(record) | record.grades for record in records]).reindex(
        columns=["group", "task", "condition", "seed", "method", "wrong", *GRADES]
    )


def tables(yardstick: str, records: list[Record]) -> dict[str, str]:
    """The tables that the manual has no marker for are details for the terminal."""
    data = frame(records)
    data["all"] = "mean"
    found = {"real": _real, "ordinary": _ordinary, "synthetic": _synthetic}[yardstick](data)
    found["time by task"] = _markdown(["task"], _rows(data, "seconds", ["task"]))
    return {f"{yardstick}, {name}": table for name, table in found.items()}


def _real(data: pd.DataFrame) -> dict[str, str]:
    wrong = data.groupby("task").wrong.first()
    data["task and share"] = data.task + data.task.map(wrong).map(" ({:.0%})".format)
    accuracy = _rows(data, "accuracy", ["task and share"]) + _rows(data, "accuracy", ["all"])
    auditors = data[data.method != TRUE_LABELS]
    audit = ["average_precision", "f1", "rate_error"]
    return {
        "accuracy": _markdown(["task (wrong labels)"], accuracy),
        "audit": _markdown(["mean"], _summary(auditors, audit)),
        "probabilities": _markdown(["mean"], _summary(data, ["auc", "log_loss"])),
        **{
            f"{GRADES[grade].title} by task": _markdown(["task"], _rows(auditors, grade, ["task"]))
            for grade in audit
        },
    }


def _ordinary(data: pd.DataFrame) -> dict[str, str]:
    grades = ["accuracy", "balanced_accuracy", "auc", "log_loss"]

    def summary(part: pd.DataFrame) -> str:
        rows = []
        for condition, own in part.groupby("condition", sort=False):
            lines = _summary(own, [*grades, "flagged" if condition == CLEAN else "f1"])
            rows += [([condition if i == 0 else "", *a], b) for i, (a, b) in enumerate(lines)]
        return _markdown(["labels", "mean"], rows)

    aside = data.group.str.endswith("set aside")
    by_task = ["group", "task", "condition"]
    return {
        **{group: summary(part) for group, part in data.groupby("group", sort=False)},
        "AUC by task": _markdown(by_task, _rows(data, "auc", by_task)),
        "tuned on": summary(data[~aside]),
        "set aside": summary(data[aside]),
        "largest loss": _largest_loss(data),
    }


def _largest_loss(data: pd.DataFrame) -> str:
    """Where our AUC is furthest below the tuned logistic's."""
    auc = 100 * means(data, "auc", ["task", "condition"]).reindex(columns=[OURS, TUNED]).dropna()
    if auc.empty:
        return ""
    task, condition = worst = (auc[OURS] - auc[TUNED]).idxmin()
    ours, theirs = auc.loc[worst]
    return (
        f"Beside the tuned logistic, AUC is worst on `{task}` ({condition}): "
        f"{ours:.1f} against {theirs:.1f}%.\n"
    )


def _synthetic(data: pd.DataFrame) -> dict[str, str]:
    two = data[data.group == "two classes"]
    rest = data[data.group != "two classes"].assign(noise=lambda d: d.group + ", " + d.condition)
    accuracy = _rows(two, "accuracy", ["condition"]) + _rows(two, "accuracy", ["all"])
    others = ["balanced_accuracy", "auc", "log_loss", "calibration_error", "average_precision"]
    by_noise = ["group", "condition"]
    return {
        "accuracy": _markdown(["noise"], accuracy + _rows(rest, "accuracy", ["noise"])),
        "other grades": _markdown(["mean of the two-class rows"], _summary(two, others)),
        "accuracy by task": _markdown(["task"], _rows(data, "accuracy", ["task"])),
        **{
            f"{GRADES[grade].title} by noise": _markdown(by_noise, _rows(data, grade, by_noise))
            for grade in others
        },
    }


def means(data: pd.DataFrame, grade: str, by: list[str]) -> pd.DataFrame:
    """One column per method, and rows in the order of the records."""
    groups = data.dropna(subset=grade).groupby([*by, "method"], sort=False)[grade]
    counts = groups.count().unstack()
    # A mean over fewer fits than its neighbours' would not compare with them.
    table = groups.mean().unstack().where(counts.eq(counts.max(axis=1), axis=0))
    return table.reindex(data.dropna(subset=grade).set_index(by).index.unique())


# A row's labels, and its cells by method.
Row = tuple[list[str], dict[str, str]]


def _rows(data: pd.DataFrame, name: str, by: list[str]) -> list[Row]:
    grade, rows = GRADES[name], []
    for key, row in means(data, name, by).iterrows():
        values = (grade.scale * row.dropna()).round(grade.digits)
        rivals = values.drop(TRUE_LABELS, errors="ignore")
        best = rivals.min() if grade.lower_is_better else rivals.max()
        cells = {method: f"{value:,.{grade.digits}f}" for method, value in values.items()}
        cells |= {method: f"**{cells[method]}**" for method in rivals.index[rivals == best]}
        rows.append((list(key) if isinstance(key, tuple) else [key], cells))
    return rows


def _summary(data: pd.DataFrame, grades: list[str]) -> list[Row]:
    return [([GRADES[g].title], cells) for g in grades for _, cells in _rows(data, g, ["all"])]


def _markdown(corner: list[str], rows: list[Row]) -> str:
    methods = [method for method in METHODS if any(method in cells for _, cells in rows)]
    lines = [[*corner, *methods], ["---"] * len(corner) + ["--:"] * len(methods)]
    lines += [[*labels, *(cells.get(method, "") for method in methods)] for labels, cells in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
