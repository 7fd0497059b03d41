"""Trains each method on corrupted labels of real data, and scores it on clean ones."""

import argparse
import json
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bench import tables as markdown
from bench.accuracy.measure import Record, Selection, measure
from bench.accuracy.methods import METHODS, SCHEMES
from bench.accuracy.report import tables
from bench.accuracy.tasks import SUITES

ROOT = Path(__file__).resolve().parents[2]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=list(SUITES), default=list(SUITES))
    add("--methods", nargs="+", choices=[*METHODS, *SCHEMES], default=[*METHODS, *SCHEMES])
    add("--seeds", type=int, default=3)
    add("--out", type=Path, default=ROOT / "bench/out/accuracy.jsonl", help="the records")
    add(
        "--resume", action="store_true", help="keep these methods' records, and run what is missing"
    )
    add("--quick", action="store_true", help="one small task and seed, to check that it all runs")
    add("--docs", action="store_true", help="rewrite the tables of docs/accuracy.md")
    options = parser.parse_args()
    if options.quick and options.docs:
        parser.error("--docs needs a full run")
    return options


def main() -> None:
    options = parse()
    if "cleanlab" in options.methods and find_spec("cleanlab") is None:
        print("skipping cleanlab: pip install cleanlab", file=sys.stderr)
        options.methods.remove("cleanlab")
    if options.quick:
        records = list(measure("two-class", Selection(options.methods, seeds=1, max_tasks=1)))
    else:
        records = run(options)
    sections = tables(pd.DataFrame(records))
    print(markdown.page(sections))
    if options.docs:
        page = ROOT / "docs/accuracy.md"
        page.write_text(markdown.fill(page.read_text("utf-8"), sections), "utf-8")


def run(options: argparse.Namespace) -> list[Record]:
    """Records of other methods and suites stay in the file, so slow peers need only one run."""
    lines = options.out.read_text().splitlines() if options.out.exists() else []
    records = [Record(**json.loads(line)) for line in lines]
    if not options.resume:
        records = [
            r for r in records if r.method not in options.methods or r.suite not in options.suites
        ]
    selection = Selection(options.methods, options.seeds, done={record.key for record in records})
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with options.out.open("w") as file:
        file.writelines(json.dumps(asdict(record)) + "\n" for record in records)
        for suite in options.suites:
            for record in tqdm(measure(suite, selection), suite, unit=" fits", disable=None):
                records.append(record)
                print(json.dumps(asdict(record)), file=file, flush=True)
    return records


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
