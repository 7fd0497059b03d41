"""The plainest reading of the checks: some share of the labels was drawn at random.

It has one unknown, so a few checks fix it, and it leaves the boundary where the labels put it. The
audit falls back on it wherever the model of the checks has too little to go on.
"""

import numpy as np

from halfspaces._input.verified import Verified
from halfspaces._truth.correction import log_likelihood, model_weights
from halfspaces._truth.evidence import LEAST_ERROR_ODDS, SIGNIFICANT_NATS, Chances, Evidence
from halfspaces._truth.identifiable import trust_in_noise_matrix
from halfspaces._truth.odds import tilt
from halfspaces._truth.sampling import SAMPLE_ROWS, uniform_sample
from halfspaces._truth.tables import entries_at
from halfspaces._typing import Array

# Systematic errors leave no trace in the labels. Up to this rate, they are guessed to be as common
# in other rows as in the checked ones.
_MOST_HIDDEN_RATE = 0.15
# Random errors are counted in this share of the rows, those whose class is surest. Classes hardly
# overlap there, so a label that the scores contradict is wrong.
_SUREST_SHARE = 0.1
_SHARES_TRIED = np.arange(20) / 20


def labels_with_random_errors(evidence: Evidence, verified: Verified, bias: float) -> Chances:
    """The chances of the true classes. `bias` is that of complaints among the checks."""

    def of_checks(guess: Chances) -> Array:
        chances = guess(verified.rows)
        tilt(chances, evidence.codes[verified.rows], bias)
        return entries_at(chances, verified.codes)

    def likeliest_guess(source: Evidence) -> Chances:
        return max(_guesses(source), key=lambda guess: float(log_likelihood(of_checks(guess))))

    bold = likeliest_guess(evidence)
    if evidence.plain is None:
        return bold
    plain = likeliest_guess(evidence.plain)
    # It takes checks to overrule a fit that would not believe in the noise without them.
    head_start = SIGNIFICANT_NATS * (1 - trust_in_noise_matrix(evidence.plain))
    chances = np.array([of_checks(bold), of_checks(plain)])
    weight = float(model_weights(chances, np.array([0, head_start]))[0])
    return lambda rows: weight * bold(rows) + (1 - weight) * plain(rows)


def _guesses(evidence: Evidence) -> list[Chances]:
    """One for each plausible share of random labels."""
    n_classes = len(evidence.noise)
    by_chance = 1 - 1 / n_classes  # The rate of errors among random labels.
    visible = _contradicted_among_surest(evidence) / by_chance
    distrust = 1 - trust_in_noise_matrix(evidence)

    def with_random(share: float) -> Chances:
        rate = share * by_chance
        odds = max(rate / (1 - rate) / (n_classes - 1), LEAST_ERROR_ODDS)
        # Random labels flatten the scores, unless the noise matrix has already allowed for them.
        sharpening = 1 / (1 - distrust * min(share, visible))
        return lambda rows: evidence.posterior(rows, odds ** (1 / sharpening), sharpening)

    shares = np.unique(_SHARES_TRIED.clip(0, max(visible, _MOST_HIDDEN_RATE / by_chance)))
    return [with_random(share) for share in shares]


def blend(evidence: Evidence, table: Array, guess: Chances, shares: Array | float) -> None:
    """Gives the guess a share of each row of the (n, K) `table`."""
    column = np.broadcast_to(np.asarray(shares, table.dtype), len(table))[:, None]

    def move(part: slice) -> None:
        table[part] += column[part] * (guess(part) - table[part])

    evidence.for_each_block(move)


def _contradicted_among_surest(evidence: Evidence) -> float:
    rows = uniform_sample(evidence.weights, SAMPLE_ROWS)
    sureness = evidence.for_rows(lambda part: evidence.probabilities(part).max(axis=1), rows)
    surest = rows[sureness >= np.quantile(sureness, 1 - _SUREST_SHARE)]
    return float(np.mean(evidence.logs[surest, evidence.codes[surest]] < 0))
