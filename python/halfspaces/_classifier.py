"""The scikit-learn classifier."""

import warnings
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from halfspaces._fit.labelled import Labelled
from halfspaces._fit.ladder import Fit, WidthSearch, fit_recipe
from halfspaces._fit.local import LocalRows
from halfspaces._fit.moments import FrameOptions
from halfspaces._fit.plan import Settings
from halfspaces._fit.protocol import Models
from halfspaces._fit.stream import Context, Stream, advance
from halfspaces._fit.workers import Workers
from halfspaces._input.checks import check_flag, check_int, check_real, thread_count
from halfspaces._input.features import coefficient_dtype, without_empty_columns
from halfspaces._input.targets import (
    as_labels,
    as_weights,
    check_two_or_more,
    check_two_or_more_weighted,
    class_totals,
    encode,
    find_classes,
)
from halfspaces._linear import LinearClassifier
from halfspaces._typing import Array, Matrix, MatrixLike

# The score of a class that had no weight in training.
_ABSENT = -1e4


class HalfspaceClassifier(LinearClassifier):
    """A linear classifier that stays accurate when training labels are wrong.

    It minimises a sigmoid loss, which unlike a convex loss stops pulling on rows that lie far on
    the wrong side, and searches for the loss's width. Features need no scaling.

    Parameters
    ----------
    sigma : "auto" or float
        The width of the loss, in standard deviations of the score. "auto" tries a ladder.
    fit_intercept : bool
        With False the boundary passes through the origin, and features are not centred.
    whiten : "auto" or bool
        Whether to decorrelate the features. "auto" does unless they are nearly uncorrelated.
    class_weight : None, "balanced" or dict
        Weights of the classes, as in LogisticRegression.
    n_jobs : int or None
        Threads for fitting and scoring; -1 is every CPU. The result does not depend on it.
    random_state : int, RandomState, Generator or None
        Seeds the order of the rows.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    coef_, intercept_
        In the caller's feature units, shaped as in LogisticRegression, and scaled so that scores
        are log-odds of the true class.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    sigma_ : float
        The width with the largest share in the model.
    n_samples_seen_ : int
        The number of rows of positive weight learnt from.
    search_
        Every candidate's `sigma`, `loss`, `error` and `share`.
    """

    sigma_: float
    search_: WidthSearch
    n_samples_seen_: int
    _stream: Stream

    def __init__(
        self,
        sigma: float | str = "auto",
        fit_intercept: bool = True,
        whiten: bool | str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        verbose: bool = False,
    ) -> None:
        self.sigma = sigma
        self.fit_intercept = fit_intercept
        self.whiten = whiten
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to dense or sparse rows. X is read in blocks, so it may be a memory map."""
        with self._all_or_nothing(), Workers(self._threads()) as workers:
            settings = self._settings()
            rows, present, columns = self._prepare(X, y, sample_weight, workers)
            self._adopt(fit_recipe(rows, settings), present, rows.data.X.dtype, rows.n_rows)
            coef = np.zeros((len(self.coef_), self.n_features_in_), self.coef_.dtype)
            coef[:, columns] = self.coef_
            self.coef_ = coef
        return self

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

    def predict_proba(self, X: MatrixLike) -> Array:
        """The probability of each true class: what a correct label would say, not a noisy one."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.column_stack([expit(-scores), expit(scores)])
        with np.errstate(over="ignore"):
            probabilities: Array = softmax(scores, axis=1)
        return probabilities

    def predict_log_proba(self, X: MatrixLike) -> Array:
        """The logarithm of `predict_proba`."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.column_stack([log_expit(-scores), log_expit(scores)])
        with np.errstate(over="ignore"):
            logarithms: Array = log_softmax(scores, axis=1)
        return logarithms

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

    def _prepare(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, workers: Workers
    ) -> tuple[LocalRows, Array, Array]:
        """The rows for the recipe, and which classes and columns they hold."""
        options, rng = self._frame_options(), self._generator()
        matrix, codes = self._read_training(X, y)
        matrix, columns = without_empty_columns(matrix)
        data, present = self._weigh(matrix, codes, as_weights(sample_weight, len(codes)))
        return LocalRows.prepare(data, options, workers, rng), present, columns

    def _weigh(self, X: Matrix, codes: Array, weights: Array | None) -> tuple[Labelled, Array]:
        """The rows with their final weights, and the numbers of the classes that have any."""
        n_classes = len(self.classes_)
        if weights is None and self.class_weight is None:
            return Labelled(X, codes, n_classes, None), np.arange(n_classes)
        factors = self._class_weights(class_totals(codes, n_classes, weights))
        data, present = Labelled.weighted(X, codes, weights, factors)
        check_two_or_more_weighted(len(present))
        return data, present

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
