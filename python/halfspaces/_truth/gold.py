"""Detects checks that were picked by their true class, as a gold set or a list of known cases is.

Such checks make their class look more common than it is. The test sets the class that is most in
excess among them against all others, and compares four ways to pick rows: at random, by label, by
score and by true class. Each leaves something typical of the whole table. A pick by label leaves
the true classes within each label, a pick by true class leaves the labels within each class, and
all but a pick by score leave the scores of rows with a given label and class.

The unknowns are summed out on a grid. They are the class's true share, the odds ratio of label and
class, and how much higher the class scores within a label.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, log_expit, logit, ndtri, softmax

from halfspaces._input.verified import Verified
from halfspaces._truth.evidence import STANDARD_ERRORS, Evidence, ranks
from halfspaces._truth.sampling import REFERENCE_ROWS_PER_CHECK, uniform_sample
from halfspaces._truth.selection import log_likelihoods_if_lowered, n_outside_batches
from halfspaces._typing import Array

# The prior odds of each other way to pick, against a random sample.
_PICK_ODDS = 0.1
# The true share's log-odds differ from the label's by Student's t, with 3 degrees of freedom and
# this scale. Its long tails allow for a label that misses nearly all of its class.
_SHARE_SCALE = 0.7
# More checks count as so many. Otherwise the test would pick up the grid's coarseness, and scores
# that are not quite normal.
_MOST_CHECKS = 300

# The grid has the axes (gap, shift, odds ratio), and spans all plausible values. The gaps are in
# standard deviations of the scores. These follow the labels, so swapped classes reverse the gaps.
_LOG_ODDS_RATIOS = np.arange(-3.5, 10)
_SHIFTS = np.linspace(-8, 8, 65)[:, None]
_GAPS = np.linspace(0, 3, 7)[:, None, None] * np.sign(_LOG_ODDS_RATIOS)


class _Tally(NamedTuple):
    """Checked rows, by whether they have the class, and then by whether they have its label."""

    counts: Array
    score_sums: Array  # Of scores that are standard normal within each label.

    @property
    def excess(self) -> float:
        """By how much the class's scores exceed the checks' mean for their label, in total."""
        means = self.score_sums.sum(axis=0) / self.counts.sum(axis=0).clip(1e-9)
        return float(self.score_sums[1].sum() - self.counts[1] @ means)

    @property
    def excess_variance(self) -> float:
        return float(np.sum(self.counts.prod(axis=0) / self.counts.sum(axis=0).clip(1e-9)))

    @property
    def threshold(self) -> float:
        """Chance seldom makes an excess so large."""
        return STANDARD_ERRORS * math.sqrt(self.excess_variance + 1)


def chance_of_gold_set(
    evidence: Evidence,
    verified: Verified,
    from_checks: Callable[[Array], Array],
    held_out: Array,
    in_sample: Array,
) -> float:
    """`from_checks` predicts the classes of any rows, without their own checks.

    `held_out` has those predictions for the checked rows. `in_sample` marks the checks that belong
    to the systematic sample of `next_batch`.
    """
    n_classes = len(evidence.noise)
    counts = np.bincount(verified.codes, minlength=n_classes)
    sizes = np.bincount(evidence.codes[evidence.weights > 0], minlength=n_classes)
    label_shares = sizes / sizes.sum()
    favoured = int(np.argmax(counts / counts.sum() - label_shares))
    if not 0 < label_shares[favoured] < 1:
        return 0.0
    if in_sample.any():
        predicted = held_out[in_sample, favoured]
        outside = max(n_outside_batches(in_sample), 0) / len(in_sample)
        return _chance_by_sample(predicted, verified.codes[in_sample] == favoured, outside)
    tally = _tally(evidence, verified, favoured, evidence.probabilities)
    if (
        tally.excess < tally.threshold
    ):  # The scores cannot show a class that the labels hardly name.
        learnt = _tally(evidence, verified, favoured, from_checks)
        tally = learnt if learnt.excess > tally.excess + tally.threshold else tally
    by_label = _PICK_ODDS * _roundness(tally.counts.sum(axis=0))
    # The more classes there are, the likelier one is to stand out by chance.
    by_class = _PICK_ODDS * _roundness(tally.counts.sum(axis=1)) * 2 / n_classes
    weight = min(_MOST_CHECKS / counts.sum(), 1)
    weighed = _Tally(weight * tally.counts, weight * tally.score_sums)
    odds = _likelihoods(weighed, label_shares[favoured]) * [1, by_label, _PICK_ODDS, by_class]
    return float(odds[-1] / odds.sum())


def _chance_by_sample(predicted: Array, has_class: Array, share_outside: float) -> float:
    """Tests whether a batch's sample has the class less often than all the checks predict."""
    likelihoods = softmax(log_likelihoods_if_lowered(predicted, has_class, _SHIFTS[_SHIFTS >= 0]))
    of_gold = _PICK_ODDS * share_outside * likelihoods[1:].mean()
    return float(of_gold / (of_gold + likelihoods[0] + 1e-300))


