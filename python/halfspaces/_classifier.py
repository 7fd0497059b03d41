"""The scikit-learn classifier."""

import math
from collections.abc import Mapping, Set
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from halfspaces import _core
from halfspaces._export import as_logistic_regression, as_onnx
from halfspaces._fit.blas import one_blas_thread
from halfspaces._fit.caveats import warn_of_a_constant, warn_of_codes, warn_of_no_hold_out
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.result import Fit
from halfspaces._fit.search import WidthSearch
from halfspaces._fit.settings import Settings, read_settings
from halfspaces._input.align import index_of
from halfspaces._input.checks import as_generator, check_real, thread_count
from halfspaces._input.features import coefficient_dtype
from halfspaces._input.groups import as_groups
from halfspaces._input.shares import read_shares
from halfspaces._input.targets import (
    as_labels,
    as_weights,
    check_two_or_more,
    class_factors,
    encode,
    find_classes,
    listed,
)
from halfspaces._input.verified import VerifiedLike, read_verified
from halfspaces._linear import LinearClassifier
from halfspaces._stream.linear import Linear
from halfspaces._stream.options import Options
from halfspaces._stream.state import Stream
from halfspaces._stream.stored import without_rows
from halfspaces._stream.stream import Update, advance
from halfspaces._truth.learn import learn
from halfspaces._truth.targets import read_targets
from halfspaces._typing import Array, MatrixLike


