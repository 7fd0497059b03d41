"""Learns from the verified rows how the labels go wrong, and so each row's true class.

With z a row's out-of-fold scores, e its label (one-hot), u its features at length 1, s the cosine
between u and the mean u of each label, and t its log-odds under the noise matrix that the labels
alone gave, the true class follows

    softmax(a z + b e + g s + f t  +  A z + B e + D u + c).

The scalars, the matrices A, B and D and the offsets c have Gaussian priors, and are fitted to the
verified rows alone. Where the noise matrix explains the labels, the prior is centred on t, and
otherwise on z, e and s. The model conditions on the row and its label, so it stays valid however
those were used to pick the rows. It is solved in its dual form, as a Gaussian process, at a cost
that does not depend on the number of columns. Leave-one-out likelihoods weigh a narrow prior
against a wide one.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from halfspaces._truth import tuning
from halfspaces._truth.directions import Directions, dense
from halfspaces._truth.evidence import Evidence, Rows, standardiser
from halfspaces._truth.identifiable import belief_in_matrix
from halfspaces._typing import Array

# The loss's curvature lies in [0, 1/2], so steps that assume half of that cannot diverge.
_CURVATURE = 0.25
_STEPS = 12  # Enough to converge.


def learnt_classes(
    evidence: Evidence, directions: Directions | None, rows: Array, truth: Array
) -> Array:
    """(n, K): what a check would say. For one of `rows`, what the others say about it."""
    n_classes = len(evidence.noise)
    likeness = _likeness(evidence, directions)

    def terms_of(part: Rows) -> Array:
        e = (evidence.codes[part, None] == np.arange(n_classes)) - 1 / n_classes
        t = np.log(evidence.posterior(part) + tuning.LEAST_CHANCE)
        t -= t.mean(axis=1, keepdims=True)
        return np.stack([evidence.standardised(part), e, likeness(part), t])

    belief = belief_in_matrix(evidence)
    means = np.r_[np.multiply(tuning.SCALAR_MEANS, 1 - belief), belief]
    scalar_prior = np.stack([means, np.multiply(tuning.SCALAR_VARIANCES, [1, 1, 1, belief + 1e-9])])
    terms, codes = terms_of(rows), evidence.codes[rows]
    z, u = terms[0], np.zeros((len(rows), 0)) if directions is None else directions.take(rows)
    kernels = np.stack([z @ z.T / n_classes, codes[:, None] == codes, dense(u @ u.T)])

    priors = np.array(tuning.MATRIX_VARIANCES)
    solutions = [
        _solve(kernel, terms, scalar_prior, truth)
        for kernel in np.tensordot(priors, kernels, 1) + tuning.OFFSET_VARIANCE
    ]
    scalars, duals, left_out = map(np.stack, zip(*solutions, strict=True))
    share = softmax(log_likelihood(softmax(left_out, axis=2)[:, np.arange(len(rows)), truth]))
    for_z, for_e, for_u = np.tensordot(priors.T * share, duals, 1)
    A, D = z.T @ for_z / n_classes, u.T @ for_u
    B = (np.arange(n_classes)[:, None] == codes) @ for_e
    B += tuning.OFFSET_VARIANCE * share @ duals.sum(axis=1)

    def chances_of(part: Rows) -> Array:
        terms = terms_of(part)
        logits = np.tensordot(share @ scalars, terms, 1) + terms[0] @ A + B[evidence.codes[part]]
        if directions is not None:
            logits += directions.times(D, part)
        return np.asarray(softmax(logits, axis=1))

    chances = evidence.for_all(chances_of)
    chances[rows] = softmax(np.tensordot(share, left_out, 1), axis=1)
    return chances


def log_likelihood(chances: Array) -> Array:
    """Of models that gave the checks these chances, which lie along the last axis."""
    return np.asarray(np.log(chances + tuning.LEAST_CHANCE).sum(axis=-1))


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


def _solve(kernel: Array, terms: Array, prior: Array, truth: Array) -> tuple[Array, Array, Array]:
    """The scalars and dual coefficients at the posterior mode, and the leave-one-out logits.

    Newton's steps, at a fixed curvature h, are least squares fits with covariance kernel + I / h to
    logits + (y - softmax(logits)) / h. `prior` has the scalars' means and variances.
    """
    m, n_classes = terms.shape[1:]
    lower = _lower_inverse(kernel + np.eye(m) / _CURVATURE)
    precision = lower + np.tril(lower, -1).T
    design, whitened = terms.reshape(len(terms), -1), (precision @ terms).reshape(len(terms), -1)
    mean, ridge = prior[0], 1 / prior[1]
    covariance = np.linalg.inv(whitened @ design.T + np.diag(ridge))
    observed = truth[:, None] == np.arange(n_classes)

    logits = (mean @ design).reshape(m, n_classes)
    for _ in range(_STEPS):
        response = logits + (observed - softmax(logits, axis=1)) / _CURVATURE
        scalars = covariance @ (whitened @ response.ravel() + ridge * mean)
        dual = precision @ (response - (scalars @ design).reshape(m, n_classes))
        logits = response - dual / _CURVATURE
    # Leaving a row out moves its logits by its residual times their variance given the other rows.
    # That variance needs the true curvature: a fixed one would flatter a confident model.
    noise = (n_classes - 1) / (
        1 - np.sum(softmax(logits, axis=1) ** 2, axis=1) + tuning.LEAST_CHANCE
    )
    variance = 1 / np.diag(_lower_inverse(kernel + np.diag(noise))) - noise
    return scalars, dual, logits - dual * variance[:, None]


def _lower_inverse(matrix: Array) -> Array:
    """The lower triangle of a positive definite matrix's inverse."""
    return np.asarray(lapack.dpotri(lapack.dpotrf(matrix, lower=True)[0], lower=True)[0])
