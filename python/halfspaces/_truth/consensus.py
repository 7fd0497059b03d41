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

from halfspaces._input.votes import Votes
from halfspaces._truth.evidence import PROBABILITY_FLOOR
from halfspaces._truth.repeats import votes_by_row
from halfspaces._truth.sampling import Sample, stratified_sample
from halfspaces._truth.shares import shift
from halfspaces._truth.tables import (
    blocks,
    by_blocks,
    likeliest,
    normalised,
    numbered_pairs,
    softmax_rows,
    take_rows,
)
from halfspaces._typing import Array

# R is shrunk by about this many prior votes. Otherwise a source with few seems as good as its luck.
_PRIOR_VOTES = 30
# These only say how exactly the fixed point is found.
_TOLERANCE = 1e-3
_MOST_CYCLES = 50
# What a source means by a label is estimated from about this many such votes, or from all of them.
_VOTES_PER_MEANING = 10_000


def tally(votes: Votes, n_rows: int) -> Array:
    """(n, K): the weight of each row's votes for each class."""
    n_classes = len(votes.classes)
    counts = np.bincount(votes.codes * n_rows + votes.rows, votes.weights, n_rows * n_classes)
    counts.round(9, out=counts)  # Three thirds of a vote tie with one vote.
    return counts.reshape(n_classes, n_rows).T


def log_ratios(model: Array, weights: Array) -> Array:
    """log(p / mean p): what a model says beyond the classes' sizes. It overwrites `model`."""
    model += PROBABILITY_FLOOR
    model /= weights @ model / weights.sum()
    return np.asarray(np.log(model, out=model))


def combined(votes: Votes, model: Array, weights: Array, threads: int) -> Array:
    """(n, K): q, from the model's probabilities, which it overwrites, and the rows' weights."""
    n_rows, n_classes = model.shape
    # One column for each source and label that occur together, so memory grows with the votes.
    which = numbered_pairs(votes.originals, votes.codes)
    said = np.zeros(which.max() + 1, np.intp)
    said[which] = votes.codes
    vote_matrix = votes_by_row(votes.rows, which, votes.weights, n_rows)
    del which
    counts = tally(votes, n_rows)
    n_votes = counts.sum(axis=1).round()
    counts += model
    sample = _sample(vote_matrix, weights, likeliest(counts))
    first_guess = normalised(take_rows(counts, sample.rows))
    del counts

    model_log_ratios = log_ratios(model, weights)
    sample_votes = vote_matrix[sample.rows]
    sample_log_ratios = take_rows(model_log_ratios, sample.rows)

    def estimate_sources(chances: Array) -> Array:
        """log π in the first row, and log R in the others."""
        prior = normalised(sample.weights @ chances + 1)
        found = sample_votes.T @ (chances * sample.weights[:, None])
        right = found[np.arange(len(said)), said].sum()
        accuracy = max((right + 1) / (found.sum() + 2), 1 / n_classes)
        is_said = said[:, None] == np.arange(n_classes)
        likelihoods = np.where(is_said, accuracy, (1 - accuracy) / (n_classes - 1))
        average = normalised(likelihoods * prior)
        # The prior votes are spread over the classes by the geometric mean of two choices: as the
        # classes' sizes imply, which gives a rare class too few to steady it; and as if the classes
        # were equal, which drowns a rare class's own votes.
        prior_votes = _PRIOR_VOTES * np.sqrt(average * likelihoods)
        expected = average * found.sum(axis=1, keepdims=True)
        meaning = normalised(average * (found + prior_votes) / (expected + prior_votes))
        return np.asarray(np.log(np.vstack([prior, meaning])))

    def update(parameters: Array) -> Array:
        return estimate_sources(
            softmax_rows(_log_chances(parameters, sample_votes, sample_log_ratios))
        )

    parameters = _fixed_point(update, estimate_sources(first_guess))
    parts = blocks(n_rows, n_classes)
    tempered = model_log_ratios  # Overwritten block by block, to save memory.

    def final_chances(part: slice) -> Array:
        logs = _log_chances(parameters, vote_matrix[part], model_log_ratios[part])
        tempered[part] = softmax_rows(logs / np.sqrt(np.maximum(n_votes[part, None], 1)))
        return softmax_rows(logs)

    chances = by_blocks(final_chances, parts, threads)
    several = n_votes > 1
    weights_of_several = weights * several
    if not weights_of_several.any():
        return chances
    shares = weights_of_several @ chances / weights_of_several.sum()
    shift(tempered, weights_of_several, shares)
    np.copyto(chances, tempered, where=several[:, None])
    return chances


def _log_chances(parameters: Array, vote_matrix: sp.csr_array, model_log_ratios: Array) -> Array:
    """log q, up to a constant for each row."""
    logs = model_log_ratios + parameters[0]
    logs += vote_matrix @ (parameters[1:] - parameters[0])
    return np.asarray(logs)


def _sample(vote_matrix: sp.csr_array, weights: Array, classes: Array) -> Sample:
    """Rows to estimate R from, with enough of each class, and of each label of each source."""
    totals = vote_matrix.T @ weights
    least_rates = vote_matrix @ (_VOTES_PER_MEANING / np.maximum(totals, 1e-200))
    return stratified_sample(weights, [classes], least_chances=least_rates * weights)


def _fixed_point(update: Callable[[Array], Array], parameters: Array) -> Array:
    """By Varadhan and Roland's SQUAREM: each cycle makes two updates and extrapolates from them.

    Plain updates take hundreds of rounds to find the size of a rare class.
    """
    for cycle in range(1, _MOST_CYCLES + 1):
        once = update(parameters)
        step = once - parameters
        curvature = update(once) - once - step
        # Long steps are allowed only gradually, so that they keep to the nearest fixed point.
        step_length = np.clip(
            np.linalg.norm(step) / (np.linalg.norm(curvature) + 1e-300), 1, 2 * cycle
        )
        before = parameters
        parameters = update(parameters + 2 * step_length * step + step_length**2 * curvature)
        if np.abs(parameters - before).max() < _TOLERANCE:
            break
    return parameters
