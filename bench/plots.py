"""Draws the tables of a run."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.results import Run
from bench.tables import Rows, columns, series

_MEMORY_PASS = "X @ w"
# A method has one colour in every figure.
_COLOURS = {
    "SphereSGD": "#0072b2",
    "HalfspaceClassifier": "#0072b2",
    "SphereSGD, 8 widths": "#56b4e9",
    "SphereSGD, 8 widths, batches of 16": "#332288",
    "the classifier's descent, 8 widths": "#cc79a7",
    "SphereSGD.run, with sampling": "#009e73",
    "SGDClassifier": "#e69f00",
    "LogisticRegression": "#d55e00",
    "Snap ML": "#cc79a7",
    "cleanlab": "#009e73",
    "Vowpal Wabbit": "#777777",
}


def draw(run: Run, folder: Path) -> list[Path]:
    """Write a figure for each table of the run that has one, and return the files."""
    painters = {
        "features": _features,
        "steps": _steps,
        "instruction sets": _instruction_sets,
        "memory": _memory,
        "accuracy against time": _accuracy,
    }
    files = []
    for name, paint in painters.items():
        if rows := run.tables.get(name):
            figure = Figure(figsize=(8, 3.8), layout="constrained")
            paint(figure, rows)
            for axes in figure.axes:
                axes.spines[["top", "right"]].set_visible(False)
                axes.grid(alpha=0.25, axis="y")
                axes.set_axisbelow(True)
            handles, labels = figure.axes[0].get_legend_handles_labels()
            figure.legend(handles, labels, loc="outside right center", frameon=False, fontsize=9)
            files.append(folder / f"bench_{name.replace(' ', '_')}.png")
            figure.savefig(files[-1], dpi=110)
    return files


def _features(figure: Figure, rows: Rows) -> None:
    axes = figure.subplots()
    for name in columns(rows, but="d"):
        widths, ns = series(rows, "d", name)
        _line(axes, name, widths, [4 * d / time for d, time in zip(widths, ns, strict=True)])
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set(title="One pass over float32 rows, one thread", xlabel="features, d")
    _log_y(axes, "GB of rows a second")


def _steps(figure: Figure, rows: Rows) -> None:
    axes = figure.subplots()
    for name in columns(rows, but="T"):
        steps, ns = series(rows, "T", name)
        _line(axes, name, steps, [1e3 / time for time in ns])
    axes.set(title="Throughput at d = 16, one thread", xlabel="steps, T", xscale="log")
    _log_y(axes, "million rows a second")


def _instruction_sets(figure: Figure, rows: Rows) -> None:
    axes = figure.subplots()
    cases = columns(rows, but="instruction set")
    width = 0.8 / len(rows)
    for number, row in enumerate(rows):
        places = [case + (number + 0.5) * width - 0.4 for case in range(len(cases))]
        speeds = [max(other[case] for other in rows) / row[case] for case in cases]
        bars = axes.bar(places, speeds, width, label=row["instruction set"])
        axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.set_xticks(range(len(cases)), [case.replace(", ", "\n") for case in cases])
    axes.set(title="The loop on each instruction set", ylabel="speed against the slowest set")


def _memory(figure: Figure, rows: Rows) -> None:
    for axes, part in _panels(figure, rows, "layout"):
        axes.plot(*series(part, "rows", "X, MB"), "k--", label="X itself")
        for name in ("HalfspaceClassifier", "LogisticRegression"):
            _line(axes, name, *series(part, "rows", f"{name}, MB"))
        axes.set(xscale="log", xlabel="rows")
        axes.xaxis.set_minor_formatter(NullFormatter())
        _log_y(axes, "peak extra memory of a fit, MB")
        axes.label_outer()


def _accuracy(figure: Figure, rows: Rows) -> None:
    for axes, part in _panels(figure, rows, "noise"):
        for name in dict.fromkeys(row["method"] for row in part):
            own = [row for row in part if row["method"] == name]
            times, errors = (series(own, "rows", column)[1] for column in ("seconds", "error, %"))
            _line(axes, name, times, errors)
        axes.set(xscale="log", xlabel="seconds to fit")
        axes.xaxis.set_minor_formatter(NullFormatter())
        _log_y(axes, "error on clean labels, %")
        axes.label_outer()


def _panels(figure: Figure, rows: Rows, by: str) -> list[tuple[Axes, Rows]]:
    titles = list(dict.fromkeys(row[by] for row in rows))
    panels = []
    for axes, title in zip(
        figure.subplots(1, len(titles), sharey=True, squeeze=False)[0], titles, strict=True
    ):
        axes.set_title(title)
        panels.append((axes, [row for row in rows if row[by] == title]))
    return panels


def _line(axes: Axes, name: str, x: list[float], y: list[float]) -> None:
    if name == _MEMORY_PASS:
        axes.plot(x, y, "k--", label=f"{name}: one pass over memory")
    else:
        axes.plot(x, y, "o-", markersize=4, color=_COLOURS.get(name), label=name)


def _log_y(axes: Axes, label: str) -> None:
    axes.set(yscale="log", ylabel=label)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
