"""Synthetic problems and their adversaries."""

import copy
import math
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import halfspaces as hs
from halfspaces import marginals as m
from halfspaces.noise import BoundaryFlips, Combined, DecoyFlips, Massart, RandomFlips, TailFlips

RADIAL = [m.Gaussian, m.LogConcave, m.ExponentialTail, m.StudentT, m.UniformBall, m.UniformSphere]
ADVERSARIES = [RandomFlips, Massart, BoundaryFlips, TailFlips, DecoyFlips]
MIXED = TailFlips(0.03) + DecoyFlips(0.05) + BoundaryFlips(0.1) + Massart(0.1) + RandomFlips(0.02)
CASES = [
    (kind(d), adversary(rate))
    for kind in [*RADIAL, m.Laplace]
    for adversary in ADVERSARIES
    for d, rate in [(2, 0.15), (3, 0.05), (11, 0.01)]
    if adversary is not TailFlips or (kind is not m.Laplace and kind(d) != m.UniformSphere(2))
] + [(kind(4), MIXED) for kind in RADIAL]


def in_plane(problem, angle):
    return math.cos(angle) * problem.w_star + math.sin(angle) * problem.u


def coordinates(problem, n=100_000):
    """<w_star, x>, <u, x>, and whether the label is flipped."""
    X, y = problem.sample(n, dtype=np.float64)
    a = X @ problem.w_star
    return a, X @ problem.u, (a >= 0) != (y > 0)


def assert_share(flags, probability):
    assert stats.binomtest(int(flags.sum()), len(flags), probability).pvalue > 1e-5


@pytest.mark.parametrize(("marginal", "noise"), CASES, ids=str)
def test_opt_and_error_match_a_sample(marginal, noise):
    problem = hs.Problem(marginal, noise, seed=marginal.d)
    X, y = problem.sample(200_000)
    assert problem.opt == getattr(noise, "rate", problem.opt)
    assert_share((X @ problem.w_star >= 0) != (y > 0), problem.opt)
    w = in_plane(problem, 0.5) + 0.3 * np.random.default_rng(0).normal(size=marginal.d)
    assert_share((X @ w >= 0) != (y > 0), problem.error(w))


@pytest.mark.parametrize("kind", RADIAL)
@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_quadrature_finds_the_whole_flipped_mass(kind, adversary):
    problem = hs.Problem(kind(3), adversary(0.02))
    w = np.array([1.0, -2.0, 0.5])
    errors = problem.error([problem.w_star, -problem.w_star, w, -w])
    assert [*errors[:2], errors[2:].sum()] == pytest.approx([0.02, 0.98, 1], abs=1e-6)


def test_error_off_the_plane_against_a_bivariate_normal():
    problem = hs.Problem(m.Gaussian(5), BoundaryFlips(0.1))
    w = problem.w_star + 0.2 * np.random.default_rng(0).normal(size=5)
    cosine = w @ problem.w_star / np.linalg.norm(w)
    law = stats.multivariate_normal(cov=[[1, cosine], [cosine, 1]])
    won = law.cdf([stats.norm.ppf(0.6), 0]) - law.cdf([0, 0])
    assert problem.error(w) == pytest.approx(0.1 + math.acos(cosine) / np.pi - 2 * won, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "rate", "radius"),
    [(m.Gaussian, 0.1, 1.9145), (m.ExponentialTail, 0.01, 3.5187), (m.StudentT, 0.001, 8.4912)],
)
def test_tail_flips(kind, rate, radius):
    problem = hs.Problem(kind(6), TailFlips(rate))
    a, b, flipped = coordinates(problem)
    relabelled = (-math.sin(np.pi / 8) * a + math.cos(np.pi / 8) * b >= 0) != (a >= 0)
    clear = np.abs(np.hypot(a, b) - radius) > 1e-4
    np.testing.assert_array_equal(flipped[clear], (relabelled & (np.hypot(a, b) > radius))[clear])
    slope = (1 - 2 * rate / (1 / 2 + 1 / 8)) / np.pi
    assert problem.error(in_plane(problem, 0.01)) == pytest.approx(rate + slope * 0.01, abs=1e-9)


def test_decoy_flips():
    problem = hs.Problem(m.StudentT(6), DecoyFlips(0.05))
    a, b, flipped = coordinates(problem)
    angle = np.degrees(np.arctan2(b, a)) % 180
    np.testing.assert_array_equal(flipped, (angle > 141) & (angle < 150))
    assert problem.error(in_plane(problem, np.pi / 3)) == pytest.approx(1 / 3 - 0.05)


