"""The audit: score every row out of fold, weigh its label, and report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._fit.blas import one_blas_thread
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.settings import Settings
from halfspaces._input.align import index_of
from halfspaces._input.checks import as_generator, thread_count
from halfspaces._input.columns import as_entries
from halfspaces._input.features import as_matrix
from halfspaces._input.groups import as_groups
from halfspaces._input.probabilities import read_probabilities
from halfspaces._input.shares import read_shares
from halfspaces._input.targets import as_weights
from halfspaces._input.verified import VerifiedLike, read_verified
from halfspaces._review.batch import Shortlist
from halfspaces._review.fingerprints import feature_hashes, vote_counts
from halfspaces._review.report import LabelReport
from halfspaces._truth.checks import weigh_checks
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import Evidence
from halfspaces._truth.identifiable import from_labels_alone, predicts_labels
from halfspaces._truth.scores import (
    check_memory,
    evidence_of_fit,
    evidence_of_probabilities,
    relative_weights,
)
from halfspaces._truth.shares import evidence_with_shares, shift
from halfspaces._truth.tables import likeliest, one_hot
from halfspaces._truth.targets import read_targets
from halfspaces._truth.votes import consensus, evidence_of_classes, majority, source_table
from halfspaces._typing import MatrixLike
from halfspaces._warn import warn


@one_blas_thread()
def find_label_errors(
    X: MatrixLike = None,
    y: ArrayLike | None = None,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
    *,
    verified: VerifiedLike | None = None,
    groups: ArrayLike | None = None,
    pred_probs: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    votes: Any = None,
    class_shares: Mapping[Any, float] | None = None,
    noise_matrix: ArrayLike | str | None = None,
) -> LabelReport:
    """Estimate each row's true class, from a fit that did not see the row and from its label.

    A model learns systematic errors as if they were true, so the labels alone show only a part of
    them. To find the rest, check the rows of `report.next_batch(n)` and call this again with
    `verified`. A right label can look wrong where classes overlap or the true boundary is not
    linear, so review suspects before changing them.

    Parameters
    ----------
    X, y, groups, sample_weight
        As for `HalfspaceClassifier.fit`. y holds the labels as first given, even for verified rows.
        The noise rate is a share of the weight.
    verified : array, Series or mapping
        Checked labels, whether right or corrected. Either one entry a row, missing (None, NaN or
        masked) where nobody checked; or a mapping or shorter Series from row to label. A row is a
        label of the pandas index of X or y if there is one, and otherwise a position.
    pred_probs : (n, K) array or frame
        Out-of-fold probabilities from any model, with a column for each class of y: named by class,
        or else in sorted order. With two classes, the second one's column is enough. They replace
        the linear fit. X is then optional, but helps to tell errors from overlap between classes.
        There may be columns for classes that y lacks, if they are named or y holds their positions.
    votes, class_shares, noise_matrix
        As for `HalfspaceClassifier`. With votes, `suggested_labels` is their consensus, and y is
        the label now in use; None stands for the consensus before any checks.
    """
    settings = Settings(threads=thread_count(n_jobs), verbose=bool(verbose))
    rng = as_generator(random_state)
    index = index_of(X, y)
    matrix = None if X is None else as_matrix(X, threads=settings.threads)
    if matrix is None and pred_probs is None:
        raise ValueError("find_label_errors needs X or pred_probs; got neither")
    given = pred_probs if y is None else y
    n_rows = len(np.atleast_1d(as_entries(given))) if matrix is None else matrix.shape[0]
    targets = read_targets(y, n_rows, index, votes)
    if pred_probs is not None:
        targets = targets.with_classes_of(pred_probs, index)
    classes = targets.classes
    codes = targets.codes
    targets.check_noise_matrix(noise_matrix)
    settings = settings.with_noise(noise_matrix, classes)
    check_memory(n_rows, len(classes))
    checked = read_verified(verified, index, n_rows, classes)
    shares = read_shares(class_shares, classes)
    weights = as_weights(sample_weight, n_rows)
    group_hashes = as_groups(groups, n_rows)
    features = np.empty((n_rows, 0)) if matrix is None else matrix
    data = Labelled(features, codes, len(classes), weights, group_hashes)
    table = None
    if pred_probs is not None:
        table = read_probabilities(pred_probs, n_rows, classes, "pred_probs", index)

    agreed = None  # The consensus of the votes.
    votes = targets.votes
    if votes is not None:
        agreed = consensus(votes, majority(votes, data), settings, table)
        codes = targets.labels_in_use(agreed)
        evidence = evidence_of_classes(
            agreed, codes, relative_weights(weights, n_rows), settings.threads
        )
    elif table is not None:
        evidence = evidence_of_probabilities(table, codes, weights, settings)
    else:
        evidence = evidence_of_fit(data, settings)
    del table
    directions = None if matrix is None else Directions(matrix, evidence.weights)
    can_tell = agreed is not None or evidence.noise_source == "stated" or predicts_labels(evidence)
    counted = checked.among(evidence.weights > 0)

    probabilities = interval = None
    if len(counted.rows):
        evidence = evidence if shares is None else evidence_with_shares(evidence, shares)
        probabilities, bounds = weigh_checks(evidence, directions, counted, rng)
        interval = bounds()
    if probabilities is None:
        probabilities = agreed
    if probabilities is None:
        probabilities = evidence.for_all(from_labels_alone(evidence, directions))
    certain = one_hot(checked.codes, len(classes))
    probabilities[checked.rows] = certain
    if shares is not None:
        shift(probabilities, evidence.weights, shares)
        probabilities[checked.rows] = certain
    if interval is None and not can_tell:
        warn(
            "The features do not predict the labels, so the audit cannot tell which labels are "
            "wrong. Pass pred_probs from a stronger model, or check some rows and pass them as "
            "verified."
        )

    quality = evidence.own(probabilities)
    suggested = likeliest(probabilities)
    is_verified = np.zeros(n_rows, bool)
    is_verified[checked.rows] = True
    suspects = np.flatnonzero((suggested != codes) & ~is_verified)
    noise_rate = float(evidence.weights @ (1 - quality) / evidence.weights.sum())
    if interval is not None:
        interval = min(interval[0], noise_rate), max(interval[1], noise_rate)
    # A new seed for each round, or the same rows would be passed over in all of them.
    rng = np.random.default_rng([int(rng.integers(2**62)), len(checked.rows)])
    return LabelReport(
        quality=quality,
        suspects=suspects[np.argsort(quality[suspects], kind="stable")],
        labels=classes.take(codes),
        suggested_labels=classes[suggested],
        noise_rate=noise_rate,
        index=np.arange(n_rows) if index is None else index,
        noise_rate_interval=interval,
        probabilities=probabilities,
        classes=classes,
        _verified=is_verified,
        _weights=None if weights is None else evidence.weights,
        _shortlist=Shortlist.draw(evidence, directions, probabilities, quality, ~is_verified, rng),
        _visible_range=_visible_range(evidence, noise_rate),
        _can_tell=can_tell,
        _sources=None if votes is None else source_table(votes, probabilities, evidence.weights),
        _feature_hashes=None if matrix is None else feature_hashes(matrix, settings.threads),
        _vote_counts=vote_counts(targets, n_rows),
    )


def _visible_range(evidence: Evidence, noise_rate: float) -> tuple[float, float]:
    """The noise rate's range without checks: from visible errors to all contradicted labels."""
    shown = evidence.visible_errors
    return min(shown, noise_rate), max(shown, evidence.contradicted, noise_rate)
