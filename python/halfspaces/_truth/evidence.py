"""What the labels alone say about each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, Self

import numpy as np

from halfspaces._truth.sampling import Sample, stratified_sample
from halfspaces._truth.tables import (
    Rows,
    T,
    blocks,
    by_blocks,
    entries_at,
    map_blocks,
    softmax_rows,
    take_rows,
)
from halfspaces._typing import Array

# What the caller passed as `noise_matrix`: nothing, "estimate", or a matrix.
NoiseSource = Literal["cautious", "estimated", "stated"]
Chances = Callable[[Rows], Array]  # From some rows to their (rows, K) chances of each class.

# The gain in log-likelihood, in nats, that every test of the audit takes as more than chance.
SIGNIFICANT_NATS = 8
STANDARD_ERRORS = 3  # The usual test, which chance passes about once in a thousand.
FEW_CHECKS = 15  # Fewer checks of some kind are too few to judge that kind by.
# Added to a probability before its logarithm, so that one row cannot decide between two models.
PROBABILITY_FLOOR = 1e-3

# The least odds of a wrong label. A noise matrix without errors would otherwise rank no row.
LEAST_ERROR_ODDS = 0.002
# A label is rare below this fraction of a typical label's share, and is then doubted less.
# Otherwise the right labels of a rare class would lead the suspects, ahead of its missed rows.
_RARE_LABEL = 0.15
# Log-odds are clipped to this, so that no probability or power of one underflows.
_WIDEST_LOG_ODDS = 300
# They are clipped to this before they are standardised, so that no outlier sets their spread.
_WIDEST_STANDARDISED_LOG_ODDS = 30
# Log-odds with a smaller spread are not stretched to the usual one. Otherwise a few checks would
# start from a steep boundary where the features say little.
_WEAK_SPREAD = 0.5


class _Cached(Generic[T]):
    """`functools.cached_property`, without the lock on which a forked child can hang."""

    def __init__(self, compute: Callable[["Evidence"], T]) -> None:
        self._compute = compute

    def __get__(self, evidence: "Evidence", owner: type) -> T:
        value = vars(evidence)[self._compute.__name__] = self._compute(evidence)
        return value


@dataclass(frozen=True)
class Evidence:
    """Each row's label and out-of-fold scores, and the noise matrix that links them.

    `logs` is its only (n, K) table. Others are worked out a block of rows at a time.
    """

    codes: Array  # The labels as given.
    weights: Array  # Of mean 1 over the rows where it is positive.
    shares: Array  # Each label's share of the weight.
    noise: Array  # (K, K): T[i, j] is the chance that class i is labelled j.
    logs: Array  # (n, K), float32: log-odds of the true class against the likeliest one.
    noise_source: NoiseSource = "cautious"
    threads: int = 1
    # Whether the scores are another model's, and say little more than which class it predicts.
    is_hard: bool = False
    has_known_shares: bool = False  # Whether the caller has stated the true classes' shares.
    # The rows as a fit without checks sees them. That fit takes soft labels at their word, and
    # needs more than the best likelihood to believe a noise matrix.
    plain: "Evidence | None" = None

    @classmethod
    def of(
        cls,
        codes: Array,
        weights: Array,
        scores: Array,
        noise: Array,
        noise_source: NoiseSource = "cautious",
        threads: int = 1,
    ) -> Self:
        """`scores` are (n, K) log-odds of the true class, from a fit that did not see the row."""
        shares = np.bincount(codes, weights, len(noise)) / weights.sum()

        def against_likeliest(rows: slice) -> Array:
            block = np.asfortranarray(scores[rows])
            logs = np.asarray(block - block.max(axis=1, keepdims=True), np.float32)
            return np.asarray(np.fmax(logs, np.float32(-_WIDEST_LOG_ODDS), out=logs))

        logs = by_blocks(against_likeliest, blocks(*scores.shape), threads)
        return cls(codes, weights, shares, noise, logs, noise_source, threads)

    @_Cached
    def sample(self) -> Sample:
        """A weighted sample of the rows, stratified by label."""
        return stratified_sample(self.weights, [self.codes])

    @_Cached
    def visible_errors(self) -> float:
        """The share of the labels that are wrong, going by the noise matrix."""

        def errors(rows: slice) -> float:
            return float(self.weights[rows] @ (1 - self.own(self.posterior(rows), rows)))

        return sum(self.for_each_block(errors)) / float(self.weights.sum())

    @_Cached
    def contradicted(self) -> float:
        """The share of the labels that are not the class with the highest score."""
        return float(self.weights @ (self.own(self.logs) < 0) / self.weights.sum())

    @_Cached
    def _standardise(self) -> "Standardiser":
        return Standardiser.of(self._clipped_logs, self.sample, len(self.noise))

    @property
    def strength(self) -> float:
        """The spread of the standardised scores: 1, unless the features are weak."""
        return min(self._standardise.spread / _WEAK_SPREAD, 1)

    def _clipped_logs(self, rows: Rows) -> Array:
        return take_rows(self.logs, rows).clip(-_WIDEST_STANDARDISED_LOG_ODDS, 0)

    def standardised(self, rows: Rows) -> Array:
        return self.strength * self._standardise(self._clipped_logs(rows))

    def probabilities(self, rows: Rows) -> Array:
        """The true class, given the row but not its label."""
        return softmax_rows(take_rows(self.logs, rows))

    def own(self, table: Array, rows: Rows = slice(None)) -> Array:
        """Each row's entry in the column of its own label. `table` holds just `rows`."""
        return entries_at(table, self.codes[rows])

    def for_all(self, compute: Callable[[slice], Array]) -> Array:
        """`compute` of every row, a block at a time."""
        return by_blocks(compute, blocks(*self.logs.shape), self.threads)

    def for_rows(self, compute: Callable[[Array], Array], rows: Array) -> Array:
        """`compute` of those rows, a block at a time."""
        parts = blocks(len(rows), len(self.noise))
        return by_blocks(lambda part: compute(rows[part]), parts, self.threads)

    def for_each_block(self, work: Callable[[slice], T]) -> list[T]:
        return map_blocks(work, blocks(*self.logs.shape), self.threads)

    def posterior(
        self, rows: Rows, hidden: float = LEAST_ERROR_ODDS, sharpening: float = 1
    ) -> Array:
        """The true class given the row and its label, by Bayes' rule.

        The odds T[i, j] / T[j, j] that label j came from another class i are taken to be at least
        `hidden`, times how common label j is: a wrong label is more often a common one.
        Such errors flatten the scores, which the power `sharpening` undoes.
        """
        logs = take_rows(self.logs, rows)
        if self.noise_source == "stated":
            return softmax_rows(logs, 1, self.noise, self.codes[rows])
        likelihoods = self._odds_of_errors(hidden, sharpening)
        return softmax_rows(logs, sharpening, likelihoods, self.codes[rows])

    def _odds_of_errors(self, hidden: float, sharpening: float) -> Array:
        common = self.shares / (self.shares @ self.shares)
        # Errors would make up most of a rare label, so the noise matrix cannot have missed many.
        least = hidden * common * np.minimum(common / _RARE_LABEL, 1) ** 2
        odds = np.maximum(
            self.noise / np.maximum(np.diag(self.noise), 1e-9), least**sharpening + 1e-30
        )
        np.fill_diagonal(odds, 1)
        return np.asarray(odds)


