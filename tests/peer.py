"""The classifier beside a standardised LogisticRegression."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import halfspaces as hs


def ours(seed=0, **options):
    return hs.HalfspaceClassifier(random_state=seed, **options)


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def log_loss(model, X, y):
    own = model.predict_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    return -np.log(own.clip(1e-15)).mean()


def drawn(chances, r):
    return (r.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
