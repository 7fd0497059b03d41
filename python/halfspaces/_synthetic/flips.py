"""Corrupts the labels of a real data set."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_choice, check_real, check_seed
from halfspaces._input.features import as_matrix
from halfspaces._input.targets import as_labels, check_two_or_more, encode, find_classes
from halfspaces._typing import Array, Matrix, MatrixLike


def flip_labels(
    X: MatrixLike, y: ArrayLike, kind: str = "random", rate: float = 0.1, seed: int | None = None
) -> Array:
    """A copy of y in which round(rate * n) labels are wrong.

    "Score" below is that of a logistic regression fitted to the given labels.

    - "random": uniformly chosen rows get another class at random.
    - "far", "boundary": the correctly scored rows of the largest class that are furthest from, or
      nearest to, the boundary get the runner-up class.
    - "leverage": the rows furthest along a random direction that is uncorrelated with the score
      get another class at random.
    - "confused": uniformly chosen rows get the next class in sorted order; with more than two
      classes, each is thus mistaken for one particular other.
    - "missed": rows of the smallest class get the largest. Here `rate` is a share of that class.
    """
    choose = KINDS[check_choice("kind", kind, KINDS)]
    rate = check_real("rate", rate, 0, 1, bounds="[]")
    rng = np.random.default_rng(check_seed(seed))
    rows = as_matrix(X)
    labels = as_labels(y, rows.shape[0])
    classes = find_classes(labels)
    check_two_or_more(classes)
    data = _Labelled(rows, encode(labels, classes).astype(int), rng)

    candidates, targets = choose(data)
    count = round(rate * (len(candidates) if kind == "missed" else len(labels)))
    if count > len(candidates):
        raise ValueError(
            f"rate must be in [0, {len(candidates) / len(labels):.4g}] for {kind!r} flips of this "
            f"data, which has {len(candidates)} rows that qualify; got {rate}"
        )
    flipped = labels.copy()
    flipped[candidates[:count]] = classes[targets[candidates[:count]]]
    return flipped


@dataclass
class _Labelled:
    X: Matrix
    codes: Array
    rng: np.random.Generator

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes)

    def scored(self) -> tuple[Matrix, Array]:
        """The scaled rows, and a logistic regression's scores of them, one column per class."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import MaxAbsScaler, StandardScaler

        scaler = StandardScaler() if isinstance(self.X, np.ndarray) else MaxAbsScaler()
        scaled: Matrix = scaler.fit_transform(self.X.astype(np.float64))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = LogisticRegression(max_iter=300).fit(scaled, self.codes)
        scores: Array = model.decision_function(scaled)
        return scaled, np.column_stack([-scores, scores]) if scores.ndim == 1 else scores

    def shuffled(self) -> Array:
        return self.rng.permutation(len(self.codes))

    def other_classes(self) -> Array:
        shift = self.rng.integers(1, len(self.counts), len(self.codes))
        others: Array = (self.codes + shift) % len(self.counts)
        return others


# Each kind gives the rows that qualify, in the order of flipping, and every row's wrong class.
_Choice = tuple[Array, Array]


def _by_margin(data: _Labelled, step: int) -> _Choice:
    largest = data.counts.argmax()
    (_, scores) = data.scored()
    rivals = np.where(np.arange(len(data.counts)) == largest, -np.inf, scores)
    margins = scores[:, largest] - rivals.max(axis=1)
    rows = np.flatnonzero((data.codes == largest) & (margins > 0))
    return rows[np.argsort(margins[rows], kind="stable")[::step]], rivals.argmax(axis=1)


def _leverage(data: _Labelled) -> _Choice:
    scaled, scores = data.scored()
    projection = scaled @ data.rng.standard_normal(data.X.shape[1:])
    scores = scores - scores.mean(axis=0)
    projection -= scores @ np.linalg.lstsq(scores, projection, rcond=1e-10)[0]
    return np.argsort(-projection, kind="stable"), data.other_classes()


def _missed(data: _Labelled) -> _Choice:
    order = np.argsort(-data.counts, kind="stable")
    rows = np.flatnonzero(data.codes == order[-1])
    return data.rng.permutation(rows), np.full_like(data.codes, order[0])


KINDS: dict[str, Callable[[_Labelled], _Choice]] = {
    "random": lambda data: (data.shuffled(), data.other_classes()),
    "far": partial(_by_margin, step=-1),
    "boundary": partial(_by_margin, step=1),
    "leverage": _leverage,
    "confused": lambda data: (data.shuffled(), (data.codes + 1) % len(data.counts)),
    "missed": _missed,
}
