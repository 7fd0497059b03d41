"""Runs the speed and memory benchmarks, and writes their tables and plots."""

import argparse
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import plots, tables
from bench.machine import describe
from bench.results import Run

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
# The order of the report. Any other test_*.py here follows these.
FIRST = ("shapes", "real", "fit", "memory", "streams", "latency", "loop", "samplers")
FOUND = sorted(path.stem.removeprefix("test_") for path in HERE.glob("test_*.py"))
PARTS = [part for part in dict.fromkeys([*FIRST, *FOUND]) if part in FOUND]
# Studies with a command of their own, which a quick run of everything checks too.
STUDIES = ("accuracy", "table1")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", help=f"run only these of: {', '.join(PARTS)}")
    add("-k", metavar="EXPRESSION", help="run only the benchmarks that match, as in pytest")
    add("--quick", action="store_true", help="tiny sizes: checks correctness only")
    add("--real-noise", type=Path, metavar="FOLDER", help="the tasks with real label errors")
    add("--patience", metavar="SECONDS", help="when to stop a slow peer of the shapes (30)")
    add("--out", type=Path, help="where to write (bench/out, or bench/out/quick with --quick)")
    add("--merge", action="store_true", help="keep the earlier results of what is not run again")
    add("--no-run", action="store_true", help="only report the results already in the folder")
    add("--compare", type=Path, metavar="RUN", help="the folder or results.json of a saved run")
    add("--docs", action="store_true", help="rewrite docs/benchmarks.md and the README's speeds")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)!r}; choose from {', '.join(PARTS)}")
    if options.docs and (options.parts or options.k) and not options.merge:
        parser.error("--docs after a partial run would drop the other tables; add --merge")
    options.out = (options.out or HERE / "out" / ("quick" if options.quick else "")).resolve()
    return options


def load(path: Path) -> Run:
    path = path / "results.json" if path.is_dir() else path
    try:
        return Run.load(path)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path} does not hold the results of a run: {error!r}")


def measure(options: argparse.Namespace) -> tuple[Run, bool]:
    """The new results, and whether every benchmark passed its checks."""
    fresh = options.out / "latest.json"
    fresh.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", f"--results={fresh}"]
    command += [f"bench/test_{part}.py" for part in options.parts or PARTS]
    command += [f"--benchmark-json={options.out / 'pytest-benchmark.json'}", "--benchmark-quiet"]
    command += ["--benchmark-columns=min,median,max,rounds", "--benchmark-sort=name"]
    command += ["--disable-warnings", "--continue-on-collection-errors"]
    command += ["--quick"] if options.quick else ["--durations=10"]
    command += ["-k", options.k] if options.k else []
    command += [f"--real-noise={options.real_noise.resolve()}"] if options.real_noise else []
    command += [f"--patience={options.patience}"] if options.patience else []
    studies = STUDIES if options.quick and not (options.parts or options.k) else ()
    with ThreadPoolExecutor(1) as pool:  # A quick run times nothing, so these can overlap.
        checks = pool.map(check_study, studies)
        passed = subprocess.run(command, cwd=HERE.parent).returncode == 0
        passed &= all(list(checks))
    if not fresh.exists():
        sys.exit("no benchmark ran")
    return Run.load(fresh), passed


def check_study(name: str) -> bool:
    command = [sys.executable, "-m", f"bench.{name}", "--quick"]
    study = subprocess.run(command, cwd=HERE.parent, capture_output=True, text=True)
    outcome = f"FAILED\n{study.stdout}{study.stderr}" if study.returncode else "passed"
    print(f"\npython -m bench.{name} --quick {outcome}", flush=True)
    return study.returncode == 0


def merged(earlier: Run, run: Run, whole_parts: list[str]) -> Run:
    """`run` laid over `earlier`, less any benchmark that a part run in full no longer has."""
    files = tuple(f"test_{part}.py" for part in whole_parts)
    records = {
        name: record
        for name, record in (earlier.records | run.records).items()
        if name in run.records or not name.startswith(files)
    }
    rank = {f"test_{part}.py": place for place, part in enumerate(PARTS)}
    names = sorted(records, key=lambda name: rank.get(name.split("::")[0], len(rank)))
    return Run(run.machine, run.quick, {name: records[name] for name in names})


def report(run: Run, saved: Run | None, options: argparse.Namespace) -> None:
    sections = tables.sections(run)
    figures = plots.draw(run, options.out)
    note = "A quick run: the figures mean nothing.\n\n" if run.quick else ""
    text = f"# Benchmarks\n\n{note}{tables.page(sections)}\n"
    text += "".join(f"![{figure.stem}]({figure.name})\n" for figure in figures)
    (options.out / "report.md").write_text(text, encoding="utf-8")
    shown = ("left out",) if run.quick else ("shapes", "targets", "left out")
    print(f"\n{tables.page({name: sections[name] for name in shown if name in sections})}")
    if saved:
        text = tables.page(tables.comparison(saved, run))
        (options.out / "comparison.md").write_text(text, encoding="utf-8")
        print(text)
    if options.docs:
        for page, prefix in (DOCS / "benchmarks.md", ""), (HERE.parent / "README.md", "speed"):
            page.write_text(tables.fill(page.read_text("utf-8"), sections, prefix), "utf-8")
        (DOCS / "figures").mkdir(exist_ok=True)
        for figure in figures:
            shutil.copy(figure, DOCS / "figures")
    print(f"{note}Tables and plots are in {options.out}")


def main() -> int:
    options = parse()
    results = options.out / "results.json"
    # Whatever can be refused is refused before minutes are spent on measuring.
    saved = load(options.compare) if options.compare else None
    earlier = load(results) if options.merge or options.no_run else None
    quick = earlier.quick if earlier and options.no_run else options.quick
    if any(other.quick != quick for other in (saved, earlier) if other):
        sys.exit("a quick run and a full run cannot be merged or compared")
    if options.docs and quick:
        sys.exit("--docs needs a full run; a quick run's figures mean nothing")

    if earlier and options.no_run:
        report(earlier, saved, options)
        return 0
    if earlier and earlier.machine != describe():
        sys.exit(f"{results} comes from other hardware or versions; run without --merge")
    options.out.mkdir(parents=True, exist_ok=True)
    run, passed = measure(options)
    if earlier:
        run = merged(earlier, run, [] if options.k or not passed else options.parts or PARTS)
    run.save(results)
    report(run, saved, options)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
