"""Runs the compiled examples."""

import classify
import numpy as np

import halfspaces as hs
import stream

X = np.random.default_rng(0).standard_normal((6000, 8))
truth = X[:, :3].argmax(axis=1).astype(np.int32)
labels = hs.noise.flip_labels(X, truth, rate=0.2, seed=0)
predicted = np.empty(1000, np.int32)
classify.fit_and_predict(X[:5000], labels[:5000], 3, X[5000:], predicted)
accuracy = np.mean(predicted == truth[5000:])
print(f"a classifier fitted to 20% wrong labels predicts {accuracy:.3f} of the true classes")
assert accuracy > 0.95

accuracy = stream.clean_accuracy(200_000, 0.2)
print(f"with 20% of the labels flipped, accuracy on clean labels is {accuracy:.3f}")
assert accuracy > 0.97

problem = hs.Problem(hs.marginals.Gaussian(16), hs.noise.RandomFlips(0.2), seed=0)
X, y = problem.sample(10_000, seed=1)
from_cython = hs.SphereSGD(16)
stream.feed(from_cython, X, y.astype(X.dtype))
assert (from_cython.weights == hs.SphereSGD(16).update(X, y).weights).all()
print("row by row from Cython gives the same bits as one update from Python")
