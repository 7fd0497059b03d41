"""Keeps the records in a folder, a file for each yardstick and method, so that peers run once."""

import json
from collections.abc import Container
from dataclasses import asdict, dataclass
from pathlib import Path

Key = tuple[str, str, int]


@dataclass(frozen=True)
class Record:
    task: str
    condition: str
    seed: int
    method: str
    grades: dict[str, float]

    @property
    def key(self) -> Key:
        return self.task, self.condition, self.seed


@dataclass(frozen=True)
class Store:
    folder: Path
    yardstick: str

    def read(self, method: str) -> dict[Key, Record]:
        file = self._file(method)
        lines = file.read_text().splitlines() if file.exists() else []
        records = (Record(**json.loads(line)) for line in lines)
        return {record.key: record for record in records}

    def add(self, record: Record) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._file(record.method).open("a") as file:
            file.write(_line(record))

    def forget(self, method: str, keys: Container[Key]) -> None:
        if records := self.read(method):
            kept = (record for key, record in records.items() if key not in keys)
            self._file(method).write_text("".join(map(_line, kept)))

    def _file(self, method: str) -> Path:
        return self.folder / f"{self.yardstick}.{method.replace(' ', '_')}.jsonl"


def _line(record: Record) -> str:
    return json.dumps(asdict(record)) + "\n"
