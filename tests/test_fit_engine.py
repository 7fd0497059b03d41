"""The native passes of the classifier's fit, against plain NumPy in float64 and against SciPy."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.special import expit, softmax

from halfspaces import _core
from halfspaces._fit.blocks import Block, Targets
from halfspaces._fit.minimise import Effort, minimise
from halfspaces._fit.models import Losses, Models, Stage, scores_per_model
from halfspaces._fit.noise_model import NoiseModel

SHAPES = [(1, 1, 2), (67, 5, 2), (301, 197, 2), (130, 17, 3), (65, 33, 7), (99, 9, 40)]
SHAPES += [(70, 203, 3)]  # Like 197 columns, long enough for panels that are stored by column.
KINDS = ["plain", "matrix", "soft", "soft and matrix"]
forms = pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def block_of(X, sparse):
    keys = np.zeros(len(X), np.uint64)
    if not sparse:
        return Block(X, None, None, X.shape[1], None, None, keys, None)
    S = sp.csr_array(X)
    arrays = S.data, S.indices.astype(np.int32), S.indptr.astype(np.int64)
    return Block(*arrays, X.shape[1], None, None, keys, None)


def draw(rng, n, d, k, kind="plain", count=9):
    """Rows, targets, models of norm 1, and each pairing of three losses with three folds."""
    X = (rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.6)).astype(np.float32)
    soft = rng.dirichlet(np.ones(k), n).astype(np.float32) if "soft" in kind else None
    matrix = (0.6 * np.eye(k) + 0.4 * rng.dirichlet(np.ones(k), k)).astype(np.float32)
    codes, folds = rng.integers(k, size=n, dtype=np.int32), rng.integers(-1, 2, n, np.int32)
    targets = Targets(codes, k, 2 * rng.random(n, np.float32), soft, folds)
    heads = scores_per_model(k)
    models = Models(rng.normal(size=(d, count, heads)), rng.normal(size=(count, heads)) / 9)
    noise = np.resize(np.float32([0, 0.25, 1]), count)
    held_out = np.resize(np.repeat(np.int32([-1, 0, 1]), 3), count)
    losses = Losses(noise, held_out, matrix if "matrix" in kind else None)
    return X, targets, models.normalised(), losses


def row_losses(scores, targets, noise, matrix):
    """From (rows, scores). It takes complex numbers, for derivatives by the complex step."""
    k = targets.n_classes
    odds = np.exp(np.c_[0 * scores, scores] if k == 2 else scores)
    labelled = odds / odds.sum(axis=1, keepdims=True) @ (np.eye(k) if matrix is None else matrix)
    each = 1 - labelled if noise == 1 else -np.log((1 - noise) * labelled + noise / k)
    return (each * (np.eye(k)[targets.codes] if targets.soft is None else targets.soft)).sum(axis=1)


def loss_and_slopes(scores, targets, losses, m):
    """Model m's summed loss, and its derivative in each score."""
    fold, rest = losses.held_out[m], (targets, float(losses.noise[m]), losses.noise_matrix)
    weights = targets.weights * ((targets.folds != fold) | (fold < 0))
    nudges = 1e-20j * np.eye(scores.shape[1])
    slopes = np.array([row_losses(scores + nudge, *rest).imag * 1e20 for nudge in nudges]).T
    return weights @ row_losses(scores, *rest), weights[:, None] * slopes


def column_map(rng, d):
    return np.array([rng.normal(size=d), rng.uniform(0.1, 2, d), rng.uniform(1, 9, d)])


def assert_summaries(Z, longest, weights, keys):
    assert_allclose(weights, longest / np.maximum(np.linalg.norm(Z, axis=1), longest), 1e-5)
    assert_array_equal(keys[:, None] == keys, (Z[:, None] == Z).all(axis=2))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint64, bool])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("d", [1, 7, 131])
def test_dense_rows_are_gathered(dtype, order, d, rng):
    X = np.asarray(rng.integers(0, 40, (50, d)) / 4, dtype, order)[::-1]
    rows, (centre, factor, limit) = (
        np.r_[3:30, rng.integers(50, size=20)],
        (by := column_map(rng, d)),
    )
    values, *summaries = _core.gather_dense(X, rows, by, 3 * d**0.5, 1)
    expected = np.clip((X[rows] - centre) * factor, -limit, limit)
    assert_allclose(values, expected, atol=1e-5)
    assert_summaries(expected, 3 * d**0.5, *summaries)


