"""Turns a run into Markdown tables, and puts them into a page."""

import re
from collections.abc import Iterable
from typing import Any

from bench.measure import exponent
from bench.results import Run, Target

Rows = list[dict[str, Any]]

# A page marks the place of a table with <!-- table: NAME --> and <!-- end -->.
_PLACE = re.compile(r"(<!-- table: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
_UNPLACED = "the rest"
# Below this many features the time of a step is latency, which does not grow with d.
_WIDE = 128


def sections(run: Run) -> dict[str, str]:
    """Every table of a run, by name."""
    tables = {
        "targets": [_target_row(target) for target in run.targets],
        "machine": [{"part": part, "in this run": value} for part, value in run.machine.items()],
        "exponents": _exponents(run.tables),
        **run.tables,
        "left out": [{"left out": reason} for reason in _skipped(run)],
    }
    return {name: markdown(rows) for name, rows in tables.items() if rows}


def page(tables: dict[str, str], level: str = "##") -> str:
    return "\n".join(
        f"{level} {name[0].upper()}{name[1:]}\n\n{table}" for name, table in tables.items()
    )


def fill(text: str, tables: dict[str, str]) -> str:
    """`text` with each marked table replaced; those it has no place for go under "the rest"."""
    places = {match[2] for match in _PLACE.finditer(text)}
    rest = page({name: table for name, table in tables.items() if name not in places}, "###")
    bodies = tables | {_UNPLACED: rest}
    return _PLACE.sub(lambda m: f"{m[1]}\n{bodies.get(m[2], 'Not measured.')}\n{m[3]}", text)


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
