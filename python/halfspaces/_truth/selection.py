"""Tells from the checked rows how they were picked.

Rows picked at random, or by anything that the audit can see, say how often labels like theirs are
wrong. Rows that came to light because they were wrong, as through complaints, overstate that. They
leave a trace: the right and the wrong checked rows are each typical of their kind, so some mixture
of the two looks like the whole data, and its share of wrong rows is the true rate.
"""

import numpy as np
import scipy
from scipy.special import log_expit, logit, rel_entr, softmax

from halfspaces._truth import tuning
from halfspaces._truth.interval import TAIL
from halfspaces._truth.tables import blocks
from halfspaces._typing import Array

_GRID = (np.arange(100) + 0.5) / 100


def systematic_sample(checked: Array) -> tuple[Array, Array]:
    """Of the fixed order, the start that has been checked, if any, and the rows that come next.

    That start ends where the share of checked rows drops. Reviewers may have skipped some of it.
    """
    order = _golden_order(len(checked))
    if not checked.any():
        return order[:0], order
    n, ends = len(order), np.r_[0, np.flatnonzero(checked[order]) + 1]
    k, m = np.arange(len(ends)), len(ends) - 1
    counts = np.stack([k, ends - k, m - k, n - ends - m + k])  # Checked or not, before and after.
    expected = np.stack([ends * m, ends * (n - m), (n - ends) * m, (n - ends) * (n - m)]) / n
    gains = rel_entr(counts, expected).sum(axis=0) * (k > expected[0])
    end = ends[gains.argmax()] if gains.max() > tuning.SIGNIFICANT_NATS else 0
    return order[:end][checked[order[:end]]], np.roll(order, -end)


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
) -> tuple[float, float]:
    """The factor by which the picking raised the odds of a wrong label; and, if there seem to be
    complaints, a lower bound on the true rate, or else 1.

    Column j of `ranks` has each checked row's rank among all rows, by some measure of uncertainty.
    `predicted` is its chance of a wrong label according to the other checks.
    """
    (n_rows, n_measures), n_wrong = ranks.shape, np.count_nonzero(wrong)
    if n_wrong == 0:
        return 1.0, 1.0
    means = np.stack([ranks[~wrong].mean(axis=0), ranks[wrong].mean(axis=0)])
    residuals = ranks - means[wrong.astype(int)]
    # Ranks are uniform, with variance 1/12. Two imagined rows of that kind keep this invertible.
    covariance = (residuals.T @ residuals + 2 * np.eye(n_measures) / 12) / n_rows

    # The hypotheses: complaints, at each lower true rate; a random sample; any other blind choice.
    seen = n_wrong / n_rows
    rates = seen * np.r_[_GRID, 1, 1]
    errors = np.sqrt((1 - rates) ** 2 / (n_rows - n_wrong) + rates**2 / n_wrong)
    gaps = np.column_stack([1 - rates, rates]) @ means - 0.5
    logs = scipy.stats.multivariate_normal(cov=covariance).logpdf(gaps / errors[:, None])
    logs -= n_measures * np.log(errors)
    logs[-1] = n_measures * np.log(2)  # Mean ranks anywhere from 1/2 to 1.
    # The true rate has the prior Beta(1, 3). With complaints, the seen one is uniform above it.
    # Another blind choice may find errors at any rate, and gets the flatter Beta(1, 2).
    logs[:-1] += np.log(3 * (1 - rates[:-1]) ** 2)
    logs[-1] += np.log(2 * (1 - seen))
    # Labels that are no better than chance are as rare as complaints, unless suspects were picked.
    is_typical = np.r_[np.ones(len(rates) - 1, bool), means[0, 0] < 0.75]
    logs[is_typical & (rates > 1 - 1 / n_classes)] += np.log(tuning.COMPLAINT_ODDS)
    prior = np.log(seen / len(_GRID) / (1 - rates[:-2]))
    logs[:-2] += prior + np.log(tuning.COMPLAINT_ODDS)
    # Batches hold no complaints, and their sample shows how many checks they account for.
    unexplained = n_rows - in_sample.sum() / tuning.EVEN_SHARE
    logs[:-2][n_rows * (seen - rates[:-2]) / (1 - rates[:-2]) > unexplained] = -np.inf
    # Beside a batch the ranks hide complaints, but its sample then has fewer errors than predicted.
    shifts = logit(seen) - logit(rates)
    odds = logit(predicted[in_sample].clip(tuning.LEAST_CHANCE, 1 - tuning.LEAST_CHANCE))
    by_sample = log_expit((odds - shifts[:, None]) * (2 * wrong[in_sample] - 1)).sum(axis=1)
    by_sample += np.r_[prior + np.log(max(unexplained, 1) / n_rows), 0, -np.inf]
    chances = softmax(logs)
    if in_sample.any() and softmax(by_sample) @ shifts > chances @ shifts:
        chances = softmax(by_sample)
    # A few right rows among many wrong ones cannot rule complaints out.
    is_open = n_rows - n_wrong < tuning.FEW_VERIFIED_ROWS <= n_wrong
    least = 0 if is_open else rates[np.searchsorted(chances.cumsum(), TAIL)] - rates[0]
    of_complaints = chances[:-2].sum()
    if of_complaints < 0.5:
        return 1.0, least if is_open or of_complaints > tuning.CAUTIOUS_QUANTILE else 1.0
    return np.exp(shifts[np.searchsorted(chances.cumsum(), tuning.CAUTIOUS_QUANTILE)]), least
