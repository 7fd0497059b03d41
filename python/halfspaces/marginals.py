"""Distributions of rows with mean 0 and identity covariance, drawn natively.

Below, g is a standard normal vector and r the length of a row's projection on a plane.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy
from scipy import special

from halfspaces._core.sampling import Family
from halfspaces._input.checks import check_real
from halfspaces._synthetic.marginal import Marginal, RadialMarginal, invert_tail
from halfspaces._typing import Array

__all__ = [
    "ExponentialTail",
    "Gaussian",
    "Laplace",
    "LogConcave",
    "Marginal",
    "StudentT",
    "UniformBall",
    "UniformSphere",
]


class Gaussian(RadialMarginal):
    """Independent standard normal entries: P(r > z) = exp(-z**2 / 2)."""

    _family = Family.gaussian

    def _length_tail(self, z: Array, dimensions: int) -> Array:
        return np.asarray(special.chdtrc(dimensions, z**2))


@dataclass(frozen=True)
class StudentT(RadialMarginal):
    """g sqrt((dof - 2) / chi2(dof)), for dof > 2: P(r > z) = (1 + z**2 / (dof - 2))**(-dof / 2)."""

    dof: float = 3

    _family = Family.student_t

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "dof", check_real("dof", self.dof, 2))

    def _length_tail(self, z: Array, dimensions: int) -> Array:
        dof = min(self.dof, 1e10)  # Beyond this, rounding outweighs the change in the tail.
        with np.errstate(over="ignore"):
            return np.asarray(special.fdtrc(dimensions, dof, z**2 * (dof / (dof - 2)) / dimensions))


class ExponentialTail(RadialMarginal):
    """g sqrt(chi2(3) / 3): P(r > z) = (1 + sqrt(3) z) exp(-sqrt(3) z) at every d.

    Its projections on planes are log-concave; for d >= 3 the whole distribution is not.
    """

    _family = Family.exponential_tail

    def _length_tail(self, z: Array, dimensions: int) -> Array:
        return _mixture_tail(3, z, dimensions)


class LogConcave(RadialMarginal):
    """Density proportional to exp(-sqrt(d + 1) |x|). Projections tend to Gaussian as d grows.

    P(r > z) = 2 (c z / 2)**k K_k(c z) / Gamma(k), with c = sqrt(d + 1) and k = (d + 1) / 2.
    """

    _family = Family.log_concave

    def _length_tail(self, z: Array, dimensions: int) -> Array:
        return _mixture_tail(self.d + 1, z, dimensions)


class UniformSphere(RadialMarginal):
    """Uniform on the sphere of radius sqrt(d), d >= 2: P(r > z) = (1 - z**2 / d)**(d / 2 - 1)."""

    _family = Family.uniform_sphere
    _least_d = 2

    @property
    def _reach(self) -> float:
        return math.sqrt(self.d)

    def _length_tail(self, z: Array, dimensions: int) -> Array:
        return _sphere_tail(self.d, z, dimensions)


class UniformBall(RadialMarginal):
    """Uniform in the ball of radius sqrt(d + 2): P(r > z) = (1 - z**2 / (d + 2))**(d / 2)."""

    _family = Family.uniform_ball

    @property
    def _reach(self) -> float:
        return math.sqrt(self.d + 2)

    def _length_tail(self, z: Array, dimensions: int) -> Array:
        # The ball is the projection of a sphere with two more dimensions.
        return _sphere_tail(self.d + 2, z, dimensions)


class Laplace(Marginal):
    """Independent Laplace entries of scale 1 / sqrt(2). It is not radial, so it has no `tail`."""

    _family = Family.laplace

    def _threshold(self, direction: Array, mass: float) -> float:
        # Gil-Pelaez inversion, along a ray of the complex plane where the integrand decays.
        tilt = math.pi / 8
        s = np.exp(_LOG_FREQUENCIES + 1j * tilt)
        transform = _laplace_transform(direction, s)

        def tail(t: float) -> float:
            integral = float((np.exp(1j * s * t) * transform).imag.sum()) * _LOG_STEP
            return 0.5 - (tilt + integral) / math.pi

        return invert_tail(tail, mass)

    def _wedge_width(self, plane: Array, end: float, mass: float) -> float:
        # E log|p(t)| is the density of the polar angle convolved with log|cos|, whose Fourier
        # coefficients are known; and it is a constant minus the integral of the transform / s.
        angles = np.arange(128) * (math.pi / 128)
        s = np.exp(_LOG_FREQUENCIES)
        directions = (math.cos(t) * plane[0] + math.sin(t) * plane[1] for t in angles)
        mean_log = [-_LOG_STEP * _laplace_transform(e, s).sum() for e in directions]
        terms = np.fft.rfft(mean_log)[1:-1] / len(angles)
        k = np.arange(1, len(terms) + 1)

        def swept(t: float) -> float:
            return (t - 2 * float((terms * np.exp(2j * k * t)).imag.sum())) / math.pi

        return float(
            scipy.optimize.brentq(lambda width: swept(end) - swept(end - width) - mass, 0, math.pi)
        )


_LOG_STEP = 0.125
_LOG_FREQUENCIES = np.arange(-25, 12, _LOG_STEP)


def _laplace_transform(direction: Array, s: Array) -> Array:
    """E exp(i s <direction, x>) for Laplace rows."""
    pieces = np.array_split(direction, 1 + len(direction) // 1024)
    logs = sum(np.log1p(np.outer(piece**2 / 2, s**2)).sum(axis=0) for piece in pieces)
    return np.asarray(np.exp(-logs))


def _sphere_tail(d: int, z: Array, dimensions: int) -> Array:
    if dimensions >= d:
        return np.asarray(z < math.sqrt(d), dtype=np.float64)
    inside = np.maximum(1 - z**2 / d, 0)
    return np.asarray(special.betainc((d - dimensions) / 2, dimensions / 2, inside))


def _mixture_tail(k: int, z: Array, dimensions: int) -> Array:
    """Of g sqrt(chi2(k) / k). One exact error wants it in three dimensions at some 10^5 points."""
    if dimensions == 3:
        return np.asarray(_mixture_spline(k)(np.minimum(z, 30)))
    return _mean_tail(k, z, dimensions)


def _mean_tail(k: int, z: Array, dimensions: int) -> Array:
    """The mean of a Gaussian tail over V = chi2(k) / k.

    The trapezoid rule in log V converges geometrically. The closed form, a Bessel function of
    order k / 2, overflows at large k.
    """
    spread = math.sqrt(2 / k)
    log_v = np.arange(-(10 + 30 * spread), 30, 0.125) * spread
    log_v = log_v[log_v < 6]
    weights = np.exp(k / 2 * (log_v - np.expm1(log_v)))
    pieces = np.array_split(z.ravel(), 1 + z.size // 1024)
    with np.errstate(over="ignore"):
        tails = [
            special.chdtrc(dimensions, np.outer(p**2, np.exp(-log_v))) @ weights for p in pieces
        ]
    return np.asarray(np.minimum(np.concatenate(tails) / weights.sum(), 1)).reshape(z.shape)


@lru_cache(maxsize=16)
def _mixture_spline(k: int) -> "scipy.interpolate.CubicSpline[np.float64]":
    knots = 30 * np.linspace(0, 1, 500) ** 2
    return scipy.interpolate.CubicSpline(knots, _mean_tail(k, knots, 3))
