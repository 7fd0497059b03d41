"""Adversaries that flip labels: for a `Problem`, and with `flip_labels` for real data.

`rate` is always the exact probability that a label is flipped. Adversaries aim within the plane
of the problem's `w_star` and `u`, and combine with `+`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass

from halfspaces._input.checks import check_real
from halfspaces._synthetic.flips import flip_labels
from halfspaces._synthetic.marginal import Marginal
from halfspaces._synthetic.regions import Region
from halfspaces._typing import Array

__all__ = [
    "BoundaryFlips",
    "Combined",
    "DecoyFlips",
    "Massart",
    "Noise",
    "RandomFlips",
    "TailFlips",
    "flip_labels",
]


class Noise:
    """The base of all adversaries."""

    def __add__(self, other: "Noise") -> "Combined":
        return Combined((self, other)) if isinstance(other, Noise) else NotImplemented

    @property
    def _parts(self) -> tuple["_Adversary", ...]:
        return ()


@dataclass(frozen=True)
class _Adversary(Noise, ABC):
    rate: float

    def __post_init__(self) -> None:
        self._check("rate", 0, 0.5, "[)")

    @property
    def _parts(self) -> tuple["_Adversary", ...]:
        return (self,)

    @property
    def _ceiling(self) -> float:
        """The highest probability with which any one row is flipped."""
        return 1.0

    @abstractmethod
    def _regions(self, marginal: Marginal, plane: Array) -> list[Region]:
        """Disjoint regions that flip a mass of `rate`; `plane` holds w_star and u."""

    def _check(self, name: str, low: float, high: float, bounds: str) -> None:
        label = f"{name} of {type(self).__name__}"
        value = check_real(label, getattr(self, name), low, high, bounds=bounds)
        object.__setattr__(self, name, value)

    def _need_dimensions(self, marginal: Marginal, least: int) -> None:
        if marginal.d < least:
            raise ValueError(
                f"{type(self).__name__} on {type(marginal).__name__} needs d of at least {least}; "
                f"got {marginal.d}"
            )


@dataclass(frozen=True)
class RandomFlips(_Adversary):
    """Flips every label with probability `rate`, in [0, 1/2). `opt` is exact."""

    @property
    def _ceiling(self) -> float:
        return self.rate

    def _regions(self, marginal: Marginal, plane: Array) -> list[Region]:
        return [Region(self.rate)]


@dataclass(frozen=True)
class Massart(_Adversary):
    """Flips no row with probability above `bound`, and aims at rows that tilt a convex fit most.

    The rows furthest out along w_star + u, a mass of rate / bound, are flipped with probability
    `bound`. It lies in [rate, 1/2], by default midway. `opt` is exact.
    """

    _: KW_ONLY
    bound: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bound is not None:
            self._check("bound", self.rate, 0.5, "[]")

    @property
    def _ceiling(self) -> float:
        return (self.rate + 0.5) / 2 if self.bound is None else self.bound

    def _regions(self, marginal: Marginal, plane: Array) -> list[Region]:
        self._need_dimensions(marginal, 2)
        diagonal = (plane[0] + plane[1]) / math.sqrt(2)
        edge = marginal._threshold(diagonal, self.rate / self._ceiling / 2)
        return [
            Region(self._ceiling, band_angle=math.pi / 4, band_low=edge),
            Region(self._ceiling, band_angle=math.pi / 4, band_high=-edge),
        ]


@dataclass(frozen=True)
class BoundaryFlips(_Adversary):
    """Flips the positive rows nearest to the boundary, a mass of `rate` in [0, 1/2).

    `opt` is exact among halfspaces through the origin: a flipped x and -x share a label, so each
    such halfspace gets one of them wrong. One with an intercept can undo the flips.
    """

    def _regions(self, marginal: Marginal, plane: Array) -> list[Region]:
        return [Region(band_low=0.0, band_high=marginal._threshold(plane[0], 0.5 - self.rate))]


@dataclass(frozen=True)
class TailFlips(_Adversary):
    """The adversary of the paper's lower bound, which tilts every convex learner.

    Rows far out in the (w_star, u) plane are labelled by -sin(angle) w_star + cos(angle) u.
    `angle` lies in (0, pi/2) and `rate` in [0, 1/4 + angle / (2 pi)). The marginal must be radial.
    No halfspace in the plane beats w_star; beyond the plane, `opt` is an upper bound.
    """

    angle: float = math.pi / 8

    def __post_init__(self) -> None:
        self._check("angle", 0, math.pi / 2, "()")
        self._check("rate", 0, 0.25 + self.angle / (2 * math.pi), "[)")

    def _regions(self, marginal: Marginal, plane: Array) -> list[Region]:
        marginal = marginal._radial("TailFlips needs a tail function. ")
        # On a circle, every row is equally far out.
        self._need_dimensions(marginal, marginal._least_d + 1)
        width = math.pi / 2 + self.angle
        return [Region(radius=marginal._radius(self.rate * math.pi / width, 2), wedge_width=width)]


@dataclass(frozen=True)
class DecoyFlips(_Adversary):
    """Flips a thin wedge, so that a narrow loss has a false minimum at `angle` from w_star.

    The decoy is cos(angle) w_star + sin(angle) u. `angle` lies in (0, pi/2] and `rate` in
    [0, angle / (2 pi)), beyond which the decoy would beat w_star. `opt` is an upper bound.
    """

    angle: float = math.pi / 3

    def __post_init__(self) -> None:
        self._check("angle", 0, math.pi / 2, "(]")
        self._check("rate", 0, self.angle / (2 * math.pi), "[)")

    def _regions(self, marginal: Marginal, plane: Array) -> list[Region]:
        self._need_dimensions(marginal, 2)
        width = marginal._wedge_width(plane, self.angle, self.rate)
        return [Region(wedge_start=self.angle - width, wedge_width=width)]


@dataclass(frozen=True)
class Combined(Noise):
    """What `a + b` returns: a label is flipped if any part, acting alone, would flip it.

    Where parts overlap, the flipped mass is below the sum of their rates; `Problem.opt` has it.
    """

    parts: tuple[Noise, ...]

    def __post_init__(self) -> None:
        parts = tuple(self.parts)
        for part in parts:
            if not isinstance(part, Noise):
                raise TypeError(f"parts must be adversaries from halfspaces.noise; got {part!r}")
        object.__setattr__(self, "parts", tuple(one for part in parts for one in part._parts))

    @property
    def _parts(self) -> tuple[_Adversary, ...]:
        return tuple(one for part in self.parts for one in part._parts)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts)) or "Combined(())"
