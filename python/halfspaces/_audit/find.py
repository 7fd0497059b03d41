"""The audit: score every row out of fold, weigh its label, and report."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._audit.batch import Shortlist
from halfspaces._audit.checks import weigh_checks
from halfspaces._audit.directions import Directions
from halfspaces._audit.identifiable import from_labels_alone, predicts_labels
from halfspaces._audit.pred_probs import read_probabilities
from halfspaces._audit.report import LabelReport
from halfspaces._audit.scores import check_memory, evidence_of_fit, evidence_of_probabilities
from halfspaces._audit.verified import VerifiedLike, index_of, read_verified
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.settings import Settings
from halfspaces._input.checks import as_generator, thread_count
from halfspaces._input.features import as_matrix
from halfspaces._input.groups import as_groups
from halfspaces._input.targets import as_labels, as_weights, check_two_or_more, encode, find_classes
from halfspaces._typing import MatrixLike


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
    """
    settings = Settings(threads=thread_count(n_jobs), verbose=bool(verbose))
    rng, index = as_generator(random_state), index_of(X, y)
    matrix = None if X is None else as_matrix(X, threads=settings.threads)
    labels = as_labels(y, None if matrix is None else matrix.shape[0])
    classes, n_rows = find_classes(labels), len(labels)
    check_two_or_more(classes)
    check_memory(n_rows, len(classes))
    codes, checked = encode(labels, classes), read_verified(verified, index, n_rows, classes)
    weights, hashes = as_weights(sample_weight, n_rows), as_groups(groups, n_rows)

    if pred_probs is not None:
        evidence = evidence_of_probabilities(
            read_probabilities(pred_probs, n_rows, classes, "pred_probs", index), codes, weights
        )
    elif matrix is not None:
        data = Labelled(matrix, codes, len(classes), weights, hashes)
        evidence = evidence_of_fit(data, settings, rng)
    else:
        raise ValueError("find_label_errors needs X or pred_probs; got neither")
    directions = None if matrix is None else Directions(matrix, evidence.weights, rng)
    can_tell, counted = predicts_labels(evidence), checked.among(evidence.weights > 0)

    interval = None
    if len(counted.rows):
        weighed = weigh_checks(evidence, directions, counted, rng)
        probabilities, interval = weighed.probabilities, weighed.interval()
    else:
        probabilities = evidence.for_all(from_labels_alone(evidence, directions, rng))
    probabilities[checked.rows] = checked.codes[:, None] == np.arange(len(classes))
    if interval is None and not can_tell:
        warnings.warn(
            "The features do not predict the labels, so the audit cannot tell which labels are "
            "wrong. Pass pred_probs from a stronger model, or check some rows and pass them as "
            "verified.",
            UserWarning,
            stacklevel=2,
        )

    quality, suggested = evidence.own(probabilities), probabilities.argmax(axis=1)
    is_verified = np.isin(np.arange(n_rows), checked.rows)
    suspects = np.flatnonzero((suggested != codes) & ~is_verified)
    noise_rate = float(np.average(1 - quality, weights=evidence.weights))
    if interval is not None:
        interval = min(interval[0], noise_rate), max(interval[1], noise_rate)
    # A new seed for each round, or the same rows would be passed over in all of them.
    rng = np.random.default_rng([int(rng.integers(2**62)), len(checked.rows)])
    return LabelReport(
        quality=quality,
        suspects=suspects[np.argsort(quality[suspects], kind="stable")],
        labels=classes[codes],
        suggested_labels=classes[suggested],
        noise_rate=noise_rate,
        index=np.arange(n_rows) if index is None else index,
        noise_rate_interval=interval,
        probabilities=probabilities,
        classes=classes,
        _verified=is_verified,
        _weights=None if weights is None else evidence.weights,
        _shortlist=Shortlist.draw(evidence, directions, probabilities, ~is_verified, rng),
        _can_tell=can_tell,
    )
