"""The synthetic data of the benchmarks."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import halfspaces as hs
from halfspaces._typing import Array, Csr, Matrix

FLIP_RATE = 0.05


def gaussian_rows(n: int, d: int, seed: int = 0) -> NDArray[np.float32]:
    return hs.marginals.Gaussian(d).sample(n, seed=seed)


def sparse_rows(n: int, d: int, per_row: int, seed: int = 0) -> Csr:
    """Rows of about unit length, with one entry in each of `per_row` equal bands of columns."""
    band = d // per_row
    columns = np.random.default_rng(seed).integers(band, size=(n, per_row), dtype=np.int32)
    columns += band * np.arange(per_row, dtype=np.int32)
    values = gaussian_rows(n, per_row, seed) / np.float32(per_row**0.5)
    starts = per_row * np.arange(n + 1, dtype=np.int32)
    return sp.csr_array((values.ravel(), columns.ravel(), starts), shape=(n, d))


def correlated_mixing(d: int) -> NDArray[np.float32]:
    """A matrix with random singular vectors and singular values from 0.1 to 3, evenly in log."""
    rng = np.random.default_rng(2)
    left, right = (np.linalg.qr(rng.standard_normal((d, d)))[0] for _ in range(2))
    return (left * np.geomspace(0.1, 3, d) @ right).astype(np.float32)


def clean_labels(X: Matrix) -> Array:
    """The side, -1 or +1, of one halfspace that depends on the number of columns alone."""
    truth = np.random.default_rng(1).standard_normal(X.shape[1]).astype(X.dtype)
    return np.where(X @ truth >= 0, X.dtype.type(1), X.dtype.type(-1))


def noisy_labels(X: Matrix) -> Array:
    """The clean labels, with a share FLIP_RATE flipped at random."""
    labels = clean_labels(X)
    labels[np.random.default_rng(3).random(len(labels)) < FLIP_RATE] *= -1
    return labels


def dense_task(n: int, d: int, n_classes: int) -> tuple[Matrix, Array]:
    """Gaussian rows: either side of a halfspace, or around means of length 3.5."""
    X = gaussian_rows(n, d)
    if n_classes == 2:
        return X, (clean_labels(X) > 0).astype(int)
    rng = np.random.default_rng(1)
    means = 3.5 * normalize(rng.standard_normal((n_classes, d), np.float32))
    y = rng.integers(n_classes, size=n)
    return X + means[y], y


def correlated_task(n: int, d: int, n_classes: int) -> tuple[Matrix, Array]:
    """As `dense_task`, but half of each column's variance comes from 40 common factors."""
    X, y = dense_task(n, d, n_classes)
    loadings = np.random.default_rng(2).standard_normal((40, d), np.float32) / np.float32(40**0.5)
    X += gaussian_rows(n, 40, seed=1) @ loadings
    return X, (clean_labels(X) > 0).astype(int) if n_classes == 2 else y


def sharp_task(n: int, d: int, n_classes: int) -> tuple[Matrix, Array]:
    """Gaussian rows, labelled by the largest of some random linear scores."""
    X = gaussian_rows(n, d)
    return X, (X @ np.random.default_rng(1).standard_normal((d, n_classes))).argmax(axis=1)


def documents(n: int, vocabulary: int, n_classes: int) -> tuple[Array, Array]:
    """50 Zipf-distributed words a row. For a fifth of them, each class ranks the words its way."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n)
    zipf = 1 / np.arange(1, vocabulary + 1)
    words = rng.choice(vocabulary, (n, 50), p=zipf / zipf.sum())
    rankings = np.array([rng.permutation(vocabulary) for _ in range(n_classes)])
    words[:, :10] = rankings[y[:, None], words[:, :10]]
    return words, y


def text_task(n: int, d: int, n_classes: int) -> tuple[Matrix, Array]:
    """The TF-IDF of `documents`."""
    words, y = documents(n, d, n_classes)
    places = np.arange(n, dtype=np.int32).repeat(words.shape[1]), words.ravel().astype(np.int32)
    counts = sp.csr_matrix((np.ones(words.size, np.float32), places), shape=(n, d))
    return TfidfTransformer().fit_transform(counts), y


def redrawn(y: Array, n_classes: int, rate: float = 0.1) -> Array:
    """The labels, with this share drawn again from all the classes."""
    rng = np.random.default_rng(3)
    return np.where(rng.random(len(y)) < rate, rng.integers(n_classes, size=len(y)), y)
