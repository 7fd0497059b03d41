"""A smaller problem that keeps the rows near the margin, and merges the rest.

The far rows form four groups, by class and by side of the margin. A group becomes one row, its
mean, with the sum of its costs. The hinge loss is linear on either side of the margin, so the two
problems have the same optimum if no far row ends on the other side.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from halfspaces._typing import Array, Matrix
from halfspaces.svm._design import Design

# The rows to keep: this share of them, and a few for each that can lie on the margin.
_KEPT_SHARE = 1 / 8
_KEPT_PER_COLUMN = 2
# With fewer entries, a step's time hardly depends on the rows.
_FEWEST_ENTRIES = 20_000


def is_worth_narrowing(design: Design) -> bool:
    return design.signed.size >= _FEWEST_ENTRIES and 2 * _n_kept(design) <= len(design.signs)


class WorkingSet:
    """`design` and `costs` are the smaller problem: the near rows, and then the groups."""

    def __init__(self, design: Design, costs: Array | None, margins: Array) -> None:
        n_kept = _n_kept(design)
        self._near = np.sort(np.argpartition(np.abs(margins - 1), n_kept)[:n_kept])
        groups = 2 * (margins > 1) + (design.signs > 0)
        groups[self._near] = -1
        members = groups == np.arange(4)[:, None]
        is_filled = members.any(axis=1)
        self._members = members[is_filled].astype(np.float64)
        weights = self._members if costs is None else self._members * costs
        self._shares = weights / weights.sum(axis=1, keepdims=True)

        rows = _stack(design.signed[self._near], self._shares @ design.signed)
        signs = np.append(design.signs[self._near], np.array([-1.0, 1.0, -1.0, 1.0])[is_filled])
        self.design = replace(design, signed=rows, signs=signs)
        self.costs = None if costs is None else self.totals(costs)

    def totals(self, values: Array) -> Array:
        """Sums each group's values, along the last axis."""
        return np.concatenate([values[..., self._near], values @ self._members.T], axis=-1)

    def spread(self, multipliers: Array) -> Array:
        """The multipliers of the original rows."""
        original: Array = multipliers[len(self._near) :] @ self._shares
        original[self._near] = multipliers[: len(self._near)]
        return original


def _n_kept(design: Design) -> int:
    n_rows, n_columns = design.signed.shape
    return int(_KEPT_SHARE * n_rows + _KEPT_PER_COLUMN * n_columns)


def _stack(rows: Matrix, means: Array) -> Matrix:
    if isinstance(rows, np.ndarray):
        return np.vstack([rows, means])
    return sp.csr_array(sp.vstack([rows, sp.csr_array(means)]))
