"""What the labels alone say about each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from halfspaces._truth import tuning
from halfspaces._typing import Array

Rows = Array | slice
# What the caller has said of the noise: nothing, that it may be estimated, or its matrix.
Belief = Literal["cautious", "estimated", "stated"]

BLOCK_VALUES = 1 << 20  # A pass over the rows holds about this many values at a time.
# In nats. No probability or power of one underflows, and no wild row sets the scores' spread.
_WIDEST_ODDS = 300
_WIDEST_TRUSTED_ODDS = 30


@dataclass(frozen=True)
class Evidence:
    """It holds one (n, K) table. The others are worked out for a block of rows at a time."""

    codes: Array  # The labels as given.
    weights: Array  # Of mean 1 over the rows where it is positive.
    shares: Array  # Each label's share of the weight.
    noise: Array  # (K, K): T[i, j] is the chance that class i is labelled j.
    logs: Array  # (n, K), float32: log-odds of the true class against the likeliest one.
    standardise: Callable[[Array], Array]
    belief: Belief = "cautious"

    @classmethod
    def of(cls, codes: Array, weights: Array, scores: Array, noise: Array) -> Self:
        """`scores` are (n, K) log-odds of the true class, from a fit that did not see the row."""
        shares = np.bincount(codes, weights, len(noise)) / weights.sum()
        logs = np.asarray(scores - scores.max(axis=1, keepdims=True), np.float32)
        np.fmax(logs, -_WIDEST_ODDS, out=logs)
        scaler = standardiser(
            lambda rows: logs[rows].clip(-_WIDEST_TRUSTED_ODDS), weights, len(noise)
        )
        return cls(codes, weights, shares, noise, logs, scaler)

    def probabilities(self, rows: Rows, sharpening: float = 1) -> Array:
        """The true class, given the row but not its label."""
        chances: Array = softmax(sharpening * self.logs[rows].astype(np.float64), axis=1)
        return chances

    def standardised(self, rows: Rows) -> Array:
        return self.standardise(self.logs[rows].clip(-_WIDEST_TRUSTED_ODDS))

    def own(self, table: Array, rows: Rows = slice(None)) -> Array:
        """Of a table for those rows, each row's entry for its label."""
        entries: Array = table[np.arange(len(table)), self.codes[rows]]
        return entries

    def for_all(self, compute: Callable[[Rows], Array]) -> Array:
        """`compute` of every row, without large intermediate tables."""
        first, *others = blocks(*self.logs.shape)
        part = compute(first)
        whole = np.empty((len(self.codes), *part.shape[1:]), part.dtype)
        whole[first] = part
        for rows in others:
            whole[rows] = compute(rows)
        return whole

    def posterior(
        self, rows: Rows, hidden: float = tuning.LEAST_HIDDEN_NOISE, sharpening: float = 1
    ) -> Array:
        """The true class given the row and its label, by Bayes' rule.

        The odds T[i, j] / T[j, j] that label j came from another class i are taken to be at least
        `hidden`, times how common label j is: a wrong label is more often a common one.
        Such errors flatten the scores, which the power `sharpening` undoes.
        """
        codes = self.codes[rows]
        if self.belief == "stated":
            return normalised(self.probabilities(rows) * self.noise.T[codes])
        common = self.shares / (self.shares @ self.shares)
        # Errors into a rare label would swamp it, so the likelihood would have seen them.
        least = hidden * common * np.minimum(common / tuning.RARE_LABEL, 1) ** 2
        odds = np.maximum(
            self.noise / np.maximum(np.diag(self.noise), 1e-9), least**sharpening + 1e-30
        )
        np.fill_diagonal(odds, 1)
        return normalised(self.probabilities(rows, sharpening) * odds.T[codes])


def blocks(n_rows: int, width: int) -> list[slice]:
    step = max(1, BLOCK_VALUES // width)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def normalised(table: Array) -> Array:
    shares: Array = table / table.sum(axis=-1, keepdims=True)
    return shares


def sample_rows(weights: Array, most: int) -> Array:
    """The rows of positive weight, or a fixed random sample of `most` of them; in order."""
    rows = np.flatnonzero(weights)
    rng = np.random.default_rng(0)
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def counts_by_label(truth: Array, codes: Array, weights: Array) -> Array:
    """(labels, true classes): the expected weight, from (n, K) chances of the true classes."""
    members = sp.csc_array((weights, (codes, np.arange(len(codes)))), shape=truth.shape[::-1])
    return np.asarray(sum(members[:, rows] @ truth[rows] for rows in blocks(*truth.shape)))


def counted_noise(truth: Array, codes: Array, weights: Array) -> Array:
    """The noise matrix of those counts. A class with no weight keeps its label."""
    return normalised(counts_by_label(truth, codes, weights).T + 1e-9 * np.eye(truth.shape[1]))


def standardiser(
    scores_of: Callable[[Rows], Array], weights: Array, n_classes: int
) -> Callable[[Array], Array]:
    """What gives those scores the mean 0 along both axes, and the mean square 1."""
    mean, square, shares = np.zeros(n_classes), 0.0, weights / weights.sum()
    for rows in blocks(len(weights), n_classes):
        scores = scores_of(rows).astype(np.float64)
        mean += shares[rows] @ scores
        square += shares[rows] @ scores.var(axis=1)
    spread = np.sqrt(max(square - mean.var(), 0) + 1e-12)
    return lambda scores: (scores - mean - (scores - mean).mean(axis=1, keepdims=True)) / spread


def ranks(values: Array, weights: Array, rng: np.random.Generator) -> Array:
    """In (0, 1), among the rows of positive weight; the others get 0.

    Ties are broken at random. By position, checking the first rows would look like a bias.
    """
    order, places = rng.permutation(np.flatnonzero(weights)), np.zeros(len(values))
    places[order[np.argsort(values[order])]] = (np.arange(len(order)) + 0.5) / len(order)
    return places
