"""Trains each method on labels that are partly wrong, and scores it on trusted ones.

The peers run once: their records are kept, and used again unless --methods names them.
"""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bench import tables as markdown
from bench.accuracy import everyday, ordinary, real_noise, report, synthetic
from bench.accuracy.cases import Case, MissingDataError
from bench.accuracy.measure import measure
from bench.accuracy.methods import METHODS, OURS, PEERS, Trial, usual
from bench.accuracy.records import Record, Store
from bench.peers import TUNED

ROOT = Path(__file__).resolve().parents[2]
YARDSTICKS = ["real", "held-out", "tuning", "everyday", "synthetic"]
QUICK_TASKS = ["haberman", "glass", "breast_cancer", "HMDA"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    add = parser.add_argument
    add("yardsticks", nargs="*", help=f"run only these of: {', '.join(YARDSTICKS)}")
    add("--real-noise", type=Path, metavar="FOLDER", help="the tasks with real label errors")
    add("--methods", nargs="+", choices=list(METHODS), help="run only these, and anew")
    add("--tasks", nargs="+", help="run and report only these")
    add("--name", default=OURS, help="store this version's records under this name")
    add("--against", nargs="+", default=[TUNED], metavar="NAME", help="pair with these records")
    add("--audit", action="store_true", help="also grade find_label_errors; --docs does on real")
    add("--by-task", action="store_true", help="also print each task's differences")
    add("--quick", action="store_true", help="a few small tasks, to check that it all runs")
    add("--out", type=Path, default=ROOT / "bench/out/accuracy", help="the folder of the records")
    add("--resume", action="store_true", help="run only what has no record")
    add("--no-run", action="store_true", help="only report the records")
    add("--docs", action="store_true", help="rewrite their tables in the manual")
    options = parser.parse_args()
    if unknown := set(options.yardsticks) - set(YARDSTICKS):
        parser.error(f"no yardstick is called {min(unknown)!r}")
    if "real" in options.yardsticks and not options.real_noise:
        parser.error("name the folder of the real tasks with --real-noise")
    if options.docs and (options.quick or options.tasks or options.name != OURS):
        parser.error("--docs needs a full run, without --name")
    options.yardsticks = options.yardsticks or YARDSTICKS[0 if options.real_noise else 1 :]
    return options


def select(yardstick: str, options: argparse.Namespace) -> list[Case]:
    if yardstick == "real":
        cases = list(real_noise.cases(options.real_noise))
    elif yardstick == "everyday":
        cases = list(everyday.cases(options.out / "splits"))
    elif yardstick == "synthetic":
        cases = list(synthetic.cases())
    else:
        cases = list(ordinary.cases(yardstick, options.out / "splits"))
    if options.quick:
        return [case for case in cases if case.task in QUICK_TASKS and case.seed == 0]
    return [case for case in cases if not options.tasks or case.task in options.tasks]


def named(yardstick: str, options: argparse.Namespace) -> dict[str, str]:
    """The methods to run, and the names of their records."""
    methods = options.methods or usual(yardstick)
    if "cleanlab" in methods and find_spec("cleanlab") is None:
        print("skipping cleanlab: pip install cleanlab", file=sys.stderr)
        methods = [method for method in methods if method != "cleanlab"]
    return {method: options.name if method == OURS else method for method in methods}


def run(
    cases: list[Case], store: Store, names: dict[str, str], options: argparse.Namespace
) -> None:
    for method, name in names.items():
        if not options.resume and (options.methods or method not in PEERS):
            store.forget(name, {case.key for case in cases})
    done = {method: store.read(name) for method, name in names.items()}
    audit = options.audit or (options.docs and store.yardstick == "real")
    missing, loaded = set(), None
    for case in tqdm(cases, store.yardstick, unit=" splits", disable=None):
        wanted = [method for method in names if case.key not in done[method]]
        if not wanted or case.task in missing:
            continue
        try:
            if case.load is not loaded:  # The seeds of one split share the tuned logistic.
                trial, loaded = Trial(case.load(), case.seed, audit), case.load
        except MissingDataError as error:
            print(f"skipping {case.task}: {error}", file=sys.stderr)
            missing.add(case.task)
            continue
        trial.seed = case.seed
        for method in wanted:
            store.add(Record(*case.key, names[method], measure(method, trial, case.refit)))


def recorded(cases: list[Case], store: Store, methods: list[str]) -> list[Record]:
    files = [store.read(method) for method in methods]
    return [file[case.key] for case in cases for file in files if case.key in file]


def main(options: argparse.Namespace) -> None:
    try:
        selected = {yardstick: select(yardstick, options) for yardstick in options.yardsticks}
    except MissingDataError as error:
        sys.exit(str(error))
    if unknown := set(options.tasks or ()) - {c.task for cases in selected.values() for c in cases}:
        sys.exit(f"no task of this run is called {min(unknown)!r}")
    for yardstick, cases in selected.items():
        store, names = Store(options.out, yardstick), named(yardstick, options)
        if not options.no_run:
            run(cases, store, names, options)
        for baseline in options.against:
            if cases and not store.read(baseline):
                print(f"{yardstick} has no records of {baseline!r} to pair with", file=sys.stderr)
            shown = list(dict.fromkeys([*names.values(), baseline]))
            if records := recorded(cases, store, shown):
                print(
                    markdown.page(report.comparison(yardstick, records, baseline, options.by_task))
                )
        if options.docs:
            rewrite_docs(cases, store)
    if options.docs and {"held-out", "real"} <= set(selected):
        shown = [OURS, *PEERS[:-1]]
        both = (recorded(selected[y], Store(options.out, y), shown) for y in ("held-out", "real"))
        page, table = ROOT / "README.md", {"summary": report.summary(*both)}
        page.write_text(markdown.fill(page.read_text("utf-8"), table, "summary"), "utf-8")


def rewrite_docs(cases: list[Case], store: Store) -> None:
    records = recorded(cases, store, usual(store.yardstick))
    if lacking := len(usual(store.yardstick)) * len(cases) - len(records):
        sys.exit(f"--docs needs a full run, and {store.yardstick} lacks {lacking}; add --resume")
    tables = report.manual(store.yardstick, records)
    for page in ROOT / "docs/accuracy.md", ROOT / "docs/votes.md":
        page.write_text(markdown.fill(page.read_text("utf-8"), tables, store.yardstick), "utf-8")


if __name__ == "__main__":
    arguments = parse()
    with threadpool_limits(1), TemporaryDirectory() as scratch:
        if arguments.quick:
            arguments.out = Path(scratch)
        main(arguments)
