"""Algorithm 1 as a stream."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from halfspaces import _core
from halfspaces._input.checks import check_choice, check_flag, check_int, check_precision
from halfspaces._input.features import as_matrix, canonical, with_precision
from halfspaces._input.targets import as_numbers
from halfspaces._io import state
from halfspaces._synthetic.problem import Problem
from halfspaces._typing import Array, MatrixLike


class SphereSGD(state.Stored):
    """Projected stochastic gradient descent on the unit sphere, for K widths in one pass.

    A row x with label y moves w to normalise(w + c (x - <w, x> w)), where
    c = -step * y * loss'(t) / sigma and t = y (<w, x> + bias) / sigma.

    Parameters
    ----------
    n_features
        The length of a row.
    sigma, step
        The width of the loss and the step size: numbers or K-long sequences. The step defaults
        to sigma**2 / n_features, which suits rows with identity covariance.
    loss
        "sigmoid" is 1 / (1 + exp(t)), "ramp" is clip(1 - t, 0, 1), "logistic" is
        log(1 + exp(-t)) and "hinge" is max(0, 1 - t).
    batch_size
        How many rows' gradients are summed into one step. A batch may span `update` calls.
        Sparse rows need 1.
    w0
        The start, of shape (n_features,) or (K, n_features); it is normalised. Defaults to e1.
    dtype
        float32 or float64: the precision of the arithmetic and of the results.
    fit_intercept, b0, bias_step
        Whether the bias moves, where it starts, and its step size (by default `step`).
    keep_every
        Keep the iterate after every so many rows, in `iterates`.
    n_classes
        Learn one weight vector per class, of joint norm 1, from labels 0 ... n_classes - 1.
        With p = softmax(scores / sigma), the sigmoid loss is then 1 - p[label] and the logistic
        loss -log p[label]. Every result, `w0` and `b0` gain a class axis after the K axis.

    The result does not depend on how the rows are cut into calls. A call that fails or is
    interrupted changes nothing. A call that overlaps one in another thread raises RuntimeError.
    """

    def __init__(
        self,
        n_features: int,
        sigma: ArrayLike = 0.25,
        step: ArrayLike | None = None,
        loss: str = "sigmoid",
        batch_size: int = 1,
        w0: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
        *,
        fit_intercept: bool = False,
        b0: ArrayLike | None = None,
        bias_step: ArrayLike | None = None,
        keep_every: int | None = None,
        n_classes: int | None = None,
    ) -> None:
        self._n_features = check_int("n_features", n_features)
        self._loss = check_choice("loss", loss, _core.Loss.__members__)
        self._batch_size = check_int("batch_size", batch_size)
        self._dtype = check_precision("dtype", dtype)
        self._keep_every = None if keep_every is None else check_int("keep_every", keep_every)
        self._n_classes = None if n_classes is None else check_int("n_classes", n_classes, 2)
        if not check_flag("fit_intercept", fit_intercept) and bias_step is not None:
            raise ValueError("bias_step needs fit_intercept=True")

        widths = _real_array("sigma", sigma)
        with np.errstate(over="ignore"):
            steps = widths**2 / self._n_features if step is None else _real_array("step", step)
        bias_steps = steps if bias_step is None else _real_array("bias_step", bias_step)
        n_widths = max(len(np.atleast_1d(values)) for values in (widths, steps, bias_steps))
        self._sigma = _expand("sigma", widths, (n_widths,))
        self._step = _expand("step", steps, (n_widths,))
        self._bias_step = _expand("bias_step", bias_steps, (n_widths,)) if fit_intercept else None

        self._bias_shape = (n_widths,) if self._n_classes is None else (n_widths, self._n_classes)
        shape = (*self._bias_shape, self._n_features)
        self._learner = _core.Learner(
            n_features=self._n_features,
            sigma=self._sigma,
            step=self._step,
            bias_step=self._bias_step,
            w0=None if w0 is None else _expand("w0", _real_array("w0", w0), shape, scalar=False),
            b0=None if b0 is None else _expand("b0", _real_array("b0", b0), self._bias_shape),
            loss=_core.Loss.__members__[self._loss],
            batch_size=self._batch_size,
            heads=self._n_classes or 1,
            keep_every=self._keep_every or 0,
            dtype=self._dtype,
        )

    def update(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows of X, dense or sparse, in the order given; y is -1 or +1.

        A row's weight multiplies its gradient. A dense array is never copied whole.
        """
        rows = as_matrix(X, check_finite=False, check_sparse=False)
        labels = as_numbers("y", y, rows.shape[0], self._dtype)
        if sample_weight is not None:
            sample_weight = as_numbers("sample_weight", sample_weight, len(labels), self._dtype)
        if isinstance(rows, np.ndarray):
            self._learner.update_dense(rows, labels, sample_weight)
            return self
        rows = with_precision(rows, self._dtype)
        try:
            self._learner.update_sparse(rows, labels, sample_weight)
        except _core.UnsortedError:
            self._learner.update_sparse(canonical(rows), labels, sample_weight)
        return self

    def run(self, problem: Problem, n_steps: int) -> Self:
        """Draw, label and learn from `n_steps` rows of the problem's training stream.

        It starts at row `n_seen` of the stream, so runs continue one another. Memory does not
        grow with `n_steps`, and the result is that of `update` on the same rows.
        """
        if not isinstance(problem, Problem):
            raise TypeError(f"problem must be a Problem; got {type(problem).__name__}")
        problem._train(self._learner, check_int("n_steps", n_steps))
        return self

    def restart_average(self) -> None:
        """Forget the iterates averaged so far, for instance after a burn-in."""
        self._learner.restart_average()

    @property
    def weights(self) -> Array:
        """The current iterates, (K, n_features), with unit rows."""
        return self._shaped(self._learner.current()[0], self._n_features)

    @property
    def bias(self) -> Array:
        """The current biases, (K,)."""
        return self._shaped(self._learner.current()[1])

    @property
    def averaged_weights(self) -> Array:
        """The mean of the iterates after each step, scaled to unit rows."""
        return self._shaped(self._learner.averaged()[0], self._n_features)

    @property
    def averaged_bias(self) -> Array:
        """The mean bias, scaled as `averaged_weights` is, so the pair is the mean halfspace."""
        return self._shaped(self._learner.averaged()[1])

    @property
    def iterates(self) -> Array:
        """The iterates kept under `keep_every`, (n_kept, K, n_features), oldest first."""
        return self._stacked(self._learner.kept()[0], self._n_features)

    @property
    def iterate_biases(self) -> Array:
        """The biases of `iterates`, (n_kept, K)."""
        return self._stacked(self._learner.kept()[1])

    @property
    def n_seen(self) -> int:
        """The number of rows learnt from."""
        return self._learner.n_seen()

    @property
    def n_features(self) -> int:
        return self._n_features

    @property
    def sigma(self) -> Array:
        """The widths, (K,)."""
        return self._sigma.copy()

    @property
    def step(self) -> Array:
        """The step sizes, (K,)."""
        return self._step.copy()

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def __repr__(self) -> str:
        return (
            f"SphereSGD({self._n_features}, sigma={self._sigma.tolist()}, "
            f"step={self._step.tolist()}, loss={self._loss!r}, batch_size={self._batch_size}, "
            f"dtype={self._dtype.name!r})"
        )

    def _shaped(self, values: Array, *row: int) -> Array:
        return values.reshape(*self._bias_shape, *row).astype(self._dtype, copy=False)

    def _stacked(self, values: Array, *row: int) -> Array:
        return values.reshape(-1, *self._bias_shape, *row).astype(self._dtype, copy=False)


def _real_array(name: str, values: ArrayLike) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be a number or an array of numbers; got {values!r}")
    if array.size == 0:
        raise ValueError(f"{name} is empty; give at least one value")
    return array.astype(np.float64)


def _expand(name: str, array: Array, shape: tuple[int, ...], *, scalar: bool = True) -> Array:
    """One value for each of the K widths, from a value for each or one for all."""
    if array.shape not in (shape, shape[1:], (1, *shape[1:])) and not (scalar and array.ndim == 0):
        one = shape[1:] or "one number"
        raise ValueError(f"{name} has shape {array.shape}; expected {one} or {shape}")
    return np.broadcast_to(array, shape).copy()