def test_boundary_flips():
    a, _, flipped = coordinates(hs.Problem(m.Gaussian(1), BoundaryFlips(0.2)))
    np.testing.assert_array_equal(flipped, (a >= 0) & (a < stats.norm.ppf(0.7)))


def test_laplace_masses_are_exact_on_the_axes():
    problem = hs.Problem(m.Laplace(2), BoundaryFlips(0.2), w_star=[1, 0])
    assert problem._regions[0].band_high == pytest.approx(stats.laplace(0, 0.5**0.5).ppf(0.7))
    # For independent exponentials, P(b < t a) = t / (1 + t).
    wedge = hs.Problem(m.Laplace(2), DecoyFlips(0.1), w_star=[1, 0])._regions[0]
    low, high = (1 - 1 / (1 + math.tan(t)) for t in (wedge.wedge_start, np.pi / 3))
    assert (high - low) / 2 == pytest.approx(0.1, abs=2e-5)


def test_massart_keeps_to_its_bound():
    a, b, flipped = coordinates(hs.Problem(m.Gaussian(4), Massart(0.1, bound=0.4)))
    far = np.abs(a + b) / 2**0.5 > stats.norm.isf(0.125)
    assert not flipped[~far].any()
    assert_share(flipped[far], 0.4)


def test_random_flips_ignore_the_row():
    a, b, flipped = coordinates(hs.Problem(m.StudentT(2), RandomFlips(0.3)))
    for part in (a > 0, b > 1, np.hypot(a, b) < 0.3, np.roll(flipped, 1)):
        assert_share(flipped[part], 0.3)


def test_a_sum_flips_the_union():
    tail, decoy = TailFlips(0.02), DecoyFlips(0.05)
    problems = [hs.Problem(m.Gaussian(3), noise) for noise in (tail, decoy, tail + decoy)]
    first, second, both = (coordinates(problem)[2] for problem in problems)
    np.testing.assert_array_equal(both, first | second)
    assert problems[2].opt == pytest.approx(0.07 - 0.05 * 0.02 / 0.625)
    assert hs.Problem(m.Laplace(3), decoy + RandomFlips(0.1)).opt == pytest.approx(0.145)
    assert (tail + decoy) + tail == tail + (decoy + tail) == Combined([tail, decoy, tail])


@pytest.mark.parametrize(
    ("noise", "exact"),
    [
        (None, True),
        (TailFlips(0), True),
        (RandomFlips(0.4), True),
        (Massart(0.1, bound=0.5), True),
        (BoundaryFlips(0.3), True),
        (Massart(0.1) + RandomFlips(0.1), True),
        (Massart(0.1, bound=0.5) + RandomFlips(0.1), False),
        (BoundaryFlips(0.1) + RandomFlips(0.1), False),
        (TailFlips(0.1), False),
        (DecoyFlips(0.1), False),
    ],
    ids=str,
)
def test_where_opt_is_exact(noise, exact):
    problem = hs.Problem(m.Gaussian(3), noise)
    assert problem.opt_is_exact is exact
    if exact:
        rivals = problem.w_star + np.random.default_rng(0).normal(size=(10, 3)) / 4
        assert problem.error(rivals).min() >= problem.opt - 1e-6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [3, 20, 4100])
@pytest.mark.parametrize("batch_size", [1, 7])
def test_run_is_update_on_the_same_rows(dtype, d, batch_size):
    problem, n = hs.Problem(m.StudentT(d), MIXED, seed=5), 100_000 // d
    run, updated = (
        hs.SphereSGD(d, [0.5, 0.1], batch_size=batch_size, dtype=dtype, keep_every=n // 3)
        for _ in range(2)
    )
    run.run(problem, 1).run(problem, n // 2).update(
        *problem.sample(5, None, dtype, start=run.n_seen)
    )
    run.run(problem, n - run.n_seen)
    updated.update(*problem.sample(n, dtype=dtype))
    for name in ("weights", "averaged_weights", "iterates", "n_seen"):
        np.testing.assert_array_equal(getattr(run, name), getattr(updated, name))


def test_run_refuses_a_learner_that_does_not_fit():
    problem = hs.Problem(m.Gaussian(4))
    with pytest.raises(ValueError, match="4 features, but the learner has n_features=5"):
        hs.SphereSGD(5).run(problem, 10)
    with pytest.raises(ValueError, match="without n_classes"):
        hs.SphereSGD(4, n_classes=3).run(problem, 10)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_an_interrupted_run_changes_nothing():
    problem = hs.Problem(m.Gaussian(8), RandomFlips(0.1))
    learner = hs.SphereSGD(8).run(problem, 100)
    before = learner.weights
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            learner.run(problem, 10**10)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert learner.n_seen == 100
    np.testing.assert_array_equal(learner.weights, before)


def test_threads_share_a_problem():
    problem = hs.Problem(m.LogConcave(9), MIXED)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: hs.SphereSGD(9).run(problem, 10**5).weights, range(3)))
    assert all(np.array_equal(result, results[0]) for result in results)
    X, y = problem.sample(300_000, start=5)
    for one, many in zip((X, y), problem.sample(300_000, start=5, n_jobs=3), strict=True):
        assert np.array_equal(one, many)


