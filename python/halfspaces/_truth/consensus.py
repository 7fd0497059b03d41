"""Combines a row's votes with a model's probabilities.

Let q be the rows' chances of each class, p the model's, and π the mean of q. What it means that
source s votes j is R[s, j]: the mean q of the rows on which it did so. This suits a rule that names
one class, whose confusion matrix says nothing. Then

    log q = log π + log(p / mean p) + Σ log(R[s, j] / π) + a constant,

summed over the row's m votes, and R, π and q are updated in turn until they settle, as in Dawid and
Skene's method. R is shrunk towards what the vote would mean, by Bayes' rule, from a source of
average accuracy. So a vote for a rare class is not taken at face value.

Voters share their mistakes, and the model has learnt them too, so the final log q is divided by √m.
That moves the classes towards equal sizes, so they are then shifted back.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from halfspaces._input.votes import Votes
from halfspaces._truth.evidence import normalised
from halfspaces._truth.shares import shifted
from halfspaces._truth.tuning import LEAST_CHANCE, TELLING_ROWS
from halfspaces._typing import Array

# These only say how exactly the fixed point is found.
_TOLERANCE = 1e-3
_MOST_CYCLES = 50


def tally(votes: Votes, n_rows: int) -> Array:
    """(n, K): the weight of each row's votes for each class."""
    n_classes = len(votes.classes)
    counts = np.bincount(votes.rows * n_classes + votes.codes, votes.weights, n_rows * n_classes)
    return counts.reshape(n_rows, n_classes).round(9)  # Three thirds of a vote tie with one vote.


def combined(votes: Votes, model: Array, weights: Array) -> Array:
    """(n, K): q, from the model's probabilities and the rows' weights."""
    n_rows, n_classes = model.shape
    # One column for each source and label that occur together, so memory grows with the votes.
    pairs, which = np.unique(votes.originals * n_classes + votes.codes, return_inverse=True)
    cast = sp.csr_array((votes.weights, (votes.rows, which)), shape=(n_rows, len(pairs)))
    said = pairs % n_classes
    floored = model + LEAST_CHANCE
    lift = np.log(floored / np.average(floored, 0, weights))

    def judge_sources(chances: Array) -> Array:
        """log π in the first row, and log R in the others."""
        prior = normalised(weights @ chances + 1)
        found = cast.T @ (chances * weights[:, None])
        right = found[np.arange(len(said)), said].sum()
        accuracy = max((right + 1) / (found.sum() + 2), 1 / n_classes)
        is_said = said[:, None] == np.arange(n_classes)
        likelihoods = np.where(is_said, accuracy, (1 - accuracy) / (n_classes - 1))
        average = normalised(likelihoods * prior)
        # The imagined votes lie between those of a typical row and those of equal classes. With the
        # first, a rare class gets too few to steady it, and with the second they drown its own.
        imagined = TELLING_ROWS * np.sqrt(average * likelihoods)
        expected = average * found.sum(axis=1, keepdims=True)
        meaning = normalised(average * (found + imagined) / (expected + imagined))
        return np.asarray(np.log(np.vstack([prior, meaning])))

    def judge_rows(state: Array) -> Array:
        """log q, up to a constant for each row."""
        # NumPy sums short rows several times faster if they are stored by column.
        return np.asarray(np.asfortranarray(lift + cast @ (state[1:] - state[0])) + state[0])

    counts = tally(votes, n_rows)
    start = judge_sources(normalised(counts + model))
    state = _fixed_point(lambda state: judge_sources(softmax(judge_rows(state), axis=1)), start)
    logs = judge_rows(state)
    chances: Array = softmax(logs, axis=1)
    n_votes = counts.sum(axis=1).round()
    several = n_votes > 1
    if weights[several].any():
        shares = np.average(chances[several], 0, weights[several])
        tempered = softmax(logs[several] / np.sqrt(n_votes[several, None]), axis=1)
        chances[several] = shifted(tempered, weights[several], shares)
    return chances


def _fixed_point(update: Callable[[Array], Array], state: Array) -> Array:
    """Plain updates take hundreds of rounds to find the size of a rare class.

    So each cycle makes two and extrapolates from them, as in Varadhan and Roland's SQUAREM.
    """
    for cycle in range(1, _MOST_CYCLES + 1):
        once = update(state)
        step = once - state
        bend = update(once) - once - step
        # Long strides are allowed only gradually, so that they keep to the nearest fixed point.
        stride = np.clip(np.linalg.norm(step) / (np.linalg.norm(bend) + 1e-300), 1, 2 * cycle)
        before = state
        state = update(state + 2 * stride * step + stride**2 * bend)
        if np.abs(state - before).max() < _TOLERANCE:
            break
    return state