def _tally(
    evidence: Evidence, verified: Verified, favoured: int, chances_of: Callable[[Array], Array]
) -> _Tally:
    has_label = evidence.codes == favoured
    most = REFERENCE_ROWS_PER_CHECK * min(len(verified.rows), _MOST_CHECKS)
    tally = _Tally(np.zeros((2, 2)), np.zeros((2, 2)))
    for label, group in enumerate([~has_label, has_label]):
        is_in_group = group[verified.rows]
        usual = uniform_sample(evidence.weights * group, most)
        rows = np.r_[verified.rows[is_in_group], usual]
        is_usual = np.arange(len(rows)) >= len(rows) - len(usual)
        chances = evidence.for_rows(lambda part: chances_of(part)[:, favoured], rows)
        places = ranks(chances, is_usual, np.random.default_rng(0))[~is_usual]
        half_rank = 0.5 / len(usual)
        has_class = verified.codes[is_in_group] == favoured
        tally.counts[:, label] = np.bincount(has_class, minlength=2)
        scores = ndtri(places.clip(half_rank, 1 - half_rank))
        tally.score_sums[:, label] = np.bincount(has_class, scores, 2)
    return tally


def _likelihoods(tally: _Tally, label_share: float) -> Array:
    """Of a pick at random, by label, by score and by true class, up to a common factor."""
    counts = tally.counts
    by_label = counts.sum(axis=0)
    by_class = counts.sum(axis=1)
    joint = _joint_shares(label_share)
    at_random = np.tensordot(counts, np.log(joint), 2)
    within_labels = at_random - np.tensordot(by_label, np.log(joint.sum(axis=0)), 1)
    within_classes = at_random - np.tensordot(by_class, np.log(joint.sum(axis=1)), 1)

    prior = -2 * np.log1p((_SHIFTS / _SHARE_SCALE) ** 2 / 3)
    # However the rows were picked, the class's lead shows the gap.
    common = prior + _GAPS * tally.excess - _GAPS**2 * tally.excess_variance / 2
    typical_scores = 0.0
    any_scores = 0.0
    for label in np.flatnonzero(by_label):
        n_rows = by_label[label]
        n_others, n_of_class = counts[:, label]
        found = n_of_class / n_rows
        usual = joint[1, label] / joint[:, label].sum(axis=0)
        mean = tally.score_sums[:, label].sum() / n_rows
        # Typical rows score higher on average only by having more of the class.
        typical_scores += (np.log1p(n_rows) - n_rows * (mean - _GAPS * (found - usual)) ** 2) / 2
        # Rows picked by score may have any mean, which then makes the class likelier.
        odds = logit(usual) + _GAPS * mean
        any_scores += n_of_class * log_expit(odds) + n_others * log_expit(-odds) - mean**2 / 2

    # The beta function is the chance of two groups' sizes, if every split is as likely.
    picks = [
        typical_scores + at_random,
        typical_scores + within_labels + betaln(*(by_label + 1)),
        any_scores + betaln(*(by_label + 1)),
        typical_scores + within_classes + betaln(*(by_class + 1)),
    ]
    return np.asarray(softmax(common + np.array(picks)).sum(axis=(1, 2, 3)))


def _joint_shares(label_share: float) -> Array:
    """(2, 2, shifts, odds ratios): the shares of all rows in the cells of a tally.

    Two margins and an odds ratio fix such a table, by Plackett's formula.
    """
    share = expit(logit(label_share) + _SHIFTS)
    ratios = np.exp(_LOG_ODDS_RATIOS)
    excess = ratios - 1
    total = 1 + (share + label_share) * excess
    root = np.sqrt(total**2 - 4 * ratios * excess * share * label_share)
    both = 2 * ratios * share * label_share / (total + root)
    table = [[1 - share - label_share + both, label_share - both], [share - both, both]]
    return np.asarray(np.clip(table, 1e-12, None))


def _roundness(sizes: Array) -> float:
    """How much likelier people are to take these numbers from two groups than any others.

    They take any numbers, multiples of ten, equal numbers, or one group alone, each as often.
    """
    n_splits = sizes.sum() + 1
    in_tens = (sizes % 10 == 0).all() / np.ceil(n_splits / 10)
    equal = np.ptp(sizes) == 0
    alone = (sizes.min() == 0) / 2
    return float(n_splits * np.mean([1 / n_splits, in_tens, equal, alone]))
