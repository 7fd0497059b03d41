"""Regions of the (w_star, u) plane in which labels are flipped."""

import math
from dataclasses import dataclass

import numpy as np

from halfspaces._typing import Array


@dataclass(frozen=True)
class Region:
    """The C++ FlipRegion. With p(t) = cos(t) <w_star, x> + sin(t) <u, x>, a row is inside if

    - its projection on the plane is at least `radius` long,
    - p(wedge_start) and p(wedge_start + wedge_width) differ in sign, and
    - band_low <= p(band_angle) < band_high.
    """

    probability: float = 1.0
    radius: float = 0.0
    wedge_start: float = 0.0
    wedge_width: float = math.pi
    band_angle: float = 0.0
    band_low: float = -math.inf
    band_high: float = math.inf

    @property
    def band_edges(self) -> list[float]:
        return [edge for edge in (self.band_low, self.band_high) if math.isfinite(edge)]

    @property
    def needs_u(self) -> bool:
        return self.radius > 0 or self.wedge_width < math.pi or self.band_angle != 0

    def holds(self, angle: Array, length: Array) -> Array:
        """Whether the points with these polar coordinates are inside."""
        along = length * np.cos(angle - self.band_angle)
        in_wedge = (angle - self.wedge_start - math.pi / 2) % math.pi <= self.wedge_width
        in_band = (self.band_low <= along) & (along < self.band_high)
        return np.asarray((length >= self.radius) & in_wedge & in_band)
