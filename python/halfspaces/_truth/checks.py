"""Decides how far to believe the checks, and combines them with the labels.

Checks are taken as right. Unless they show decisively otherwise, they are also taken to be matched
to the right rows, and to have been picked without knowledge of their true class.
"""

from collections.abc import Callable

import numpy as np

from halfspaces._input.verified import Verified
from halfspaces._truth.alignment import are_aligned
from halfspaces._truth.correction import learnt_classes, model_weights
from halfspaces._truth.coverage import spare_passed_over, warn_of_passed_over
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import FEW_CHECKS, SIGNIFICANT_NATS, Evidence
from halfspaces._truth.guess import blend, labels_with_random_errors
from halfspaces._truth.identifiable import from_labels_alone, trust_in_noise_matrix
from halfspaces._truth.interval import noise_rate_interval
from halfspaces._truth.odds import recalibration, tilt, traits_of
from halfspaces._truth.pick import read_pick, verdict_on, warn_of_pick
from halfspaces._truth.source import other_source
from halfspaces._truth.swaps import warn_of_swapped_classes
from halfspaces._truth.tables import normalised, one_hot, take_rows
from halfspaces._typing import Array
from halfspaces._warn import warn


def weigh_checks(
    evidence: Evidence, directions: Directions | None, verified: Verified, rng: np.random.Generator
) -> tuple[Array | None, Callable[[], tuple[float, float]]]:
    """(n, K) chances of the true classes, and a function that gives the noise rate's interval.

    The chances are None if the checks say nothing of other rows. The verified rows must have
    positive weight.
    """
    rows = verified.rows
    wrong = verified.codes != evidence.codes[rows]
    certain = one_hot(verified.codes, len(evidence.noise))
    known_rate = float(evidence.weights[rows] @ wrong / evidence.weights.sum())
    warn_of_swapped_classes(evidence, verified)
    if wrong.all():  # Corrections alone do not say how common errors are.
        return None, lambda: (known_rate, 1.0)

    without_checks = from_labels_alone(evidence, directions)
    table, from_checks = learnt_classes(evidence, directions, rows, verified.codes, rng)
    held_out = table[rows]
    pick = read_pick(evidence, verified, without_checks, from_checks, held_out, rng)
    guess = labels_with_random_errors(evidence, verified, pick.bias)
    # The chances that the other checks, and the guess, gave to each check.
    chances = np.array([held_out[certain], guess(rows)[certain]])
    blend(evidence, table, guess, 1 - _share_of_checks(evidence, chances, wrong, pick.bias))
    _match_count(evidence, table, rows, wrong, pick.bias)
    is_other = None if directions is None else other_source(evidence, directions.X, rows)
    passed_over = spare_passed_over(evidence, table, verified, guess, pick, is_other)

    verdict = verdict_on(pick, evidence, verified, table, guess)
    # A gold set may agree with the labels as seldom as checks of the wrong rows do.
    if verdict != "gold set" and not are_aligned(evidence, verified, pick.suspicion, chances):
        return None, lambda: (0.0, 1.0)
    warn_of_passed_over(passed_over)
    warn_of_pick(verdict, pick, wrong)
    if verdict == "gold set":
        table = evidence.for_all(guess)
        table[rows] = certain
        return table, lambda: (known_rate, 1.0)
    if evidence.noise_source == "stated":
        _rule_out_impossible(evidence, table, verified)
    predicted = 1 - evidence.own(table)
    table[rows] = certain

    def interval() -> tuple[float, float]:
        suspicions = evidence.for_all(lambda part: 1 - evidence.own(without_checks(part), part))
        low, high = noise_rate_interval(evidence, verified, suspicions, predicted, is_other, rng)
        if len(rows) == np.count_nonzero(evidence.weights):
            return low, high
        least_rate = 0 if verdict == "doubtful" else pick.least_rate
        return float(min(low, max(least_rate, known_rate))), high

    return table, interval


def _share_of_checks(evidence: Evidence, chances: Array, wrong: Array, bias: float) -> float:
    """The weight of the model of the checks, in its average with the guess."""
    # If a noise matrix already explains the labels, the checks must beat it significantly.
    log_priors = np.array([0, SIGNIFICANT_NATS * trust_in_noise_matrix(evidence)])
    # A handful of checks, of which one may itself be wrong, should not overturn the rest. Nor
    # should many corrections with only a row or two that was right. So corrections count only up to
    # the square of the right rows, a limit that soon ceases to matter.
    n_right = np.sum(~wrong)
    n_effective = n_right + min(np.sum(wrong) / bias, n_right**2)
    return float(model_weights(chances, log_priors)[0] * _trust_in(n_effective))


def _match_count(evidence: Evidence, table: Array, rows: Array, wrong: Array, bias: float) -> None:
    """Scales the odds of a wrong label, so that the table has as many errors as the checks imply.

    Its checked rows must hold predictions that did not see their checks.
    """
    held_out = 1 - evidence.own(table[rows], rows)
    log_factors = recalibration(held_out, traits_of(evidence, rows), wrong)
    trust = _trust_in(np.sum(~wrong))

    def adjust(part: slice) -> None:
        labels = evidence.codes[part]
        chance_wrong = 1 - evidence.own(table[part], part)
        shifts = log_factors(chance_wrong, traits_of(evidence, part))
        tilt(table[part], labels, np.exp(trust * shifts) / bias)

    evidence.for_each_block(adjust)


def _rule_out_impossible(evidence: Evidence, table: Array, verified: Verified) -> None:
    """Applies the zeros of a stated noise matrix, except those that checks have disproved."""
    is_possible = evidence.noise > 0
    found = verified.codes, evidence.codes[verified.rows]
    if n_impossible := np.count_nonzero(~is_possible[found]):
        warn(
            f"noise_matrix rules out the errors found in {n_impossible} of the checked rows. "
            "The checks are believed, so other rows may have those errors too. Write NaN for the "
            "entries that you are not sure of."
        )
    is_possible[found] = True

    def rule_out(part: slice) -> None:
        allowed = take_rows(is_possible.T, evidence.codes[part])
        table[part] = normalised((table[part] + 1e-30) * allowed)

    evidence.for_each_block(rule_out)


def _trust_in(n_checks: float) -> float:
    """From 0 for no checks towards 1 for many."""
    return float(-np.expm1(-n_checks / FEW_CHECKS))
