"""The scikit-learn classifier, on Dask collections."""

from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import is_dask_collection

from halfspaces._classifier import HalfspaceClassifier
from halfspaces._input.checks import as_generator
from halfspaces._input.targets import as_weights
from halfspaces._typing import Array
from halfspaces.dask._fit import fit_partitions
from halfspaces.dask._labels import Labels, checked_targets
from halfspaces.dask._partitions import Partitions, check_features, in_memory
from halfspaces.dask._predictions import Method, predict_part, predictions
from halfspaces.dask._rounds import combine, task


class DaskHalfspaceClassifier(HalfspaceClassifier):
    """`HalfspaceClassifier` for Dask arrays and data frames, with the same parameters.

    A sample of about 20,000 rows comes to the client. Of the others only sums travel, in a bounded
    number of rounds. For a given `random_state` and partitioning, the model is the same on every
    scheduler. Predictions are lazy: a Dask array for an array, and for a frame a Series, or
    a frame with a numbered column for each class, on the same index.

    Data that is already in memory is handled as `HalfspaceClassifier` handles it. `n_jobs` applies
    to that alone: on a collection, the scheduler decides what runs at once.
    """

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        verified: Any = None,
        groups: Any = None,
        votes: Any = None,
        soft_labels: Any = None,
    ) -> Self:
        """Fit to dense or sparse rows. The other arguments match X by position, however cut."""
        known = {"verified": verified, "votes": votes, "soft_labels": soft_labels}
        if not is_dask_collection(X):
            columns = {"y": y, "sample_weight": sample_weight, "groups": groups, **known}
            X, *values = in_memory(X, **columns)
            return super().fit(X, **dict(zip(columns, values, strict=True)))
        for name, value in {**known, "class_shares": self.class_shares}.items():
            if value is not None:
                raise ValueError(
                    f"{name} needs the rows in this process, and X is a Dask collection; "
                    "pass X.compute(), or a memory map"
                )
        with self._all_or_nothing():
            settings = self._read_settings()
            rng = as_generator(self.random_state)
            self._read_features(_blank_row(X), reset=True)
            partitions = Partitions.of(X)
            labels = Labels.read(partitions, y, sample_weight, groups)
            self.classes_ = labels.classes
            settings = settings.with_noise(self.noise_matrix, labels.classes)
            factors = self._factors(labels.totals.sum(axis=0))
            fit, dtype = fit_partitions(partitions, labels, settings, rng, factors)
            self._take(fit, dtype, has_groups=groups is not None)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """As `HalfspaceClassifier.partial_fit`. A collection is brought into this process first."""
        X, y, sample_weight = in_memory(X, y=y, sample_weight=sample_weight)
        return super().partial_fit(X, y, in_memory(classes)[0], sample_weight)

    def decision_function(self, X: Any) -> Any:
        """As `HalfspaceClassifier.decision_function`; lazy for a collection."""
        return self._apply("decision_function", X)

    def predict(self, X: Any) -> Any:
        """As `HalfspaceClassifier.predict`; lazy for a collection."""
        return self._apply("predict", X)

    def predict_proba(self, X: Any) -> Any:
        """As `HalfspaceClassifier.predict_proba`; lazy for a collection."""
        return self._apply("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Any:
        """As `HalfspaceClassifier.predict_log_proba`; lazy for a collection."""
        return self._apply("predict_log_proba", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, computed at once and where the partitions are."""
        if not is_dask_collection(X):
            return float(super().score(*in_memory(X, y=y, sample_weight=sample_weight)))
        predict = partial(predict_part, *self._frozen("predict", X))
        rows = Partitions.of(X)
        labels = checked_targets(rows, y, sample_weight)
        parts = [
            task(_hits, task(partial(predict, place), part), targets)
            for place, part, targets in zip(rows.places, rows.parts, labels, strict=True)
        ]
        hits, total = combine(parts)
        as_weights(total, 1)  # Raises if all weights are 0.
        return float(hits / total)

    def _apply(self, method: str, X: Any) -> Any:
        if not is_dask_collection(X):
            return getattr(super(), method)(X)
        return predictions(*self._frozen(method, X), X)

    def _frozen(self, method: str, X: Any) -> tuple[Method, Array]:
        """The method for workers to call, and its result on no rows of X."""
        # One row checks the columns now, and shows what type and shape the results will have.
        meta = getattr(super(), method)(_blank_row(X))[:0]
        # A copy, so that fitting again does not change results that are yet to be computed.
        model = HalfspaceClassifier()
        for name in ("coef_", "intercept_", "classes_"):
            setattr(model, name, getattr(self, name).copy())
        model.n_features_in_ = self.n_features_in_
        return getattr(model, method), meta


def _blank_row(X: Any) -> Any:
    """One row of zeros with the columns of X."""
    check_features(X)
    if isinstance(X, da.Array):
        return np.zeros((1, X.shape[1]), X.dtype if X.dtype.kind in "fiubc" else float)
    single = all(dtype == np.float32 for dtype in X.dtypes)
    zeros = np.zeros((1, len(X.columns)), np.float32 if single else np.float64)
    return pd.DataFrame(zeros, columns=X.columns)


def _hits(predicted: Array, targets: tuple[Array, Array | None]) -> Array:
    labels, weights = targets
    weights = np.ones(len(labels)) if weights is None else weights
    if isinstance(labels[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"y has labels such as {labels[:1].tolist()[0]!r}, but the classes are of another type"
        )
    return np.array([weights[predicted == labels].sum(dtype=float), weights.sum(dtype=float)])
