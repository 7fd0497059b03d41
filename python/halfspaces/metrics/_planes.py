"""Reads weight arrays and fitted linear models as hyperplanes, and scores rows against them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.features import as_matrix, check_same_columns, column_names, linear_scores
from halfspaces._input.targets import as_labels, as_signs, encode
from halfspaces._typing import Array, Matrix, MatrixLike

# Weights of shape (d,) or (K, d), or a fitted two-class linear estimator, alone or in a Pipeline.
Model: TypeAlias = Any

# At most this many scores are held at once.
_BLOCK = 1 << 19


@dataclass(frozen=True)
class Planes:
    """K hyperplanes. An estimator also brings its labels, column names and preprocessing.

    `homogeneous` says that the model's form has no intercept, and `searched` that a parameter
    search chose that form.
    """

    weights: Array
    bias: Array
    single: bool
    homogeneous: bool
    estimator: Any = None
    steps: tuple[Any, ...] = ()
    columns: tuple[str, ...] = ()
    searched: bool = False

    def transform(self, X: MatrixLike) -> MatrixLike:
        for step in self.steps:
            X = step.transform(X)
        return X

    def rows(self, X: MatrixLike) -> Matrix:
        """X as the hyperplanes see it. Dense rows are checked for NaN later, by `scores`."""
        X = self.transform(X)
        if self.columns and (names := column_names(X)) is not None:
            check_same_columns(names, self.columns)
        rows = as_matrix(X, check_finite=False)
        if rows.shape[1] != self.weights.shape[1]:
            raise ValueError(
                f"X has {rows.shape[1]} features, but the model has {self.weights.shape[1]}"
            )
        return rows

    def signs(self, y: ArrayLike, n_rows: int) -> Array:
        """The labels as -1 and +1."""
        if self.estimator is None:
            return as_signs(y, n_rows, np.float64).astype(np.int8)
        codes = encode(as_labels(y, n_rows), np.asarray(self.estimator.classes_))
        return 2 * codes.astype(np.int8) - 1

    def scores(
        self, rows: Matrix, threads: int = 1, *, by_row_size: bool = False
    ) -> Iterator[tuple[slice, Array]]:
        """The (rows, K) scores, a block at a time; `by_row_size` keeps its rows small as well."""
        row_size = rows.size // rows.shape[0] if by_row_size else 0
        size = max(1, _BLOCK // max(len(self.weights), row_size))
        for start in range(0, rows.shape[0], size):
            part = slice(start, start + size)
            block = rows if size >= rows.shape[0] else rows[part]
            try:
                scores = linear_scores(block, self.weights, self.bias, threads)
            except ValueError:
                as_matrix(rows)  # Names a bad row by its place in X, not in the block.
                raise
            yield part, scores

    def unit(self) -> "Planes":
        """The same hyperplanes in float64, scaled to |w| = 1, so that scores are distances."""
        weights = self.weights.astype(np.float64)
        norms = np.hypot.reduce(weights, axis=1, initial=0.0)  # Squares could overflow.
        if not norms.all():
            raise ValueError("the weights are all zero, so they have no direction and no margin")
        return replace(self, weights=weights / norms[:, None], bias=self.bias / norms)

    def result(self, values: Array) -> Any:
        """One value per hyperplane: a plain number where one was given."""
        return values[0].item() if self.single else values


def as_planes(model: Model, intercept: ArrayLike | None = None) -> Planes:
    if not hasattr(model, "fit"):
        return _from_arrays(model, intercept)
    if intercept is not None:
        raise ValueError("intercept goes with an array of weights; an estimator brings its own")
    estimator, steps, searched = _unwrap(model)
    name = type(estimator).__name__
    if not hasattr(estimator, "coef_") and hasattr(estimator, "get_params"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(estimator)
    if not (hasattr(estimator, "coef_") and hasattr(estimator, "classes_")):
        raise TypeError(f"model must be a linear classifier, with coef_ and classes_; got {name}")
    if len(estimator.classes_) != 2:
        raise ValueError(f"model must have two classes; this {name} has {len(estimator.classes_)}")
    coef = estimator.coef_.toarray() if hasattr(estimator.coef_, "toarray") else estimator.coef_
    planes = _from_arrays(np.ravel(coef), getattr(estimator, "intercept_", 0.0))
    no_intercept = not (getattr(estimator, "fit_intercept", True) or planes.bias.any())
    return replace(
        planes,
        homogeneous=no_intercept and not searched,
        estimator=estimator,
        steps=steps,
        columns=tuple(getattr(estimator, "feature_names_in_", ())),
        searched=searched,
    )


def as_one_plane(model: Model, intercept: ArrayLike | None = None) -> Planes:
    planes = as_planes(model, intercept)
    if len(planes.weights) != 1:
        raise ValueError(f"model must be one hyperplane; got {len(planes.weights)} rows of weights")
    return replace(planes, single=True)


def _unwrap(model: Any) -> tuple[Any, tuple[Any, ...], bool]:
    """The innermost estimator, the transformers before it, and whether a search chose them."""
    from sklearn.pipeline import Pipeline

    steps = []
    searched = False
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model.steps[-1][1]
        else:
            model = model.best_estimator_
            searched = True
    return model, tuple(steps), searched


def _from_arrays(model: ArrayLike, intercept: ArrayLike | None) -> Planes:
    weights = np.asarray(model)
    bias = np.asarray(0.0 if intercept is None else intercept)
    if weights.dtype.kind not in "fiub":
        raise TypeError(
            "model must be an array of real weights or a fitted linear classifier; "
            f"got {type(model).__name__}"
        )
    if weights.ndim not in (1, 2) or weights.size == 0:
        raise ValueError(f"the weights must have shape (d,) or (K, d); got {weights.shape}")
    precision = np.float32 if weights.dtype == np.float32 else np.float64
    stack = np.ascontiguousarray(np.atleast_2d(weights), precision)
    if bias.dtype.kind not in "fiu" or bias.shape not in ((), (1,), (len(stack),)):
        raise ValueError(f"intercept must be one number, or {len(stack)}; got {intercept!r}")
    if not (np.isfinite(stack).all() and np.isfinite(bias).all()):
        raise ValueError("the weights or the intercept hold NaN or infinity")
    return Planes(
        stack,
        np.full(len(stack), bias, np.float64),
        single=weights.ndim == 1,
        homogeneous=intercept is None,
    )
