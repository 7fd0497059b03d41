"""Feeds rows to partial_fit."""

import pickle

import numpy as np

import halfspaces as hs


def stream(X, y, size, model=None, *, pickled=False, **options):
    """With `pickled`, the model is dumped and loaded after every batch."""
    model = model or hs.HalfspaceClassifier(random_state=0, **options)
    classes = getattr(model, "classes_", np.unique(y))
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=classes)
        if pickled:
            model = pickle.loads(pickle.dumps(model))
    return model
