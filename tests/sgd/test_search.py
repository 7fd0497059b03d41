"""The paper's search for the width."""

import math
import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import halfspaces as hs
from halfspaces import marginals as m
from halfspaces.noise import BoundaryFlips, DecoyFlips, Massart, RandomFlips, TailFlips

PROBLEM = hs.Problem(m.Gaussian(8), TailFlips(0.05), seed=1)


@pytest.mark.parametrize("rate", [0.1, 0.01])
@pytest.mark.parametrize("kind", [m.Gaussian, m.ExponentialTail, m.StudentT])
def test_tail_flips_cost_little_more_than_opt(kind, rate):
    problem = hs.Problem(kind(20), TailFlips(rate), seed=8)
    assert problem.error(hs.search_sigma(problem, n_steps=2_000_000).weights) <= 1.1 * rate


@pytest.mark.parametrize("adversary", [RandomFlips, Massart, BoundaryFlips, DecoyFlips])
@pytest.mark.parametrize("marginal", [m.UniformSphere(2), m.Laplace(10)], ids=str)
def test_default_budget(marginal, adversary):
    problem = hs.Problem(marginal, adversary(0.1))
    assert problem.error(hs.search_sigma(problem).weights) <= 1.15 * 0.1 + 0.01


def test_the_search_escapes_a_decoy_that_traps_a_narrow_loss():
    # Both learners start at e1, 60 degrees from the target: on the decoy, if u points its way.
    problems = [
        hs.Problem(m.Gaussian(2), DecoyFlips(0.05), w_star=[1, 3**0.5], seed=seed)
        for seed in range(8)
    ]
    problem = next(p for p in problems if p.u[0] > 0)
    trapped = hs.SphereSGD(2, sigma=1 / 32).run(problem, 200_000)
    assert problem.error(trapped.averaged_weights[0]) > 0.25
    assert problem.error(hs.search_sigma(problem, n_steps=200_000).weights) < 0.055


@pytest.mark.parametrize("w_star", [[-1], [-1, 0, 0]])
def test_a_target_opposite_to_the_start(w_star):
    problem = hs.Problem(m.Gaussian(len(w_star)), RandomFlips(0.1), w_star=w_star)
    assert hs.search_sigma(problem, 0.05).weights[0] < -0.99


def test_the_record_of_the_search():
    result = hs.search_sigma(PROBLEM, 0.02, n_steps=50_001)
    assert [c.sigma for c in result.candidates] == [2.0**-k for k in range(7) for _ in range(6)]
    assert {(c.kind, c.sign) for c in result.candidates} == {
        (kind, sign) for kind in ("iterate", "average") for sign in (1, -1)
    }
    assert result.candidates[-1].n_steps == result.n_steps == 50_001
    assert result.error == min(c.error for c in result.candidates)
    assert any(
        c.sigma == result.sigma and np.array_equal(c.weights, result.weights)
        for c in result.candidates
        if c.error == result.error
    )
    true = PROBLEM.error([c.weights for c in result.candidates])
    assert np.abs(true - [c.error for c in result.candidates]).max() < 0.01
    assert result.tolerance == 0.02
    assert pickle.loads(pickle.dumps(result)).interval == result.interval


def test_holdout_grows_with_precision_and_confidence():
    problem = hs.Problem(m.Gaussian(2), RandomFlips(0.1))
    loose, sure, precise, piloted = (
        hs.search_sigma(problem, epsilon, delta, 20_000)
        for epsilon, delta in [(0.05, 0.1), (0.05, 1e-6), (0.02, 0.1), (0.004, 0.1)]
    )
    assert loose.n_holdout < sure.n_holdout < precise.n_holdout < piloted.n_holdout
    assert len(loose.candidates) * math.exp(-loose.n_holdout * 0.05**2 / 2) <= 0.1
    assert loose.n_pilot == 0 < piloted.n_pilot
    confidence = math.log(2 * len(piloted.candidates) / 0.1)
    assert 8 * 0.104 < piloted.n_holdout * 0.004**2 / confidence < 2


def test_a_large_budget_is_not_wasted_by_a_loose_epsilon():
    for seed in range(5):
        problem = hs.Problem(m.StudentT(5), TailFlips(0.01), seed=seed)
        assert problem.error(hs.search_sigma(problem, 0.5, n_steps=10**6).weights) <= 0.011


