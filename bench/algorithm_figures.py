"""Draws the gradient and decoy figures of docs/algorithm.md."""

import argparse
from fractions import Fraction
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import halfspaces as hs
from halfspaces.noise import DecoyFlips, TailFlips

WIDTHS = {"1": "#e69f00", "1/8": "#0072b2", "1/32": "#d55e00"}
NOISE = DecoyFlips(0.05) + TailFlips(0.02)


def width(label: str) -> float:
    return float(Fraction(label))


def with_decoy_at_the_start() -> hs.Problem:
    """Learners start at e1. The target is 60 degrees away; the seed must point u back at e1."""
    problems = (
        hs.Problem(hs.marginals.Gaussian(2), NOISE, seed, w_star=[1, 3**0.5]) for seed in range(64)
    )
    return next(problem for problem in problems if problem.u[0] > 0)


def gradient_figure(problem: hs.Problem) -> Figure:
    degrees = np.arange(0, 180.5, 0.5)
    turned = np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    W = turned @ np.array([problem.w_star, problem.u])
    X, y = problem.sample(400_000, seed=problem.seed + 1)
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for label, colour in WIDTHS.items():
        norms = hs.metrics.gradient_norm(W, X, y, sigma=width(label))
        axes.plot(degrees, norms, color=colour, label=f"σ = {label}")
    axes.set(xlabel="angle to w*, degrees", ylabel="norm of the gradient on the sphere")
    axes.set(xlim=(0, 180), ylim=(0, None), xticks=range(0, 181, 30))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def decoy_figure(problem: hs.Problem, n_steps: int = 200_000) -> Figure:
    fixed = hs.SphereSGD(2, sigma=1 / 32, keep_every=n_steps // 100).run(problem, n_steps)
    found = hs.search_sigma(problem, n_steps=n_steps)
    kept = [c for c in found.candidates if c.kind == "average" and c.sign == 1]
    errors = problem.error([c.weights for c in kept])
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    start = problem.error([1, 0])
    left.plot(
        np.linspace(0, n_steps, 101) / 1000,
        [start, *problem.error(fixed.iterates[:, 0])],
        color=WIDTHS["1/32"],
        label="σ = 1/32 throughout",
    )
    left.plot(
        [0, *(c.n_steps / 1000 for c in kept)],
        [start, *errors],
        "o-",
        color=WIDTHS["1/8"],
        label="search_sigma, after each rung",
    )
    left.axhline(problem.opt, color="grey", linestyle="--", label="opt")
    left.set(xlabel="thousands of steps", ylabel="error", ylim=(0, None))
    left.legend(frameon=False, loc="center right", fontsize="small")
    hs.plot.error_vs_sigma(found, opt=problem.opt, ax=right)
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.algorithm_figures", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    folder = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    problem = with_decoy_at_the_start()
    gradient_figure(problem).savefig(folder / "gradient_norm.png", dpi=110)
    decoy_figure(problem).savefig(folder / "decoy.png", dpi=110)


if __name__ == "__main__":
    main()
