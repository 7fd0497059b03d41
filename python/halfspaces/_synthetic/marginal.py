"""What every marginal shares: drawing rows, and the laws of their projections."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy
from numpy.typing import ArrayLike, DTypeLike

from halfspaces._core import sampling
from halfspaces._input.checks import check_int, check_precision, check_seed, thread_count
from halfspaces._synthetic.regions import Region
from halfspaces._typing import Array


@dataclass(frozen=True)
class Marginal(ABC):
    """A distribution of rows in `d` dimensions, with mean 0 and identity covariance."""

    d: int

    _family: ClassVar[sampling.Family]
    _least_d: ClassVar[int] = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "d", check_int("d", self.d, self._least_d, 2**31))

    def sample(
        self,
        n: int,
        seed: int | None = None,
        dtype: DTypeLike = np.float32,
        out: Array | None = None,
        *,
        start: int = 0,
        n_jobs: int | None = None,
    ) -> Array:
        """Rows `start` to `start + n` of the stream of `seed`; None takes a fresh seed.

        Row i depends on the seed and i alone, because the generator, xoshiro256++, is seeded
        afresh for each block of rows. float32 and float64 give the same rows up to rounding.
        `out`, a C-contiguous (n, d) array, is filled and returned; it sets the dtype.

        Normal variates are cut off at 6.66 standard deviations in float32 and 9.42 in float64,
        Laplace entries at 15.7 and 31.4. The factor that makes a row heavy-tailed is always drawn
        in float64.
        """
        rows = rows_to_fill(n, self.d, dtype, out)
        source = self._source(check_seed(seed))
        source.draw(check_int("start", start, 0), rows, None, thread_count(n_jobs))
        return rows

    def tail(self, z: ArrayLike) -> Any:
        """P(r > z), where r is the length of a row's projection on any plane."""
        radial = self._radial()
        radii = np.asarray(z, dtype=np.float64)
        if self.d < 2:
            raise ValueError("a projection on a plane needs d of at least 2; got 1")
        if np.isnan(radii).any():
            raise ValueError("z has NaN; give radii in [0, inf]")
        return radial._length_tail(np.clip(radii, 0, 1e150), 2)[()]

    def _radial(self, why: str = "") -> "RadialMarginal":
        if not isinstance(self, RadialMarginal):
            raise ValueError(
                f"{why}{type(self).__name__} is not radial, so it has no tail function; use "
                "Gaussian, LogConcave, ExponentialTail, StudentT, UniformBall or UniformSphere"
            )
        return self

    @abstractmethod
    def _threshold(self, direction: Array, mass: float) -> float:
        """The t with P(<direction, x> > t) = mass <= 1/2, for a unit direction."""

    @abstractmethod
    def _wedge_width(self, plane: Array, end: float, mass: float) -> float:
        """The width of the Region wedge that ends at the angle `end` and holds `mass`."""

    def _source(
        self,
        seed: int,
        branch: int = 0,
        w_star: ArrayLike = (),
        u: ArrayLike = (),
        regions: tuple[Region, ...] = (),
    ) -> sampling.Source:
        dof = getattr(self, "dof", 0.0)
        return sampling.Source(self._family, self.d, dof, seed, branch, w_star, u, regions)


class RadialMarginal(Marginal):
    """A marginal that no rotation changes."""

    @abstractmethod
    def _length_tail(self, z: Array, dimensions: int) -> Array:
        """P(length > z) for a projection on 1, 2 or 3 dimensions."""

    @property
    def _reach(self) -> float:
        """The greatest length of a row."""
        return math.inf

    def _radius(self, mass: float, dimensions: int) -> float:
        return invert_tail(lambda z: float(self._length_tail(np.asarray(z), dimensions)), mass)

    def _threshold(self, direction: Array, mass: float) -> float:
        return self._radius(2 * mass, 1)

    def _wedge_width(self, plane: Array, end: float, mass: float) -> float:
        return math.pi * mass


def invert_tail(tail: Callable[[float], float], mass: float) -> float:
    """The z >= 0 at which a falling function reaches `mass`."""
    if tail(0.0) <= mass:
        return 0.0
    high = 1.0
    while tail(high) > mass and high < 1e150:
        high *= 2
    if tail(high) > mass:
        return high
    return float(scipy.optimize.brentq(lambda z: tail(z) - mass, 0, high, xtol=1e-15, maxiter=1000))


def rows_to_fill(n: int, d: int, dtype: DTypeLike, out: Array | None) -> Array:
    """A new (n, d) array, or `out` once it is known to be fit for the purpose."""
    shape = (check_int("n", n, 0), d)
    if out is None:
        return np.empty(shape, check_precision("dtype", dtype))
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array of shape {shape}; got {type(out).__name__}")
    check_precision("out", out.dtype)
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}; expected {shape}")
    if not (out.flags.c_contiguous and out.flags.aligned and out.flags.writeable):
        raise ValueError("out must be C-contiguous, aligned and writeable, as from np.empty")
    return out
