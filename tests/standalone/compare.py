"""Checks that the C++ program fit.cpp fits the same models as HalfspaceClassifier.

Usage: python compare.py PROGRAM. `.ci/native standalone` builds the program and runs this.
"""

import subprocess
import sys

import numpy as np
import scipy.sparse as sp

import halfspaces as hs
from halfspaces._input.checks import as_generator


def difference(n, d, n_classes, kind):
    """The largest difference between the two models, relative to the largest coefficient."""
    rng = np.random.default_rng(n)
    X = rng.standard_normal((n, d))
    if kind == "correlated":
        X = X @ rng.standard_normal((d, d))
    if kind == "sparse":
        X *= rng.random(X.shape) < 0.05
    truth = (X @ rng.standard_normal((d, n_classes))).argmax(axis=1)
    y = hs.noise.flip_labels(X, truth, rate=0.15, seed=0)

    model = hs.HalfspaceClassifier(random_state=0)
    model.fit(sp.csr_array(X) if kind == "sparse" else X, y)
    expected = np.r_[model.coef_.ravel(), model.intercept_, model.noise_matrix_.ravel()]
    seed = as_generator(0).integers(2**62)
    command = [sys.argv[1], *map(str, (n, d, n_classes, seed, kind))]
    text = " ".join(map(repr, [*X.ravel().tolist(), *y.tolist()]))
    output = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return abs(np.array(output.stdout.split(), float) - expected).max() / abs(model.coef_).max()


for case in [
    (500, 10, 2, "dense"),
    (3000, 40, 2, "correlated"),
    (2000, 20, 4, "correlated"),
    (100, 400, 2, "dense"),
    (2000, 300, 3, "sparse"),
]:
    found = difference(*case)
    print(f"{case}: the models differ by {found:.1e}")
    # The two use different eigensolvers, and the descent is in float32.
    assert found < 1e-5
