"""Picks the rows that are most worth checking next.

Most come from a pool that is drawn by the chance of a wrong label, so checking them finds errors.
From the pool, each pick is the row whose true class would say most about the pool's uncertain rows,
under the prior of `correction.py`. The others are a systematic sample of all rows, taken in an
order that depends on their positions alone, so that it can be recognised among the checks later.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from halfspaces._truth import tuning
from halfspaces._truth.correction import prior_variances
from halfspaces._truth.directions import Directions, dense
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.selection import systematic_sample
from halfspaces._typing import Array, Matrix

_LEAST_CURVATURE = 0.01  # Keeps the noise of a row of certain class finite.


@dataclass(frozen=True)
class Shortlist:
    """What a report keeps, so that it can pick a batch of any size without X."""

    by_chance: Array  # The unverified rows, in the order of a draw by the chance of a wrong label.
    evenly: Array  # The same, in the order of the systematic sample.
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
        evenly = systematic_sample(~unverified)[1]
        pool = by_chance[: tuning.LARGEST_POOL]
        return cls(
            by_chance,
            evenly[unverified[evenly]],
            np.zeros((len(pool), 0), np.float32) if directions is None else directions.take(pool),
            evidence.standardised(pool).astype(np.float32),
            evidence.codes[pool],
            1 - np.sum(probabilities[pool] ** 2, axis=1),
        )

    def pick(self, n: int, skipped: Array) -> Array:
        places = np.flatnonzero(~np.isin(self.by_chance, skipped))
        n = min(n, len(places))
        spread = self.evenly[~np.isin(self.evenly, skipped)][: int(tuning.EVEN_SHARE * n)]
        # The most informative rows of the pool come first, and then any others by their chance.
        pool = places[places < len(self.codes)][: min(tuning.POOL_PER_PICK * n, len(places) // 2)]
        ranked = self.by_chance[np.r_[self._most_informative(pool, min(n, len(pool) // 2)), places]]
        ranked = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
        others = ranked[~np.isin(ranked, spread)][: n - len(spread)]
        # Mixed in, so that a batch that is left unfinished has its share of both.
        return np.insert(others, np.linspace(0, len(others), len(spread), False, dtype=int), spread)

    def _most_informative(self, pool: Array, n: int) -> Array:
        """Greedy reduction of the variance of the pool's logits, weighted by their curvature w.

        With C their covariance, row j removes Σᵢ wᵢ Cᵢⱼ² / (Cⱼⱼ + noiseⱼ) from the others. Each
        pick subtracts one outer product from C, which is kept as kernel - factors.T @ factors.
        """
        z, u, codes = self.scores[pool], self.directions[pool], self.codes[pool]
        for_u = tuning.FEATURE_VARIANCES[1]
        for_z, for_e = prior_variances(for_u, z.shape[1])
        kernel = for_u * dense(u @ u.T) + for_z * (z @ z.T) + tuning.OFFSET_VARIANCE
        kernel += np.float32(for_e) * (codes[:, None] == codes)
        w = self.doubt[pool].astype(np.float32)
        noise = 1 / (w / 2 + _LEAST_CURVATURE)
        # Cⱼⱼ, and Σᵢ wᵢ Cᵢⱼ² with row j itself included.
        variance, reach = np.diag(kernel).copy(), kernel**2 @ w
        factors, picks = np.zeros((n, len(pool)), np.float32), np.zeros(n, np.intp)
        for k in range(n):
            gain = (reach - w * variance**2) / (variance + noise)
            gain[picks[:k]] = -np.inf
            j = picks[k] = gain.argmax()
            earlier = factors[:k]
            covariances = kernel[j] - earlier[:, j] @ earlier
            factors[k] = new = covariances / np.sqrt(variance[j] + noise[j])
            pulled = kernel @ (w * new) - (earlier @ (w * new)) @ earlier
            reach += new * (new * (w @ new**2) - 2 * pulled)
            variance -= new**2
        return np.asarray(pool[picks])
