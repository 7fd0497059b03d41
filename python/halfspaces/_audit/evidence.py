"""What the labels alone say about each row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from halfspaces._fit import tuning
from halfspaces._typing import Array

# In nats. No probability or power of one underflows, and no wild row sets the scores' spread.
_WIDEST_ODDS = 300
_WIDEST_TRUSTED_ODDS = 30


@dataclass(frozen=True)
class Evidence:
    codes: Array  # The labels as given.
    weights: Array  # Of mean 1 over the rows where it is positive.
    shares: Array  # Each label's share of the weight.
    noise: Array  # (K, K): T[i, j] is the chance that class i is labelled j.
    probabilities: Array  # (n, K): the true class, given the row but not its label.
    standardised: Array  # Their logarithms, standardised.

    @classmethod
    def of(cls, codes: Array, weights: Array, scores: Array, noise: Array) -> Self:
        """`scores` are (n, K) log-odds of the true class, from a fit that did not see the row."""
        shares = np.bincount(codes, weights, len(noise)) / weights.sum()
        logs = np.maximum(scores - scores.max(axis=1, keepdims=True), -_WIDEST_ODDS)
        standardised = standardise(np.maximum(logs, -_WIDEST_TRUSTED_ODDS), weights)
        return cls(codes, weights, shares, noise, softmax(logs, axis=1), standardised)

    def own(self, table: Array) -> Array:
        """Of an (n, K) table, each row's entry for its label."""
        entries: Array = table[np.arange(len(self.codes)), self.codes]
        return entries

    def posterior(self, hidden: float, sharpening: float = 1) -> Array:
        """(n, K): the true class given the row and its label, by Bayes' rule.

        The odds T[i, j] / T[j, j] that label j came from another class i are taken to be at least
        `hidden`, times how common label j is: a wrong label is more often a common one.
        Such errors flatten the scores, which the power `sharpening` undoes.
        """
        common = np.minimum(self.shares / (self.shares @ self.shares), tuning.COMMONEST_LABEL)
        # Errors into a rare label would swamp it, so the likelihood would have seen them.
        least = hidden * common * np.minimum(common / tuning.RARE_LABEL, 1) ** 2
        odds = np.maximum(
            self.noise / np.maximum(np.diag(self.noise), 1e-9), least**sharpening + 1e-30
        )
        np.fill_diagonal(odds, 1)
        joint: Array = self.probabilities**sharpening * odds.T[self.codes]
        joint /= joint.sum(axis=1, keepdims=True)
        return joint


def sample_rows(weights: Array, most: int, rng: np.random.Generator) -> Array:
    """The rows of positive weight, or `most` of them at random; in order."""
    rows = np.flatnonzero(weights)
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def counts_by_label(truth: Array, codes: Array, weights: Array) -> Array:
    """(labels, true classes): the expected weight, from (n, K) chances of the true classes."""
    members = sp.csr_array((weights, (codes, np.arange(len(codes)))), shape=truth.shape[::-1])
    counts: Array = members @ truth
    return counts


def counted_noise(truth: Array, codes: Array, weights: Array) -> Array:
    """The noise matrix of those counts. A class with no weight keeps its label."""
    counts = counts_by_label(truth, codes, weights).T + 1e-9 * np.eye(truth.shape[1])
    matrix: Array = counts / counts.sum(axis=1, keepdims=True)
    return matrix


def standardise(scores: Array, weights: Array) -> Array:
    """(n, K) scores with mean 0 along both axes, and mean square 1."""
    centred = scores - weights @ scores / weights.sum()
    centred -= centred.mean(axis=1, keepdims=True)
    unit: Array = centred / np.sqrt(np.average(centred**2, 0, weights).mean() + 1e-12)
    return unit