def test_the_interval_covers_the_chosen_error():
    # With labels that are nearly coin tosses, selection biases the least error the most.
    misses = 0
    for seed in range(60):
        problem = hs.Problem(m.Gaussian(30), RandomFlips(0.49), seed=seed)
        result = hs.search_sigma(problem, 0.1, 0.2, n_steps=2000)
        misses += not result.interval[0] <= problem.error(result.weights) <= result.interval[1]
    assert misses <= 0.2 * 60


def test_training_and_held_out_rows_are_all_distinct(monkeypatch):
    drawn = []
    sample, train = hs.Problem.sample, hs.Problem._train

    def watch_sample(problem, *args, **kwargs):
        X, y = sample(problem, *args, **kwargs)
        drawn.append(X.copy())
        return X, y

    def watch_train(problem, learner, n_steps):
        watch_sample(problem, n_steps, start=learner.n_seen())
        train(problem, learner, n_steps)

    monkeypatch.setattr(hs.Problem, "sample", watch_sample)
    monkeypatch.setattr(hs.Problem, "_train", watch_train)
    result = hs.search_sigma(PROBLEM, 0.1, n_steps=3000)
    PROBLEM.sample(5000)
    assert len(np.unique(np.vstack(drawn), axis=0)) == 3000 + result.n_holdout + 5000


def test_seed_decides_and_threads_and_progress_do_not(capsys):
    plain = hs.search_sigma(PROBLEM, 0.05)
    assert capsys.readouterr().err == ""
    shown = hs.search_sigma(PROBLEM, 0.05, progress=True, n_jobs=2)
    assert "100%" in capsys.readouterr().err
    assert [c.error for c in shown.candidates] == [c.error for c in plain.candidates]
    assert not np.array_equal(hs.search_sigma(PROBLEM, 0.05, seed=9).weights, plain.weights)


@pytest.mark.parametrize(
    "convert",
    [np.asarray, np.asfortranarray, sp.csr_array, lambda X: 1000 * X, lambda X: 1e-4 * X],
)
def test_arrays(convert):
    X, y = PROBLEM.sample(20_000)
    order = np.argsort(y)  # Sorted labels must not matter.
    X, y = convert(X[order]), y[order].astype(int)
    before = X.copy()
    result = hs.search_sigma((X, y))
    assert result.interval[0] <= PROBLEM.error(result.weights) <= min(result.interval[1], 0.058)
    assert result.n_holdout == 4000
    assert result.tolerance == result.interval[1] - result.interval[0]
    assert abs(X - before).max() == 0


def test_arrays_never_train_on_held_out_rows():
    rng = np.random.default_rng(0)
    result = hs.search_sigma(
        (rng.normal(size=(500, 1000)), rng.choice([-1, 1], 500)), 0.1, 0.01, 9000
    )
    assert result.interval[0] < 0.5 < result.interval[1]


def test_arrays_hold_out_no_more_than_is_needed():
    result = hs.search_sigma(PROBLEM.sample(20_000), 0.1)
    assert result.n_holdout < 3500
    assert result.tolerance == 0.1


def test_zero_rows_count_as_positive_for_both_signs():
    result = hs.search_sigma((np.zeros((50, 2)), -np.ones(50)), 0.1, n_steps=100)
    assert {c.error for c in result.candidates} == {1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PROBLEM, 0), r"epsilon must be in \(0, 1\)"),
        ((PROBLEM, 1), r"epsilon must be in \(0, 1\)"),
        ((PROBLEM, 1e-200), r"epsilon must be in \[1e-09, 1\)"),
        ((PROBLEM, 0.1, 1), r"delta must be in \(0, 1\)"),
        ((PROBLEM, 0.1, math.nan), r"delta must be in \(0, 1\)"),
        ((PROBLEM, 0.1, 0.1, 0), "n_steps must be at least 1"),
        ((PROBLEM, 0.1, 0.1, 3), "n_steps must be at least 10"),
        ((np.eye(2),), r"a Problem or a pair \(X, y\)"),
        (((np.eye(4), np.ones(4)),), "at least 5 rows"),
        (((np.eye(5), np.ones(6)),), "5"),
        (((np.eye(5), np.arange(5)),), r"-1.*\+1"),
        (((np.diag([1, 1, 1, np.nan, 1]), np.ones(5)),), "NaN at row 3"),
        (((np.eye(5) * 1e200, np.ones(5)),), "1e-12 to 1e12"),
        (((np.eye(5) * 1e-200, np.ones(5)),), "1e-12 to 1e12"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hs.search_sigma(*arguments)
