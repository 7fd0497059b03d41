"""Tells from the checked rows how they were picked.

Rows picked at random, or by anything that the audit can see, say how often labels like theirs are
wrong. Rows that came to light because they were wrong, as through complaints, overstate that. They
leave a trace: the right and the wrong checked rows are each typical of their kind, so some mixture
of the two looks like the whole data, and its share of wrong rows is the true rate.
"""

import numpy as np
import scipy
from scipy.special import log_expit, logit, rel_entr, softmax

from halfspaces._truth.evidence import FEW_CHECKS, PROBABILITY_FLOOR, SIGNIFICANT_NATS
from halfspaces._truth.interval import TAIL
from halfspaces._truth.tables import blocks
from halfspaces._typing import Array

# This share of a batch is a systematic sample. Without it, the interval is twice as wide.
SYSTEMATIC_SHARE = 0.2
# The prior odds that wrong rows were favoured for checking. Higher ones mistake honest checks for
# complaints, and lower ones miss complaints.
_COMPLAINT_ODDS = 0.02
# The prior odds that the labels are no better than chance.
_USELESS_LABEL_ODDS = 0.02
# If the right checked rows have a mean rank of suspicion above this, suspects were picked.
_RANK_OF_SUSPECTS = 0.75
# Among complaints the true rate is taken at this quantile, since to correct right labels costs far
# more than to leave wrong ones.
_CAUTIOUS_QUANTILE = 0.1
# The true rates that are tried, as fractions of the rate among the checks.
_GRID = (np.arange(100) + 0.5) / 100


def systematic_sample(checked: Array) -> tuple[Array, Array]:
    """The checked rows that form a systematic sample, and all rows in the order to continue it.

    The sample is the start of a fixed order. Reviewers may have skipped some of it, so its end is
    found as a change point: where the share of checked rows drops most, if that is significant.
    """
    order = _golden_order(len(checked))
    if not checked.any():
        return order[:0], order
    n = len(order)
    ends = np.r_[0, np.flatnonzero(checked[order]) + 1]  # The candidates for the change point.
    m = len(ends) - 1  # All the checks,
    k = np.arange(len(ends))  # and those before each candidate.
    # A G-test of the two-by-two table: checked or not, before or after.
    counts = np.stack([k, ends - k, m - k, n - ends - m + k])
    expected = np.stack([ends * m, ends * (n - m), (n - ends) * m, (n - ends) * (n - m)]) / n
    gains = rel_entr(counts, expected).sum(axis=0) * (k > expected[0])
    end = ends[gains.argmax()] if gains.max() > SIGNIFICANT_NATS else 0
    return order[:end][checked[order[:end]]], np.roll(order, -end)


def in_systematic_sample(rows: Array, n_rows: int) -> Array:
    """Whether each of the checked `rows`, among so many, belongs to that sample."""
    is_checked = np.zeros(n_rows, bool)
    is_checked[rows] = True
    in_sample = np.isin(rows, systematic_sample(is_checked)[0])
    # No batch is mostly sample. Such a find is chance, and must not vouch for the checks.
    return np.asarray(in_sample & (in_sample.mean() <= 0.5))


def n_outside_batches(in_sample: Array) -> float:
    """How many checks did not come from `next_batch`, going by the size of its sample."""
    return float(len(in_sample) - np.count_nonzero(in_sample) / SYSTEMATIC_SHARE)


def log_likelihoods_if_lowered(chances: Array, happened: Array, shifts: Array) -> Array:
    """Of some events, for each shift that is taken from the log-odds of their `chances`."""
    odds = logit(chances.clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR))
    return np.asarray(log_expit((odds - shifts[:, None]) * (2 * happened - 1)).sum(axis=1))


def _golden_order(n_rows: int) -> Array:
    """The rows in order of the fractional part of (row + 1) times the golden ratio.

    Those parts fill the unit interval evenly, however many are taken. No sort is needed: a ratio
    of Fibonacci numbers p / q with q > n_rows gives the same order, and the multiple with the
    fractional part j / q is j / p modulo q.
    """
    p = q = 1
    while q <= n_rows:
        p, q = q, p + q
    inverse = pow(p, -1, q)
    order = np.empty(n_rows, np.intp)
    n_placed = 0
    for part in blocks(q - 1, 1):
        multiples = np.arange(part.start + 1, part.stop + 1) * inverse
        multiples -= multiples // q * q  # NumPy divides by a constant faster than it takes %.
        rows = multiples[multiples <= n_rows] - 1
        order[n_placed : n_placed + len(rows)] = rows
        n_placed += len(rows)
    return order


