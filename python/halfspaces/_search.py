"""The paper's whole learner: descend at halving widths, then choose on held-out rows.

The list of widths is the ladder, and the run at one width is a rung.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_flag, check_int, check_real, check_seed, thread_count
from halfspaces._progress import shares_done
from halfspaces._search_rows import ArrayRows, SearchRows, StreamRows
from halfspaces._sgd import SphereSGD
from halfspaces._synthetic.problem import Branch, Problem
from halfspaces._typing import Array, MatrixLike
from halfspaces.metrics import ErrorRate, binomial_interval, zero_one_error

Kind = Literal["iterate", "average"]

# Below this width a step is lost in float32 rounding.
_NARROWEST = 2.0**-16
# Two iterates and an average, each with both signs.
_CANDIDATES_PER_RUNG = 6
# The default budget is this many steps a feature, over epsilon; bench/guarantee.py tests it.
_STEPS_PER_FEATURE = 100
_LEAST_FEATURES = 20
# On arrays it is cut to this many epochs, but not below this many steps.
_MOST_EPOCHS = 20
_LEAST_CUT_BUDGET = 10**5
# A rung converges in about 5 d / sigma steps, so a budget of this many times d / sigma is ample.
_AMPLE_STEPS = 1000
# Rungs this many times narrower than that get less and less of the budget.
_OUT_OF_REACH = 16
# A large budget makes candidates that differ by far less than epsilon. To rank them, one more row
# is held out for this many training rows.
_STEPS_PER_EXTRA_ROW = 10
# Over epsilon: the rows of the pilot, a first sample that bounds the best candidate's error.
_PILOT_ROWS = 50
# Times epsilon. It keeps enough mistakes in the sample to rank candidates whose errors are small.
_LEAST_VARIANCE = 25


@dataclass(frozen=True, eq=False)
class Candidate:
    """A halfspace that the search compared: `sign` times an iterate or an average of iterates."""

    sigma: float
    error: float
    """On the held-out rows."""
    kind: Kind
    sign: int
    n_steps: int
    """The steps that the search had taken when it kept this candidate."""
    weights: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The candidate with the least held-out error, and the record of the search."""

    weights: Array = field(repr=False)
    sigma: float
    error: float
    """On the held-out rows; slightly optimistic, being the least of many."""
    interval: tuple[float, float]
    """Holds the true error of `weights` with probability 1 - delta, whichever candidate won."""
    tolerance: float
    """With probability 1 - delta, no candidate is truly better by more. It is epsilon, unless
    arrays had too few rows to hold out."""
    n_steps: int
    n_holdout: int
    n_pilot: int
    """Further rows, drawn only to decide how many to hold out."""
    candidates: tuple[Candidate, ...] = field(repr=False)


def search_sigma(
    source: Problem | tuple[MatrixLike, ArrayLike],
    epsilon: float = 0.01,
    delta: float = 0.05,
    n_steps: int | None = None,
    *,
    seed: int | None = None,
    progress: bool = False,
    n_jobs: int | None = None,
) -> SearchResult:
    """Learn a halfspace through the origin, searching for the width of the sigmoid.

    `SphereSGD` runs at sigma = 1, 1/2, 1/4, ... down to `epsilon`, or further if the budget is
    large, each run starting from the average of the one before. Each run gives two iterates and
    an average, with both signs, and the one with the fewest mistakes on held-out rows wins.

    Parameters
    ----------
    source
        A `Problem`, or (X, y) with y in {-1, +1}. Rows should be centred and roughly isotropic;
        their overall scale multiplies the widths. For other data use `HalfspaceClassifier`.
    epsilon, delta
        Each in (0, 1). Enough rows are held out that, with probability 1 - delta, the winner's
        error is within epsilon of the best candidate's. Of arrays, at most a fifth is held out,
        and training takes shuffled epochs of the rest.
    n_steps
        The training budget of the whole search. The default, 100 max(d, 20) / epsilon, comes from
        experiment, not from the paper's theorem. For arrays it is kept between 1 epoch and
        20 epochs or 10**5 steps, whichever is more.
    seed
        Fixes the rows drawn, or the split and order of arrays. By default the problem's seed, or
        0. The search never draws a row that `Problem.sample` can return.
    progress
        Show a progress bar.
    n_jobs
        Threads for the held-out rows. The result does not depend on it.
    """
    epsilon = check_real("epsilon", epsilon, 0, 1)
    delta = check_real("delta", delta, 0, 1)
    n_steps = None if n_steps is None else check_int("n_steps", n_steps)
    check_flag("progress", progress)
    thread_count(n_jobs)
    seed = None if seed is None else check_seed(seed)
    if isinstance(source, Problem):
        check_real("epsilon", epsilon, 1e-9, 1, bounds="[)")
        rows: SearchRows = StreamRows(source, seed, n_jobs)
    elif isinstance(source, tuple | list) and len(source) == 2:
        rows = ArrayRows(*source, seed)
    else:
        raise TypeError(f"source must be a Problem or a pair (X, y); got {type(source).__name__}")

    if n_steps is None:
        n_steps = _default_budget(rows, epsilon)
    ladder = _plan_ladder(rows, epsilon, n_steps)
    n_candidates = _CANDIDATES_PER_RUNG * len(ladder)
    enough = _holdout_size(epsilon, delta, n_candidates)
    extra = int(min(n_steps, rows.n_training)) // _STEPS_PER_EXTRA_ROW
    n_holdout = enough + extra
    if isinstance(rows, ArrayRows):
        rows.hold_out_at_most(n_holdout)
        n_holdout = rows.n_holdout

    with shares_done(progress, "train") as report:
        kept = list(_descend(rows, ladder, report))
    weights = np.stack([one.weights for one in kept])

    def test(branch: Branch, n: int) -> ErrorRate:
        mistakes = np.zeros(len(kept), np.int64)
        done = 0
        with shares_done(progress, "choose") as report:
            for X, y in rows.held_out(branch, n):
                mistakes += zero_one_error(weights, X, y, n_jobs=n_jobs).mistakes
                done += len(y)
                if report:
                    report(done / n)
        return binomial_interval(mistakes, n, delta=delta / len(kept))

    n_pilot = 0
    if isinstance(rows, StreamRows) and _holdout_size(epsilon, delta, len(kept), 0) < enough:
        n_pilot = math.ceil(_PILOT_ROWS / epsilon)
        best_at_most = float(np.min(test(Branch.PILOT, n_pilot).high))
        enough = _holdout_size(epsilon, delta, len(kept), best_at_most)
        n_holdout = enough + extra
    rates = test(Branch.HOLDOUT, n_holdout)

    candidates = tuple(replace(c, error=e) for c, e in zip(kept, rates.error.tolist(), strict=True))
    # Among equals, the later has seen more rows.
    best = int(np.flatnonzero(rates.mistakes == rates.mistakes.min())[-1])
    return SearchResult(
        weights=candidates[best].weights.copy(),
        sigma=candidates[best].sigma,
        error=candidates[best].error,
        interval=(float(rates.low[best]), float(rates.high[best])),
        tolerance=epsilon if n_holdout >= enough else float(rates.high[best] - rates.low[best]),
        n_steps=n_steps,
        n_holdout=n_holdout,
        n_pilot=n_pilot,
        candidates=candidates,
    )


