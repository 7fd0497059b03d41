"""The exact solvers as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from halfspaces._input.checks import check_flag, check_int, check_real
from halfspaces._input.features import linear_scores
from halfspaces._input.targets import as_labels, as_weights, check_two_or_more, encode, find_classes
from halfspaces._linear import LinearClassifier
from halfspaces._typing import Array, Matrix, MatrixLike
from halfspaces.svm._design import Design, make_design
from halfspaces.svm._exceptions import SolverError
from halfspaces.svm._linear_program import find_separator
from halfspaces.svm._quadratic_program import solve_svm

_MAX_ITER = 2**31 - 1


class _TwoClass(LinearClassifier):
    fit_intercept: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _read_signed(self, X: MatrixLike, y: ArrayLike) -> tuple[Matrix, Array]:
        check_flag("fit_intercept", self.fit_intercept)
        rows = self._read_features(X, reset=True)
        labels = as_labels(y, rows.shape[0])
        self.classes_ = find_classes(labels)
        if isinstance(y, np.ndarray) and y.dtype.kind == "T":
            self.classes_ = self.classes_.astype(y.dtype)
        check_two_or_more(self.classes_)
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes; "
                f"wrap {type(self).__name__} in OneVsRestClassifier, or use HalfspaceClassifier"
            )
        return rows, 2.0 * encode(labels, self.classes_) - 1

    def _set_plane(self, design: Design, weights: Array, bias: float) -> None:
        self.coef_ = np.zeros((1, self.n_features_in_))
        self.coef_[0, design.columns] = weights
        self.intercept_ = np.array([bias - weights @ design.centre])

    def _margins(self, rows: Matrix, signs: Array) -> Array:
        values: Array = signs * linear_scores(rows, self.coef_, self.intercept_)[:, 0]
        return values

    def _check_separates(self, rows: Matrix, signs: Array) -> None:
        """The solvers work on centred rows; far from the origin, rounding can undo their answer."""
        if np.abs(self._margins(rows, signs).min() - 1) > 1e-3:
            raise SolverError("the margin is lost in rounding at the size of X; centre X first")


class SeparatorLP(_TwoClass):
    """Some hyperplane with y (<w, x> + b) >= 1 on every row, found by linear programming (HiGHS).

    Raises NotSeparableError if there is none, and SolverError if `max_iter` iterations (by default
    unlimited) are too few. `margin_` is the distance to the nearest row, which HardMarginSVM
    maximises and this does not.
    """

    def __init__(self, *, fit_intercept: bool = True, max_iter: int | None = None) -> None:
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Separate the two classes of y. A fit that fails changes nothing."""
        limit = (
            None if self.max_iter is None else check_int("max_iter", self.max_iter, 1, _MAX_ITER)
        )
        with self._all_or_nothing():
            rows, signs = self._read_signed(X, y)
            design = make_design(rows, signs, self.fit_intercept)
            weights, bias, self.n_iter_ = find_separator(design, limit)
            self._set_plane(design, weights, bias)
            self._check_separates(rows, signs)
            self.margin_ = _inverse_norm(weights)
        return self


class _SupportVectorMachine(_TwoClass):
    max_iter: int
    # Sparse rows are held as plain arrays, which can be saved: values, and their (row, column).
    _support_values: Array
    _support_places: Array | None

    @property
    def support_vectors_(self) -> Matrix:
        """The rows at `support_`; sparse if X was."""
        check_is_fitted(self)
        if self._support_places is None:
            return self._support_values
        row, column = self._support_places
        shape = len(self.support_), self.n_features_in_
        return sp.csr_array((self._support_values, (row, column)), shape=shape)

    def _solve(self, rows: Matrix, signs: Array, costs: Array | None) -> None:
        max_iter = check_int("max_iter", self.max_iter, 1, _MAX_ITER)
        used = np.arange(len(signs)) if costs is None else np.flatnonzero(costs)
        used_rows = rows if len(used) == len(signs) else rows[used]
        design = make_design(used_rows, signs[used], self.fit_intercept)
        best, self.n_iter_ = solve_svm(design, None if costs is None else costs[used], max_iter)
        self._set_plane(design, best.weights, best.bias)
        self.margin_ = _inverse_norm(best.weights)
        self.objective_ = best.objective
        self.duality_gap_ = best.gap
        self.support_ = used[best.multipliers > 0]
        self.dual_coef_ = (best.multipliers * design.signs)[None, best.multipliers > 0]
        rounding = np.finfo(float).eps * (1 + np.abs(best.weights) @ np.abs(design.centre))
        del design  # Its copy of the rows makes room for the support vectors.
        kept = rows[self.support_]
        if isinstance(kept, np.ndarray):
            self._support_values = kept
            self._support_places = None
        else:
            entry_rows = np.arange(kept.shape[0]).repeat(np.diff(kept.indptr))
            self._support_values = kept.data
            self._support_places = np.array([entry_rows, kept.indices], np.int64)
        slacks = 1 - self._margins(rows, signs)
        # Rows on the margin miss it by rounding alone, and are not margin errors.
        self.slacks_ = np.where((slacks > 1e-7) & (costs is not None), slacks, 0.0)
        if not self.slacks_.any():
            # A large C would magnify that rounding, so step just clear of it.
            stretch = 1 + min(2 * max(slacks.max(), 0) + 16 * rounding, 1e-7)
            self.coef_ *= stretch
            self.intercept_ *= stretch