class HalfspaceClassifier(LinearClassifier):
    """A linear classifier that stays accurate when training labels are wrong.

    It trains candidates from the logistic loss to the sigmoid loss, which stops pulling on rows
    that lie far on the wrong side, and blends them on held-out rows under a model of how labels go
    wrong. Features need no scaling.

    Parameters
    ----------
    sigma : "auto" or float
        A number fits the sigmoid loss alone, at that width in standard deviations of the score.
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
    half_life : float or None
        For `partial_fit`: a row counts half as much once this many more have come, so that the
        model follows drift. With None, all rows count alike.
    class_shares : None or dict
        Each class's true share of the training rows, if it is known. The intercepts move until the
        mean probabilities match. This states a fact, whereas `class_weight` states which mistakes
        cost most, and is applied afterwards.
    noise_matrix : None, "estimate" or (classes, classes) array
        What you know of how the labels go wrong. Labels alone cannot tell that from chance, so with
        None the probabilities are no surer than the labels. "estimate" says that the classes barely
        overlap, so that what looks like noise is noise. An array has the chance that class i is
        labelled j at [i, j], for the sorted classes, and NaN where that is to be estimated.

    Attributes
    ----------
    coef_, intercept_
        In the caller's feature units, shaped as in LogisticRegression, and scaled so that scores
        are log-odds.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    noise_matrix_ : (classes, classes)
        Entry [i, j] is the chance that class i is labelled j: as stated, or else estimated. From
        labels alone, the estimate is what they would imply if the classes barely overlapped.
    sigma_ : float
        The width of the loss of the candidate with the largest share in the blend.
    n_samples_seen_ : int
        The number of rows of positive weight learnt from.
    search_
        Every candidate's `sigma`, `loss`, `error` and `share`.
    """

    # With metadata routing, `groups` may be meant for the splitter alone. The fit takes them too.
    __metadata_request__fit: ClassVar = {"groups": True}

    sigma_: float
    search_: WidthSearch
    n_samples_seen_: int
    _noise_rate: float
    _noise_matrix: Array | None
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
        half_life: float | None = None,
        class_shares: Mapping[Any, float] | None = None,
        noise_matrix: ArrayLike | str | None = None,
    ) -> None:
        self.sigma = sigma
        self.fit_intercept = fit_intercept
        self.whiten = whiten
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.half_life = half_life
        self.class_shares = class_shares
        self.noise_matrix = noise_matrix

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
        *,
        verified: VerifiedLike | None = None,
        groups: ArrayLike | None = None,
        votes: Any = None,
        soft_labels: Any = None,
    ) -> Self:
        """Fit to dense or sparse rows. X is read in blocks, so it may be a memory map.

        `verified` holds checked labels, in the forms that `find_label_errors` takes, while y keeps
        the labels as first given. The fit learns from them how the other labels go wrong.

        `groups` has a name or number for each row. Rows of one group, such as one patient's, are
        never used to judge a candidate that has seen any of them. Identical rows need no group.

        `votes` is a table with a column for each source, missing where it did not vote, or a long
        frame with the columns row, source and label. `soft_labels` has each row's probabilities, in
        a column for each sorted class or, in a frame, named by class. The fit learns from either in
        place of y, which may then be None.
        """
        with self._all_or_nothing():
            settings = self._read_settings()
            rng = as_generator(self.random_state)
            matrix = self._read_features(X, reset=True)
            index = index_of(X, y)
            n_rows = matrix.shape[0]
            targets = read_targets(y, n_rows, index, votes, soft_labels)
            self.classes_ = classes = targets.classes
            targets.check_noise_matrix(self.noise_matrix)
            settings = settings.with_noise(self.noise_matrix, classes)
            weights = as_weights(sample_weight, n_rows)
            hashes = as_groups(groups, n_rows)
            data = Labelled(matrix, targets.codes, len(classes), weights, hashes)
            checked = read_verified(verified, index, n_rows, classes, y)
            shares = read_shares(self.class_shares, classes, y)
            if shares is not None and not self.fit_intercept:
                raise ValueError(
                    "class_shares moves the intercepts, so it needs fit_intercept=True"
                )
            with one_blas_thread():
                fit = learn(data, targets, checked, shares, settings, rng, self._factors)
            self._take(fit, matrix.dtype, has_groups=groups is not None)
        return self

    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch. The first call needs `classes`: all labels that can occur.

        Batches may have any size and mix of classes; small ones wait for a few more rows. The model
        keeps a random sample of about 20,000 rows at most, which it fits again as the stream grows.
        After `fit`, the stream's model is averaged with the fitted one, each counting by its rows.
        A pickle or a saved file holds none of the sample, and its model goes on learning.
        """
        if self.class_shares is not None:
            raise ValueError("class_shares needs all the rows at once; use fit, not partial_fit")
        with self._all_or_nothing():
            first = not self.__sklearn_is_fitted__()
            matrix = self._read_features(X, reset=first)
            self._read_classes(classes, first=first)
            options = self._read_stream_options()
            codes = encode(as_labels(y, matrix.shape[0]), self.classes_)
            weights = as_weights(sample_weight, len(codes), allow_zero=True)
            weights = np.ones(len(codes)) if weights is None else weights
            before = self.__dict__.get("_stream") or self._open_stream()
            stream, update = advance(before, matrix, codes, weights, options)
            self._stream = stream
            self.n_samples_seen_ = stream.earlier_rows + stream.n_rows
            dtype = matrix.dtype if first else self.coef_.dtype
            if update is not None:
                self._take_update(update, dtype)
            elif not stream.has_model:
                self._predict_classes_seen(stream.counts > 0, dtype)
                self._set_noise(NoiseModel(len(self.classes_)))
            if (stated := options.settings.noise_matrix) is not None:
                self._set_noise(self._noise().with_stated(stated))
        return self

    @property
    def noise_matrix_(self) -> Array:
        """Entry [i, j] is the estimated chance that class i is labelled j."""
        if "_noise_rate" not in self.__dict__:
            check_is_fitted(self)
            raise AttributeError(
                "this model was fitted by a release without noise_matrix_; fit it again to get one"
            )
        # Built on demand, since with thousands of classes it would outweigh the model.
        return self._noise().dense()

    def to_sklearn(self) -> LogisticRegression:
        """A fitted LogisticRegression with the same predictions, and no training rows."""
        return as_logistic_regression(self)

    def to_onnx(self) -> Any:
        """An onnx.ModelProto from "X", in the dtype of `coef_`, to "label" and "probabilities"."""
        return as_onnx(self)

    def predict_proba(self, X: MatrixLike) -> Array:
        """The probability of each class.

        It is no surer than the given labels, unless checks, votes or `noise_matrix` showed how
        those go wrong. Then it is that of the true class.
        """
        scores = self.decision_function(X)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores])
        _core.softmax(scores, self._threads_for(scores.size))
        return scores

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

    def _read_settings(self) -> Settings:
        return read_settings(self.sigma, self.fit_intercept, self.whiten, self.n_jobs, self.verbose)

    def _read_stream_options(self) -> Options:
        life = math.inf if self.half_life is None else self.half_life
        life = check_real("half_life", life, 1, bounds="[]")
        settings = self._read_settings().with_noise(self.noise_matrix, self.classes_)
        return Options(settings, life, self._factors)

    def _stream_without_rows(self) -> Stream:
        """What a pickle or a saved file holds of the stream."""
        try:
            options = self._read_stream_options()
            options.factors(self._stream.totals)
        except (TypeError, ValueError):  # A parameter was set to a bad value, which can be stored.
            options = Options(Settings(), math.inf, np.sign)
        return without_rows(self._stream, self._noise(), options)

    def _factors(self, totals: Array) -> Array:
        """The weight of each class's rows, given each class's total sample weight."""
        return class_factors(self.class_weight, self.classes_, totals)

    def _read_classes(self, classes: ArrayLike | None, *, first: bool) -> None:
        if classes is None:
            if first:
                raise ValueError("classes must be passed on the first call to partial_fit")
            return
        labels = list(classes) if isinstance(classes, Set) else classes
        given = find_classes(as_labels(labels, None, "classes"), "classes")
        if first:
            check_two_or_more(given)
            self.classes_ = given
        elif not np.array_equal(given, self.classes_):
            raise ValueError(
                f"classes={listed(given)} is not the same as on the first call, "
                f"{listed(self.classes_)}"
            )

    def _open_stream(self) -> Stream:
        seed = int(as_generator(self.random_state).integers(2**62))
        n_classes = len(self.classes_)
        counts = np.zeros(n_classes, np.int64)
        totals = np.zeros(n_classes)
        if not self.__sklearn_is_fitted__():
            return Stream(seed, counts, totals)
        # A loaded stream that had seen only one class has no model yet.
        earlier = Linear.of(self.coef_, self.intercept_) if self.coef_.any() else None
        return Stream(seed, counts, totals, earlier=earlier, earlier_rows=self.n_samples_seen_)

    def _take_update(self, update: Update, dtype: np.dtype[Any]) -> None:
        self._set_coefficients(*update.model, dtype)
        # The noise is that of an earlier `fit` for as long as that has the larger share.
        is_own = update.earlier_share <= 0.5 or "_noise_rate" not in self.__dict__
        if update.noise is not None and is_own:
            self._set_noise(update.noise)
        if update.fit is not None:
            self.search_ = update.fit.search
            self.sigma_ = update.fit.search.best_sigma
            warn_of_codes(update.fit, self.__dict__.get("feature_names_in_"))

    def _predict_classes_seen(self, seen: Array, dtype: np.dtype[Any]) -> None:
        """A constant model, for a stream that has yet to see two classes."""
        scores = np.where(seen, 1.0, -1.0) * self.fit_intercept
        intercept = scores if len(scores) > 2 else np.diff(scores)
        self._set_coefficients(np.zeros((len(intercept), self.n_features_in_)), intercept, dtype)

    def _noise(self) -> NoiseModel:
        """No noise, until some has been estimated."""
        own = self.__dict__
        return NoiseModel(len(self.classes_), own.get("_noise_rate", 0.0), own.get("_noise_matrix"))

    def _set_noise(self, noise: NoiseModel) -> None:
        self._noise_rate = noise.rate
        self._noise_matrix = noise.matrix

    def _set_coefficients(self, coef: Array, intercept: Array, dtype: np.dtype[Any]) -> None:
        self.coef_ = np.ascontiguousarray(coef, coefficient_dtype(coef, dtype))
        self.intercept_ = intercept.astype(self.coef_.dtype)

    def _take(self, fit: Fit, dtype: np.dtype[Any], *, has_groups: bool) -> None:
        """Sets the fitted attributes, ending any stream."""
        self._set_coefficients(fit.coef, fit.intercept, dtype)
        self.search_ = fit.search
        self.sigma_ = fit.search.best_sigma
        self._set_noise(fit.noise)
        self.n_samples_seen_ = fit.n_rows
        self.__dict__.pop("_stream", None)
        warn_of_a_constant(fit)
        warn_of_no_hold_out(fit, has_groups=has_groups)
        warn_of_codes(fit, self.__dict__.get("feature_names_in_"))
