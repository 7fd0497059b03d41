"""Picks the rows that are most worth checking next.

Most come from a pool that is drawn by the chance of a wrong label, so checking them finds errors.
From the pool, each pick is the row whose true class would say most about the pool's doubtful rows,
under the prior of `correction.py`. The others are spread evenly over all rows, for the interval.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from halfspaces._audit import tuning
from halfspaces._audit.directions import Directions, dense
from halfspaces._audit.evidence import Evidence
from halfspaces._typing import Array, Matrix

_GOLDEN = (5**0.5 - 1) / 2
_LEAST_CURVATURE = 0.01  # Keeps the noise of a row without doubt finite.


@dataclass(frozen=True)
class Shortlist:
    """What a report keeps, so that it can pick a batch of any size without X."""

    by_chance: Array  # The unverified rows, in the order of a draw by the chance of a wrong label.
    evenly: Array  # The same, in an order whose every start covers all degrees of suspicion.
    # Of the first rows of `by_chance`:
    directions: Matrix
    scores: Array
    codes: Array
    doubt: Array  # 1 - Σ q², where q are the chances of the true class: the loss's curvature.

    @classmethod
    def draw(
        cls,
        evidence: Evidence,
        directions: Directions | None,
        probabilities: Array,
        unverified: Array,
        rng: np.random.Generator,
    ) -> Self:
        rows = np.flatnonzero(unverified)
        chance = np.maximum(1 - evidence.own(probabilities)[rows], 1e-12)
        by_chance = rows[np.argsort(rng.exponential(size=len(rows)) / chance)]
        # Multiples of the golden ratio fill the unit interval evenly, however many are taken.
        places = (rng.random() + _GOLDEN * np.arange(len(rows))) % 1
        evenly = rows[np.argsort(chance, kind="stable")[np.argsort(np.argsort(places))]]
        pool = by_chance[: tuning.LARGEST_POOL]
        return cls(
            by_chance,
            evenly,
            np.zeros((len(pool), 0), np.float32) if directions is None else directions.take(pool),
            evidence.standardised(pool).astype(np.float32),
            evidence.codes[pool],
            1 - np.sum(probabilities[pool] ** 2, axis=1),
        )

    def without(self, rows: Array) -> Self:
        kept = ~np.isin(self.by_chance, rows)
        pool = np.flatnonzero(kept[: len(self.codes)])
        return replace(
            self,
            by_chance=self.by_chance[kept],
            evenly=self.evenly[~np.isin(self.evenly, rows)],
            directions=self.directions[pool],
            scores=self.scores[pool],
            codes=self.codes[pool],
            doubt=self.doubt[pool],
        )

    def pick(self, n: int) -> Array:
        n = min(n, len(self.by_chance))
        spread = self.evenly[: int(tuning.EVEN_SHARE * n)]
        # The most informative rows of the pool come first, and then any others by their chance.
        size = min(tuning.POOL_PER_PICK * n, len(self.codes), len(self.by_chance) // 2)
        ranked = np.r_[self.by_chance[self._most_telling(size, min(n, size // 2))], self.by_chance]
        ranked = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
        picks: Array = np.r_[ranked[~np.isin(ranked, spread)][: n - len(spread)], spread]
        return picks

    def _most_telling(self, size: int, n: int) -> Array:
        """Greedy reduction of the doubt-weighted variance of the first `size` rows' logits.

        With C their covariance, row j removes Σᵢ doubtᵢ Cᵢⱼ² / (Cⱼⱼ + noiseⱼ) from the others. Each
        pick subtracts one outer product from C, which is kept as kernel - factors.T @ factors.
        """
        z, u, codes = self.scores[:size], self.directions[:size], self.codes[:size]
        for_z, for_e, for_u = tuning.MATRIX_VARIANCES[-1]
        kernel = for_u * dense(u @ u.T) + for_z / z.shape[1] * (z @ z.T) + tuning.OFFSET_VARIANCE
        kernel += np.float32(for_e) * (codes[:, None] == codes)
        doubt = self.doubt[:size].astype(np.float32)
        noise = 1 / (doubt / 2 + _LEAST_CURVATURE)
        # Cⱼⱼ, and Σᵢ doubtᵢ Cᵢⱼ² with row j itself included.
        variance, reach = np.diag(kernel).copy(), kernel**2 @ doubt
        factors, picks = np.zeros((n, size), np.float32), np.zeros(n, np.intp)
        for k in range(n):
            gain = (reach - doubt * variance**2) / (variance + noise)
            gain[picks[:k]] = -np.inf
            j = picks[k] = gain.argmax()
            earlier = factors[:k]
            covariances = kernel[j] - earlier[:, j] @ earlier
            factors[k] = new = covariances / np.sqrt(variance[j] + noise[j])
            pulled = kernel @ (doubt * new) - (earlier @ (doubt * new)) @ earlier
            reach += new * (new * (doubt @ new**2) - 2 * pulled)
            variance -= new**2
        return picks
