"""Decides how far to believe the checks, and combines them with the labels.

Checks are taken as right. Unless they show decisively otherwise, they are also taken to be matched
to the right rows, and to have been picked without knowledge of their true class.
"""

from collections.abc import Callable

import numpy as np

from halfspaces._input.verified import Verified
from halfspaces._truth.alignment import are_aligned
from halfspaces._truth.correction import learnt_classes, model_weights
from halfspaces._truth.coverage import other_source, score_bands, spare_passed_over
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import SIGNIFICANT_NATS, Evidence, ranks
from halfspaces._truth.gold import favoured_class, has_grown
from halfspaces._truth.identifiable import from_labels_alone, trust_in_noise_matrix
from halfspaces._truth.interval import noise_rate_interval
from halfspaces._truth.odds import recalibration, tilt
from halfspaces._truth.sampling import SAMPLE_ROWS, uniform_sample
from halfspaces._truth.selection import in_systematic_sample, selection_bias
from halfspaces._truth.swaps import warn_of_swapped_classes
from halfspaces._truth.tables import Rows, normalised, take_rows
from halfspaces._typing import Array
from halfspaces._warn import warn

# Fewer checks than about this count for less, so that one slip cannot overturn the other labels.
_FEW_CHECKS = 15
# Checked rows are ranked among this many rows for each check. That adds a hundredth to the
# variance of their mean rank.
_REFERENCE_ROWS_PER_CHECK = 100


def weigh_checks(
    evidence: Evidence, directions: Directions | None, verified: Verified, rng: np.random.Generator
) -> tuple[Array, Callable[[], tuple[float, float]]]:
    """(n, K) chances of the true classes, and a function that gives the noise rate's interval.

    The verified rows must have positive weight.
    """
    n_rows, n_classes = evidence.logs.shape
    rows = verified.rows
    labels = evidence.codes[rows]
    wrong = verified.codes != labels
    certain = verified.codes[:, None] == np.arange(n_classes)
    known_rate = float(evidence.weights[rows] @ wrong / evidence.weights.sum())
    without_checks = from_labels_alone(evidence, directions)
    warn_of_swapped_classes(evidence, verified)

    def overwritten() -> Array:
        table = evidence.for_all(without_checks)
        table[rows] = certain
        return table

    if wrong.all():  # Corrections alone do not say how common errors are.
        return overwritten(), lambda: (known_rate, 1.0)

    table, as_if_held_out = learnt_classes(evidence, directions, rows, verified.codes, rng)

    def suspicion(part: Rows) -> Array:
        return 1 - evidence.own(without_checks(part), part)

    def from_labels(part: Rows) -> Array:
        posterior = evidence.posterior(part)
        if bias != 1:
            tilt(posterior, evidence.codes[part], bias)
        return posterior

    def from_checks(part: Array) -> Array:
        return np.where(np.isin(part, rows)[:, None], take_rows(table, part), as_if_held_out(part))

    places = _ranks_of_checked(evidence, suspicion, from_checks, rows, rng)
    in_sample = in_systematic_sample(rows, n_rows)
    held_out = 1 - evidence.own(table[rows], rows)
    bias, least_rate = selection_bias(places, wrong, held_out, in_sample, n_classes)

    # Two predictions of the checked rows' classes: from the other checks, and from the labels.
    predictions = table[rows], from_labels(rows)
    chances = np.array([prediction[certain] for prediction in predictions])
    favoured = favoured_class(evidence, verified, in_sample)
    if favoured is None and not are_aligned(evidence, verified, places[:, 0], chances):
        return overwritten(), lambda: (0.0, 1.0)

    # If a noise matrix already explains the labels, the checks must beat it significantly.
    log_priors = np.array([0, SIGNIFICANT_NATS * trust_in_noise_matrix(evidence)])
    # A handful of checks, of which one may itself be wrong, should not overturn the rest. Nor
    # should many corrections with only a row or two that was right.
    n_unbiased = np.sum(~wrong) + min(np.sum(wrong) / bias, np.sum(~wrong) ** 2)
    share = model_weights(chances, log_priors)[0] * _trust_in(n_unbiased)

    def blend(part: slice) -> None:
        table[part] *= share
        table[part] += (1 - share) * from_labels(part)

    evidence.for_each_block(blend)
    _match_count(evidence, table, rows, wrong, bias)
    if favoured is not None and has_grown(favoured, evidence, table):
        return overwritten(), lambda: (known_rate, 1.0)
    rate = float(wrong.mean() / bias)
    spare_passed_over(evidence, table, verified, evidence.codes, rate)
    spare_passed_over(evidence, table, verified, score_bands(evidence), rate)
    is_other = None if directions is None else other_source(evidence, directions.X, rows)
    if is_other is not None:
        spare_passed_over(evidence, table, verified, is_other.view(np.int8), rate)
    if evidence.noise_source == "stated":
        _rule_out_impossible(evidence, table, verified)
    predicted = 1 - evidence.own(table)
    table[rows] = certain

    def interval() -> tuple[float, float]:
        suspicions = evidence.for_all(suspicion)
        low, high = noise_rate_interval(evidence, verified, suspicions, predicted, is_other, rng)
        if len(rows) == np.count_nonzero(evidence.weights):
            return low, high
        return float(min(low, max(least_rate, known_rate))), high

    return table, interval


def _ranks_of_checked(
    evidence: Evidence,
    suspicion: Callable[[Rows], Array],
    from_checks: Callable[[Array], Array],
    rows: Array,
    rng: np.random.Generator,
) -> Array:
    """(checks, 4): each checked row's rank among all rows, by what `next_batch` favours.

    That is the chance of a wrong label and the uncertainty of the class, without and with checks.
    """
    size = max(SAMPLE_ROWS, _REFERENCE_ROWS_PER_CHECK * len(rows))
    is_reference = np.zeros(len(evidence.codes), bool)
    is_reference[uniform_sample(evidence.weights, size)] = True
    is_ranked = is_reference.copy()
    is_ranked[rows] = True
    ranked = np.flatnonzero(is_ranked)

    def measures(part: Array) -> Array:
        before = evidence.probabilities(part)
        after = from_checks(part)
        columns = [
            suspicion(part),
            -np.sum(before**2, axis=1),
            -evidence.own(after, part),
            -np.sum(after**2, axis=1),
        ]
        return np.array(columns).T

    places = [
        ranks(each, is_reference[ranked], rng) for each in evidence.for_rows(measures, ranked).T
    ]
    return np.column_stack(places)[np.searchsorted(ranked, rows)]


def _match_count(evidence: Evidence, table: Array, rows: Array, wrong: Array, bias: float) -> None:
    """Scales the odds of a wrong label, so that the table has as many errors as the checks imply.

    Its checked rows must hold predictions that did not see their checks.
    """
    log_factors = recalibration(1 - evidence.own(table[rows], rows), evidence.weights[rows], wrong)
    trust = _trust_in(np.sum(~wrong))

    def adjust(part: slice) -> None:
        labels = evidence.codes[part]
        chance_wrong = 1 - evidence.own(table[part], part)
        shifts = log_factors(chance_wrong, evidence.weights[part])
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
    return float(-np.expm1(-n_checks / _FEW_CHECKS))
