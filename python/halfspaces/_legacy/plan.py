"""Which losses and widths a fit tries, and for how long. Widths are in score deviations."""

import math
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from halfspaces._legacy.frame import Frame
from halfspaces._legacy.protocol import Models, Stage
from halfspaces._typing import Array

Lane = tuple[str, float]  # A loss and a width.

_STAGE_ROWS = 20_000


# It fits too loosely to be the best classifier, but is slow to accept wrong labels as right.
SCEPTIC: Lane = ("sigmoid", 0.5)


@dataclass(frozen=True)
class Settings:
    sigma: float | None = None  # Fixes the last stage's width; None searches.
    fit_intercept: bool = True
    verbose: bool = False
    # For judging labels: the ladder includes SCEPTIC, and if any row is held out, all are.
    audit: bool = False


@dataclass(frozen=True)
class Plan:
    # Run in turn with the classes weighted equally, which keeps a small class from being given
    # up while the loss is still wide. Each stage goes on from the first lane of the one before.
    warm_up: tuple[tuple[Lane, ...], ...]
    ladder: tuple[Lane, ...]
    warm_up_rows: int
    ladder_rows: int
    pace: float  # A step is pace * sigma^2.
    fit_intercept: bool
    # Whether the rows are so few for the parameters that training scores would mislead.
    cross_fit: bool
    # Whether all candidates compete. Otherwise only the ladder's sigmoid lanes do.
    open_contest: bool
    deeper: tuple[tuple[Lane, ...], ...] = ()  # Further ladders, each from the winner so far.

    @property
    def candidates(self) -> tuple[Lane, ...]:
        """The start, then every lane in the order run."""
        return (("means", math.inf), *chain(*self.warm_up), *self.ladder, *chain(*self.deeper))

    @property
    def eligible(self) -> Array:
        """Which candidates compete."""
        early = [False] * (1 + sum(map(len, self.warm_up)))
        rungs = [lane[0] == "sigmoid" and lane != SCEPTIC for lane in self.ladder]
        later = [True] * sum(map(len, self.deeper))
        # A fixed sigma is a ladder of one.
        closed = np.array(early + (rungs if len(rungs) > 1 else [True]) + later)
        return np.ones_like(closed) if self.open_contest else closed

    def is_narrowest(self, candidate: int) -> bool:
        """Whether it is one of the two narrowest of its loss; the very narrowest may lag."""
        loss, width = self.candidates[candidate]
        least = min(other for kind, other in self.candidates if kind == loss)
        return loss != "means" and width <= 2 * least and width < 0.2

    def deepened(self, candidate: int) -> "Plan":
        loss, width = self.candidates[candidate]
        return replace(
            self, deeper=(*self.deeper, tuple((loss, width / 2**k) for k in range(1, 5)))
        )

    def stage(
        self, start: Models, lanes: tuple[Lane, ...], unit: float, n_rows: int, factors: Array
    ) -> Stage:
        losses = tuple(loss for loss, _ in lanes)
        sigma = unit * np.array([width for _, width in lanes])
        # The logistic loss is steeper than the sigmoid.
        step = self.pace * sigma**2 / np.where(np.array(losses) == "logistic", 2, 1)
        # A lane travels about n_rows * step radians, which a narrow one finds too short. Where
        # the rows are few for the parameters, stopping short is a useful regulariser.
        if self.deeper:
            step *= 4
        elif not self.cross_fit:
            step = np.clip(4 / n_rows, step, 8 * step)
        return Stage(start, losses, sigma, step, n_rows, factors, self.fit_intercept)


def make_plan(frame: Frame, n_rows: int, n_classes: int, settings: Settings) -> Plan:
    sigma = settings.sigma
    parameters = frame.energy * (n_classes - 1)
    open_contest = n_classes > 2 or n_rows < 5 * parameters or not frame.is_dense
    warm_up: tuple[tuple[Lane, ...], ...] = tuple((("sigmoid", s),) for s in (1.0, 0.5))
    if n_classes > 2:
        # Under a wide sigmoid loss a class that falls behind gets no gradient, and never recovers.
        warm_up = ((("logistic", 1.0), ("sigmoid", 1.0)), (("sigmoid", 0.25),))

    # Tiny sets need fewer visits; with many parameters the warm-up needs more.
    least = min(_STAGE_ROWS, 200 * n_rows)
    # Below n^(-1/3) too few rows lie within a width of the boundary. And a lane travels about
    # rows * sigma^2 / energy, so a much narrower one would stay where it started.
    narrowest = max(n_rows ** (-1 / 3) / 2, 1.5 * math.sqrt(frame.energy / max(least, n_rows)))
    rungs = max(math.ceil(-math.log2(narrowest)), 5 if open_contest else 4)
    if sigma is not None:
        warm_up = tuple(stage for stage in warm_up if stage[0][1] >= sigma)
        ladder: tuple[Lane, ...] = (("sigmoid", sigma),)
    elif open_contest:
        sigmoids = (("sigmoid", 2.0**-k) for k in range(1, min(rungs, 6) + 1))
        ladder = (*sigmoids, ("logistic", 0.25), ("logistic", 0.0625))
    else:
        ladder = (*(("sigmoid", 2.0**-k) for k in range(2, rungs + 1)), ("logistic", 0.5))
        ladder = (SCEPTIC, *ladder) if settings.audit else ladder

    pace = 1.0 if n_classes == 2 else 2.0
    if not frame.is_dense:  # Small steps put off memorising, which matters where rows are few.
        pace = min(max(n_rows / parameters / 25, 0.2), 1.0)
    return Plan(
        warm_up=warm_up,
        ladder=ladder,
        warm_up_rows=max(least, min(n_rows, int(10 * frame.energy))),
        ladder_rows=max(least, n_rows),
        pace=pace / frame.energy,
        fit_intercept=settings.fit_intercept,
        cross_fit=n_rows < 50 * parameters and n_rows >= 12,
        open_contest=open_contest and sigma is None,
    )
