"""The audit's native passes, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from halfspaces import _core
from halfspaces._review.fingerprints import feature_hashes
from halfspaces._truth.tables import counts_by_label, entries_at, softmax_rows


@pytest.fixture(params=[(1, 2), (7, 3), (257, 2), (1030, 19)], ids=str)
def shape(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def tables(request, shape):
    """The same values by row, by column, and as a part of a longer table."""
    values = np.random.default_rng(0).normal(0, 40, shape).astype(request.param)
    longer = np.asfortranarray(np.vstack([values, values]))
    return [values, np.asfortranarray(values), longer[len(values) :]]


@pytest.fixture
def labels(shape):
    return np.random.default_rng(1).integers(shape[1], size=shape[0])


def test_softmax_follows_bayes_rule(tables, labels, shape):
    likelihoods = np.random.default_rng(2).random((shape[1], shape[1]))
    logits = tables[0].astype(float)
    posterior = softmax(1.5 * logits + np.log(likelihoods.T[labels]), axis=1)
    for table in tables:
        assert_allclose(softmax_rows(table), softmax(logits, axis=1), rtol=1e-12)
        assert_allclose(softmax_rows(table, 1.5, likelihoods, labels), posterior, rtol=1e-12)


def test_a_class_far_behind_has_no_chance():
    assert_array_equal(softmax_rows(np.array([[-1e4, 3.0], [0, -np.inf]])), [[0, 1], [1, 0]])


def test_entries_and_sums_by_label(tables, labels, shape):
    weights = np.random.default_rng(2).random(shape[0])
    sums = np.zeros((shape[1], shape[1]))
    np.add.at(sums, labels, weights[:, None] * tables[0])
    for table in tables:
        assert_array_equal(entries_at(table, labels), table[np.arange(shape[0]), labels])
        assert_allclose(counts_by_label(table, labels, weights), sums, rtol=1e-12)


@pytest.mark.parametrize("label", [-1, 2])
def test_a_label_that_is_no_column_is_refused(label):
    table = np.zeros((2, 2))
    labels = np.array([0, label])
    with pytest.raises(ValueError, match="out of range"):
        entries_at(table, labels)
    with pytest.raises(ValueError, match="out of range"):
        counts_by_label(table, labels, np.ones(2))
    with pytest.raises(ValueError, match="out of range"):
        softmax_rows(table, 1, np.eye(2), labels)


def test_unit_rows_are_standardised_and_clipped(tables, shape):
    rng = np.random.default_rng(2)
    centre = rng.normal(size=shape[1])
    factor = rng.random(shape[1]) / 10
    rows = rng.integers(shape[0], size=100)
    clipped = ((tables[0][rows] - centre) * factor).clip(-2, 2)
    expected = clipped / np.linalg.norm(clipped, axis=1, keepdims=True)
    for X in [*tables, sp.csr_array(tables[0])]:
        assert_allclose(_core.unit_rows(X, rows, centre, factor, 2), expected, rtol=1e-5)


def splitmix(number):
    bits = number * 0x9E3779B97F4A7C15 % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def test_fingerprints_keep_the_formula_that_stored_sheets_rely_on(tables, shape):
    factors = np.array([splitmix(column + 1) | 1 for column in range(shape[1])], np.uint64)
    expected = tables[0].astype(np.float32).view(np.uint32) @ factors
    for X in [*tables, sp.csr_array(tables[0])]:
        assert_array_equal(feature_hashes(X), expected)
