"""Detects checks that were matched to the wrong rows.

Such checks bear no relation to their rows' suspicion, and agree with the labels only by chance.
Nor do they form a labelling that a model can learn, as the checks of two swapped classes do.
"""

import warnings

import numpy as np
from scipy.special import chdtrc, rel_entr

from halfspaces._input.verified import Verified
from halfspaces._truth import tuning
from halfspaces._truth.correction import log_likelihood
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.identifiable import predicts_labels
from halfspaces._truth.interval import TAIL
from halfspaces._typing import Array

_STANDARD_ERRORS = 3


def are_aligned(evidence: Evidence, verified: Verified, suspicion: Array, chances: Array) -> bool:
    """Whether to believe that the checks belong to their rows. If not, it warns or raises.

    `suspicion` has the checked rows' ranks, and `chances` what each of some models gave the checks.
    """
    said = verified.codes
    labels = evidence.codes[verified.rows]
    wrong = labels != said
    frequencies = np.bincount(said, minlength=len(evidence.noise)) / len(said)
    # Against checks drawn at random: the likelihood ratio of labels with an ordinary noise.
    ratios = tuning.ASSUMED_NOISE + (1 - tuning.ASSUMED_NOISE) * ~wrong / frequencies[said]
    if wrong.mean() <= tuning.ASSUMED_NOISE and np.log(ratios).sum() > np.log(2 * TAIL):
        return True

    by_chance = frequencies[labels].mean()
    excess = 1 - wrong.mean() - by_chance
    margin = _STANDARD_ERRORS * np.sqrt(by_chance * (1 - by_chance) / len(said))
    if excess > margin or _follow_suspicion(suspicion, wrong, frequencies[labels]):
        return True
    # Honest checks of very poor labels look the same, unless they or the classes are many.
    most_kappa = (max(excess, 0) + margin) / (1 - by_chance)
    is_decisive = verified.is_ambiguous or most_kappa < tuning.LEAST_RELATION
    guessed = log_likelihood(frequencies[said])
    needed = max(tuning.SIGNIFICANT_NATS, -guessed * tuning.LEAST_RELATION * is_decisive)
    is_learnt = log_likelihood(chances).max() > guessed + needed
    # Where the features say nothing, honest checks of poor labels look like any others.
    if is_learnt or _picked_by_label(labels, evidence.shares) or not predicts_labels(evidence):
        return True

    finding = (
        f"verified may be matched to the wrong rows: {1 - wrong.mean():.0%} of the checks agree "
        f"with y, where chance gives {by_chance:.0%}, and the features do not explain them. "
        "Pass one entry a row, in the order of X. Keys are labels of the pandas index of X or "
        "y, or else positions, and do not follow rows that move, as in cross-validation"
    )
    if is_decisive:
        raise ValueError(finding)
    advice = "They only replace their own labels. If they are right, check more rows"
    warnings.warn(f"{finding}. {advice}.", UserWarning, stacklevel=5)
    return False


def _follow_suspicion(suspicion: Array, wrong: Array, matches: Array) -> bool:
    """Whether the checked rows rank above the others, and the wrong ones above the right.

    `matches` has each row's chance of being right if its check were drawn at random.
    """
    tilt = (suspicion.mean() - 0.5) * np.sqrt(12 * len(wrong))
    terms = (suspicion - suspicion.mean()) * (wrong - 1 + matches)
    gap = terms.sum() / np.sqrt(terms @ terms + 1e-12)
    return bool(max(tilt, (tilt + gap) / np.sqrt(2)) > _STANDARD_ERRORS)


def _picked_by_label(labels: Array, shares: Array) -> bool:
    """Whether the checked rows have other labels than random rows would, by a G-test."""
    counts = np.bincount(labels, minlength=len(shares))
    statistic = 2 * rel_entr(counts, len(labels) * shares).sum()
    return bool(chdtrc(len(shares) - 1, statistic) < np.exp(-tuning.SIGNIFICANT_NATS))
