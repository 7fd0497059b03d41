"""The fit to all that the caller knows: labels, votes or soft labels, checks, and class shares."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import numpy as np

from halfspaces._fit.arrays import fit_arrays
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.result import Fit
from halfspaces._fit.settings import Settings
from halfspaces._input.targets import class_totals
from halfspaces._input.verified import Verified
from halfspaces._truth.checks import weigh_checks
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import FEW_CHECKS, Evidence
from halfspaces._truth.identifiable import trust_in_noise_matrix
from halfspaces._truth.scores import check_memory, evidence_of_fit, noise_between, relative_weights
from halfspaces._truth.shares import evidence_with_shares, with_shares
from halfspaces._truth.tables import likeliest, normalised, one_hot
from halfspaces._truth.targets import Targets
from halfspaces._truth.votes import (
    consensus,
    evidence_of_classes,
    evidence_of_soft_labels,
    is_one_column,
    majority,
)
from halfspaces._typing import Array

# From each class's total weight to the factor on its rows.
ClassFactors = Callable[[Array], Array]


def learn(
    data: Labelled,
    targets: Targets,
    checked: Verified,
    shares: Array | None,
    settings: Settings,
    rng: np.random.Generator,
    class_factors: ClassFactors,
) -> Fit:
    """The labels in `data` are the codes of `targets`."""
    # The shift to known shares would undo class weights, which therefore come after it.
    factors = class_factors if shares is None else np.sign
    checked = checked if data.weights is None else checked.among(data.weights > 0)
    votes = targets.votes
    truth = targets.soft  # (n, K) chances of the true classes, once there are any.
    voted = data  # The rows to fit to, with no weight on those that lack a vote.
    if votes is not None:
        voted = majority(votes, data)
        if is_one_column(votes) and (len(votes.rows) == len(data.codes) or not len(checked.rows)):
            data = replace(data, codes=voted.codes)
        else:
            # One split into folds is enough, since the final fit averages out its noise.
            truth = consensus(votes, voted, settings, repeat=False)

    if truth is not None:
        data = replace(data, codes=targets.labels_in_use(truth))
    if len(checked.rows) and (truth is not None or not _covers_all(checked, data)):
        evidence = _before_checks(data, targets, truth, settings)
        # With a copy of the generator, checks that are set aside give the plain fit exactly.
        truth = _with_checks(data, evidence, truth, checked, shares, deepcopy(rng))
        del evidence
        voted = data  # What checks teach also holds for the rows that have no vote.
    if truth is None:
        fit = _fit_corrected(voted, checked, settings, rng, factors)
    else:
        noise = noise_between(truth, data)
        fit = replace(_fit_to_classes(voted, truth, settings, rng, factors), noise=noise)
    if shares is not None:
        fit = with_shares(fit, data, shares, class_factors(shares), settings.threads)
    return replace(fit, noise=fit.noise.with_stated(settings.noise_matrix))


def _before_checks(
    data: Labelled, targets: Targets, truth: Array | None, settings: Settings
) -> Evidence:
    """From the labels, the soft labels, or else the votes' consensus `truth`."""
    if truth is None:
        check_memory(len(data.codes), data.n_classes)
        return evidence_of_fit(data, settings, with_plain=True)
    if targets.soft is not None:
        return evidence_of_soft_labels(truth, data, settings)
    weights = relative_weights(data.weights, len(truth))
    return evidence_of_classes(truth, likeliest(truth), weights, settings.threads)


def _with_checks(
    data: Labelled,
    evidence: Evidence,
    truth: Array | None,
    checked: Verified,
    shares: Array | None,
    rng: np.random.Generator,
) -> Array | None:
    """The chances of the true classes, starting from `truth` or else from the labels.

    Checks may say nothing of other rows, as corrections alone do. If the labels do not show how
    common errors are either, the result is None, and the checks just overwrite their labels.
    """
    if shares is not None:
        evidence = evidence_with_shares(evidence, shares)
    directions = Directions(data.X, evidence.weights)
    learnt, _ = weigh_checks(evidence, directions, checked, rng)
    if learnt is not None:
        # A class that nothing names keeps a trace of a chance, which class weights would inflate.
        is_named = (evidence.shares if truth is None else evidence.weights @ truth) > 0
        is_named[checked.codes] = True
        return learnt if is_named.all() else normalised((learnt + 1e-30) * is_named)
    plain = evidence.plain or evidence
    if truth is None and _would_hide_noise(evidence, plain, checked):
        truth = plain.for_all(plain.posterior)
    if truth is not None:
        truth[checked.rows] = one_hot(checked.codes, data.n_classes)
    return truth


def _would_hide_noise(evidence: Evidence, plain: Evidence, checked: Verified) -> bool:
    """Whether these are many corrections, of labels whose noise a plain fit would have found.

    With its most glaring errors overwritten, that fit would miss the others.
    """
    is_wrong = checked.codes != evidence.codes[checked.rows]
    if len(is_wrong) < FEW_CHECKS or not is_wrong.all():
        return False
    return trust_in_noise_matrix(evidence) == 1 and trust_in_noise_matrix(plain) > 0


def _fit_corrected(
    data: Labelled,
    verified: Verified,
    settings: Settings,
    rng: np.random.Generator,
    class_factors: ClassFactors,
) -> Fit:
    """The fit with the checked labels, if there are any, in place of the given ones."""
    codes = data.codes.copy() if len(verified.rows) else data.codes
    codes[verified.rows] = verified.codes
    totals = class_totals(codes, data.n_classes, data.weights)
    if len(verified.rows) and np.count_nonzero(totals) < 2:
        raise ValueError("verified gives every row the same class; a fit needs two or more")
    corrected = replace(data, codes=codes)
    if not _covers_all(verified, data):
        return fit_arrays(corrected, settings, rng, class_factors(totals))
    # What the caller said of the noise was about labels that are now all replaced.
    cautious = replace(settings, estimate_noise=False, noise_matrix=None)
    fit = fit_arrays(corrected, cautious, rng, class_factors(totals))
    return replace(
        fit, noise=noise_between(one_hot(codes, data.n_classes).astype(np.float32), data)
    )


def _covers_all(verified: Verified, data: Labelled) -> bool:
    n_used = len(data.codes) if data.weights is None else np.count_nonzero(data.weights)
    return bool(len(verified.rows) == n_used)


def _fit_to_classes(
    data: Labelled,
    truth: Array,
    settings: Settings,
    rng: np.random.Generator,
    class_factors: ClassFactors,
) -> Fit:
    """The fit to (n, K) chances of the true classes in place of labels. It overwrites `truth`."""
    weights = relative_weights(data.weights, len(data.codes))
    # A class's weight applies to each row's share in that class.
    factors = class_factors(weights @ truth)
    truth *= factors / (factors.max() or 1)
    mass = truth.sum(axis=1)
    truth /= np.maximum(mass, 1e-300)[:, None]
    mass *= weights
    soft = truth.astype(np.float32)
    # Folds and class means go by the codes, so a class that is never the likeliest needs a row.
    codes = likeliest(soft).astype(data.codes.dtype)
    lacking = np.flatnonzero((class_totals(codes, data.n_classes, mass) == 0) & (mass @ truth > 0))
    codes[(soft[:, lacking] * mass[:, None]).argmax(axis=0)] = lacking
    # The fit reads large weights as counts, so they get their size back, up to a safe limit.
    scale = 1 if data.weights is None else min(data.weights.max(), 1e100) / weights.max()
    targets = replace(data, codes=codes, weights=mass * scale, soft=soft)
    return fit_arrays(targets, replace(settings, noise_matrix=None), rng)
