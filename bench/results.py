"""What a run measured, and its file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Target:
    """A measured figure beside the bound that it should keep."""

    label: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "×"
    detail: str = ""
    headline: bool = False  # Whether the manual gives the figure. It never gives the bound.
    readme: bool = False  # Whether the README gives it too.

    def __post_init__(self) -> None:
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError(f"target {self.label!r} needs one of at_least and at_most")

    @property
    def met(self) -> bool:
        if self.at_least is not None:
            return self.value >= self.at_least
        return self.at_most is not None and self.value <= self.at_most


@dataclass
class Record:
    """Everything that one benchmark measured."""

    targets: list[Target] = field(default_factory=list)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def target(self, label: str, value: float, **bound: Any) -> None:
        """Put `value` in the table of targets. A miss is reported there; it fails nothing."""
        self.targets.append(Target(label, float(value), **bound))

    def row(self, table: str, columns: dict[str, Any]) -> None:
        """Add a row, as {heading: number or text}, to the named table."""
        plain = {key: v.item() if hasattr(v, "item") else v for key, v in columns.items()}
        self.tables.setdefault(table, []).append(plain)


@dataclass
class Run:
    """The records of a run, by pytest's name for each benchmark, and where it ran."""

    machine: dict[str, str]
    quick: bool
    records: dict[str, Record] = field(default_factory=dict)

    @property
    def targets(self) -> list[Target]:
        return [target for record in self.records.values() for target in record.targets]

    @property
    def tables(self) -> dict[str, list[dict[str, Any]]]:
        tables: dict[str, list[dict[str, Any]]] = {}
        for record in self.records.values():
            for name, rows in record.tables.items():
                tables.setdefault(name, []).extend(rows)
        return tables

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text(encoding="utf-8"))
        records = {
            name: Record(**record | {"targets": [Target(**t) for t in record["targets"]]})
            for name, record in saved["records"].items()
        }
        return cls(saved["machine"], saved["quick"], records)
