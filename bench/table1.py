"""Reproduces Table 1 of the paper: error / opt under tail flips, against convex learners."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

import halfspaces as hs
from bench.convex import LOSSES, fit, fit_population

D = 20
FAMILIES = {
    "Gaussian": hs.marginals.Gaussian(D),
    "ExponentialTail": hs.marginals.ExponentialTail(D),
    "StudentT(3)": hs.marginals.StudentT(D, dof=3),
}
# Every learner gets this many rows at each rate.
ROWS = {0.1: 2_000_000, 0.01: 2_000_000, 0.001: 20_000_000}
OURS = "search_sigma"
COLOURS = {OURS: "#0072b2", "logistic": "#d55e00", "hinge": "#e69f00", "squared hinge": "#cc79a7"}

# {family: {rate: {learner: error / opt}}}
Ratios = dict[str, dict[float, dict[str, float]]]


def measure(rows: dict[float, int], seed: int) -> Ratios:
    """Prints the table as it goes; a convex learner's limit on unlimited rows is in brackets."""
    print(f"| marginal | opt | {' | '.join(COLOURS)} |\n|---|" + "--:|" * 5)
    ratios: Ratios = {family: {} for family in FAMILIES}
    for family, marginal in FAMILIES.items():
        for rate, n in rows.items():
            problem = hs.Problem(marginal, hs.noise.TailFlips(rate), seed=seed)
            found = hs.search_sigma(problem, epsilon=min(rate, 0.01), n_steps=n)
            row = ratios[family][rate] = {OURS: problem.error(found.weights) / rate}
            cells = [family, f"{rate:g}", f"{row[OURS]:.3f}"]
            for name, loss in LOSSES.items():
                row[name] = problem.error(fit(loss, problem, n)) / rate
                limit = problem.error(fit_population(loss, problem)) / rate
                cells.append(f"{row[name]:.2f} ({limit:.2f})")
            print(f"| {' | '.join(cells)} |", flush=True)
    return ratios


def draw(ratios: Ratios) -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    panels = figure.subplots(1, len(ratios), sharex=True, sharey=True)
    for axes, (family, by_rate) in zip(panels, ratios.items(), strict=True):
        for name, colour in COLOURS.items():
            values = [row[name] for row in by_rate.values()]
            axes.loglog(list(by_rate), values, "o-", color=colour, label=name)
        axes.set(title=family, xlabel="opt, the share of labels flipped")
        axes.set_xticks(list(by_rate), [f"{rate:g}" for rate in by_rate])
        axes.set_yticks([1, 2, 5, 10, 30], ["1", "2", "5", "10", "30"])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25, axis="y")
    panels[0].set_ylabel("error / opt")
    panels[0].legend(frameon=False)
    return figure


def main() -> None:
    here = Path(__file__).resolve().parent
    parser = argparse.ArgumentParser(prog="python -m bench.table1", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one rate and few rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="the figure's folder (bench/out)")
    options = parser.parse_args()
    ratios = measure({0.1: 100_000} if options.quick else ROWS, options.seed)
    folder = options.out or here / "out" / ("quick" if options.quick else "")
    folder.mkdir(parents=True, exist_ok=True)
    draw(ratios).savefig(folder / "table1.png", dpi=110)
    print(f"\nThe figure is {folder / 'table1.png'}")
    for family, by_rate in ratios.items():
        for rate, row in by_rate.items():
            if row[OURS] > 1.10:
                raise SystemExit(f"{family} at {rate}: the search is above 1.10 opt")


if __name__ == "__main__":
    main()
