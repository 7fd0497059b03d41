"""What every linear classifier here shares: reading input, failing cleanly, and predicting."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from halfspaces._input.features import as_matrix, check_same_columns, column_names, linear_scores
from halfspaces._input.targets import as_labels
from halfspaces._io import state
from halfspaces._typing import Array, Matrix, MatrixLike

# Asking joblib for the number of threads takes about as long as scoring a few rows.
_FEWEST_PRODUCTS_FOR_THREADS = 1 << 16


class LinearClassifier(state.Stored, ClassifierMixin, BaseEstimator):
    """A subclass sets `coef_` and `intercept_`, shaped as in LogisticRegression."""

    coef_: Array
    intercept_: Array
    classes_: Array
    n_features_in_: int

    def decision_function(self, X: MatrixLike) -> Array:
        """Scores: (n,) for two classes, where >= 0 means `classes_[1]`; else (n, classes)."""
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")
        rows = self._read_features(X, reset=False, check_finite=False)
        threads = self._threads_for(rows.shape[0] * self.coef_.size)
        scores = linear_scores(rows, self.coef_, self.intercept_, threads)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: MatrixLike) -> Array:
        """The class with the highest score for each row."""
        scores = self.decision_function(X)
        codes = (scores >= 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_.take(codes)

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on these labels."""
        return float(super().score(X, as_labels(y, None), sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _threads(self) -> int:
        return 1

    def _threads_for(self, n_products: int) -> int:
        return 1 if n_products < _FEWEST_PRODUCTS_FOR_THREADS else self._threads()

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Puts every attribute back if the block raises, Ctrl-C included."""
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _read_features(self, X: MatrixLike, *, reset: bool, check_finite: bool = True) -> Matrix:
        """Records (`reset`) or checks the number and names of the columns."""
        # scikit-learn reads the names of only some kinds of table, which vary with its version.
        names = column_names(X)
        named = bool(names) and all(isinstance(name, str) for name in names or ())
        if not reset and names is not None:
            fitted = tuple(self.__dict__.get("feature_names_in_", ()))
            if not named or names != fitted:
                validate_data(self, X, reset=False, skip_check_array=True)
                if named and fitted:
                    check_same_columns(names, fitted)
        threads = self._threads() if check_finite else 1
        rows = as_matrix(X, check_finite=check_finite, threads=threads)
        if reset:
            validate_data(self, rows if names is None else X, reset=True, skip_check_array=True)
            if named:
                self.feature_names_in_ = np.array(names, dtype=object)
        elif names is None and (
            rows.shape[1] != self.n_features_in_ or "feature_names_in_" in self.__dict__
        ):
            # scikit-learn's check costs more than scoring a row, so it runs only to complain.
            validate_data(self, rows, reset=False, skip_check_array=True)
        return rows
