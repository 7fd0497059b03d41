"""The scikit-learn classifier."""

import warnings
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from halfspaces._input.checks import check_flag, check_int, check_real, thread_count
from halfspaces._input.features import coefficient_dtype
from halfspaces._input.targets import (
    as_labels,
    as_weights,
    check_two_or_more,
    encode,
    find_classes,
)
from halfspaces._legacy.ladder import Fit, WidthSearch
from halfspaces._legacy.moments import FrameOptions
from halfspaces._legacy.plan import Settings
from halfspaces._legacy.protocol import Models
from halfspaces._legacy.stream import Context, Stream, advance
from halfspaces._legacy.workers import Workers
from halfspaces._linear import LinearClassifier
from halfspaces._typing import Array, MatrixLike

# The score of a class that had no weight in training.
_ABSENT = -1e4


class EarlierFit(LinearClassifier):
    sigma_: float
    search_: WidthSearch
    n_samples_seen_: int
    _stream: Stream

    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch. The first call needs `classes`: all labels that can occur.

        Batches may have any size and mix of classes. The model keeps a random sample of up to
        20,000 rows, from which it renews its scaling and its width. After `fit`, the stream's model
        is averaged with the fitted one, each counting by its rows.
        """
        with self._all_or_nothing(), Workers(self._threads()) as workers:
            context = Context(self._settings(), self._frame_options(), self._class_weights, workers)
            first = not self.__sklearn_is_fitted__()
            matrix = self._read_features(X, reset=first)
            self._read_classes(classes, first=first)
            codes = encode(as_labels(y, matrix.shape[0]), self.classes_)
            weights = as_weights(sample_weight, len(codes), allow_zero=True)
            weights = np.ones(len(codes)) if weights is None else weights
            stream = self.__dict__.get("_stream") or self._open_stream()
            self._stream = advance(stream, matrix, codes, weights, context)
            self._adopt_stream(matrix.dtype if first else self.coef_.dtype)
        return self

    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _settings(self) -> Settings:
        if isinstance(self.sigma, str) and self.sigma != "auto":
            raise ValueError(f"sigma must be 'auto' or a positive number; got {self.sigma!r}")
        sigma = None if isinstance(self.sigma, str) else check_real("sigma", self.sigma)
        if sigma is not None:
            check_real("sigma", sigma, 1e-5, 1e5, bounds="[]")
        return Settings(sigma, check_flag("fit_intercept", self.fit_intercept), bool(self.verbose))

    def _frame_options(self) -> FrameOptions:
        if isinstance(self.whiten, bool | np.bool_):
            return FrameOptions(centred=bool(self.fit_intercept), whiten=bool(self.whiten))
        if not isinstance(self.whiten, str) or self.whiten != "auto":
            raise ValueError(f"whiten must be 'auto', True or False; got {self.whiten!r}")
        return FrameOptions(centred=bool(self.fit_intercept), whiten=None)

    def _generator(self) -> np.random.Generator:
        state = self.random_state
        if isinstance(state, np.random.Generator):
            return np.random.default_rng(state.integers(2**62))
        if state is None or isinstance(state, np.random.RandomState):
            return np.random.default_rng(check_random_state(state).randint(2**31, size=2))
        return np.random.default_rng(check_int("random_state", state, 0, 2**64 - 1))

    def _class_weights(self, totals: Array) -> Array:
        """One factor per class, given each class's total sample weight."""
        given = self.class_weight
        if given is None:
            return np.ones(len(totals))
        if isinstance(given, str) and given == "balanced":
            factors: Array = np.divide(
                totals.max(), totals, out=np.zeros(len(totals)), where=totals > 0
            )
            return factors
        if not isinstance(given, Mapping):
            raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {given!r}")
        classes = self.classes_.tolist()
        # A class can be missing from one fold of a cross-validation, so extra keys are allowed
        # as long as they cannot be misspellings of a class that has no weight.
        strangers = [key for key in given if key not in classes]
        if strangers and not all(label in given for label in classes):
            raise ValueError(f"class_weight names {strangers}, but the classes are {classes}")
        return np.array(
            [check_real(f"class_weight[{c!r}]", given.get(c, 1), bounds="[)") for c in classes]
        )

    def _adopt(self, fit: Fit, present: Array, dtype: np.dtype[Any], n_rows: int) -> None:
        """Sets the fitted attributes, ending any stream. Its classes are `classes_[present]`."""
        coef, intercept = fit.frame.lift(fit.model.weights[0], fit.model.bias[0])
        slope = fit.calibration.slope
        self._set_model(slope * coef, slope * intercept, present, dtype)
        self.search_, self.sigma_ = fit.search, fit.search.best_sigma
        self.n_samples_seen_ = n_rows
        self.__dict__.pop("_stream", None)
        if fit.is_constant:
            warnings.warn(
                "The fit is a constant classifier: it predicts one class for all training rows. "
                "If a class is rare, set class_weight='balanced' or threshold predict_proba. "
                "Otherwise the features may carry no linear signal, or too many labels are wrong.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _read_classes(self, classes: ArrayLike | None, *, first: bool) -> None:
        if classes is None:
            if first:
                raise ValueError("classes must be passed on the first call to partial_fit")
            return
        listed = list(classes) if isinstance(classes, Set) else classes
        given = find_classes(as_labels(listed, None, "classes"), "classes")
        if first:
            check_two_or_more(given)
            self.classes_ = given
        elif not np.array_equal(given, self.classes_):
            raise ValueError(
                f"classes={given.tolist()} is not the same as on the first call, "
                f"{self.classes_.tolist()}"
            )

    def _open_stream(self) -> Stream:
        nothing = np.zeros(len(self.classes_))
        stream = Stream(int(self._generator().integers(2**62)), nothing.astype(np.int64), nothing)
        if not self.__sklearn_is_fitted__():
            return stream
        earlier = Models(self.coef_[None], self.intercept_[None])
        return replace(stream, earlier=earlier, earlier_rows=self.n_samples_seen_)

    def _adopt_stream(self, dtype: np.dtype[Any]) -> None:
        stream, period = self._stream, self._stream.period
        self.n_samples_seen_ = stream.earlier_rows + int(stream.counts.sum())
        if stream.earlier is not None and (
            period is None or len(period.present) < len(stream.counts)
        ):
            return  # The stream alone cannot yet speak for every class.
        if period is None:  # Predict the one class seen, if any.
            seen = np.where(stream.counts > 0, 1.0, -1.0) * self.fit_intercept
            intercept = seen if len(seen) > 2 else np.diff(seen)
            coef = np.zeros((len(intercept), self.n_features_in_))
            self._set_model(coef, intercept, np.arange(len(seen)), dtype)
            return
        coef, intercept = period.lifted()
        self._set_model(period.slope * coef, period.slope * intercept, period.present, dtype)
        self.search_, self.sigma_ = period.search, period.search.best_sigma
        if stream.earlier is not None:
            share = stream.earlier_rows / self.n_samples_seen_
            self.coef_ += share * (stream.earlier.weights[0] - self.coef_)
            self.intercept_ += share * (stream.earlier.bias[0] - self.intercept_)

    def _set_model(
        self, coef: Array, intercept: Array, present: Array, dtype: np.dtype[Any]
    ) -> None:
        n_classes = len(self.classes_)
        if len(present) < n_classes and n_classes > 2:
            if len(present) == 2:
                coef, intercept = np.vstack([-coef, coef]) / 2, np.r_[-intercept, intercept] / 2
            every = np.zeros((n_classes, coef.shape[1]))
            biases = np.full(n_classes, _ABSENT)
            every[present], biases[present] = coef, intercept
            coef, intercept = every, biases
        self.coef_ = np.ascontiguousarray(coef, coefficient_dtype(coef, dtype))
        self.intercept_ = intercept.astype(self.coef_.dtype)
