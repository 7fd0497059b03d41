"""Turns a run into Markdown tables, and puts them into a page."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

from bench.measure import exponent
from bench.results import Run, Target

Rows = list[dict[str, Any]]

# A page marks the place of a table with <!-- table: NAME --> and <!-- end -->.
_PLACE = re.compile(r"(<!-- table: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
# Below this many features the time of a step is latency, which does not grow with d.
_WIDE = 128


def sections(run: Run) -> dict[str, str]:
    """Every table of a run, by name."""
    tables = {
        "targets": [_target_row(target) for target in run.targets],
        "headlines": [_figure_row(target) for target in run.targets if target.headline],
        "speed": [_figure_row(target) for target in run.targets if target.readme],
        "exponents": _exponents(run.tables),
        **run.tables,
        "loop against compiled learners": _against_compiled(run.tables.get("peers", [])),
        "left out": [{"left out": reason} for reason in _skipped(run)],
    }
    machine = "; ".join(f"{part} {value}" for part, value in run.machine.items())
    found = {name: markdown(rows) for name, rows in tables.items() if rows}
    return found | {"machine": textwrap.fill(f"Measured with: {machine}.", 100) + "\n"}


def page(tables: dict[str, str]) -> str:
    return "\n".join(f"## {name[0].upper()}{name[1:]}\n\n{table}" for name, table in tables.items())


def fill(text: str, tables: dict[str, str], prefix: str = "") -> str:
    """`text` with each marked table replaced, if its name starts with `prefix`."""

    def place(match: re.Match[str]) -> str:
        opening, name, end = match.groups()
        table = tables.get(name, "Not measured.\n")
        return f"{opening}\n{table}\n{end}" if name.startswith(prefix) else match[0]

    return _PLACE.sub(place, text)


def comparison(saved: Run, run: Run) -> dict[str, str]:
    """The targets and the times that two runs share, side by side."""
    before = {target.label: target for target in saved.targets}
    targets = [
        {
            "work": now.label,
            "saved": _amount(before[now.label].value, now),
            "now": _amount(now.value, now),
            "target": _bound(now),
            "change": _change(before[now.label], now),
        }
        for now in run.targets
        if now.label in before
    ]
    times = [
        {"benchmark": name, "contender": who, "saved, s": old, "now, s": new, "ratio": new / old}
        for name, record in run.records.items()
        for who, new in record.seconds.items()
        if name in saved.records and (old := saved.records[name].seconds.get(who))
    ]
    machine = [
        {"part": part, "saved": saved.machine.get(part), "now": value}
        for part, value in run.machine.items()
        if saved.machine.get(part) != value
    ]
    tables = {"what differs": machine, "targets": targets, "times": times}
    return {name: markdown(rows) for name, rows in tables.items() if rows}


def markdown(rows: Rows) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    is_text = [any(isinstance(row.get(h), str) for row in rows) for h in headings]
    lines = [headings, ["---" if text else "---:" for text in is_text]]
    lines += [[_cell(row.get(heading)) for heading in headings] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def series(rows: Rows, x: str, y: str) -> tuple[list[float], list[float]]:
    """Two columns, from the rows that have both, in the order of the first."""
    points = sorted((row[x], row[y]) for row in rows if y in row)
    return [point[0] for point in points], [point[1] for point in points]


def columns(rows: Rows, but: str) -> list[str]:
    return list(dict.fromkeys(heading for row in rows for heading in row if heading != but))


def _exponents(tables: dict[str, Rows]) -> Rows:
    wide = [row for row in tables.get("features", []) if row["d"] >= _WIDE]
    fits = []
    for x, rows, what in (("d", wide, "a row"), ("T", tables.get("steps", []), "T rows")):
        for name in columns(rows, but=x):
            sizes, ns_per_row = series(rows, x, name)
            if len(sizes) > 1:
                power = exponent(sizes, ns_per_row) + (x == "T")
                span = f"{x} from {sizes[0]:,} to {sizes[-1]:,}"
                fits.append({"time for": what, "by": name, "against": span, "exponent": power})
    return fits


def _against_compiled(rows: Rows) -> Rows:
    """Ratios, since the times of the loop itself are in the figure against d."""
    return [
        {"d": row["d"]}
        | {
            name: row[name] / row["SphereSGD"]
            for name in ("Vowpal Wabbit", "Snap ML")
            if name in row
        }
        for row in rows
    ]


def _skipped(run: Run) -> Iterable[str]:
    return dict.fromkeys(reason for record in run.records.values() for reason in record.skipped)


def _target_row(target: Target) -> dict[str, str]:
    return {
        "work": target.label,
        "measured": _amount(target.value, target),
        "target": _bound(target),
        "met": "yes" if target.met else "**no**",
        "from": target.detail,
    }


def _figure_row(target: Target) -> dict[str, str]:
    return {"work": target.label, "measured": _amount(target.value, target)}


def _amount(value: float, target: Target) -> str:
    return _cell(value) + target.unit


def _bound(target: Target) -> str:
    if target.at_least is not None:
        return f"≥ {target.at_least:g}{target.unit}"
    return f"≤ {target.at_most:g}{target.unit}"


def _change(before: Target, now: Target) -> str:
    if before.met != now.met:
        return "now met" if now.met else "**now missed**"
    if abs(now.value - before.value) <= 0.1 * abs(before.value):
        return "within 10%"
    return "better" if (now.value > before.value) == (now.at_least is not None) else "worse"


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str | bool):
        return str(value).replace("|", "\\|").replace("\n", " ")
    if isinstance(value, int) or abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if value else "0"
