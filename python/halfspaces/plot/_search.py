"""How the error falls with the width and with the number of steps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_real
from halfspaces._search import Candidate, SearchResult
from halfspaces._sgd import SphereSGD
from halfspaces._synthetic.problem import Problem
from halfspaces._typing import Array, MatrixLike
from halfspaces.metrics import zero_one_error
from halfspaces.plot._style import BLUE, GREY, RED, SKY, axes_or_new, finish


def error_vs_sigma(
    result: SearchResult, *, opt: float | None = None, ax: Axes | None = None
) -> Axes:
    """The held-out error at each width of `search_sigma`, and the interval of its choice.

    Each candidate is drawn with its better sign. `opt` adds a line at that error.
    """
    if not isinstance(result, SearchResult):
        raise TypeError(f"result must come from search_sigma; got {type(result).__name__}")
    opt = _check_opt(opt)
    ax = axes_or_new(ax)
    signed = _least(result, lambda candidate: (candidate.n_steps, candidate.kind))
    best = _least(result, lambda candidate: candidate.sigma)
    ax.plot([c.sigma for c in signed], [c.error for c in signed], ".", c=SKY, label="candidates")
    ax.plot([c.sigma for c in best], [c.error for c in best], "-", c=BLUE, label="best at each σ")
    low, high = result.interval
    reach = [[result.error - low], [high - result.error]]
    label = "chosen, with its interval"
    ax.errorbar(result.sigma, result.error, reach, fmt="o", c=RED, capsize=4, label=label)
    ax.set_xscale("log", base=2)
    return _finish_errors(ax, opt, "σ", "held-out error")


def learning_curve(
    run: SearchResult | SphereSGD,
    source: Problem | tuple[MatrixLike, ArrayLike] | None = None,
    *,
    opt: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Error against steps, for a search or for each width of a SphereSGD with `keep_every`.

    Errors are measured on `source`, a Problem or (X, y). A search needs none: it has its held-out
    errors. `opt` adds a line at that error, by default the Problem's.
    """
    opt = _check_opt(source.opt if opt is None and isinstance(source, Problem) else opt)
    if isinstance(run, SearchResult):
        kept = _least(run, lambda candidate: candidate.n_steps)
        steps = np.array([c.n_steps for c in kept])
        errors = np.array([c.error for c in kept])
        if source is not None:
            errors = _errors(source, np.array([c.weights for c in kept]), np.zeros(len(kept)))
        curves = [("best candidate so far", np.minimum.accumulate(errors))]
    elif isinstance(run, SphereSGD):
        iterates = run.iterates
        biases = run.iterate_biases
        if run._keep_every is None or not len(iterates) or iterates.ndim != 3:
            raise ValueError("run must be a two-class SphereSGD that kept iterates; set keep_every")
        steps = run._keep_every * np.arange(1, len(iterates) + 1)
        curves = [
            (f"σ = {sigma:.3g}", _errors(source, iterates[:, k], biases[:, k]))
            for k, sigma in enumerate(run.sigma)
        ]
    else:
        raise TypeError(f"run must be a search result or a SphereSGD; got {type(run).__name__}")
    ax = axes_or_new(ax)
    for label, errors in curves:
        ax.plot(steps, errors, marker="." if len(steps) <= 50 else "", label=label)
    ax.set_xscale("log")
    return _finish_errors(ax, opt, "steps", "held-out error" if source is None else "error")


def _least(result: SearchResult, key: Callable[[Candidate], Any]) -> list[Candidate]:
    """The best candidate for each value of the key, in the order of those values."""
    worst_first = sorted(result.candidates, key=lambda candidate: -candidate.error)
    return sorted({key(candidate): candidate for candidate in worst_first}.values(), key=key)


def _errors(source: object, weights: Array, biases: Array) -> Array:
    if isinstance(source, Problem):
        if biases.any():
            raise ValueError("a Problem scores no intercept; pass problem.sample(n, seed=...)")
        return np.asarray(source.error(weights))
    if not isinstance(source, tuple | list) or len(source) != 2:
        raise TypeError(f"source must be a Problem or (X, y); got {type(source).__name__}")
    return np.asarray(zero_one_error(weights, source[0], source[1], intercept=biases).error)


def _check_opt(opt: float | None) -> float | None:
    return None if opt is None else check_real("opt", opt, 0, 1, bounds="[]")


def _finish_errors(ax: Axes, opt: float | None, xlabel: str, ylabel: str) -> Axes:
    if opt is not None:
        ax.axhline(opt, c=GREY, ls="--", label=f"opt = {opt:.3g}")
    errors = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])
    if errors.max() > 5 * errors.min() > 0:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    return finish(ax, xlabel, ylabel)
