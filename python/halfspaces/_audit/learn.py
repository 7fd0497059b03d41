"""The fit to all that the caller knows: labels, votes or soft labels, checks, and class shares."""

from dataclasses import replace

import numpy as np

from halfspaces._audit.checks import weigh_checks
from halfspaces._audit.directions import Directions
from halfspaces._audit.refit import ClassFactors, fit_to_classes, fit_verified, noise_between
from halfspaces._audit.scores import check_memory, evidence_of_fit, relative_weights
from halfspaces._audit.shares import evidence_with_shares, with_shares
from halfspaces._audit.targets import Targets
from halfspaces._audit.verified import Verified
from halfspaces._audit.votes import consensus, evidence_of_classes, is_one_column, majority
from halfspaces._fit.arrays import fit_arrays
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import Fit
from halfspaces._fit.settings import Settings
from halfspaces._input.targets import class_totals
from halfspaces._typing import Array


def learn(
    data: Labelled,
    targets: Targets,
    checked: Verified,
    shares: Array | None,
    settings: Settings,
    rng: np.random.Generator,
    class_factors: ClassFactors,
) -> Fit:
    """`data` has the codes of `targets`."""
    # The shift to known shares would undo class weights, which therefore come after it.
    factors = class_factors if shares is None else np.sign
    checked = checked if data.weights is None else checked.among(data.weights > 0)
    votes, truth, voted = targets.votes, targets.soft, data
    if votes is not None:
        voted = majority(votes, data, rng)
        if is_one_column(votes) and (len(votes.rows) == len(data.codes) or not len(checked.rows)):
            data = replace(data, codes=voted.codes)
        else:
            # The final fit averages out the noise of one deal into folds.
            truth = consensus(votes, voted, settings, rng, repeat=False)

    if truth is not None or (shares is not None and len(checked.rows)):
        codes = data.codes if truth is None else targets.labels_in_use(truth)
        data, weights = replace(data, codes=codes), relative_weights(data.weights, len(codes))
        if truth is None or len(checked.rows):
            # What checks teach also holds for the rows that have no vote.
            truth, voted = _with_checks(data, truth, checked, shares, settings, rng), data
        noise = noise_between(truth, codes, weights)
        fit = replace(fit_to_classes(voted, truth, settings, rng, factors), noise=noise)
    elif len(checked.rows):
        fit = fit_verified(data, checked, settings, rng, factors)
    else:
        totals = class_totals(voted.codes, voted.n_classes, voted.weights)
        fit = fit_arrays(voted, settings, rng, factors(totals))
    return fit if shares is None else with_shares(fit, data, shares, class_factors(shares))


def _with_checks(
    data: Labelled,
    truth: Array | None,
    checked: Verified,
    shares: Array | None,
    settings: Settings,
    rng: np.random.Generator,
) -> Array:
    """The chances of the true classes. They start from `truth`, or else from the labels."""
    if truth is None:
        check_memory(len(data.codes), data.n_classes)
        evidence = evidence_of_fit(data, settings, rng)
    else:
        weights = relative_weights(data.weights, len(truth))
        evidence = evidence_of_classes(truth, truth.argmax(axis=1), weights)
    if shares is not None:
        evidence = evidence_with_shares(evidence, shares)
    directions = Directions(data.X, evidence.weights, rng)
    return weigh_checks(evidence, directions, checked, rng).probabilities
