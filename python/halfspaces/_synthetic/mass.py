"""The exact mass of the regions in which labels are flipped."""

import math
from collections.abc import Sequence

import numpy as np

from halfspaces._synthetic.marginal import RadialMarginal
from halfspaces._synthetic.regions import Region
from halfspaces._typing import Array


def flipped_mass(
    marginal: RadialMarginal,
    regions: Sequence[Region],
    rival: tuple[float, float, float] | None = None,
) -> float:
    """P(flipped), or P(flipped, and `rival` disagrees with w_star), by quadrature.

    `rival` holds a vector's components along w_star, along u and out of their plane. Along each
    ray of the plane the flip probability is a step function, so only the angle is integrated.
    """
    if not regions:
        return 0.0
    angles, weights = _rays(marginal, regions, rival)
    radii, jumps = _steps(regions, angles)
    ray, step = np.nonzero(jumps)
    z = radii[ray, step]
    distinct, places = np.unique(z, return_inverse=True)
    beyond = marginal._length_tail(distinct, 2)[places]
    if rival is not None:
        a, b, out = rival
        cos = np.cos(angles[ray])
        sin = np.sin(angles[ray])
        agreement = (a * cos + b * sin) * np.sign(cos)
        overturned = _above(marginal, z, np.arctan2(np.abs(agreement), out)) if out > 0 else 0.0
        beyond = np.where(agreement > 0, overturned, beyond - overturned)
    return float(np.sum(weights[ray] * jumps[ray, step] * beyond))


def _rays(
    marginal: RadialMarginal, regions: Sequence[Region], rival: tuple[float, float, float] | None
) -> tuple[Array, Array]:
    """Angles and weights that average over the circle, in arcs on which all is smooth."""
    normals = [0.0] if rival is None else [0.0, math.atan2(rival[1], rival[0])]
    circles = [marginal._reach, *(region.radius for region in regions)]
    corners = [0.0]
    for region in regions:
        normals += [region.wedge_start, region.wedge_start + region.wedge_width, region.band_angle]
        for edge in region.band_edges:
            turns = [math.acos(edge / radius) for radius in circles if abs(edge) < radius]
            corners += [region.band_angle + side * turn for turn in turns for side in (-1, 1)]
    corners += [normal + side * math.pi / 2 for normal in normals for side in (-1, 1)]
    ends = np.append(np.unique(np.round(np.mod(corners, 2 * math.pi), 14)), 2 * math.pi)
    # The tanh-sinh rule crowds its nodes at the ends of an arc, where the integrand is steep.
    t = np.linspace(-3, 3, 97)
    inner = math.pi / 2 * np.sinh(t)
    density = np.cosh(t) / np.cosh(inner) ** 2
    widths = np.diff(ends)[:, None]
    angles = ends[:-1, None] + widths * (1 + np.tanh(inner)) / 2
    return angles.ravel(), (widths / (2 * math.pi) * density / density.sum()).ravel()


def _steps(regions: Sequence[Region], angles: Array) -> tuple[Array, Array]:
    """For each ray, the radii at which the flip probability may change, and by how much."""
    columns = [np.full_like(angles, radius) for radius in {0.0, *(r.radius for r in regions)}]
    for region in regions:
        columns += [edge / np.cos(angles - region.band_angle) for edge in region.band_edges]
    radii = np.sort(np.clip(np.stack(columns, axis=1), 0, 1e100), axis=1)
    between = (radii + np.column_stack([radii[:, 1:], 2 * radii[:, -1] + 1])) / 2
    kept = [1 - r.probability * r.holds(angles[:, None], between) for r in regions]
    return radii, np.diff(1 - np.prod(kept, axis=0), axis=1, prepend=0)


def _above(marginal: RadialMarginal, z: Array, elevation: Array) -> Array:
    """P(r > z, and the row rises from the plane by more than `elevation` towards a third axis)."""
    nodes, weights = np.polynomial.legendre.leggauss(32)
    highest = np.arccos(np.minimum(z / marginal._reach, 1))
    span = np.maximum(highest - elevation, 0)
    cos = np.abs(np.cos(elevation[:, None] + span[:, None] * (nodes + 1) / 2))
    return np.asarray((cos * marginal._length_tail(z[:, None] / cos, 3)) @ weights * span / 4)
