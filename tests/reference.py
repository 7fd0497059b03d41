"""Algorithm 1 written out literally in NumPy, sharing nothing with the engine."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

# -loss'(t)
SLOPES = {
    "sigmoid": lambda t: expit(t) * expit(-t),
    "ramp": lambda t: float(0 < t < 1),
    "logistic": lambda t: expit(-t),
    "hinge": lambda t: float(t < 1),
}


@dataclass
class Path:
    weights: np.ndarray
    biases: np.ndarray

    def average(self, start=0):
        mean = self.weights[start:].mean(axis=0)
        norm = np.linalg.norm(mean)
        return mean / norm, self.biases[start:].mean(axis=0) / norm


def descend(X, y, sigma, step, *, loss="sigmoid", w0=None, batch=1, weights=None, bias_step=0.0):
    """The iterates after each step. A 2-D w0 has one row per class, and y is then class numbers."""
    w = np.eye(X.shape[1])[0] if w0 is None else w0 / np.linalg.norm(w0)
    b = np.zeros(w.shape[:-1])
    weights = np.ones(len(X)) if weights is None else weights
    path, biases = [], []
    for start in range(0, len(X) - batch + 1, batch):
        gradient, bias_gradient = np.zeros_like(w), np.zeros_like(b)
        for i in range(start, start + batch):
            x = X[i].astype(np.float64)
            if w.ndim == 1:
                slope = -y[i] * SLOPES[loss](y[i] * (w @ x + b) / sigma) / sigma
            else:
                p = softmax((w @ x + b) / sigma)
                slope = (p - np.eye(len(w))[y[i]]) * (p[y[i]] if loss == "sigmoid" else 1) / sigma
            full = weights[i] * np.multiply.outer(slope, x)
            gradient += full - np.sum(full * w) * w
            bias_gradient += weights[i] * slope
        v = w - step * gradient
        w, b = v / np.linalg.norm(v), b - bias_step * bias_gradient
        path.append(w)
        biases.append(b)
    return Path(np.array(path), np.array(biases))


def noisy_rows(n, d, seed=0, flips=0.1, dtype=np.float64):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    y = np.where(X @ rng.standard_normal(d) >= 0, 1.0, -1.0)
    y[rng.random(n) < flips] *= -1
    return X.astype(dtype), y
