"""Markdown tables from the records, and the accuracy targets beside what was measured."""

import pandas as pd

from bench.accuracy.methods import METHODS, OURS, SCHEMES
from bench.accuracy.tasks import SUITES, condition_name

_SHORT = {
    "LogisticRegression": "LogReg",
    "LogisticRegressionCV": "LogRegCV",
    "SGDClassifier": "SGD",
}


def tables(records: pd.DataFrame) -> dict[str, str]:
    """By the name of each table's marker in docs/accuracy.md."""
    ours = records[records.method.isin([OURS, *SCHEMES])]
    schemes = _means(ours, "accuracy", ["task", "condition"]).dropna()
    records = records[~records.method.isin(SCHEMES)]
    two = records[records.suite == "two-class"]
    rest = records[records.suite != "two-class"]
    clean = records[records.condition == "none"]
    calibrated = records[records.condition.isin(["none", "random 20%", "far 10%"])]
    return {
        "two-class": _markdown(100 * _with_mean(_means(two, "accuracy")), "noise", "{:.1f}"),
        "balanced": _markdown(
            100 * _with_mean(_means(two, "balanced_accuracy")), "noise", "{:.1f}"
        ),
        "tasks": _markdown(100 * _means(two, "accuracy", ["task"]), "task", "{:.1f}"),
        "clean": _markdown(
            100 * _means(clean[clean.suite == "two-class"], "accuracy", ["task"]), "task", "{:.1f}"
        ),
        "other": _markdown(100 * _means(rest, "accuracy", ["task", "condition"]), "task", "{:.1f}"),
        "schemes": _markdown(100 * schemes.rename(columns={OURS: "joint"}), "task", "{:.1f}"),
        "precision": _markdown(
            _means(records, "average_precision", ["suite", "condition"]), "noise", "{:.3f}"
        ),
        "log-loss": _markdown(
            _means(calibrated, "log_loss", ["suite", "condition"]), "noise", "{:.3f}", best=min
        ),
        "calibration": _markdown(
            _means(calibrated, "calibration_error", ["suite", "condition"]),
            "noise",
            "{:.3f}",
            best=min,
        ),
        "time": _markdown(1000 * _means(records, "seconds", ["task"]), "task", "{:,.0f}", best=min),
        "targets": _targets(records),
    }


def _means(records: pd.DataFrame, field: str, by: list[str] | None = None) -> pd.DataFrame:
    """One column per method, rows in the order of the suites' definitions."""
    by = by or ["condition"]
    names = [
        *SUITES,
        *(task for suite in SUITES.values() for task in suite.tasks),
        *(condition_name(*c) for suite in SUITES.values() for c in suite.conditions),
    ]
    groups = records.astype({field: float}).dropna(subset=field).groupby([*by, "method"])[field]
    counts = groups.count().unstack()
    # A mean over fewer fits than its neighbours' would not compare with them.
    table = groups.mean().unstack().where(counts.eq(counts.max(axis=1), axis=0))
    table = table.sort_index(key=lambda level: level.map(names.index))
    table.index = [", ".join(key) if isinstance(key, tuple) else key for key in table.index]
    return table[[method for method in METHODS | SCHEMES if method in table]]


def _with_mean(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.mean().to_frame("mean").T])


def _markdown(table: pd.DataFrame, corner: str, form: str, best=max) -> str:
    lines = [
        [corner, *(_SHORT.get(name, name) for name in table)],
        ["---", *["--:"] * table.shape[1]],
    ]
    for label, row in table.iterrows():
        top = form.format(best(row.dropna(), default=0))
        cells = ["" if pd.isna(value) else form.format(value) for value in row]
        lines.append([label, *(f"**{cell}**" if cell == top else cell for cell in cells)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _targets(records: pd.DataFrame) -> str:
    found: list[tuple[str, float, float]] = []

    def lead(table: pd.DataFrame, peers: list[str] | None = None) -> pd.Series:
        return table[OURS] - table.reindex(columns=peers or table.columns).drop(
            columns=OURS, errors="ignore"
        ).max(axis=1)

    for suite, part in records.groupby("suite", sort=False):
        accuracy = 100 * _means(part, "accuracy")
        if OURS not in accuracy:
            continue
        if suite == "two-class":
            leads = lead(accuracy)
            for name in leads.filter(regex="none|random|boundary").index:
                found.append((f"two-class, {name}: points over the best peer", leads[name], -0.3))
            found.append(("two-class, far: the same", leads.filter(like="far").mean(), 3))
            found.append(("two-class, mean: the same", lead(_with_mean(accuracy))["mean"], 1.2))
        else:
            clean = lead(accuracy, ["LogisticRegression"])["none"]
            noisy = lead(accuracy, ["LogisticRegression", "cleanlab"]).drop("none").min()
            found.append((f"{suite}, none: points over LogReg", clean, -0.5))
            found.append((f"{suite}, 20% noise: least lead over LogReg and cleanlab", noisy, 0))
        precision = lead(_means(part, "average_precision"), ["cleanlab"])
        found.append((f"{suite}: least lead in precision over cleanlab", precision.min(), 0))
        if suite == "two-class":
            far = precision.filter(like="far").mean()
            found.append((f"{suite}, far: lead in precision over cleanlab", far, 0.15))
    rows = [
        f"| {name} | {value:+.{3 if 'precision' in name else 2}f} | {least:+g} | "
        f"{'yes' if value >= least else '**no**'} |"
        for name, value, least in found
        if not pd.isna(value)
    ]
    return "\n".join(["| comparison | measured | at least | met |", "|---|--:|--:|---|", *rows, ""])
