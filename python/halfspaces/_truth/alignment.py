"""Detects checks that were matched to the wrong rows.

Such checks agree with the labels only by chance, no model can learn them, and their rows look like
any others. Checks are believed if they differ from that in any one respect.
"""

import numpy as np

from halfspaces._input.verified import Verified
from halfspaces._truth.correction import log_likelihood
from halfspaces._truth.evidence import FEW_CHECKS, SIGNIFICANT_NATS, STANDARD_ERRORS, Evidence
from halfspaces._truth.identifiable import have_other_shares, predicts_labels
from halfspaces._typing import Array
from halfspaces._warn import warn

# Checks pass at once if they find no more wrong labels than this share, and if labels with that
# much noise explain them at least this well, against checks drawn at random.
_ORDINARY_NOISE = 0.2
_LEAST_LIKELIHOOD_RATIO = 0.05
# Checks are refused only if their agreement with the labels (Cohen's kappa) is surely below the
# first, and no model explains the second share of their entropy. Higher ones would refuse honest
# checks of poor labels.
_LEAST_KAPPA = 0.2
_LEAST_EXPLAINED_ENTROPY = 0.2


def are_aligned(evidence: Evidence, verified: Verified, suspicion: Array, chances: Array) -> bool:
    """Whether to believe that the checks belong to their rows. If not, it warns or raises.

    `suspicion` has the checked rows' ranks by their chance of a wrong label. `chances` has a row
    for each of some models, with the probability that it gave to each check.
    """
    checks = verified.codes
    labels = evidence.codes[verified.rows]
    wrong = labels != checks
    frequencies = np.bincount(checks, minlength=len(evidence.noise)) / len(checks)
    # The likelihood ratio of labels with ordinary noise, against checks drawn at random.
    ratios = _ORDINARY_NOISE + (1 - _ORDINARY_NOISE) * ~wrong / frequencies[checks]
    if wrong.mean() <= _ORDINARY_NOISE and np.log(ratios).sum() > np.log(_LEAST_LIKELIHOOD_RATIO):
        return True

    by_chance = frequencies[labels].mean()
    excess = 1 - wrong.mean() - by_chance
    standard_error = np.sqrt(by_chance * (1 - by_chance) / len(checks))
    # Many checks of the wrong rows would ruin the fit, and many honest ones clear a higher bar.
    bar = STANDARD_ERRORS + max(np.log10(len(checks) / FEW_CHECKS), 0)
    if (
        excess > bar * standard_error
        or _z_of_suspicion(suspicion, wrong, frequencies[labels]) > bar
    ):
        return True
    if by_chance > 0.5 and _show_a_class_to_be_rare(evidence, verified):
        return True
    # Honest checks of very poor labels look the same, unless there are many checks or classes.
    highest_kappa = (max(excess, 0) + STANDARD_ERRORS * standard_error) / (1 - by_chance)
    is_decisive = verified.is_ambiguous or highest_kappa < _LEAST_KAPPA
    null_likelihood = log_likelihood(frequencies[checks])
    needed = max(SIGNIFICANT_NATS, -null_likelihood * _LEAST_EXPLAINED_ENTROPY * is_decisive)
    is_learnt = log_likelihood(chances).max() > null_likelihood + needed
    if is_learnt or have_other_shares(labels, evidence.shares):
        return True
    # Features that say nothing cannot vouch for honest checks, so there a little agreement will do.
    has_signal = predicts_labels(evidence)
    if not has_signal and excess > standard_error:
        return True

    finding = (
        f"verified may be matched to the wrong rows: {1 - wrong.mean():.0%} of the checks agree "
        f"with y, where chance gives {by_chance:.0%}, and the features do not explain them. "
        "Pass one entry a row, in the order of X. Keys are labels of the pandas index of X or "
        "y, or else positions, and do not follow rows that move, as in cross-validation"
    )
    if is_decisive and has_signal:
        raise ValueError(finding)
    advice = "They only replace their own labels. If they are right, check more rows"
    warn(f"{finding}. {advice}.")
    return False


def _show_a_class_to_be_rare(evidence: Evidence, verified: Verified) -> bool:
    """Whether nearly all checks have one class, which the labels alone would not lead to expect.

    Labels that name a rare class far too often agree with honest checks hardly more than by chance.
    Matching the checks to other rows would not have made that class rarer among them. More than a
    few checks of rarer classes would show by agreeing, or by being learnt.
    """
    counts = np.bincount(verified.codes, minlength=len(evidence.noise))
    expected = evidence.posterior(verified.rows).mean(axis=0)
    n_rare = counts.sum() - counts.max()
    is_rarer = n_rare < min(FEW_CHECKS, counts.sum() * (1 - expected[counts.argmax()]))
    return bool(is_rarer) and have_other_shares(verified.codes, expected)


def _z_of_suspicion(suspicion: Array, wrong: Array, matches: Array) -> float:
    """How much more suspect the checked rows are than others, and the wrong ones than the right.

    The result is in standard errors. `matches` has each row's chance of being right if its check
    were drawn at random.
    """
    z_picked = (suspicion.mean() - 0.5) * np.sqrt(12 * len(wrong))
    terms = (suspicion - suspicion.mean()) * (wrong - 1 + matches)
    z_wrong = terms.sum() / np.sqrt(terms @ terms + 1e-12)
    return float(max(z_picked, (z_picked + z_wrong) / np.sqrt(2)))