def selection_bias(
    ranks: Array, wrong: Array, predicted: Array, in_sample: Array, n_classes: int
) -> tuple[float, float, float]:
    """The fields `bias`, `least_rate` and `chance_of_complaints` of a `Pick`.

    Column j of `ranks` has each checked row's rank among all rows, by some measure of uncertainty.
    `predicted` is its chance of a wrong label according to the other checks, and `in_sample` says
    whether it is in the systematic sample.
    """
    n_rows, n_measures = ranks.shape
    n_wrong = np.count_nonzero(wrong)
    if n_wrong == 0:
        return 1.0, 1.0, 0.0
    means = np.stack([ranks[~wrong].mean(axis=0), ranks[wrong].mean(axis=0)])
    residuals = ranks - means[wrong.astype(int)]
    # Ranks are uniform, with variance 1/12. Two prior rows of that kind keep this invertible.
    covariance = (residuals.T @ residuals + 2 * np.eye(n_measures) / 12) / n_rows

    # `logs` has the log-posterior of each hypothesis. All but the last two are complaints, each at
    # a lower true rate. Then come a random sample, and any other pick that ignores the true class.
    observed_rate = n_wrong / n_rows
    rates = observed_rate * np.r_[_GRID, 1, 1]
    complaints = slice(len(_GRID))
    other_pick = -1
    errors = np.sqrt((1 - rates) ** 2 / (n_rows - n_wrong) + rates**2 / n_wrong)
    gaps = np.column_stack([1 - rates, rates]) @ means - 0.5
    logs = scipy.stats.multivariate_normal(cov=covariance).logpdf(gaps / errors[:, None])
    logs -= n_measures * np.log(errors)
    logs[other_pick] = n_measures * np.log(2)  # Mean ranks anywhere from 1/2 to 1.

    # The true rate has the prior Beta(1, 3). With complaints, the observed one is uniform above it.
    # The last kind of pick may find errors at any rate, and gets the flatter Beta(1, 2).
    logs[:other_pick] += np.log(3 * (1 - rates[:other_pick]) ** 2)
    logs[other_pick] += np.log(2 * (1 - observed_rate))
    # A rate no better than chance is unlikely, unless it is only that of picked suspects.
    is_typical = np.r_[np.ones(len(rates) - 1, bool), means[0, 0] < _RANK_OF_SUSPECTS]
    logs[is_typical & (rates > 1 - 1 / n_classes)] += np.log(_USELESS_LABEL_ODDS)
    prior = np.log(observed_rate / len(_GRID) / (1 - rates[complaints]))
    logs[complaints] += prior + np.log(_COMPLAINT_ODDS)

    # Only checks from outside `next_batch` can be complaints. The sample's size says how many.
    unexplained = n_outside_batches(in_sample)
    n_complaints = n_rows * (observed_rate - rates[complaints]) / (1 - rates[complaints])
    logs[complaints][n_complaints > unexplained] = -np.inf
    # A batch's high ranks hide any complaints. But these inflate `predicted`, and the sample then
    # has fewer errors than that. This gives a second posterior, and the more cautious one is used.
    shifts = logit(observed_rate) - logit(rates)
    by_sample = log_likelihoods_if_lowered(predicted[in_sample], wrong[in_sample], shifts)
    by_sample += np.r_[prior + np.log(max(unexplained, 1) / n_rows), 0, -np.inf]
    chances = softmax(logs)
    if in_sample.any() and softmax(by_sample) @ shifts > chances @ shifts:
        chances = softmax(by_sample)

    cannot_rule_out = n_rows - n_wrong < FEW_CHECKS <= n_wrong
    lower_bound = (
        0 if cannot_rule_out else rates[np.searchsorted(chances.cumsum(), TAIL)] - rates[0]
    )
    of_complaints = chances[complaints].sum()
    if of_complaints <= _CAUTIOUS_QUANTILE:
        return 1.0, lower_bound if cannot_rule_out else 1.0, 0.0
    if of_complaints < 0.5:
        return 1.0, lower_bound, of_complaints
    return np.exp(shifts[np.searchsorted(chances.cumsum(), _CAUTIOUS_QUANTILE)]), lower_bound, 0.0
