"""Picks the rows that are most worth checking next.

Most come from a pool that is drawn by the chance of a wrong label, so checking them finds errors.
From the pool, each pick is the row whose true class would say most about the pool's uncertain rows,
under the prior of `correction.py`. The others are a systematic sample of all rows, taken in an
order that depends on their positions alone, so that it can be recognised among the checks later.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from halfspaces._truth.correction import FEATURE_VARIANCES, prior_variances
from halfspaces._truth.directions import Directions, dense
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.selection import SYSTEMATIC_SHARE, systematic_sample
from halfspaces._truth.tables import blocks, by_blocks, one_hot
from halfspaces._typing import Array, Matrix

# A batch is picked from a pool of this many rows a pick. A smaller pool teaches the model less.
_POOL_PER_PICK = 8
# A report keeps this many rows for the pool, whose cost can be quadratic in them.
_LARGEST_POOL = 2000
_LEAST_CURVATURE = 0.01  # Keeps a check's noise variance finite where the class is certain.


@dataclass(frozen=True)
class Shortlist:
    """What a report keeps, so that it can pick a batch of any size without X."""

    by_chance: Array  # The unverified rows, in the order of a draw by the chance of a wrong label.
    evenly: Array  # The same, in the order of the systematic sample.
    # The other fields describe the pool, which is the first rows of `by_chance`.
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
        quality: Array,
        unverified: Array,
        rng: np.random.Generator,
    ) -> Self:
        by_chance = _drawn_by_chance(quality, np.flatnonzero(unverified), rng)
        evenly = systematic_sample(~unverified)[1]
        pool = by_chance[:_LARGEST_POOL]
        return cls(
            by_chance,
            evenly if unverified.all() else evenly[unverified[evenly]],
            np.zeros((len(pool), 0), np.float32) if directions is None else directions.take(pool),
            evidence.standardised(pool).astype(np.float32),
            evidence.codes[pool],
            1 - np.sum(probabilities[pool] ** 2, axis=1),
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no row of X. Batches need only the rows' inner products."""
        return vars(self) | {"directions": _without_coordinates(self.directions)}

    def pick(self, n: int, skipped: Array) -> Array:
        """The positions of n rows, none of which is among `skipped`."""
        # No row further down either order can be reached.
        depth = 2 * _POOL_PER_PICK * n + len(skipped)
        places = np.flatnonzero(~np.isin(self.by_chance[:depth], skipped))
        n = min(n, len(places))
        evenly = self.evenly[:depth]
        systematic = evenly[~np.isin(evenly, skipped)][: int(SYSTEMATIC_SHARE * n)]
        # The most informative rows of the pool come first, and then any others by their chance.
        pool = places[places < len(self.codes)][: min(_POOL_PER_PICK * n, len(places) // 2)]
        ranked = self.by_chance[np.r_[self._most_informative(pool, min(n, len(pool) // 2)), places]]
        ranked = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
        others = ranked[~np.isin(ranked, systematic)][: n - len(systematic)]
        # The sample is interleaved, so that an unfinished batch has its share of both.
        return np.insert(
            others, np.linspace(0, len(others), len(systematic), False, dtype=int), systematic
        )

    def _most_informative(self, pool: Array, n: int) -> Array:
        """Greedy reduction of the variance of the pool's logits, weighted by their curvature w.

        With C their covariance, row j removes Σᵢ wᵢ Cᵢⱼ² / (Cⱼⱼ + noiseⱼ) from the others. Each
        pick subtracts one outer product from C.
        """
        w = self.doubt[pool].astype(np.float32)
        noise = 1 / (w / 2 + _LEAST_CURVATURE)
        features = self._features(pool)
        n_columns = sum(part.shape[1] for part in features)
        is_narrow = isinstance(self.directions, np.ndarray) and 2 * n_columns < len(pool)
        covariance = _InFeatureSpace(features, w) if is_narrow else _InRowSpace(features, w, n)
        variance, squares = covariance.start()
        picks = np.zeros(n, np.intp)
        for k in range(n):
            gain = (squares - w * variance**2) / (variance + noise)
            gain[picks[:k]] = -np.inf
            j = picks[k] = gain.argmax()
            new, product = covariance.condition_on(j, variance[j] + noise[j])
            squares += new * (new * (w @ new**2) - 2 * product)
            variance -= new**2
        return np.asarray(pool[picks])

    def _features(self, pool: Array) -> list[Any]:
        """Groups of columns of F, such that F Fᵀ is the prior covariance of those rows' logits."""
        n_classes = self.scores.shape[1]
        of_features = FEATURE_VARIANCES[1]
        of_scores, of_offsets = prior_variances(of_features, n_classes)
        return [
            of_features**0.5 * self.directions[pool],
            of_scores**0.5 * self.scores[pool],
            of_offsets**0.5 * one_hot(self.codes[pool], n_classes),
            np.full((len(pool), 1), of_offsets**0.5),
        ]


class _InRowSpace:
    """The covariance C, kept as F Fᵀ less one outer product for each pick."""

    def __init__(self, features: list[Any], w: Array, n_picks: int) -> None:
        sparse = [part for part in features if not isinstance(part, np.ndarray)]
        rest = np.hstack(
            [part for part in features if isinstance(part, np.ndarray)], dtype=np.float32
        )
        self._prior = rest @ rest.T
        for part in sparse:
            self._prior += dense(part @ part.T)
        self._w = w
        self._factors = np.zeros((n_picks, len(w)), np.float32)
        self._n_picked = 0

    def start(self) -> tuple[Array, Array]:
        """Cⱼⱼ, and Σᵢ wᵢ Cᵢⱼ² with row j itself included, before any pick."""
        return np.diag(self._prior).copy(), self._prior**2 @ self._w

    def condition_on(self, row: int, variance: float) -> tuple[Array, Array]:
        """Subtracts f fᵀ, where f = C[row] / √variance. Returns f, and C (w f) from before."""
        earlier = self._factors[: self._n_picked]
        new = (self._prior[row] - earlier[:, row] @ earlier) / np.sqrt(variance)
        weighted = self._w * new
        self._factors[self._n_picked] = new
        self._n_picked += 1
        return new, self._prior @ weighted - (earlier @ weighted) @ earlier


class _InFeatureSpace:
    """The covariance C, kept as F S Fᵀ. S is small if F has few columns."""

    def __init__(self, features: list[Any], w: Array) -> None:
        self._features = np.asfortranarray(np.hstack(features, dtype=np.float32))
        self._gram = (self._features.T * w @ self._features).astype(np.float64)
        self._inner = np.eye(len(self._gram))

    def start(self) -> tuple[Array, Array]:
        rows = self._features
        return np.sum(rows**2, axis=1), np.sum(rows @ self._gram.astype(np.float32) * rows, axis=1)

    def condition_on(self, row: int, variance: float) -> tuple[Array, Array]:
        new = self._inner @ self._features[row] / np.sqrt(variance)
        product = self._inner @ (self._gram @ new)
        self._inner -= new[:, None] * new
        return self._features @ new.astype(np.float32), self._features @ product.astype(np.float32)


def _without_coordinates(rows: Any) -> Array:
    """Rows with the same inner products: the Cholesky factor of those, cut to its rank."""
    if not rows.size:
        return np.zeros((rows.shape[0], 0), np.float32)
    exact = rows.astype(np.float64)
    factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(dense(exact @ exact.T), lower=True)
    return np.asarray(np.tril(factor[:, :rank]), np.float32)[np.argsort(pivots)]


def _drawn_by_chance(quality: Array, rows: Array, rng: np.random.Generator) -> Array:
    """The rows, in the order of a draw without replacement by the chance of a wrong label.

    That is the order of exponential waiting times with those rates. Positive floats sort as their
    bits do, so a time and its row go into one integer, which sorts much faster than `argsort`.
    """
    row_bits = len(quality).bit_length()

    def packed(part: slice) -> Array:
        rates = np.maximum(1 - quality[rows[part]], 1e-12)
        times = rng.exponential(size=len(rates)) / rates
        return np.asarray(times.view(np.int64) >> row_bits << row_bits | rows[part])

    if not len(rows):
        return rows
    keys = by_blocks(packed, blocks(len(rows), 1))
    keys.sort()
    keys &= (1 << row_bits) - 1
    return keys
