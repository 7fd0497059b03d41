"""Learns from the verified rows how the labels go wrong, and so each row's true class.

With z a row's out-of-fold scores, e its label (one-hot), u its features at length 1, s the cosine
between u and the mean u of each class, and r the logarithm of how common each label but its own
is, the true class follows

    softmax(a z + b e + g s + h r  +  A z + B e + D u + c).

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
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import PROBABILITY_FLOOR, Evidence, Standardiser
from halfspaces._truth.odds import odds_factor, tilt
from halfspaces._truth.sampling import SAMPLE_ROWS, Sample, stratified_sample
from halfspaces._truth.source import direction_of_pick, without_direction
from halfspaces._truth.tables import Rows, entries_at, likeliest, one_hot, softmax_rows
from halfspaces._typing import Array

# The prior variances of D that are tried. The first keeps the labels' boundary where the checks
# show no better one, and many classes need the last.
FEATURE_VARIANCES = (0.1, 4.0, 32.0)
# B learns errors that depend on the label, and c lets the true classes have other sizes than the
# labels. Their prior variance is that of D, but no more than this.
_MOST_OFFSET_VARIANCE = 0.5
# The priors of a, b, g and h, which make a few checks start from the scores and the label. The
# scores are centred, so without r a rare class would start out as likely as any other.
_SCALAR_MEANS = (1.0, 2.0, 0.0, 1.0)
_SCALAR_VARIANCES = (0.3, 1.0, 1.0, 0.3)
_FOLDS = 3
# With this many rows of a class for each column, its mean direction is as good as exact.
_ROWS_PER_COLUMN = 100


def learnt_classes(
    evidence: Evidence,
    directions: Directions | None,
    rows: Array,
    truth: Array,
    rng: np.random.Generator,
) -> tuple[Array, Callable[[Array], Array]]:
    """(n, K) chances of the true classes, given that the checked `rows` have the classes `truth`.

    Each checked row is predicted from the checks of the other folds. The function predicts any
    rows by those same models, so that others can be compared with the checked ones.
    """
    n_classes = len(evidence.noise)
    folds = np.zeros(len(rows), np.int32)
    folds[np.lexsort([rng.random(len(rows)), truth])] = np.arange(len(rows)) % _FOLDS
    n_columns = 0 if directions is None else directions.X.shape[1]
    size = max(SAMPLE_ROWS, _ROWS_PER_COLUMN * n_columns * n_classes)
    strata = [evidence.codes, likeliest(evidence.logs)]
    is_checked = np.zeros(len(evidence.codes), bool)
    is_checked[rows] = True
    sample = stratified_sample(evidence.weights, strata, size, least_chances=is_checked)
    del strata
    model = _Model(evidence, directions, sample, evidence.codes[sample.rows], rows)

    held_out = []
    fits = []
    for variance in FEATURE_VARIANCES:
        weights = _fitted(model.design, truth, folds, n_classes, variance, [*range(_FOLDS), -1])
        logits = np.zeros((len(rows), weights.shape[2]))
        for fold in range(_FOLDS):
            logits[folds == fold] = model.design[np.flatnonzero(folds == fold)] @ weights[:, fold]
        held_out.append(logits)
        fits.append(weights)
    chances = [_chances(logits)[np.arange(len(rows)), truth] for logits in held_out]
    shares = model_weights(np.array(chances))
    averaged = np.tensordot(shares, fits, 1)
    final = averaged[:, -1]
    if directions is None:
        table = evidence.for_all(lambda part: model.chances(final, part))
    else:
        # The last fit measures likeness to the predicted classes. Those depend on every check, so
        # it cannot be cross-validated, and is scaled to as many errors as the first fit found.
        labels = evidence.codes[sample.rows]
        table = evidence.for_rows(lambda part: model.chances(final, part), sample.rows)
        first_wrong = 1 - entries_at(table, labels)
        last = _Model(evidence, directions, sample, likeliest(table), rows)
        del table
        variance = float(np.exp(shares @ np.log(FEATURE_VARIANCES)))
        weights = _fitted(last.design, truth, folds, n_classes, variance, [-1])[:, 0]
        table = evidence.for_all(lambda part: last.chances(weights, part))
        factor = odds_factor(1 - table[sample.rows, labels], sample.weights, first_wrong)
        evidence.for_each_block(lambda part: tilt(table[part], evidence.codes[part], factor))
    of_checked = _chances(np.tensordot(shares, held_out, 1)).astype(table.dtype)
    table[rows] = of_checked
    order = np.argsort(rows)

    def as_if_held_out(part: Array) -> Array:
        found = np.empty((len(part), n_classes), table.dtype)
        for fold in range(min(_FOLDS, len(part))):
            found[fold::_FOLDS] = model.chances(averaged[:, fold], part[fold::_FOLDS])
        known = is_checked[part]
        found[known] = of_checked[order[np.searchsorted(rows, part[known], sorter=order)]]
        return found

    return table, as_if_held_out


class _Model:
    """The regression's design matrix for the checked `rows`, and its predictions for any rows.

    s measures likeness to `classes`, which has a class for each row of the sample. D ignores the
    direction in which the checked rows stand apart, such as the id of the first rows, and s ignores
    its columns. Among the checks it would serve as an offset, and change its sign in other rows.
    """

    def __init__(
        self,
        evidence: Evidence,
        directions: Directions | None,
        sample: Sample,
        classes: Array,
        rows: Array,
    ) -> None:
        self._evidence = evidence
        self._likeness = None
        features: Any = np.zeros((len(rows), 0))
        likeness = np.zeros((len(rows), len(evidence.noise)), np.float32)
        if directions is not None:
            features = directions.take(rows)
            sums = directions.sums(sample, classes, len(evidence.noise))
            self._ignored = direction_of_pick(features, sums.sum(axis=1) / sample.weights.sum())
            sums[self._ignored != 0] *= 1 - self._ignored @ self._ignored
            self._likeness = _Likeness(directions, sample, classes, sums)
            likeness = self._likeness.of(rows, features @ sums)
            features = without_direction(features, self._ignored)
        self.design, self._columns = _design(_terms(evidence, likeness, rows), features)

    def chances(self, weights: Array, rows: Rows) -> Array:
        """(rows, K) chances of the true classes, under weights for the columns of `design`."""
        n_classes = len(self._evidence.noise)
        n_terms = len(weights) - len(self._columns)
        if self._likeness is None:
            likeness = np.zeros_like(self._evidence.logs[rows])
            from_features: Array | float = 0.0
        else:
            sums = self._likeness.sums
            of_features = np.zeros((len(sums), weights.shape[1]), np.float32)
            of_features[self._columns] = weights[n_terms:]
            of_features = without_direction(of_features.T, self._ignored).T
            # One pass over X serves both s and D u.
            products = self._likeness.directions.times(np.hstack([sums, of_features]), rows)
            likeness = self._likeness.of(rows, products[:, :n_classes])
            from_features = products[:, n_classes:]
        terms = _terms(self._evidence, likeness, rows)
        return _chances((weights[:n_terms].T.astype(np.float32) @ terms.T).T + from_features)


class _Likeness:
    """s: the cosine between a row and the sum of the sample's other rows of each class."""

    def __init__(self, directions: Directions, sample: Sample, classes: Array, sums: Array) -> None:
        n_classes = sums.shape[1]
        self.directions = directions
        self.sums = sums
        self._lengths = np.sqrt(np.sum(self.sums**2, axis=0) + 1)
        # What each row of X adds to the sums, and to which of them.
        self._weights = np.zeros(directions.X.shape[0], np.float32)
        self._weights[sample.rows] = sample.weights
        self._classes = np.zeros(directions.X.shape[0], np.min_scalar_type(n_classes))
        self._classes[sample.rows] = classes
        self._standardise = Standardiser.of(
            lambda rows: self._cosines(rows, directions.times(self.sums, rows)), sample, n_classes
        )

    def of(self, rows: Rows, products: Array) -> Array:
        """`products` are those of the unit rows with `sums`."""
        return self._standardise(self._cosines(rows, products))

    def _cosines(self, rows: Rows, products: Array) -> Array:
        own = one_hot(self._classes[rows], len(self._lengths)) * self._weights[rows, None]
        return np.asarray((products - own) / self._lengths)


