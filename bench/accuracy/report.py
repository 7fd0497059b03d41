"""Markdown tables from the records. Every figure is first averaged over a task's three seeds."""

from dataclasses import dataclass

import pandas as pd

from bench.accuracy.methods import OURS, SHARES, TRUE_LABELS
from bench.accuracy.records import Record
from bench.peers import TUNED

# A row's labels, and its cells by column.
Row = tuple[list[str], dict[str, str]]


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
    "average_precision": Grade("average precision"),
    "f1": Grade("F1 of flagged rows", digits=2),
    "rate_error": Grade("error of the noise rate", digits=2, lower_is_better=True),
    "flagged": Grade("rows flagged, %", 100, 1, lower_is_better=True),
    "consensus": Grade("training labels right, %", 100, 1),
    "ranking": Grade("rank correlation of sources", digits=2),
}
_MAIN = ["accuracy", "log_loss", "auc"]
_AUDIT = ["average_precision", "f1", "rate_error"]


def comparison(
    yardstick: str, records: list[Record], baseline: str, by_task: bool
) -> dict[str, str]:
    """The tables for the terminal."""
    data = _frame(records)
    others = [method for method in data.method.unique() if method != baseline]
    seconds = data.groupby("method", sort=False).seconds.sum().map("{:.1f}".format)
    summary = [*_means(data, list(GRADES)), *_steadiness(data), (["seconds"], dict(seconds))]
    found = {"means": _markdown([""], summary)}
    for method in others if baseline in set(data.method) else []:
        rows = []
        for condition, own in data.groupby("condition", sort=False):
            gaps = {grade: differences(own, grade, method, baseline) for grade in _MAIN + _AUDIT}
            cells = {}
            for grade, gap in gaps.items():
                if len(gap):
                    cells[grade] = _mean_and_error(gap, grade, more_digits=1)
                    cells |= {f"worst {grade}": _worst(gap, grade)} if grade in _MAIN else {}
            rows.append(([condition], cells))
        found[f"{method} minus {baseline}"] = _markdown(["labels"], rows)
        for grade in _MAIN[:2] if by_task else []:
            gaps = {
                c: differences(d, grade, method, baseline) for c, d in data.groupby("condition")
            }
            table = pd.DataFrame(gaps).map(f"{{:+.{GRADES[grade].digits}f}}".format)
            rows = [([task], dict(cells)) for task, cells in table.iterrows()]
            found[f"{method} minus {baseline}, {grade}"] = _markdown(["task"], rows)
    return {f"{yardstick}: {name}": table for name, table in found.items()}


def manual(yardstick: str, records: list[Record]) -> dict[str, str]:
    """The tables for the manual, by the names of their markers."""
    data = _frame(records)
    if yardstick == "real":
        told, data = data[data.method.isin([OURS, *SHARES])], data[~data.method.isin(SHARES)]
        wrong = data.groupby("task").wrong.first().map(" ({:.0%})".format)
        named = data.assign(task=data.task + data.task.map(wrong))
        rows = _levels(named, "accuracy", "task") + _levels(data, "accuracy", "all")
        found = {
            "accuracy": _markdown(["task (wrong labels)"], rows),
            "shares": _markdown([""], _levels(told, "accuracy", "all")),
            "audit": _markdown(["mean"], _means(data[data.method != TRUE_LABELS], _AUDIT)),
        }
    elif yardstick == "everyday":
        found = {"worst": _markdown(["labels"], _against_logistic(data))}
    elif yardstick == "synthetic":
        found = {"accuracy": _markdown(["labels"], _levels(data, "accuracy", "condition"))}
    else:
        found = {grade: _markdown(["labels"], _against_tuned(data, grade)) for grade in _MAIN}
        found["steadiness"] = _markdown(["test predictions"], _steadiness(data))
    return {f"{yardstick}, {name}": table for name, table in found.items()}


def summary(held_out: list[Record], real: list[Record]) -> str:
    """The README's table: the mean accuracy of the methods that ran on both, and our worst."""
    tables, tasks = _frame(held_out), _frame(real).assign(condition="real errors")
    data = pd.concat([tables, tasks[tasks.method.isin(tables.method)]])
    rows = _levels(data, "accuracy", "condition")
    for (condition,), cells in rows:
        leads = differences(
            data[data.condition == condition], "accuracy", OURS, "LogisticRegression"
        )
        cells["our worst"] = f"{leads.min():+.1f}"
    return _markdown(["training labels"], rows)