class HardMarginSVM(_SupportVectorMachine):
    """The widest separator: minimises |w|^2 / 2 subject to y (<w, x> + b) >= 1.

    Raises NotSeparableError if no hyperplane separates the classes. The other parameters and the
    attributes are those of SoftMarginSVM; here `margin_` is the distance to the nearest row, and
    `slacks_` are all zero.
    """

    def __init__(self, *, fit_intercept: bool = True, max_iter: int = 200) -> None:
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Separate the two classes of y. A fit that fails changes nothing."""
        with self._all_or_nothing():
            rows, signs = self._read_signed(X, y)
            self._solve(rows, signs, None)
            self._check_separates(rows, signs)
        return self


class SoftMarginSVM(_SupportVectorMachine):
    """Minimises |w|^2 / 2 + C sum max(0, 1 - y (<w, x> + b)) exactly; b is not penalised.

    Parameters
    ----------
    C
        The cost of a unit of slack.
    lam
        In place of C: minimise the mean hinge loss + lam |w|^2 / 2, which is C = 1 / (lam n).
        With sample weights, n is their sum.
    fit_intercept
        False holds b at 0.
    max_iter
        The limit on iterations in one run of a solver. An iteration is a step of the interior point
        method, or ten passes of coordinate descent. Falling short raises SolverError.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_
        As in scikit-learn.
    margin_
        1 / |w|: the distance from the hyperplane within which a row has slack.
    support_, support_vectors_, dual_coef_
        The positions of the rows with a multiplier above zero, those rows, and y times the
        multipliers, so that `coef_` is `dual_coef_ @ support_vectors_`. On ill-conditioned rows
        they may include some whose multiplier is negligible.
    slacks_
        max(0, 1 - y (<w, x> + b)) for each row: above 0 is a margin error, above 1 a mistake.
    objective_, C_
        The value of the objective above, and the C in it.
    duality_gap_
        A proven limit on how far `objective_` is above the optimum, relative to it; at most 1e-6.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        lam: float | None = None,
        fit_intercept: bool = True,
        max_iter: int = 200,
    ) -> None:
        self.C = C
        self.lam = lam
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A row's weight multiplies its C. A fit that fails changes nothing."""
        cost = check_real("C", self.C)
        if self.lam is not None and cost != 1:
            raise ValueError(f"give C or lam, not both; got C={self.C} and lam={self.lam}")
        with self._all_or_nothing():
            rows, signs = self._read_signed(X, y)
            weights = as_weights(sample_weight, len(signs))
            weights = np.ones(len(signs)) if weights is None else weights
            if np.ptp(signs[weights > 0]) == 0:
                raise ValueError("sample_weight leaves only one class; a classifier needs two")
            if self.lam is not None:
                cost = 1 / check_real("lam", self.lam) / float(weights.sum())
            check_real("C times the largest weight", cost * float(weights.max()), 1e-100, 1e100)
            self.C_ = cost
            self._solve(rows, signs, cost * weights)
        return self


def _inverse_norm(weights: Array) -> float:
    norm = float(np.linalg.norm(weights))
    return 1 / norm if norm else np.inf