@pytest.mark.parametrize(("dtype", "centre"), [(np.float64, 1e12), (np.float32, 1e6)])
def test_a_large_offset_costs_no_precision_and_a_huge_value_is_clipped(dtype, centre):
    X = np.array([[centre + 1], [centre - 2], [np.finfo(dtype).max], [np.finfo(dtype).min]], dtype)
    values = _core.gather_dense(X, np.arange(4), np.array([[centre + 0.01], [3], [50]]), 9, 1)[0]
    assert_allclose(values[:, 0], [2.97, -6.03, 50, -50], atol=1e-3)


@pytest.mark.parametrize(("dtype", "index"), [(np.float32, np.int32), (np.float64, np.int64)])
def test_sparse_rows_are_gathered_and_summarised(dtype, index, rng):
    X = (5 * rng.normal(size=(60, 23)) * (rng.random((60, 23)) < 0.1)).astype(dtype)
    S, rows, by = sp.csr_array(X), rng.integers(60, size=80), column_map(rng, 23)
    S.indices, S.indptr = S.indices.astype(index), S.indptr.astype(index)
    filled, head = np.array([4, 20]), rng.integers(2, size=(80, 2)).astype(np.float32)
    by[1, filled] = 0
    values, columns, offsets, *summaries = _core.gather_sparse(S, rows, by, 4, filled, head)
    expected = np.clip(X[rows] * by[1], -by[2], by[2])
    expected[:, filled] = head
    assert offsets[-1] == np.count_nonzero(expected)
    assert_allclose(sp.csr_array((values, columns, offsets), (80, 23)).toarray(), expected, 1e-6)
    assert_summaries(expected, 4, *summaries)

    assert_array_equal(_core.filled_columns(S, rows, filled), X[rows][:, filled])
    counts, logs = _core.column_sizes(S, rows).T
    assert_array_equal(counts, np.count_nonzero(X[rows], axis=0))
    exact = np.log(np.abs(np.where(X[rows] == 0, 1, X[rows]))).sum(axis=0)
    assert (np.abs(logs - exact) <= 0.03 * counts).all()


@pytest.mark.parametrize("n", [1, 2, 63, 64, 65, 511])
@pytest.mark.parametrize("level", [0.5, 0.9, 1.0])
def test_quantiles_of_values_and_of_nonzero_distances(n, level, rng):
    X = np.c_[rng.standard_cauchy((n, 30)), rng.integers(3, size=(n, 6)), np.ones(n)]

    def quantile(values):
        return np.sort(values)[-1 - int((1 - level) * len(values))] if len(values) else 0

    assert_array_equal(_core.column_quantiles(X, level, None), [[*map(quantile, X.T)], [n] * 37])
    distances = [np.abs(column[column != 1] - 1) for column in X.T]
    expected = [[*map(quantile, distances)], [*map(len, distances)]]
    assert_allclose(_core.column_quantiles(X, level, np.ones(37)), expected, 1e-15)


@forms
def test_sums_by_set(sparse, rng):
    X, targets, _, _ = draw(rng, 90, 13, 7)
    sums = _core.sums_by_set(block_of(X, sparse), targets.codes, targets.weights, 7)
    assert_allclose(sums, np.eye(7)[targets.codes].T * targets.weights @ X, atol=1e-5)


@forms
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d", "k"), SHAPES)
def test_losses_and_gradients(n, d, k, kind, sparse, rng):
    X, targets, models, losses = draw(rng, n, d, k, kind)
    models = models.scaled(3)
    found = _core.gradients(block_of(X, sparse), targets, models, losses, 1)
    for m in range(len(models)):
        scores = X.astype(float) @ models.weights[:, m] + models.bias[m]
        loss, slopes = loss_and_slopes(scores, targets, losses, m)
        assert found[0][m] == pytest.approx(loss, rel=1e-5, abs=1e-6)
        assert_allclose(found[1][:, m], X.T @ slopes, atol=1e-4)
        assert_allclose(found[2][m], slopes.sum(axis=0), atol=1e-4)