def test_seeds():
    problem = hs.Problem(m.Gaussian(30), RandomFlips(0.1), seed=3)
    X = problem.sample(50, dtype=np.float64)[0]
    np.testing.assert_array_equal(X, problem.marginal.sample(50, 3, np.float64))
    assert not np.isin(problem.sample(50, 4, np.float64)[0], X).any()
    assert np.abs(X @ problem.w_star).max() < 4  # The target is not one of the rows.
    plane = np.array([problem.w_star, problem.u])
    np.testing.assert_allclose(plane @ plane.T, np.eye(2), atol=1e-14)
    assert abs(problem.w_star @ hs.Problem(m.Gaussian(30), seed=4).w_star) < 0.7
    assert len({hs.Problem(m.Gaussian(2), seed=None).seed for _ in range(2)}) == 2


@pytest.mark.parametrize("seed", range(5))
def test_a_target_along_the_drawn_u_still_gets_a_plane(seed):
    drawn = np.empty((2, 2))
    m.Gaussian(2)._source(seed, 1).draw(0, drawn, None, 1)
    problem = hs.Problem(m.Gaussian(2), seed=seed, w_star=drawn[1])
    assert [problem.u @ problem.w_star, problem.u @ problem.u] == pytest.approx([0, 1])


@pytest.mark.parametrize("w_star", [None, [3, 0, 4e200, 1e200]])
def test_copies_draw_the_same_rows(w_star):
    problem = hs.Problem(m.StudentT(4, 5), MIXED, seed=None, w_star=w_star)
    problem.w_star[:] = 0
    rebuilt = hs.Problem(problem.marginal, problem.noise, problem.seed, w_star=problem.w_star)
    for twin in (pickle.loads(pickle.dumps(problem)), copy.deepcopy(problem), rebuilt):
        assert (repr(twin), twin.opt, twin.noise) == (repr(problem), problem.opt, MIXED)
        np.testing.assert_array_equal(twin.u, problem.u)
        np.testing.assert_array_equal(twin.sample(999)[1], problem.sample(999)[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RandomFlips(0.5), r"\[0, 0.5\)"),
        (lambda: RandomFlips(math.nan), r"\[0, 0.5\)"),
        (lambda: BoundaryFlips(-0.1), r"\[0, 0.5\)"),
        (lambda: Massart(0.2, bound=0.1), r"bound of Massart must be in \[0.2, 0.5\]"),
        (lambda: TailFlips(0.32), r"rate of TailFlips must be in \[0, 0.3125\)"),
        (lambda: TailFlips(0.1, angle=2), r"angle of TailFlips must be in \(0, 1.57"),
        (lambda: DecoyFlips(0.2), r"\[0, 0.166667\)"),
        (lambda: Combined([0.1]), "parts must be adversaries"),
        (lambda: hs.Problem(m.Laplace(3), TailFlips(0.1)), "needs a tail function"),
        (lambda: hs.Problem(m.Laplace(3), Massart(0.1) + DecoyFlips(0.1)), "needs a tail function"),
        (lambda: hs.Problem(m.UniformSphere(2), TailFlips(0.1)), "d of at least 3"),
        (lambda: hs.Problem(m.Gaussian(1), TailFlips(0.1)), "d of at least 2"),
        (lambda: hs.Problem(m.Gaussian(1), DecoyFlips(0.1)), "d of at least 2"),
        (lambda: hs.Problem(m.Gaussian(1), Massart(0.1)), "d of at least 2"),
        (lambda: hs.Problem(m.Gaussian(2), RandomFlips(0.4) + Massart(0.4)), r"\[0, 0.5\)"),
        (lambda: hs.Problem(m.Gaussian), "marginal must be"),
        (lambda: hs.Problem(m.Gaussian(2), 0.1), "noise must be"),
        (lambda: hs.Problem(m.Gaussian(2), w_star=[0, 0]), "finite and not zero"),
        (lambda: hs.Problem(m.Gaussian(2), w_star=np.eye(2)), r"expected \(2,\)"),
        (lambda: hs.Problem(m.Gaussian(2)).error([1, 2, 3]), "expected 2 entries"),
        (lambda: hs.Problem(m.Gaussian(2)).error([1, math.nan]), "finite and not zero"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
