"""Detects checks that were matched to the wrong rows, which would score any model at chance.

Where a label and a prediction agree, an honest check mostly agrees too, or else contradicts them
in a regular way. A check of some other row does so only by chance.
"""

import numpy as np
import scipy
from scipy.special import logsumexp

from halfspaces._typing import Array
from halfspaces._warn import warn
from halfspaces.metrics._scored_rows import ScoredRows

# An honest check copies such a label with one of these chances, each with its prior weight, and is
# otherwise drawn at random.
_COPYING = {0.25: 0.1, 0.5: 0.3, 0.8: 0.55}
# The remaining weight is for swapped classes, where this share of chance agreements are missing.
_MISSING_IF_SWAPPED = 0.7
# The odds for chance, against honest checks, that draw a warning and a refusal.
_DOUBTFUL_ODDS = 10
_DECISIVE_ODDS = 1000
# Checks pass if chance would relate them so closely to the labels or predictions only this often.
_LEVEL = 0.01


def check_alignment(rows: ScoredRows, checked: Array, *, is_stated: bool) -> None:
    """If the caller has stated the sample, even decisive odds draw only a warning."""
    is_telling = checked & (rows.given == rows.predicted)
    if not is_telling.any():
        return
    labels = rows.given[is_telling]
    checks = rows.truth[is_telling]
    shares = np.bincount(checks, minlength=len(rows.classes)) / len(checks)
    log_odds = _log_odds_for_chance(labels, checks, shares)
    if log_odds < np.log(_DOUBTFUL_ODDS):
        return
    if any(
        _are_related(said[checked], rows.truth[checked]) for said in (rows.given, rows.predicted)
    ):
        return
    finding = (
        f"verified may be matched to the wrong rows: where y and y_pred agree, "
        f"{np.mean(labels == checks):.0%} of the checks agree with them, and chance gives "
        f"{shares[labels].mean():.0%}. Pass one entry a row, in the order of y"
    )
    if is_stated or log_odds < np.log(_DECISIVE_ODDS):
        return warn(f"{finding}.")
    raise ValueError(f"{finding}. If it is right, confirm that with sample=")


def _log_odds_for_chance(labels: Array, checks: Array, shares: Array) -> float:
    """`shares` are those of the classes among the checks, which every hypothesis keeps."""
    agrees = labels == checks
    label_shares = np.bincount(labels, minlength=len(shares)) / len(labels)
    ratios = []
    for copying in _COPYING:
        # A label cannot be copied more often than its class occurs among the checks.
        copied = copying * np.minimum(label_shares, shares)
        by_row = copied[labels] / label_shares[labels]
        drawn = (shares - copied) / (1 - copied.sum())
        ratios.append((by_row * agrees + (1 - by_row) * drawn[checks]) / shares[checks])
    ratios.append((1 - _MISSING_IF_SWAPPED * agrees) / (1 - _MISSING_IF_SWAPPED * shares[labels]))
    priors = [*_COPYING.values(), 1 - sum(_COPYING.values())]
    return float(-logsumexp(np.log(ratios).sum(axis=1), b=priors))


def _are_related(said: Array, checks: Array) -> bool:
    """By Pearson's test, which also sees classes that are swapped or shifted."""
    table = scipy.stats.contingency.crosstab(said, checks).count
    return bool(scipy.stats.chi2_contingency(table).pvalue < _LEVEL)
