"""Decides how far to believe the checks, and combines them with the labels.

Checks are taken as right. They are also taken as blindly picked and matched to the right rows,
unless they show decisively that they were not.
"""

from collections.abc import Callable

import numpy as np

from halfspaces._input.verified import Verified
from halfspaces._truth import tuning
from halfspaces._truth.alignment import chance_aligned
from halfspaces._truth.correction import learnt_classes, log_likelihood, shares_by_likelihood
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import Evidence, Rows, blocks, normalised, ranks
from halfspaces._truth.identifiable import belief_in_matrix, from_labels_alone
from halfspaces._truth.interval import noise_rate_interval
from halfspaces._truth.selection import selection_bias, systematic_sample
from halfspaces._typing import Array


def weigh_checks(
    evidence: Evidence, directions: Directions | None, verified: Verified, rng: np.random.Generator
) -> tuple[Array, Callable[[], tuple[float, float]]]:
    """Each row's true class, (n, K), and what works out the noise rate's interval.

    The verified rows must have positive weight.
    """
    (n_rows, n_classes), codes = evidence.logs.shape, evidence.codes
    rows, said = verified.rows, verified.codes
    wrong, certain = said != codes[rows], said[:, None] == np.arange(n_classes)
    known = evidence.weights[rows] @ wrong / evidence.weights.sum()
    alone = from_labels_alone(evidence, directions, rng)
    if wrong.all():  # Corrections alone do not say how common errors are.
        table = evidence.for_all(alone)
        table[rows] = certain
        return table, lambda: (float(known), 1.0)

    table = learnt_classes(evidence, directions, rows, said, rng)
    suspicion = evidence.for_all(lambda part: 1 - evidence.own(alone(part), part))
    # What `next_batch` goes by: the chance of a wrong label and the class's uncertainty, both
    # before and after the checks.
    gini = evidence.for_all(lambda part: -np.sum(evidence.probabilities(part) ** 2, axis=1))
    measures = suspicion, gini, -evidence.own(table), -np.einsum("ik,ik->i", table, table)
    places = [ranks(each, evidence.weights, rng)[rows] for each in measures]
    in_sample = np.isin(rows, systematic_sample(np.isin(np.arange(n_rows), rows))[0])
    chance = 1 - evidence.own(table[rows], rows)
    bias, least_rate = selection_bias(np.column_stack(places), wrong, chance, in_sample)

    def tilted(chances: Array, part: Rows, factor: float) -> Array:
        """With the odds that the label is wrong multiplied by `factor`."""
        return normalised(chances * np.where(codes[part, None] == np.arange(n_classes), 1, factor))

    # Two guides to the checked rows' classes: the other checks, and the labels alone.
    guides = np.stack([table[rows], tilted(evidence.posterior(rows), rows, bias)])
    chances = guides[:, np.arange(len(rows)), said]
    # If a noise matrix already explains the labels, it takes more than chance to overturn it.
    head_starts = np.array([0, tuning.SIGNIFICANT_NATS * belief_in_matrix(evidence)])
    shares = shares_by_likelihood(chances, head_starts)
    by_frequency = np.bincount(said)[said] / (len(rows) + n_classes - 1)
    guessed = float(log_likelihood(by_frequency))
    aligned = chance_aligned(evidence, verified, places[0], log_likelihood(chances).max(), guessed)

    # A handful of checks, of which one may itself be wrong, should not overturn the rest. Nor
    # should many corrections with only a row or two that was right.
    n_blind = np.sum(~wrong) + min(np.sum(wrong) / bias, np.sum(~wrong) ** 2)
    share = aligned * shares[0] * -np.expm1(-n_blind / tuning.FEW_VERIFIED_ROWS)
    for part in blocks(n_rows, n_classes):
        table[part] = share * tilted(table[part], part, 1 / bias)
        table[part] += (1 - share) * evidence.posterior(part)
        if evidence.belief == "stated":
            table[part] = normalised((table[part] + 1e-30) * (evidence.noise.T[codes[part]] > 0))
    predicted = 1 - evidence.own(table)
    kept = aligned if wrong.sum() >= tuning.FEW_VERIFIED_ROWS else 1  # A few can do little harm.
    table[rows] = kept * certain + (1 - kept) * guides[1]

    def interval() -> tuple[float, float]:
        low, high = noise_rate_interval(evidence, verified, suspicion, predicted, rng)
        if len(rows) == np.count_nonzero(evidence.weights):
            return low, high
        return float(min(low, max(least_rate, known))), high

    return table, interval
