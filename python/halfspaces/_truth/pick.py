"""Gathers what the checked rows show of how they were picked, and how far to doubt them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from halfspaces._input.verified import Verified
from halfspaces._truth.evidence import Chances, Evidence, ranks
from halfspaces._truth.gold import chance_of_gold_set
from halfspaces._truth.sampling import REFERENCE_ROWS_PER_CHECK, SAMPLE_ROWS, uniform_sample
from halfspaces._truth.selection import in_systematic_sample, selection_bias
from halfspaces._truth.tables import take_rows
from halfspaces._typing import Array
from halfspaces._warn import warn

# The checks are doubted if the chance that they are not blind, times how far they move the classes'
# shares, exceeds this. A few random samples in a hundred are doubted too.
_NOTABLE_RISK = 0.02
# They are set aside if the odds of a gold set, times that distance, exceed this. So the more harm
# they could do, the less proof it takes. A lower value sets aside many picks by label.
_DECISIVE_RISK = 0.5
# Weak features show no trace of complaints about a missed class. So there the checks are also
# doubted if they hand one class this share of all rows, unless a batch's sample confirms it.
_NOTABLE_GROWTH = 0.25
# Complaints draw a warning if allowing for them divides the odds of a wrong label by this.
_NOTABLE_BIAS = 3

Verdict = Literal["blind", "doubtful", "gold set"]


@dataclass(frozen=True)
class Pick:
    suspicion: Array  # Each checked row's rank among all rows, by its chance of a wrong label.
    has_sample: bool  # Whether the checks hold the systematic sample of `next_batch`.
    bias: float  # The factor by which complaints raised the odds of a wrong label.
    least_rate: float  # A lower bound on the true rate if there may be complaints, or else 1.
    chance_of_complaints: float  # 0 if it is slight, or if `bias` allows for them.
    chance_of_gold_set: float


def read_pick(
    evidence: Evidence,
    verified: Verified,
    without_checks: Chances,
    from_checks: Callable[[Array], Array],
    held_out: Array,
    rng: np.random.Generator,
) -> Pick:
    """`from_checks` predicts any rows without their own checks; `held_out` is the checked ones'."""
    n_rows, n_classes = evidence.logs.shape
    rows = verified.rows
    wrong = verified.codes != evidence.codes[rows]
    places = _ranks_of_checked(evidence, without_checks, from_checks, rows, rng)
    in_sample = in_systematic_sample(rows, n_rows)
    predicted = 1 - evidence.own(held_out, rows)
    bias, least_rate, of_complaints = selection_bias(places, wrong, predicted, in_sample, n_classes)
    of_gold_set = chance_of_gold_set(evidence, verified, from_checks, held_out, in_sample)
    return Pick(places[:, 0], bool(in_sample.any()), bias, least_rate, of_complaints, of_gold_set)


def verdict_on(
    pick: Pick, evidence: Evidence, verified: Verified, learnt: Array, guess: Chances
) -> Verdict:
    """`learnt` has the rows' classes if the pick was blind, and `guess` if it was not."""
    rows, weights = evidence.sample
    weights = weights * ~np.isin(rows, verified.rows) / weights.sum()
    if_blind = weights @ take_rows(learnt, rows)
    if_not = weights @ evidence.for_rows(guess, rows)
    # Hellinger's distance between the unchecked rows' classes. A rare class that doubles counts.
    distance = np.linalg.norm(np.sqrt(if_blind) - np.sqrt(if_not))
    of_gold_set = pick.chance_of_gold_set
    is_risky = (of_gold_set + pick.chance_of_complaints) * distance >= _NOTABLE_RISK
    is_unconfirmed = evidence.strength < 1 and not pick.has_sample
    if not (is_risky or (is_unconfirmed and np.max(if_blind - if_not) > _NOTABLE_GROWTH)):
        return "blind"
    if of_gold_set * distance > _DECISIVE_RISK * (1 - of_gold_set):
        return "gold set"
    return "blind" if evidence.has_known_shares else "doubtful"


def warn_of_pick(verdict: Verdict, pick: Pick, wrong: Array) -> None:
    if verdict == "gold set":
        warn(
            "The checked rows seem to have been picked by their true class, as for a gold set, so "
            "they replace their own labels, and other errors are only guessed. Put them in y, and "
            "keep verified for rows that are picked blindly. If these were, add checks from "
            "next_batch. Also make sure that y and verified name the classes alike."
        )
    elif verdict == "doubtful":
        warn(
            "The checks change the sizes of the classes. That is wrong if some rows were picked by "
            "their true class, as for a gold set, or after complaints, and the data cannot rule "
            "that out. If they were, put their labels in y instead. If not, nothing needs to be "
            "done."
        )
    elif pick.bias > _NOTABLE_BIAS:  # A few blind checks of very poor labels look the same.
        warn(
            f"{wrong.sum()} of {len(wrong)} checks change a label, and some of those rows seem to "
            "have been picked for being wrong, so other rows are taken to have far fewer errors. "
            "If all were picked blindly, check more rows to show it."
        )


def _ranks_of_checked(
    evidence: Evidence,
    without_checks: Chances,
    from_checks: Callable[[Array], Array],
    rows: Array,
    rng: np.random.Generator,
) -> Array:
    """(checks, 4): each checked row's rank among all rows, by what `next_batch` favours.

    That is the chance of a wrong label and the uncertainty of the class, without and with checks.
    """
    size = max(SAMPLE_ROWS, REFERENCE_ROWS_PER_CHECK * len(rows))
    is_reference = np.zeros(len(evidence.codes), bool)
    is_reference[uniform_sample(evidence.weights, size)] = True
    is_ranked = is_reference.copy()
    is_ranked[rows] = True
    ranked = np.flatnonzero(is_ranked)

    def measures(part: Array) -> Array:
        before = evidence.probabilities(part)
        after = from_checks(part)
        columns = [
            1 - evidence.own(without_checks(part), part),
            -np.sum(before**2, axis=1),
            -evidence.own(after, part),
            -np.sum(after**2, axis=1),
        ]
        return np.array(columns).T

    places = [
        ranks(each, is_reference[ranked], rng) for each in evidence.for_rows(measures, ranked).T
    ]
    return np.column_stack(places)[np.searchsorted(ranked, rows)]
