"""Learns from the verified rows how the labels go wrong, and so each row's true class.

With z a row's out-of-fold scores, e its label (one-hot), t its log-odds under the noise matrix that
the labels alone gave, u its features at length 1, and s the cosine between u and the mean u of each
class, the true class follows

    softmax(a z + b e + f t + g s  +  A z + B e + D u + c).

The scalars, the matrices A, B and D and the offsets c have normal priors, so this is a ridge
logistic regression, which the core fits to the verified rows. It conditions on the row and its
label, so it stays valid however those were used to pick the rows. It is fitted under several prior
variances of D, which are weighed by how well they predict held-out checks. The classes of s
are at first the labels, and in a last fit those that the model has found.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from halfspaces import _core
from halfspaces._truth import tuning
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import Evidence, Rows, blocks, standardiser
from halfspaces._truth.odds import odds_factor, tilted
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
    model = _Model(evidence, directions, evidence.codes, rows)

    held_out = []
    finals = []
    for variance in tuning.FEATURE_VARIANCES:
        weights = _fitted(model.design, truth, folds, n_classes, variance, [*range(_FOLDS), -1])
        logits = np.zeros((len(rows), weights.shape[2]))
        for fold in range(_FOLDS):
            logits[folds == fold] = model.design[np.flatnonzero(folds == fold)] @ weights[:, fold]
        held_out.append(logits)
        finals.append(weights[:, -1])
    chances = [_chances(logits)[np.arange(len(rows)), truth] for logits in held_out]
    shares = shares_by_likelihood(np.array(chances))
    final = np.tensordot(shares, finals, 1)
    table = evidence.for_all(lambda part: model.chances(final, part))
    if directions is not None:
        # These classes have seen every check, so no fold can judge the last fit. It only moves
        # errors between rows, and their number stays that of the first.
        first = 1 - evidence.own(table)
        last = _Model(evidence, directions, table.argmax(axis=1), rows)
        variance = float(np.exp(shares @ np.log(tuning.FEATURE_VARIANCES)))
        weights = _fitted(last.design, truth, folds, n_classes, variance, [-1])[:, 0]
        parts = blocks(*table.shape)
        for part in parts:
            table[part] = last.chances(weights, part)
        factor = odds_factor(1 - evidence.own(table), evidence.weights, first)
        for part in parts:
            table[part] = tilted(table[part], evidence.codes[part], factor)
    table[rows] = _chances(np.tensordot(shares, held_out, 1))
    return table


class _Model:
    """The regression's columns. `classes` are those of s, and `design` has the checked rows."""

    def __init__(
        self, evidence: Evidence, directions: Directions | None, classes: Array, rows: Array
    ) -> None:
        self._evidence = evidence
        self._directions = directions
        self._likeness = _likeness(evidence, directions, classes)
        features = np.zeros((len(rows), 0)) if directions is None else directions.take(rows)
        self.design, self._columns = _design(_terms(evidence, self._likeness, rows), features)

    def chances(self, weights: Array, rows: Rows) -> Array:
        """Of any rows' classes, under weights for the columns of `design`."""
        terms = _terms(self._evidence, self._likeness, rows)
        logits = terms @ weights[: terms.shape[1]]
        if self._directions is not None:
            of_features = np.zeros((self._directions.X.shape[1], weights.shape[1]), np.float32)
            of_features[self._columns] = weights[terms.shape[1] :]
            logits += self._directions.times(of_features, rows)
        return _chances(logits)


def log_likelihood(chances: Array) -> Array:
    """Of models that gave the checks these chances, which lie along the last axis."""
    return np.asarray(np.log(chances + tuning.LEAST_CHANCE).sum(axis=-1))


def shares_by_likelihood(chances: Array, head_starts: Array | float = 0) -> Array:
    """Of those models in a mean. Held-out likelihoods are noisy, so they count half."""
    return np.asarray(softmax((log_likelihood(chances) + head_starts) / 2))


def prior_variances(of_features: float, n_classes: int) -> tuple[float, float]:
    """Those of A and B that go with this one of D."""
    of_label = min(of_features / 10, tuning.OFFSET_VARIANCE)
    return of_label / n_classes, of_label


def _likeness(
    evidence: Evidence, directions: Directions | None, codes: Array
) -> Callable[[Rows], Array]:
    """From rows to s: the cosine between each and the sum of the other rows of each class."""
    weights = evidence.weights
    n_classes = len(evidence.noise)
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


def _fitted(
    design: Any, truth: Array, folds: Array, n_classes: int, variance: float, ignored: list[int]
) -> Array:
    """(columns, models, scores): a model without each of the `ignored` folds; -1 is none."""
    n_scores = 1 if n_classes == 2 else n_classes
    of_terms = np.r_[
        np.repeat(prior_variances(variance, n_classes), n_classes), tuning.OFFSET_VARIANCE
    ]
    means = [*tuning.SCALAR_MEANS, 0, 0]
    n_features = design.shape[1] - len(means) * n_scores - len(of_terms)
    # A difference of two classes' weights has twice their variance.
    variances = np.r_[of_terms, np.full(n_features, variance)] * (2 if n_classes == 2 else 1)
    prior = means, np.ones(len(means)), variances
    weights = _core.tied_ridge(design, truth, n_classes, folds, ignored, *prior)
    return weights.reshape(-1, len(ignored), n_scores)[:-1]


def _chances(logits: Array) -> Array:
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    return np.asarray(softmax(logits, axis=1))