def log_likelihood(chances: Array) -> Array:
    """For each model, from the chances that it gave to the checks, along the last axis."""
    return np.asarray(np.log(chances + PROBABILITY_FLOOR).sum(axis=-1))


def model_weights(chances: Array, log_priors: Array | float = 0) -> Array:
    """Each model's weight in an average. Held-out likelihoods are noisy, so they count half."""
    return np.asarray(softmax((log_likelihood(chances) + log_priors) / 2))


def prior_variances(of_features: float, n_classes: int) -> tuple[float, float]:
    """The prior variance of A, and that of B and c, given that of D."""
    of_offsets = min(of_features, _MOST_OFFSET_VARIANCE)
    return of_offsets / n_classes, of_offsets


def _terms(evidence: Evidence, likeness: Array, rows: Rows) -> Array:
    """Side by side: z, e, s and r for their scalars, z and e for their matrices, and 1 for c."""
    n_classes = len(evidence.noise)
    z = evidence.standardised(rows)
    e = one_hot(evidence.codes[rows], n_classes).astype(np.float32)
    r = (1 - e) * np.log((n_classes * evidence.shares).clip(PROBABILITY_FLOOR, 1), dtype=np.float32)
    # Two classes share one score, which is the difference of theirs.
    scaled = [
        np.diff(x) if n_classes == 2 else x - x.mean(axis=1, keepdims=True)
        for x in (z, e, evidence.strength * likeness, r)
    ]
    columns = [*scaled, z, e, np.ones((len(z), 1), np.float32)]
    return np.vstack([x.T for x in columns]).T


