"""Checks of the wrong rows are seldom believed, whatever the labels and features are like."""

import warnings

import numpy as np
import pytest

import halfspaces as hs


def task(seed, gap, n_rows=1000):
    r = np.random.default_rng(seed)
    truth = r.integers(2, size=n_rows)
    X = r.normal(size=(n_rows, 5))
    X[:, 0] += gap * truth
    return X, truth ^ (r.random(n_rows) < 0.2), truth


def is_believed(X, y, checks, **options):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "The fit is a constant")
        try:
            hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=checks, **options)
        except (UserWarning, ValueError) as error:
            assert "wrong rows" in str(error) or "The checks" in str(error)
            return False
    return True


def test_useless_features_do_not_excuse_checks_that_agree_by_chance():
    honest = shifted = 0
    for seed in range(20):
        X, y, truth = task(seed, gap=0)
        honest += is_believed(X, y, dict(enumerate(truth[:200])))
        shifted += is_believed(X, y, dict(enumerate(truth[1:201])))
    assert honest >= 19
    assert shifted <= 6


def test_many_checks_do_not_pass_on_an_agreement_of_three_standard_errors():
    X, y, _ = task(0, gap=3)
    agrees = np.random.default_rng(1).permutation(200) < 123
    assert not is_believed(X, y, dict(enumerate(y[:200] ^ ~agrees)))


@pytest.mark.parametrize("doubt", [0, 0.1])
def test_soft_labels_that_are_nearly_hard_do_not_hide_the_wrong_rows(doubt):
    for seed in range(5):
        X, y, truth = task(seed, gap=3)
        soft = np.abs(np.eye(2)[y] - doubt)
        assert not is_believed(X, None, dict(enumerate(truth[1:201])), soft_labels=soft)
