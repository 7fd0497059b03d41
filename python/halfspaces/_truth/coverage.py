"""Keeps what the checks teach away from rows that they passed over.

People check the label or the source that they distrust, the rows with the highest scores, or those
that a model doubts. Such checks may not show how other rows go wrong, and a model that is fitted to
them would find the same errors everywhere.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from halfspaces._input.verified import Verified
from halfspaces._truth.evidence import (
    PROBABILITY_FLOOR,
    SIGNIFICANT_NATS,
    Chances,
    Evidence,
)
from halfspaces._truth.guess import blend
from halfspaces._truth.odds import odds_factor, tilt
from halfspaces._truth.pick import Pick
from halfspaces._truth.sampling import uniform_sample
from halfspaces._truth.selection import SYSTEMATIC_SHARE
from halfspaces._truth.source import has_errors_of_its_own
from halfspaces._truth.tables import Rows, entries_at, likeliest, take_rows
from halfspaces._typing import Array
from halfspaces._warn import warn

# A warning says so if this share of all rows follow the guess.
_NOTABLE_SHARE = 0.2
_SAFER_THAN_CHECKED = 4  # The last of `_kinds_of_doubt`.
_USUAL_ROWS = 1000  # So many rows are enough to find a usual score.


def spare_passed_over(
    evidence: Evidence,
    table: Array,
    verified: Verified,
    guess: Chances,
    pick: Pick,
    is_other: Array | None,
) -> float:
    """Moves the chances of the true classes towards `guess`, in groups that have too few checks.

    A group's own checks weigh the two, so the table must hold predictions that did not see them.
    `is_other` marks the rows of other sources. The result is the share of rows that were moved.
    """
    # Where no check speaks, the guess and the table are averaged. An unfounded change does most
    # harm to a large class, so the guess's weight grows with the chance that two labels agree. It
    # also grows where the scores contradict the labels, since the table is built on those scores.
    agreement = float(evidence.shares @ evidence.shares)
    weight = 1 - (1 - max(agreement, 0.5)) * (1 - evidence.contradicted)

    def spare(groups: Array, weight: float) -> float:
        """Returns the share of all rows that were passed over."""
        shares = _shares_of_guess(evidence, table, verified, groups, guess)
        if not shares.any():
            return 0.0
        of_rows = shares[groups]
        blend(evidence, table, guess, weight * of_rows)
        return float(np.average(of_rows, weights=evidence.weights))

    groupings = [evidence.codes]
    if not pick.has_sample:  # A batch is spread over all scores.
        groupings.append(_enriched_classes(evidence))
        kinds = _kinds_of_doubt(evidence, verified.rows)
        _limit_errors(evidence, table, verified, kinds == _SAFER_THAN_CHECKED)
        if pick.suspicion.mean() > 0.5:
            # Checks of doubtful rows find every kind of error, so the table keeps more weight.
            spare(kinds, max(agreement, evidence.contradicted))
        else:
            groupings.append(kinds)
    if is_other is not None and has_errors_of_its_own(evidence, is_other):
        groupings.append(is_other.view(np.int8))
    return max(spare(groups, weight) for groups in groupings)


def warn_of_passed_over(share: float) -> None:
    if share > _NOTABLE_SHARE:
        warn(
            f"The checks pass over about {share:.0%} of the rows, which have other labels, scores "
            "or sources. Their errors are only guessed, so the count of errors and the "
            "fit may be far off. To find out, check a few dozen rows at random."
        )


def _limit_errors(evidence: Evidence, table: Array, verified: Verified, is_safer: Array) -> None:
    """If most checked labels are right, those that look safer are wrong no more often.

    Left to itself, the model of the checks can make them the likeliest errors of all.
    """
    rate = np.mean(verified.codes != evidence.codes[verified.rows])
    rows = uniform_sample(evidence.weights * is_safer, _USUAL_ROWS)
    if rate > 0.5 or not len(rows):
        return
    chance_wrong = 1 - evidence.own(take_rows(table, rows), rows)
    factor = odds_factor(chance_wrong, evidence.weights[rows], np.full(len(rows), rate))
    if factor < 1:
        evidence.for_each_block(
            lambda part: tilt(table[part], evidence.codes[part], factor ** is_safer[part])
        )


def _enriched_classes(evidence: Evidence) -> Array:
    """For each row, the class whose chance is the greatest multiple of that class's usual one."""
    rows = uniform_sample(evidence.weights, _USUAL_ROWS)
    usual = evidence.probabilities(rows).mean(axis=0) + PROBABILITY_FLOOR
    return evidence.for_all(lambda part: likeliest(evidence.probabilities(part) / usual))


def _kinds_of_doubt(evidence: Evidence, checked: Array) -> Array:
    """From 0 to 3: whether a row's predicted class is surer than most, and is its label.

    One more kind has the rows whose label looks safer than on any `checked` row.
    """

    def runners_up(rows: Rows) -> Array:
        """In log-odds, since the probabilities of most rows may round to 1."""
        logs = take_rows(evidence.logs, rows)
        return np.asarray(np.where(logs < 0, logs, -np.inf).max(axis=1))

    def margins(rows: Rows) -> Array:
        """The log-odds of the label against the likeliest other class."""
        own = evidence.own(take_rows(evidence.logs, rows), rows)
        return np.asarray(np.where(own < 0, own, -runners_up(rows)))

    usual = uniform_sample(evidence.weights, _USUAL_ROWS)
    median = np.median(runners_up(usual))
    limits = _highest_checked(evidence, margins, checked, usual)

    def kinds(part: slice) -> Array:
        margin = margins(part)
        kind = 2 * (runners_up(part) <= median) + (margin >= 0)
        kind[margin > limits[evidence.codes[part]]] = _SAFER_THAN_CHECKED
        return np.asarray(kind, np.int8)

    return evidence.for_all(kinds)


def _highest_checked(
    evidence: Evidence, measure: Callable[[Rows], Array], checked: Array, usual: Array
) -> Array:
    """For each label, the highest `measure` of a checked row; infinite if chance explains it."""
    n_classes = len(evidence.noise)
    highest = np.full(n_classes, -np.inf)
    np.maximum.at(highest, evidence.codes[checked], measure(checked))
    labels = evidence.codes[usual]
    n_below = np.bincount(labels, measure(usual) <= highest[labels], n_classes)
    below = (n_below + 1) / (np.bincount(labels, minlength=n_classes) + 1)
    surprise = -np.bincount(evidence.codes[checked], minlength=n_classes) * np.log(below)
    return np.where(surprise > SIGNIFICANT_NATS, highest, np.inf)


def _shares_of_guess(
    evidence: Evidence, table: Array, verified: Verified, groups: Array, guess: Chances
) -> Array:
    """For each group, the chance that the guess describes it better than the table does."""
    rows = verified.rows
    weights = np.bincount(groups, evidence.weights) / evidence.weights.sum()
    # Even `next_batch`, which favours suspects, gives each group so many checks on average.
    expected = SYSTEMATIC_SHARE * len(rows) * weights
    lacking = (expected - np.bincount(groups[rows], minlength=len(weights))).clip(0)
    # The prior chance is near 1 for a group that lacks all of many expected checks.
    priors = lacking**2 / (expected**2 + 1)
    by_guess = entries_at(guess(rows), verified.codes) + PROBABILITY_FLOOR
    by_table = entries_at(table[rows], verified.codes) + PROBABILITY_FLOOR
    gains = np.bincount(groups[rows], np.log(by_guess / by_table), len(weights))
    return np.asarray(expit(logit(priors) + gains), table.dtype)
