"""What many tests share: small tasks with known answers, and ways to fit and inspect a model."""

import math
import pickle

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer

import halfspaces as hs
from halfspaces._stream import reservoir


def fit(X, y, sample_weight=None, groups=None, *, seed=0, **options):
    model = hs.HalfspaceClassifier(random_state=seed, **options)
    return model.fit(X, y, sample_weight, groups=groups)


def fit_to_checks(X, y, verified=None, **arguments):
    return hs.HalfspaceClassifier(random_state=0).fit(X, y, verified=verified, **arguments)


def halfspace(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, (X @ rng.standard_normal(d) > 0.3).astype(int)


def blobs(n, d, n_classes, seed=0):
    """Class k is centred at 3.5 times the k-th axis."""
    y = np.arange(n) % n_classes
    return np.random.default_rng(seed).standard_normal((n, d)) + 3.5 * np.eye(d)[y], y


def documents(n=1200, n_classes=3, seed=0):
    """TF-IDF rows of 30 words from a Zipf law that each class tilts in its own way."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    topics = np.exp(0.6 * rng.standard_normal((n_classes, 4000))) / np.arange(5, 4005)
    words = np.empty((n, 30), int)
    for k, topic in enumerate(topics):
        words[y == k] = rng.choice(4000, ((y == k).sum(), 30), p=topic / topic.sum())
    counts = sp.csr_array((np.ones(words.size), (np.repeat(np.arange(n), 30), words.ravel())))
    return sp.csr_array(TfidfTransformer().fit_transform(counts)), y


def stream(X, y, size, model=None, *, pickled=False, **options):
    """Feeds partial_fit. With `pickled`, the model is dumped and loaded after every batch."""
    model = model or hs.HalfspaceClassifier(random_state=0, **options)
    classes = getattr(model, "classes_", np.unique(y))
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=classes)
        if pickled:
            model = pickle.loads(pickle.dumps(model))
    return model


def sample_of(model):
    """The rows that a stream keeps, those that wait to be learnt from included."""
    return reservoir.merge((*model._stream.kept, *model._stream.waiting), math.inf)


def embeddings(n_rows, n_columns):
    """Dense rows whose spectrum falls as a power, with a signal in its weak directions too."""
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((n_rows, n_columns), np.float32)
    ranks = np.arange(1, n_columns + 1, dtype=np.float32)
    y = 1 * (Z @ (rng.normal(size=n_columns) * ranks**-0.25) > 0)
    basis = np.linalg.qr(rng.standard_normal((n_columns, n_columns), np.float32))[0]
    return (Z * ranks**-0.6) @ basis, y


def overlapping_classes(seed, share, gap):
    """4,000 rows, labels of which a fifth are flipped, true classes, and the generator."""
    r = np.random.default_rng(seed)
    truth = 1 * (r.random(4000) < share)
    X = r.normal(size=(4000, 10))
    X[:, 0] += gap * truth
    return X, truth ^ (r.random(4000) < 0.2), truth, r