@pytest.mark.parametrize("k", [2, 3])
def test_a_row_far_on_the_wrong_side_pulls_only_under_the_logistic_loss(k):
    X, heads = np.float32([[1e20]]), scores_per_model(k)
    models = Models(np.tile(np.eye(heads)[-1], (1, 3, 1)), np.zeros((3, heads)))
    losses = Losses(np.float32([0, 0.2, 1]), np.int32([-1] * 3))
    targets = Targets(np.int32([0]), k, np.float32([1]))
    loss, _, bias = _core.gradients(block_of(X, False), targets, models, losses, 1)
    assert_allclose(loss, [40, -np.log(0.2 / k), 1], 1e-5)
    assert_allclose(bias[:, -1], [1, 0, 0], atol=1e-5)


@forms
@pytest.mark.parametrize("size", [0, 1, 150])
@pytest.mark.parametrize(("n", "d", "k"), SHAPES)
def test_evaluation(n, d, k, size, sparse, rng):
    X, targets, models, _ = draw(rng, n, d, k)
    rows = rng.integers(n, size=size)
    found = _core.evaluate(block_of(X, sparse), targets, rows, models, 1)
    scores = (
        np.einsum("ij,jmh->mhi", X[rows].astype(float), models.weights) + models.bias[..., None]
    )
    chosen, weights = Targets(targets.codes[rows], k, None), targets.weights[rows]
    wrong = (scores[:, 0] >= 0 if k == 2 else scores.argmax(axis=1)) != chosen.codes
    loss = np.array([row_losses(own.T, chosen, 0, None) for own in scores])
    expected = scores, *(each @ weights for each in (wrong, loss, scores, scores**2))
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, 1e-5, 5e-5)


def descend(block, targets, models, stage, order, preconditioner=(None, None), threads=1):
    options = {"n_classes": targets.n_classes, "batch": 16, "threads": threads}
    ladder = _core.Ladder(stage, models, *preconditioner, dense=block.columns is None, **options)
    half = len(order) // 32 * 16
    ladder.update(block, targets, order[:half], (1, 1 - half / len(order)), threads > 1)
    ladder.update(block, targets, order[half:], (1 - half / len(order), 0), threads > 1)
    return ladder.read()


def plain_descent(X, targets, models, stage, order):
    """Algorithm 1 in batches of 16, with a step that falls to 0."""
    weights, bias = models.weights.astype(float), models.bias.astype(float)
    for first in range(0, len(order), 16):
        rows = order[first : first + 16]
        soft = None if targets.soft is None else targets.soft[rows]
        own = replace(targets, codes=targets.codes[rows], weights=targets.weights[rows], soft=soft)
        own, pace = (
            replace(own, folds=targets.folds[rows]),
            1 - (first + len(rows) / 2) / len(order),
        )
        for m, (sigma, step) in enumerate(zip(stage.sigma, stage.step, strict=True)):
            w = weights[:, m]
            pulls = -loss_and_slopes((X[rows] @ w + bias[m]) / sigma, own, stage.losses, m)[1]
            radial = np.vdot(w, X[rows].T @ pulls)
            c = min(pace * step / sigma, 0.5 / max(abs(radial), 1e-300))
            w += c * (X[rows].T @ pulls - radial * w)
            w /= np.linalg.norm(w)
            bias[m] += c * pulls.sum(axis=0) * stage.fit_intercept
    return weights, bias


def stage_of(rng, losses, step=0.01, fit_intercept=True):
    sigma, steps = rng.uniform([[0.4], [step / 2]], [[1], [step]], (2, len(losses.noise)))
    return Stage(losses, sigma, steps, 0, None, fit_intercept)


