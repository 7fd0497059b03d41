"""Tells from the checked rows how they were picked.

Rows picked at random, or by anything that the audit can see, say how often labels like theirs are
wrong. Rows that came to light because they were wrong, as through complaints, overstate that. They
leave a trace: the right and the wrong checked rows are each typical of their kind, so some mixture
of the two looks like the whole data, and its share of wrong rows is the true rate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit, softmax
from scipy.stats import multivariate_normal

from halfspaces._audit import tuning
from halfspaces._audit.interval import TAIL
from halfspaces._typing import Array

_GRID = (np.arange(100) + 0.5) / 100


@dataclass(frozen=True)
class Selection:
    favoured: float = 1.0  # The factor by which the picking raised the odds of a wrong label.
    least_rate: float = 1.0  # If they include complaints, a lower bound on the true rate.


def how_picked(ranks: Array, wrong: Array) -> Selection:
    """Column j of `ranks` has each checked row's rank among all rows, by some measure of doubt."""
    (n_rows, n_measures), n_wrong = ranks.shape, np.count_nonzero(wrong)
    if n_wrong == 0:
        return Selection()
    means = np.stack([ranks[~wrong].mean(axis=0), ranks[wrong].mean(axis=0)])
    residuals = ranks - means[wrong.astype(int)]
    # Ranks are uniform, with variance 1/12. Two imagined rows of that kind keep this invertible.
    covariance = (residuals.T @ residuals + 2 * np.eye(n_measures) / 12) / n_rows

    # The hypotheses: complaints, at each lower true rate; a random sample; any other blind choice.
    seen = n_wrong / n_rows
    rates = seen * np.r_[_GRID, 1, 1]
    errors = np.sqrt((1 - rates) ** 2 / (n_rows - n_wrong) + rates**2 / n_wrong)
    gaps = np.column_stack([1 - rates, rates]) @ means - 0.5
    logs = multivariate_normal(cov=covariance).logpdf(gaps / errors[:, None])
    logs -= n_measures * np.log(errors)
    logs[-1] = n_measures * np.log(2)  # Mean ranks anywhere from 1/2 to 1.
    # The true rate has the prior Beta(1, 3). With complaints, the seen one is uniform above it.
    # Another blind choice may find errors at any rate, and gets the flatter Beta(1, 2).
    logs[:-1] += np.log(3 * (1 - rates[:-1]) ** 2)
    logs[-1] += np.log(2 * (1 - seen))
    logs[:-2] += np.log(tuning.COMPLAINT_ODDS * seen / len(_GRID) / (1 - rates[:-2]))
    chances = softmax(logs)
    # A few right rows among many wrong ones cannot rule complaints out.
    is_open = n_rows - n_wrong < tuning.FEW_VERIFIED_ROWS <= n_wrong
    least = 0 if is_open else rates[np.searchsorted(chances.cumsum(), TAIL)] - rates[0]
    return Selection(
        favoured=np.exp(logit(seen) - chances @ logit(rates)),
        least_rate=least if is_open or chances[:-2].sum() > 0.5 else 1.0,
    )
