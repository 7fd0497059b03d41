"""A synthetic problem: a marginal, a target and an adversary."""

import copy
import enum
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from halfspaces import _core
from halfspaces._core import sampling
from halfspaces._input.checks import check_int, check_seed, thread_count
from halfspaces._synthetic.marginal import Marginal, RadialMarginal, rows_to_fill
from halfspaces._synthetic.mass import flipped_mass
from halfspaces._typing import Array
from halfspaces.marginals import Gaussian
from halfspaces.metrics import zero_one_error
from halfspaces.noise import BoundaryFlips, Noise, RandomFlips

_EVALUATION_ROWS = 2**20


class Branch(enum.IntEnum):
    """The independent streams of one seed. `sample` and `run` read the first alone."""

    TRAINING = 0
    TARGET = 1
    EVALUATION = 2
    PILOT = 3
    HOLDOUT = 4
    FIRST_RUNG = 5  # The search's run at each width takes the next.


class Problem:
    """Rows from a marginal, labelled by the sign of <w_star, x>, with some labels flipped.

    Parameters
    ----------
    marginal
        From `halfspaces.marginals`.
    noise
        From `halfspaces.noise`; combine several with `+`. None leaves the labels clean.
    seed
        Fixes `w_star`, `u` and the training stream. None takes a fresh seed.
    w_star
        The target, which is normalised. By default a uniformly random direction.
    """

    def __init__(
        self,
        marginal: Marginal,
        noise: Noise | None = None,
        seed: int | None = 0,
        *,
        w_star: ArrayLike | None = None,
    ) -> None:
        if not isinstance(marginal, Marginal):
            raise TypeError(f"marginal must be like marginals.Gaussian(20); got {marginal!r}")
        if not isinstance(noise, Noise | None):
            raise TypeError(
                f"noise must be like noise.TailFlips(0.05), a sum of such, or None; got {noise!r}"
            )
        self._marginal = marginal
        self._noise = noise
        self._seed = check_seed(seed)
        self._branch = int(Branch.TRAINING)
        self._plane = _draw_plane(marginal.d, self._seed, w_star)
        self._parts = [part for part in (noise or Noise())._parts if part.rate > 0]
        self._regions = tuple(
            region for part in self._parts for region in part._regions(marginal, self._plane)
        )
        self._opt = self._flipped_mass()
        if self._opt >= 0.5:
            raise ValueError(f"the flipped mass must be in [0, 0.5); {noise} has {self._opt:.4g}")

    @property
    def marginal(self) -> Marginal:
        return self._marginal

    @property
    def noise(self) -> Noise | None:
        return self._noise

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def n_features(self) -> int:
        return self._marginal.d

    @property
    def w_star(self) -> Array:
        """The target, a unit vector."""
        return np.array(self._plane[0])

    @property
    def u(self) -> Array:
        """The unit vector orthogonal to `w_star` along which adversaries aim; 0 if d = 1."""
        return np.array(self._plane[1])

    @property
    def opt(self) -> float:
        """The chance that a label is flipped, and so the error of `w_star`; see `opt_is_exact`."""
        return self._opt

    @property
    def opt_is_exact(self) -> bool:
        """Whether no halfspace through the origin can beat `opt`. If not, it is an upper bound.

        True for BoundaryFlips alone, and where no row is flipped with probability above 1/2.
        """
        if len(self._parts) == 1 and isinstance(self._parts[0], BoundaryFlips):
            return True
        return math.prod(1 - part._ceiling for part in self._parts) >= 0.5

    def sample(
        self,
        n: int,
        seed: int | None = None,
        dtype: DTypeLike = np.float32,
        out: Array | None = None,
        *,
        start: int = 0,
        n_jobs: int | None = None,
    ) -> tuple[Array, Array]:
        """Rows `start` to `start + n` of a stream, and their labels, -1 or +1 in the rows' dtype.

        The default seed is the problem's own, whose stream is the one that `SphereSGD.run` learns
        from. Any other seed gives independent rows, fit for testing. X is what the marginal's
        `sample` returns for the same arguments.
        """
        X = rows_to_fill(n, self.n_features, dtype, out)
        y = np.empty(len(X), X.dtype)
        source = self._source(self._seed if seed is None else check_seed(seed))
        source.draw(check_int("start", start, 0), X, y, thread_count(n_jobs))
        return X, y

    def error(self, w: ArrayLike) -> Any:
        """P(sign <w, x> != y): a float for w of shape (d,), an array for (K, d).

        For radial marginals it comes from quadrature, to about 1e-6. For Laplace it is `opt` plus
        the excess over `w_star` on 2**20 rows of a separate stream, with a standard error of
        0.001 sqrt(p), where p is the probability that w and `w_star` disagree.
        """
        units = _unit_rows("w", w, self.n_features)
        if isinstance(self._marginal, RadialMarginal):
            errors = np.array([self._exact_error(self._marginal, unit) for unit in units])
        else:
            models = np.vstack([self._plane[0], units]).astype(np.float32)
            wrong = np.zeros(len(models))
            for X, y in self._on_branch(Branch.EVALUATION)._chunks(_EVALUATION_ROWS):
                wrong += zero_one_error(models, X, y).mistakes
            errors = self._opt + (wrong[1:] - wrong[0]) / _EVALUATION_ROWS
        errors = np.clip(errors, 0, 1)
        return float(errors[0]) if np.ndim(w) == 1 else errors

    def __repr__(self) -> str:
        return f"Problem({self._marginal}, {self._noise}, seed={self._seed})"

    def _exact_error(self, marginal: RadialMarginal, w: Array) -> float:
        a, b = map(float, self._plane @ w)
        out = float(np.linalg.norm(w - [a, b] @ self._plane)) if marginal.d > 2 else 0.0
        disagreement = math.atan2(math.hypot(b, out), a) / math.pi
        # Where w disagrees with w_star, it is wrong on clean rows and right on flipped ones.
        return self._opt + disagreement - 2 * flipped_mass(marginal, self._regions, (a, b, out))

    def _flipped_mass(self) -> float:
        aimed = [part for part in self._parts if not isinstance(part, RandomFlips)]
        if len(aimed) <= 1:  # The parts are independent.
            mass = 0.0
            for part in self._parts:
                mass += (1 - mass) * part.rate
            return mass
        why = f"The overlap of {self._noise} needs a tail function. "
        return flipped_mass(self._marginal._radial(why), self._regions)

    def _source(self, seed: int) -> sampling.Source:
        u = self._plane[1] if any(region.needs_u for region in self._regions) else ()
        return self._marginal._source(seed, self._branch, self._plane[0], u, self._regions)

    @property
    def _training_source(self) -> sampling.Source:
        return self._source(self._seed)

    def _train(self, learner: _core.Learner, n_steps: int) -> None:
        self._training_source.train(learner, n_steps)

    def _on_branch(self, branch: int, seed: int | None = None) -> Self:
        """The same target and noise, with rows independent of every other branch's."""
        twin = copy.copy(self)
        twin._branch = int(branch)
        twin._seed = self._seed if seed is None else seed
        return twin

    def _chunks(self, n: int, n_jobs: int | None = None) -> Iterator[tuple[Array, Array]]:
        """The first n rows, in pieces that share one buffer."""
        rows = min(n, max(1, 2**20 * thread_count(n_jobs) // max(self.n_features, 16)))
        buffer = np.empty((rows, self.n_features), np.float32)
        for start in range(0, n, rows):
            count = min(rows, n - start)
            yield self.sample(count, out=buffer[:count], start=start, n_jobs=n_jobs)


def _draw_plane(d: int, seed: int, w_star: ArrayLike | None) -> Array:
    """Rows w_star and u."""
    drawn = np.empty((3, d))
    Gaussian(d)._source(seed, Branch.TARGET).draw(0, drawn, None, 1)
    if w_star is not None and np.ndim(w_star) != 1:
        raise ValueError(f"w_star has shape {np.shape(w_star)}; expected ({d},)")
    target = _unit_rows("w_star", drawn[0] if w_star is None else w_star, d)[0]
    if d == 1:
        return np.array([target, [0.0]])
    # The longer of two, since what is left of one nearly parallel to the target is mostly rounding.
    others = drawn[1:] - np.sum(drawn[1:] * target, axis=1, keepdims=True) * target
    return np.array([target, _unit_rows("u", others[np.sum(others**2, axis=1).argmax()], d)[0]])


def _unit_rows(name: str, vectors: ArrayLike, d: int) -> Array:
    """Normalised rows. Unit rows are left alone, so that `w_star` can rebuild its problem."""
    given = np.asarray(vectors)
    if given.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be an array of real numbers; got dtype {given.dtype}")
    if given.ndim not in (1, 2) or given.shape[-1] != d:
        raise ValueError(f"{name} has shape {given.shape}; expected {d} entries in a vector")
    rows = np.atleast_2d(given).astype(np.float64)
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    if not np.all(np.isfinite(sizes) & (sizes > 0)):
        raise ValueError(f"{name} must be finite and not zero")
    norms = np.linalg.norm(rows / sizes, axis=1, keepdims=True)
    return np.where(np.abs(np.minimum(sizes, 2) * norms - 1) < 1e-14, rows, rows / sizes / norms)
