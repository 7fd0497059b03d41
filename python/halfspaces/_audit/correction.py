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
against a wide one, and then both against t alone.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from scipy.special import softmax

from halfspaces._audit.directions import Directions, dense
from halfspaces._audit.evidence import Evidence, standardise
from halfspaces._audit.identifiable import belief_in_matrix
from halfspaces._audit.verified import Verified
from halfspaces._fit import tuning
from halfspaces._typing import Array

# The loss's curvature lies in [0, 1/2], so steps that assume half of that cannot diverge.
_CURVATURE = 0.25


@dataclass(frozen=True)
class _Solution:
    scalars: Array  # a, b, g, f
    dual: Array  # (m, K)
    left_out: Array  # (m, K): each row's logits, had it not been verified.


def true_classes(
    evidence: Evidence, directions: Directions | None, verified: Verified, rng: np.random.Generator
) -> Array:
    """(n, K) probabilities. Those of a verified row are what the other rows say about it."""
    chosen = rng.permutation(len(verified.rows))[: tuning.MOST_VERIFIED_ROWS]
    rows, truth = verified.rows[chosen], verified.codes[chosen]
    trusting = evidence.posterior(tuning.LEAST_HIDDEN_NOISE)
    learnt = softmax(_logits(evidence, directions, trusting, rows, truth), axis=1)
    share = _model_weights([learnt[rows], trusting[rows]], truth, (0, tuning.TRUST_NATS))[0]
    # A handful of checked labels, of which one may itself be wrong, should not overturn the rest.
    share *= -np.expm1(-len(rows) / tuning.FEW_VERIFIED_ROWS)
    mixed: Array = trusting + share * (learnt - trusting)
    return mixed


def _logits(
    evidence: Evidence, directions: Directions | None, trusting: Array, rows: Array, truth: Array
) -> Array:
    z, n_classes = evidence.standardised, len(evidence.noise)
    e = (evidence.codes[:, None] == np.arange(n_classes)).astype(np.float64)
    s = np.zeros_like(z) if directions is None else _likeness(directions, e, evidence.weights)
    u = np.zeros((len(rows), 0)) if directions is None else directions.take(rows)
    offsets = tuning.CLASS_SHARE_SLOPE * np.log(
        evidence.shares + (1 + np.bincount(truth, minlength=n_classes)) / (len(z) + n_classes)
    )
    t = np.log(trusting + tuning.LEAST_CHANCE)
    t -= t.mean(axis=1, keepdims=True)
    belief = belief_in_matrix(evidence, trusting)
    offsets *= 1 - belief
    scalar_prior = (
        np.r_[np.multiply(tuning.SCALAR_MEANS, 1 - belief), belief],
        np.r_[tuning.SCALAR_VARIANCES, belief * tuning.BELIEVED_VARIANCE + 1e-9],
    )
    terms = np.stack([z[rows], e[rows] - 1 / n_classes, s[rows], t[rows]])
    kernels = np.stack([z[rows] @ z[rows].T / n_classes, e[rows] @ e[rows].T, dense(u @ u.T)])

    priors = np.array(tuning.MATRIX_VARIANCES)
    solutions = [
        _solve(kernel, terms, scalar_prior, offsets, truth)
        for kernel in np.tensordot(priors, kernels, 1) + tuning.OFFSET_VARIANCE
    ]
    share = _model_weights([softmax(one.left_out, axis=1) for one in solutions], truth)
    a, b, g, f = share @ [one.scalars for one in solutions]
    duals = np.stack([one.dual for one in solutions])
    for_z, for_e, for_u = np.tensordot(priors.T * share, duals, 1)

    logits: Array = a * z + b * e + g * s + f * t + offsets
    logits += np.linalg.multi_dot([z, z[rows].T, for_z / n_classes])
    logits += (e[rows].T @ for_e)[evidence.codes]
    logits += tuning.OFFSET_VARIANCE * share @ duals.sum(axis=1)
    if directions is not None:
        logits += directions.times(u.T @ for_u)
    logits[rows] = np.tensordot(share, [one.left_out for one in solutions], 1)
    return logits


def _likeness(directions: Directions, e: Array, weights: Array) -> Array:
    """(n, K): the cosine between each row and the sum of the other rows of each label."""
    members = e * weights[:, None]
    sums = directions.sums(members)
    cosines = (directions.times(sums) - members) / np.sqrt(np.sum(sums**2, axis=0) + 1)
    return standardise(cosines, weights)


def _solve(
    kernel: Array, terms: Array, prior: tuple[Array, Array], offsets: Array, truth: Array
) -> _Solution:
    """The posterior mode, by Newton's method with a fixed curvature h: one inverse serves all.

    Each step is a generalised least squares fit, with covariance kernel + I / h, to the working
    response logits + (y - softmax(logits)) / h. `prior` has the scalars' means and variances.
    """
    m, n_classes = terms.shape[1:]
    factor = lapack.dpotrf(kernel + np.eye(m) / _CURVATURE, lower=True)[0]
    lower = lapack.dpotri(factor, lower=True)[0]
    precision = lower + np.tril(lower, -1).T
    design, whitened = terms.reshape(len(terms), -1), (precision @ terms).reshape(len(terms), -1)
    mean, ridge = prior[0], 1 / prior[1]
    covariance = np.linalg.inv(whitened @ design.T + np.diag(ridge))
    observed = truth[:, None] == np.arange(n_classes)

    logits = (mean @ design).reshape(m, n_classes)
    for _ in range(tuning.CORRECTION_STEPS):
        response = logits + (observed - softmax(logits + offsets, axis=1)) / _CURVATURE
        scalars = covariance @ (whitened @ response.ravel() + ridge * mean)
        dual = precision @ (response - (scalars @ design).reshape(m, n_classes))
        logits = response - dual / _CURVATURE
    left_out = response - dual / np.diag(precision)[:, None] + offsets
    return _Solution(scalars, dual, left_out)


def _model_weights(predictions: list[Array], truth: Array, log_priors: ArrayLike = 0) -> Array:
    """Posterior probabilities of models, from their (m, K) predictions of the verified rows."""
    chances = np.stack(predictions)[:, np.arange(len(truth)), truth]
    likelihoods = np.log(chances + tuning.LEAST_CHANCE).sum(axis=1)
    shares: Array = softmax(likelihoods + np.asarray(log_priors))
    return shares
