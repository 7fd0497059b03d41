"""The classifier's descent against plain NumPy in float64. tests/native checks its other passes."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from halfspaces import _core

NOISE = np.resize([0, 0.25, 1], 9)
forms = pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw(rng, n, d, k, step=0.01):
    """Rows, their classes, nine models of norm 1, and each model's width and step."""
    X = (rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.6)).astype(np.float32)
    start = rng.normal(size=(d, 9, 1 if k == 2 else k))
    start /= np.linalg.norm(start, axis=(0, 2), keepdims=True)
    sigma, steps = rng.uniform([[0.4], [step / 2]], [[1], [step]], (2, 9))
    return X, rng.integers(k, size=n), start, {"sigma": sigma, "step": steps, "free_bias": d != 5}


def slopes(scores, classes, noise):
    """The derivative of each row's loss in each of its scores, by the complex step."""

    def losses(scores):
        odds = np.exp(np.c_[0 * scores, scores] if scores.shape[1] == 1 else scores)
        right = odds[np.arange(len(odds)), classes] / odds.sum(axis=1)
        return 1 - right if noise == 1 else -np.log((1 - noise) * right + noise / odds.shape[1])

    return np.array([losses(scores + e).imag * 1e20 for e in 1e-20j * np.eye(scores.shape[1])]).T


def plain_descent(X, classes, order, start, sigma, step, free_bias):
    """Algorithm 1 in batches of 16, with a step that falls to 0."""
    weights, bias = start.copy(), np.zeros(start.shape[1:])
    for first in range(0, len(order), 16):
        rows = order[first : first + 16]
        pace = 1 - (first + len(rows) / 2) / len(order)
        for m, w in enumerate(weights.swapaxes(0, 1)):
            pulls = -slopes((X[rows] @ w + bias[m]) / sigma[m], classes[rows], NOISE[m])
            radial = np.vdot(w, X[rows].T @ pulls)
            c = min(pace * step[m] / sigma[m], 0.5 / max(abs(radial), 1e-300))
            w += c * (X[rows].T @ pulls - radial * w)
            w /= np.linalg.norm(w)
            bias[m] += c * pulls.sum(axis=0) * free_bias
    return weights, bias


def descend(X, classes, order, start, **options):
    options |= {"noise": NOISE, "batch": 16, "last_pace": 0}
    weights, bias = _core.descend(X, classes, order, start, **options)
    return weights.reshape(start.shape), bias.reshape(start.shape[1:])


# Rows of 197 and 203 columns are long enough for panels that are stored by column.
@forms
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1, 1, 2), (67, 5, 2), (301, 197, 2), (130, 17, 3), (65, 33, 7), (99, 9, 40), (70, 203, 3)],
)
def test_the_ladder_takes_the_steps_of_algorithm_1(n, d, k, form, rng):
    X, classes, start, stage = draw(rng, n, d, k)
    order = rng.integers(n, size=55)
    found = descend(form(X), classes, order, start, **stage)
    for ours, theirs in zip(found, plain_descent(X, classes, order, start, **stage), strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


@forms
def test_a_step_that_would_cancel_the_weights_is_shortened(form, rng):
    X, classes, start, stage = draw(rng, 16, 5, 3, step=100)
    order, stage["free_bias"] = np.arange(16), True
    found = descend(form(X), classes, order, start, **stage)
    for ours, theirs in zip(found, plain_descent(X, classes, order, start, **stage), strict=True):
        assert_allclose(ours, theirs, 1e-3, 1e-4)


def preconditioner(rng, d, rank):
    """A symmetric whitening matrix, and its directions and scales, which the ladder takes."""
    basis, scales = np.linalg.qr(rng.normal(size=(d, rank)))[0], rng.uniform(0.3, 2, rank)
    root = np.eye(d) + basis * (scales - 1) @ basis.T
    return root, {"basis": basis.T, "scales": scales}


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize(("d", "rank"), [(13, 13), (13, 3), (200, 200), (200, 1)])
def test_a_preconditioned_ladder_descends_as_on_whitened_rows(d, rank, k, rng):
    X, classes, start, stage = draw(rng, 100, d, k)
    order, (root, factors) = rng.integers(100, size=87), preconditioner(rng, d, rank)
    weights, bias = descend(X, classes, order, np.tensordot(root, start, 1), **stage, **factors)
    expected = plain_descent(X @ root, classes, order, start, **stage)
    assert_allclose(weights, np.tensordot(root, expected[0], 1), atol=1e-5)
    assert_allclose(bias, expected[1], atol=1e-5)


@pytest.mark.parametrize("form", ["dense", "sparse", "preconditioned"])
@pytest.mark.parametrize("step", [1e-4, 0.05, 10])
def test_a_long_descent_stays_on_the_sphere(form, step, rng):
    """The labels are random, so the logistic loss keeps pulling the weights towards 0."""
    X, classes, start, stage = draw(rng, 500, 13, 2, step)
    order, rows = rng.integers(500, size=300_000), sp.csr_array(X) if form == "sparse" else X
    root, factors = preconditioner(rng, 13, 13) if form == "preconditioned" else (np.eye(13), {})
    weights, _ = descend(rows, classes, order, np.tensordot(root, start, 1), **stage, **factors)
    assert_allclose(np.linalg.norm(np.linalg.solve(root, weights[..., 0]), axis=0), 1, 1e-3)
