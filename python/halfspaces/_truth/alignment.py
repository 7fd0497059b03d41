"""Detects checks that were matched to the wrong rows.

Such checks bear no relation to their rows' suspicion, and agree with the labels only by chance.
Nor do they form a labelling that a model can learn, as the checks of two swapped classes do.
"""

import warnings

import numpy as np
from scipy.special import expit

from halfspaces._input.verified import Verified
from halfspaces._truth import tuning
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.identifiable import predicts_labels
from halfspaces._typing import Array

_STANDARD_ERRORS = 3
# In nats: how much better than their own frequencies a model must predict any checks.
_LEAST_LEAD = 3


def chance_aligned(
    evidence: Evidence, verified: Verified, suspicion: Array, fitted: float, guessed: float
) -> float:
    """The chance that the checks belong to their rows. Raises if they plainly do not.

    `suspicion` has the checked rows' ranks. `fitted` and `guessed` are the checks' log-likelihoods
    under the best model, and under their own frequencies.
    """
    labels = evidence.codes[verified.rows]
    m, wrong = len(labels), labels != verified.codes
    if not wrong.any():
        return 1.0
    matches = np.bincount(verified.codes, minlength=len(evidence.noise))[labels] / m  # By chance.
    # In standard errors: how far the checked rows rank above all, and the wrong above the right.
    tilt = (suspicion.mean() - 0.5) * np.sqrt(12 * m)
    terms = (suspicion - suspicion.mean()) * (wrong - 1 + matches)
    gap = terms.sum() / np.sqrt(terms @ terms + 1e-12)
    if max(tilt, (tilt + gap) / np.sqrt(2)) > _STANDARD_ERRORS:
        return 1.0

    agreement, by_chance = 1 - wrong.mean(), matches.mean()
    margin = _STANDARD_ERRORS * np.sqrt(by_chance * (1 - by_chance) / m)
    is_learnt = fitted > (1 - tuning.LEAST_RELATION) * guessed
    is_chance = agreement <= by_chance + margin and wrong.sum() >= tuning.FEW_VERIFIED_ROWS
    if is_chance and not is_learnt and predicts_labels(evidence):
        finding = (
            f"verified may be matched to the wrong rows: {agreement:.0%} of the checks agree "
            f"with y, where chance gives {by_chance:.0%}, and the features do not explain them. "
            "Pass one entry a row, in the order of X. Keys are labels of the pandas index of X or "
            "y, or else positions, and do not follow rows that move, as in cross-validation"
        )
        # Honest checks of very poor labels look the same, unless they or the classes are many.
        most_kappa = (max(agreement - by_chance, 0) + margin) / (1 - by_chance)
        if verified.is_ambiguous or most_kappa < tuning.LEAST_RELATION:
            raise ValueError(finding)
        if fitted < guessed and agreement < by_chance + margin / _STANDARD_ERRORS:
            warnings.warn(f"{finding}. They count for little.", UserWarning, stacklevel=5)
    needed = tuning.SIGNIFICANT_NATS if is_chance else _LEAST_LEAD
    return float(expit(fitted - guessed - needed))