def of_votes(records: list[Record]) -> dict[str, str]:
    data, grades = _frame(records), ["accuracy", "consensus", "ranking"]
    by_task = {f"votes, {g}": _markdown(["task"], _levels(data, g, "task")) for g in grades}
    return by_task | {"votes, means": _markdown(["mean"], _means(data, grades))}


def _frame(records: list[Record]) -> pd.DataFrame:
    data = pd.DataFrame([vars(record) | record.grades for record in records])
    columns = ["task", "condition", "seed", "method", "wrong", "changed", "seconds", *GRADES]
    columns.append("rarest_mean")
    return data.reindex(columns=columns).assign(all="mean")


def differences(data: pd.DataFrame, grade: str, method: str, baseline: str) -> pd.Series:
    """For each task, the mean difference over the splits that both have a record of."""
    table = data.pivot(index=["task", "condition", "seed"], columns="method", values=grade)
    table = table.reindex(columns=[method, baseline])
    gaps = GRADES[grade].scale * (table[method] - table[baseline]).dropna()
    return gaps.groupby("task").mean()


def _mean_and_error(gaps: pd.Series, grade: str, more_digits: int = 0) -> str:
    digits = GRADES[grade].digits + more_digits
    return f"{gaps.mean():+.{digits}f} ± {gaps.sem():.{digits}f}"


def _worst(gaps: pd.Series, grade: str) -> str:
    task = gaps.idxmax() if GRADES[grade].lower_is_better else gaps.idxmin()
    return f"{gaps[task]:+.{GRADES[grade].digits}f} ({task})"


def _against_tuned(data: pd.DataFrame, grade: str) -> list[Row]:
    rows = []
    for condition, own in data.groupby("condition", sort=False):
        level = GRADES[grade].scale * own[own.method == TUNED][grade].mean()
        gaps = {m: differences(own, grade, m, TUNED) for m in own.method.unique() if m != TUNED}
        cells = {method: _mean_and_error(gap, grade) for method, gap in gaps.items()}
        worst = {"our worst table": _worst(gaps[OURS], grade)}
        rows.append(([condition], {TUNED: f"{level:.{GRADES[grade].digits}f}"} | cells | worst))
    return rows


def _against_logistic(data: pd.DataFrame) -> list[Row]:
    rows = []
    for condition, own in data.groupby("condition", sort=False):
        cells = {}
        for grade in _MAIN[:2]:
            gaps = differences(own, grade, OURS, "LogisticRegression")
            cells[GRADES[grade].title] = _mean_and_error(gaps, grade)
            cells[f"worst {GRADES[grade].title}"] = _worst(gaps, grade)
        means = own.pivot_table("rarest_mean", "task", "method")
        factors = means[OURS] / means["LogisticRegression"]
        task = (factors - 1).abs().idxmax()
        cells["worst mean probability"] = f"{factors[task]:.2f}× ({task})"
        rows.append(([condition], cells))
    return rows


def _steadiness(data: pd.DataFrame) -> list[Row]:
    changed = data.dropna(subset="changed").groupby("method", sort=False).changed
    figures = {"changed, mean": changed.mean(), "changed, worst fit": changed.max()}
    return [([name], dict(row.map("{:.2%}".format))) for name, row in figures.items() if len(row)]


def _levels(data: pd.DataFrame, name: str, by: str) -> list[Row]:
    """The methods' means for each value of `by`, with the best in bold."""
    grade, rows = GRADES[name], []
    for key, own in data.dropna(subset=name).groupby(by, sort=False):
        groups = own.groupby("method", sort=False)[name]
        # A mean over fewer fits than its neighbours' would not compare with them.
        values = groups.mean()[groups.count() == groups.count().max()]
        values = (grade.scale * values).round(grade.digits)
        rivals = values.drop(TRUE_LABELS, errors="ignore")
        best = rivals.min() if grade.lower_is_better else rivals.max()
        cells = {method: f"{value:,.{grade.digits}f}" for method, value in values.items()}
        cells |= {method: f"**{cells[method]}**" for method in rivals.index[rivals == best]}
        rows.append(([key], cells))
    return rows


def _means(data: pd.DataFrame, grades: list[str]) -> list[Row]:
    return [([GRADES[g].title], cells) for g in grades for _, cells in _levels(data, g, "all")]


def _markdown(corner: list[str], rows: list[Row]) -> str:
    columns = list(dict.fromkeys(column for _, cells in rows for column in cells))
    lines = [[*corner, *columns], ["---"] * len(corner) + ["--:"] * len(columns)]
    lines += [[*labels, *(cells.get(column, "") for column in columns)] for labels, cells in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
