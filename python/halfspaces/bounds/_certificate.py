"""What `certify` returns."""

from dataclasses import dataclass
from textwrap import fill


@dataclass(frozen=True)
class Bound:
    """One bound on the risk, from `n` rows, which fails with probability at most `delta`.

    `name` is "vc", "realizable_vc", "margin", "uniform_margin" or "holdout". `empirical` is the
    error, or for the margin bounds the ramp loss at `gamma`.
    """

    name: str
    empirical: float
    complexity: float
    confidence: float
    n: int
    delta: float
    vc_dim: int | None = None
    gamma: float | None = None
    radius: float | None = None

    @property
    def value(self) -> float:
        """The sum of the three terms."""
        return self.empirical + self.complexity + self.confidence

    @property
    def vacuous(self) -> bool:
        """Whether the bound says nothing, being 1 or more."""
        return self.value >= 1


@dataclass(frozen=True, repr=False)
class Certificate:
    """With probability at least 1 - `delta`, all `bounds` hold together.

    `bounds` maps names to the bounds that apply, and `skipped` to the reasons why others do not.
    """

    bounds: dict[str, Bound]
    skipped: dict[str, str]
    delta: float

    @property
    def tightest(self) -> Bound | None:
        """The least of the bounds, or None if none applies."""
        return min(self.bounds.values(), key=lambda bound: bound.value, default=None)

    @property
    def risk(self) -> float:
        """The certified upper limit on the risk: the tightest bound, or 1 if that is less."""
        return 1.0 if self.tightest is None else min(self.tightest.value, 1.0)

    @property
    def vacuous(self) -> bool:
        """Whether nothing is certified."""
        return self.risk >= 1

    def __repr__(self) -> str:
        lines = [self._verdict()]
        if self.bounds:
            lines.append(f"{'bound':<15}{'value':>8}  empirical  complexity  confidence    delta")
            lines += [_row(bound) for bound in self.bounds.values()]
        for reason in dict.fromkeys(self.skipped.values()):
            names = ", ".join(name for name, why in self.skipped.items() if why == reason)
            lines.append(fill(f"Not applicable ({names}): {reason}.", 96))
        lines.append(
            "The risk is on new rows from the same source, with labels as noisy as the sample's."
        )
        return "\n".join(lines)

    def _verdict(self) -> str:
        if self.tightest is None or self.vacuous:
            return (
                "Vacuous: no bound is below 1, so nothing is certified. Held-out rows would help."
            )
        weak = " A coin toss does as well." if self.risk >= 0.5 else ""
        return (
            f"Risk <= {self.risk:.4g} with probability at least 1 - {self.delta:g}, "
            f"by the {self.tightest.name} bound.{weak}"
        )


def _row(bound: Bound) -> str:
    facts = {"gamma": bound.gamma, "radius": bound.radius}
    details = [f"n={bound.n}"] + ([f"D={bound.vc_dim}"] if bound.vc_dim else [])
    details += [f"{name}={value:.4g}" for name, value in facts.items() if value is not None]
    return (
        f"{bound.name:<15}{bound.value:8.4f}{bound.empirical:11.4f}{bound.complexity:12.4f}"
        f"{bound.confidence:12.4f}{bound.delta:9.3g}  {' '.join(details)}"
        + ("  (vacuous)" if bound.vacuous else "")
    )