def _default_budget(rows: SearchRows, epsilon: float) -> int:
    wanted = _STEPS_PER_FEATURE * max(rows.n_features, _LEAST_FEATURES) / epsilon
    if isinstance(rows, ArrayRows):
        most = max(_MOST_EPOCHS * rows.n_training, _LEAST_CUT_BUDGET)
        wanted = min(max(wanted, rows.n_training), most)
    return math.ceil(wanted)


def _plan_ladder(rows: SearchRows, epsilon: float, n_steps: int) -> list[tuple[float, int]]:
    """Each rung's width and number of steps.

    A rung's share of the steps grows down to the narrowest width for which the budget is ample,
    and shrinks again where even the whole budget would be short.
    """
    ample = _AMPLE_STEPS * rows.n_features
    settled = ample / n_steps
    narrowest = max(min(epsilon, ample / min(n_steps, rows.n_training)), _NARROWEST)
    widths = 0.5 ** np.arange(math.ceil(-math.log2(narrowest)) + 1)
    if n_steps < 2 * len(widths):
        raise ValueError(
            f"n_steps must be at least {2 * len(widths)}, two for each width; got {n_steps}"
        )
    shares = np.maximum(widths, settled) ** -0.5 * np.minimum(1, _OUT_OF_REACH * widths / settled)
    steps = [2 + int(share * (n_steps - 2 * len(widths))) for share in shares / shares.sum()]
    steps[int(shares.argmax())] += n_steps - sum(steps)
    return list(zip(widths.tolist(), steps, strict=True))


def _descend(
    rows: SearchRows, ladder: list[tuple[float, int]], report: Callable[[float], object] | None
) -> Iterator[Candidate]:
    """The candidates, whose errors are not yet known."""
    d = rows.n_features
    start = None
    taken = 0
    stride = max(1, 2**25 // max(d, 32))  # Some tens of milliseconds between reports.
    for rung, (width, n_steps) in enumerate(ladder):
        sigma = width * rows.scale
        learner = SphereSGD(d, sigma=sigma, step=width**2 / d, w0=start)
        kept: list[tuple[Kind, int, Array]] = []
        for half in (n_steps // 2, n_steps - n_steps // 2):
            learner.restart_average()
            for done in range(0, half, stride):
                rows.train(learner, rung, min(stride, half - done))
                if report:
                    report((taken + min(done + stride, half)) / sum(n for _, n in ladder))
            taken += half
            kept.append(("iterate", taken, learner.weights[0]))
        start = learner.averaged_weights[0]
        for kind, seen, weights in [*kept, ("average", taken, start)]:
            for sign in (1, -1):
                yield Candidate(sigma, math.nan, kind, sign, seen, sign * weights)


def _holdout_size(epsilon: float, delta: float, count: int, best_at_most: float = 1.0) -> int:
    """Rows enough for the best of `count` candidates to beat all that are worse by epsilon.

    If the best error is e, Bernstein's and Chernoff's bounds put each estimate on the proper side
    of e + epsilon / 2 but for a chance of exp(-n epsilon^2 / (8 (e + epsilon))); Hoeffding's
    replaces e + epsilon by 1/4. Half of delta is left for the pilot that bounds e.
    """
    variance = min(max(best_at_most + epsilon, _LEAST_VARIANCE * epsilon), 0.25)
    confidence = math.log(2 * count) - math.log(delta)
    return math.ceil(min(8 * variance * confidence / epsilon / epsilon, 2.0**62))