@dataclass(frozen=True)
class Standardiser:
    """Centres scores by column and by row, and scales them to variance 1."""

    mean: Array
    spread: float

    @classmethod
    def of(cls, scores_of: Callable[[Rows], Array], sample: Sample, n_classes: int) -> Self:
        shares = sample.weights / sample.weights.sum()
        mean = np.zeros(n_classes)
        square = 0.0
        for part in blocks(len(shares), n_classes):
            scores = scores_of(sample.rows[part]).astype(np.float64)
            mean += shares[part] @ scores
            square += shares[part] @ scores.var(axis=1)
        return cls(mean, float(np.sqrt(max(square - mean.var(), 0) + 1e-12)))

    def __call__(self, scores: Array) -> Array:
        centred: Array = scores - self.mean.astype(scores.dtype)
        centred -= centred.mean(axis=1, keepdims=True)
        centred /= self.spread
        return centred


def ranks(values: Array, is_reference: Array, rng: np.random.Generator) -> Array:
    """For each value, the share of the reference values that lie below it.

    Ties are broken at random. By position, checking the first rows would look like a bias.
    """
    shuffled = rng.permutation(len(values))
    order = shuffled[np.argsort(values[shuffled])]
    counted = is_reference[order]
    places = np.empty(len(values))
    places[order] = (np.cumsum(counted) - counted / 2) / np.count_nonzero(counted)
    return places