@forms
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d", "k"), SHAPES)
def test_the_ladder_takes_the_steps_of_algorithm_1(n, d, k, kind, sparse, rng):
    X, targets, models, losses = draw(rng, n, d, k, kind)
    stage, order = stage_of(rng, losses, fit_intercept=d != 5), rng.integers(n, size=55)
    found = descend(block_of(X, sparse), targets, models, stage, order)
    for ours, theirs in zip(found, plain_descent(X, targets, models, stage, order), strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


@forms
def test_a_step_that_would_cancel_the_weights_is_shortened(sparse, rng):
    X, targets, models, losses = draw(rng, 16, 5, 3)
    stage, order = stage_of(rng, losses, step=100), np.arange(16)
    found = descend(block_of(X, sparse), targets, models, stage, order)
    for ours, theirs in zip(found, plain_descent(X, targets, models, stage, order), strict=True):
        assert_allclose(ours, theirs, 1e-3, 1e-4)


def preconditioner(rng, d, rank):
    """A symmetric whitening matrix, and its square in the form that the ladder takes."""
    basis, scales = np.linalg.qr(rng.normal(size=(d, rank)))[0], rng.uniform(0.3, 2, rank)
    root = np.eye(d) + basis * (scales - 1) @ basis.T
    factors = (root @ root, None) if rank == d else (basis.T, basis * (scales**2 - 1))
    return root, [f if f is None else np.ascontiguousarray(f, np.float32) for f in factors]


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize(("d", "rank"), [(13, 13), (13, 3), (200, 200), (200, 1)])
def test_a_preconditioned_ladder_descends_as_on_whitened_rows(d, rank, k, rng):
    X, targets, models, losses = draw(rng, 100, d, k)
    stage, order = stage_of(rng, losses), rng.integers(100, size=87)
    root, factors = preconditioner(rng, d, rank)
    start = Models(np.tensordot(root, models.weights, 1), models.bias)
    weights, bias = descend(block_of(X, False), targets, start, stage, order, factors)
    expected = plain_descent(X @ root, targets, models, stage, order)
    assert_allclose(weights, np.tensordot(root, expected[0], 1), atol=1e-5)
    assert_allclose(bias, expected[1], atol=1e-5)


@pytest.mark.parametrize("form", ["dense", "sparse", "preconditioned"])
@pytest.mark.parametrize("step", [1e-4, 0.05, 10])
def test_a_long_descent_stays_on_the_sphere(form, step, rng, request):
    """The labels are random, so the logistic loss keeps pulling the weights towards 0."""
    if (form, step) == ("preconditioned", 0.05):
        reason = "the norm is tracked and never measured; a fit's stages are too short to drift"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    X, targets, models, losses = draw(rng, 500, 13, 2)
    stage, order = stage_of(rng, losses, step), rng.integers(500, size=300_000)
    root, factors = preconditioner(rng, 13, 13)
    if form != "preconditioned":
        root, factors = np.eye(13), (None, None)
    start = Models(np.tensordot(root, models.weights, 1), models.bias)
    weights, _ = descend(block_of(X, form == "sparse"), targets, start, stage, order, factors)
    assert_allclose(np.linalg.norm(np.linalg.solve(root, weights[..., 0]), axis=0), 1, 1e-3)


@forms
@pytest.mark.parametrize(("k", "count"), [(2, 70), (7, 9), (40, 5)])
def test_threads_change_no_bit(k, count, sparse, rng):
    X, targets, models, losses = draw(rng, 3000, 200, k, "matrix", count)
    block, rows, by = block_of(X, sparse), rng.permutation(3000), column_map(rng, 200)
    stage = stage_of(rng, losses)

    def everything(threads):
        yield from _core.gather_dense(X, rows, by, 9, threads)
        yield from _core.gradients(block, targets, models, losses, threads)
        yield from _core.evaluate(block, targets, rows, models, threads)
        yield from descend(block, targets, models, stage, rows, threads=threads)

    for one, several in zip(everything(1), everything(3), strict=True):
        assert_array_equal(one, several)


@pytest.mark.parametrize(
    ("noise", "kind"), [(0, "plain"), (0.25, "plain"), (0, "matrix"), (0.25, "matrix"), (0, "soft")]
)
@pytest.mark.parametrize(("n", "k"), [(1, 2), (301, 2), (129, 3), (77, 9), (200, 40)])
def test_the_likelihood_of_a_blend_and_its_derivatives(n, k, noise, kind, rng):
    _, targets, _, losses = draw(rng, n, 1, k, kind)
    heads, matrix = scores_per_model(k), losses.noise_matrix
    scores, line = rng.normal(size=(3, heads, n)).astype(np.float32), rng.normal(size=3 + heads)

    def total(line=line, noise=noise, matrix=matrix):
        logits = np.tensordot(line[:3], scores, 1).T + line[3:]
        return targets.weights @ row_losses(logits, targets, noise, matrix)

    loss, by_line, by_noise, by_matrix = _core.Likelihood(scores, targets).at(line, noise, matrix)
    assert loss == pytest.approx(total(), rel=1e-5)
    slopes = [total(line + nudge).imag * 1e20 for nudge in 1e-20j * np.eye(len(line))]
    assert_allclose(by_line, slopes, 1e-5, 1e-4)
    if kind != "soft":
        assert by_noise == pytest.approx(total(noise=noise + 1e-20j).imag * 1e20, rel=1e-4)
    for direction in rng.normal(size=(5 * (matrix is not None), k, k)):
        slope = total(matrix=matrix + 1e-20j * direction).imag * 1e20
        assert np.vdot(by_matrix, direction) == pytest.approx(slope, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("form", ["clean", "uniform", "matrix"])
def test_a_blend_is_fitted_as_well_as_by_scipy(k, form, rng):
    n, heads = 600, scores_per_model(k)
    truth = 3 * rng.normal(size=(heads, n))
    codes = (np.vstack([0 * truth, truth])[-k:] + rng.gumbel(size=(k, n))).argmax(axis=0)
    codes = np.where(rng.random(n) < 0.2, rng.integers(k, size=n), codes).astype(np.int32)
    scores = (truth + rng.normal(1, [[[1]], [[2]], [[4]]], (3, heads, n))).astype(np.float32)
    targets, spreads = Targets(codes, k, np.ones(n, np.float32)), scores.std(axis=(1, 2))
    summary = SimpleNamespace(
        centres=scores.mean(axis=2), spreads=spreads, totals=np.bincount(codes), fit_intercept=True
    )
    counts, evenness = 1 + 9 * np.eye(k), np.array([1.0, 2, 3])
    priors = SimpleNamespace(steep=10, steep_power=2, signal=0.5, offset_precision=1)
    vars(priors).update(right_labels=10, evenness=evenness, matrix_counts=counts)
    mode = counts / counts.sum(axis=1, keepdims=True)

    def objective(point):
        steep, offsets, rest = np.exp(point[:3]), point[3 : 3 + heads], point[3 + heads :]
        rate = expit(rest[0]) if form == "uniform" else 0
        matrix = softmax(rest.reshape(k, k), axis=1) if form == "matrix" else None
        logits = np.tensordot(steep / spreads, scores, 1).T + offsets
        total = steep.sum()
        prior = np.log1p((total / 10) ** 2) - np.log(total) / 2 + evenness @ steep**2 / total**2
        prior += offsets @ offsets / 2 - 10 * np.log1p(-rate)
        prior += 0 if matrix is None else np.vdot(counts, np.log(mode / matrix))
        return row_losses(logits, targets, rate, matrix).sum() + prior

    rest = {"clean": [], "uniform": [-1], "matrix": np.log(mode).ravel()}[form]
    first = np.r_[np.zeros(3 + heads), rest]
    expected = optimize.minimize(objective, first, bounds=[(-12, 4)] * len(first)).fun
    noise = NoiseModel(k, 0.2 * (form == "uniform"), mode if form == "matrix" else None)
    start = SimpleNamespace(slopes=1 / spreads, offsets=np.zeros(heads), noise=noise)
    found = _core.Likelihood(scores, targets).fit(summary, priors, start, 200, 1e-3)
    assert found[-1] == pytest.approx(expected, abs=0.05)


def least(function, start, rounds):
    def objective(points, _):
        return zip(*map(function, points), strict=True)

    return minimise(objective, np.array(start, float), Effort(rounds, 1e-12, reach=1.0))


@pytest.mark.parametrize("problem", ["rosenbrock", "logistic"])
def test_the_minimiser_keeps_up_with_scipy(problem, rng):
    X = rng.normal(size=(200, 11)) * np.geomspace(0.1, 3, 11)

    def function(w):
        if problem == "rosenbrock":
            return optimize.rosen(w), optimize.rosen_der(w)
        pulls = softmax(np.c_[X @ w, np.zeros(200)], axis=1)[:, 0]
        return np.logaddexp(0, X @ w).sum() + w @ w / 2, X.T @ pulls + w

    starts = rng.uniform(0, 1.5, (3, 11))
    peers = [optimize.minimize(function, w, jac=True, method="L-BFGS-B", tol=1e-12) for w in starts]
    points, values = least(function, starts, 2 * max(peer.nfev for peer in peers))
    assert_allclose(points, [peer.x for peer in peers], atol=1e-4)
    assert_allclose(values, [peer.fun for peer in peers], atol=1e-8)


def test_the_minimiser_backs_away_from_nan_and_stays_at_a_minimum():
    def function(w):
        return ((w[0] - 0.1) ** 2 if w[0] < 0.15 else np.nan), 2 * (w - 0.1)

    assert_allclose(least(function, [[0], [0.1]], 30)[0], 0.1, atol=1e-6)