def _design(terms: Array, features: Any) -> tuple[Any, Array]:
    """The rows as the core takes them, and which columns of `features` they hold."""
    if isinstance(features, np.ndarray):
        rows = np.ascontiguousarray(np.hstack([terms, features]), np.float32)
        return rows, np.arange(features.shape[1])
    columns = np.unique(features.indices)
    design: Any = sp.hstack([sp.csr_array(terms), features[:, columns]], "csr").astype(np.float32)
    design.sort_indices()
    design.indices = design.indices.astype(np.int32)
    design.indptr = design.indptr.astype(np.int32)
    return design, columns


def _fitted(
    design: Any,
    truth: Array,
    folds: Array,
    n_classes: int,
    variance: float,
    held_out_folds: list[int],
) -> Array:
    """(columns, models, scores): a model for each fold that is left out; -1 leaves out none."""
    n_scores = 1 if n_classes == 2 else n_classes
    of_terms = np.repeat(prior_variances(variance, n_classes), [n_classes, n_classes + 1])
    n_features = design.shape[1] - len(_SCALAR_MEANS) * n_scores - len(of_terms)
    # A difference of two classes' weights has twice their variance.
    variances = np.r_[of_terms, np.full(n_features, variance)] * (2 if n_classes == 2 else 1)
    prior = _SCALAR_MEANS, _SCALAR_VARIANCES, variances
    weights = _core.tied_ridge(design, truth, n_classes, folds, held_out_folds, *prior)
    return weights.reshape(-1, len(held_out_folds), n_scores)[:-1]


def _chances(logits: Array) -> Array:
    if logits.shape[1] == 1:
        logits = np.vstack([np.zeros_like(logits.T), logits.T]).T
    return softmax_rows(logits)
