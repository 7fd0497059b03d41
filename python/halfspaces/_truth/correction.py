"""Learns from the verified rows how the labels go wrong, and so each row's true class.

With z a row's out-of-fold scores, e its label (one-hot), t its log-odds under the noise matrix that
the labels alone gave, u its features at length 1, and s the cosine between u and the mean u of each
label, the true class follows

    softmax(a z + b e + f t + g s  +  A z + B e + D u + c).

The scalars, the matrices A, B and D and the offsets c have normal priors, so this is a ridge
logistic regression, which the core fits to the verified rows. It conditions on the row and its
label, so it stays valid however those were used to pick the rows. It is fitted under several prior
variances of D, which are weighed by how well they predict held-out checks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from halfspaces import _core
from halfspaces._truth import tuning
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import Evidence, Rows, standardiser
from halfspaces._typing import Array

_FOLDS = 3


def learnt_classes(
    evidence: Evidence,
    directions: Directions | None,
    rows: Array,
    truth: Array,
    rng: np.random.Generator,
) -> Array:
    """(n, K): what a check would say. For one of `rows`, what the other folds' checks say."""
    n_classes = len(evidence.noise)
    folds = np.zeros(len(rows), np.int32)
    folds[np.lexsort([rng.random(len(rows)), truth])] = np.arange(len(rows)) % _FOLDS
    likeness = _likeness(evidence, directions)
    terms = _terms(evidence, likeness, rows)
    features = np.zeros((len(rows), 0)) if directions is None else directions.take(rows)
    design, columns = _design(terms, features)

    held_out = []
    finals = []
    for variance in tuning.FEATURE_VARIANCES:
        weights = _fitted(design, truth, folds, n_classes, variance)
        logits = np.zeros((len(rows), weights.shape[2]))
        for fold in range(_FOLDS):
            logits[folds == fold] = design[np.flatnonzero(folds == fold)] @ weights[:, fold]
        held_out.append(logits)
        finals.append(weights[:, -1])
    chances = [_chances(logits)[np.arange(len(rows)), truth] for logits in held_out]
    shares = shares_by_likelihood(np.array(chances))
    of_terms, used = np.split(np.tensordot(shares, finals, 1), [terms.shape[1]])
    of_features = np.zeros((features.shape[1], used.shape[1]), np.float32)
    of_features[columns] = used

    def chances_of(part: Rows) -> Array:
        logits = _terms(evidence, likeness, part) @ of_terms
        if directions is not None:
            logits += directions.times(of_features, part)
        return _chances(logits)

    table = evidence.for_all(chances_of)
    table[rows] = _chances(np.tensordot(shares, held_out, 1))
    return table


def log_likelihood(chances: Array) -> Array:
    """Of models that gave the checks these chances, which lie along the last axis."""
    return np.asarray(np.log(chances + tuning.LEAST_CHANCE).sum(axis=-1))


def shares_by_likelihood(chances: Array, head_starts: Array | float = 0) -> Array:
    """Of those models in a mean. Held-out likelihoods are noisy, so they count half."""
    return np.asarray(softmax((log_likelihood(chances) + head_starts) / 2))


def prior_variances(of_features: float, n_classes: int) -> tuple[float, float]:
    """Those of A and B that go with this one of D."""
    of_label = min(of_features / 10, tuning.MOST_LABEL_VARIANCE)
    return of_label / n_classes, of_label


def _likeness(evidence: Evidence, directions: Directions | None) -> Callable[[Rows], Array]:
    """From rows to s: the cosine between each and the sum of the other rows of each label."""
    codes, weights, n_classes = evidence.codes, evidence.weights, len(evidence.noise)
    if directions is None:
        return lambda rows: np.zeros_like(evidence.logs[rows])
    sums = directions.sums(codes, weights, n_classes)
    lengths = np.sqrt(np.sum(sums**2, axis=0) + 1)

    def cosines(rows: Rows) -> Array:
        own = (codes[rows, None] == np.arange(n_classes)) * weights[rows, None]
        return np.asarray((directions.times(sums, rows) - own) / lengths)

    standardise = standardiser(cosines, weights, n_classes)
    return lambda rows: standardise(cosines(rows))


def _terms(evidence: Evidence, likeness: Callable[[Rows], Array], rows: Rows) -> Array:
    """Side by side: z, e, t and s for their scalars, z and e for their matrices, and 1 for c."""
    n_classes = len(evidence.noise)
    z = evidence.standardised(rows)
    e = (evidence.codes[rows, None] == np.arange(n_classes)).astype(float)
    t = np.log(evidence.posterior(rows) + tuning.LEAST_CHANCE)
    # Two classes share one score, which is the difference of theirs.
    scaled = [
        np.diff(x) if n_classes == 2 else x - x.mean(axis=1, keepdims=True)
        for x in (z, e, t, likeness(rows))
    ]
    return np.hstack([*scaled, z, e, np.ones((len(z), 1))])


def _design(terms: Array, features: Any) -> tuple[Any, Array]:
    """The rows as the core takes them, and which columns of `features` they hold."""
    if isinstance(features, np.ndarray):
        return np.hstack([terms, features], dtype=np.float32), np.arange(features.shape[1])
    columns = np.unique(features.indices)
    design: Any = sp.hstack([sp.csr_array(terms), features[:, columns]], "csr").astype(np.float32)
    design.indices = design.indices.astype(np.int32)
    design.indptr = design.indptr.astype(np.int32)
    return design, columns


def _fitted(design: Any, truth: Array, folds: Array, n_classes: int, variance: float) -> Array:
    """(columns, models, scores): a model without each fold, and then one of all rows."""
    n_scores = 1 if n_classes == 2 else n_classes
    of_terms = np.r_[
        np.repeat(prior_variances(variance, n_classes), n_classes), tuning.OFFSET_VARIANCE
    ]
    n_features = design.shape[1] - len(tuning.SCALAR_MEANS) * n_scores - len(of_terms)
    # A difference of two classes' weights has twice their variance.
    variances = np.r_[of_terms, np.full(n_features, variance)] * (2 if n_classes == 2 else 1)
    prior = tuning.SCALAR_MEANS, tuning.SCALAR_VARIANCES, variances
    weights = _core.tied_ridge(design, truth, n_classes, folds, [*range(_FOLDS), -1], *prior)
    return weights.reshape(-1, _FOLDS + 1, n_scores)[:-1]


def _chances(logits: Array) -> Array:
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    return np.asarray(softmax(logits, axis=1))
