"""Runs the compiled example."""

import stream

import halfspaces as hs

accuracy = stream.clean_accuracy(200_000, 0.2)
print(f"with 20% of the labels flipped, accuracy on clean labels is {accuracy:.3f}")
assert accuracy > 0.97

problem = hs.Problem(hs.marginals.Gaussian(16), hs.noise.RandomFlips(0.2), seed=0)
X, y = problem.sample(10_000, seed=1)
from_cython = hs.SphereSGD(16)
stream.feed(from_cython, X, y.astype(X.dtype))
assert (from_cython.weights == hs.SphereSGD(16).update(X, y).weights).all()
print("row by row from Cython gives the same bits as one update from Python")
