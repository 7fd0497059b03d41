"""Scores against the true labels, estimated from given labels and a few checked ones.

Rows are put in strata by their predicted class and by whether their label agrees with it. Within
a stratum the checked rows stand for the others. The interval is Clopper and Pearson's, carried
over to several strata: the unchecked rows are drawn from their posterior after imagined checks
have been added, which find the prediction wrong for the lower end and right for the upper.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from halfspaces._input.checks import check_choice
from halfspaces._input.labels import MISSING
from halfspaces._input.targets import as_labels, encode, find_classes, listed
from halfspaces._input.verified import VerifiedLike, index_of, read_verified
from halfspaces._truth.selection import systematic_sample
from halfspaces._truth.tuning import FEW_VERIFIED_ROWS
from halfspaces._typing import Array

_METRICS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1")
_DRAWS = 4000  # The ends of the interval are then steady to about a hundredth of its width.
# Shared among the strata, as many as Agresti and Coull add. With one, a stratum of few checks that
# happen to be alike looks too certain.
_IMAGINED_CHECKS = 2


@dataclass(frozen=True)
class TrueScore:
    """An estimate of `metric` against the true labels, with a 95% interval (low, high)."""

    metric: str
    value: float
    interval: tuple[float, float]

    def __repr__(self) -> str:
        low, high = self.interval
        return f"TrueScore({self.metric}={self.value:.3f}, 95% interval {low:.3f} to {high:.3f})"


def true_score(
    y: ArrayLike,
    y_pred: ArrayLike,
    *,
    verified: VerifiedLike,
    metric: str = "accuracy",
    pos_label: Any = None,
) -> TrueScore:
    """Estimate how well any model's predictions match the true labels of these rows.

    Parameters
    ----------
    y, y_pred
        The labels as given, and predictions from a model that saw no check of these rows.
    verified
        Checked labels, as for `HalfspaceClassifier.fit`. Rows may be picked at random, or by their
        predicted class and by whether their label agrees with it. The interval allows for any
        outcome in such a part of the data that has no checks. Of checks from `next_batch` on these
        same rows, only the fifth that is a sample counts, since the rest were picked as hard.
    metric : {"accuracy", "balanced_accuracy", "precision", "recall", "f1"}
    pos_label
        The class whose precision, recall or F1 is wanted. By default it is 1 if there are two
        classes; with more, the result is the mean over the classes.
    """
    strata = _Strata(y, y_pred, verified, check_choice("metric", metric, _METRICS), pos_label)
    value = strata.estimate()
    low, high = strata.limit(upper=False), strata.limit(upper=True)
    return TrueScore(metric, value, (min(low, value), max(high, value)))


def true_scorer(metric: str = "accuracy", pos_label: Any = None) -> "_TrueScorer":
    """`true_score`'s value, for `scoring=`. It gets `verified` by metadata routing."""
    return _TrueScorer(check_choice("metric", metric, _METRICS), pos_label)


@dataclass(frozen=True)
class _TrueScorer:
    metric: str
    pos_label: Any

    def __call__(self, estimator: Any, X: Any, y: ArrayLike, verified: Any = None) -> float:
        if verified is None or isinstance(verified, Mapping):  # A mapping is not cut into folds.
            raise ValueError(
                "true_scorer needs verified=, with one entry a row, passed to the search's fit or "
                "in params=, after sklearn.set_config(enable_metadata_routing=True)"
            )
        known = getattr(estimator, "classes_", None)
        strata = _Strata(y, estimator.predict(X), verified, self.metric, self.pos_label, known)
        return strata.estimate()

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner="true_scorer")
        request.score.add_request(param="verified", alias=True)
        return request


class _Strata:
    def __init__(
        self, y: Any, y_pred: Any, verified: Any, metric: str, pos_label: Any, known: Any = None
    ) -> None:
        given, predicted, truth, classes = _read(y, y_pred, verified, known)
        agrees, checked = given == predicted, truth != MISSING
        if len(sample := systematic_sample(checked)[0]):
            checked = np.isin(np.arange(len(checked)), sample)
        is_sample = FEW_VERIFIED_ROWS <= checked.sum() < len(checked)
        if is_sample and (checked & agrees).any() and not (truth == given).any():
            raise ValueError(
                "Every entry of verified contradicts y, so these rows were picked for being "
                "wrong, and cannot stand for the others. Check rows picked at random"
            )
        positive = None if "accuracy" in metric else _positive(pos_label, classes)
        self.metric, self.is_mean, size = metric, positive is None, len(classes)
        stratum = 2 * predicted + agrees
        if positive is not None:  # One class against the rest, which become class 0.
            stratum = 4 * (predicted == positive) + 2 * (given == positive) + agrees
            predicted, truth, size = 1 * (predicted == positive), 1 * (truth == positive), 2
            agrees = (given == positive) == predicted
        _, first, stratum = np.unique(stratum, return_index=True, return_inverse=True)
        self.predicted, self.agrees = predicted[first], agrees[first]
        self.n_predicted = np.bincount(predicted, minlength=size)
        self.unchecked = np.bincount(stratum[~checked], minlength=len(first))
        self.counts = np.zeros((len(first), size))  # Checked rows, by stratum and true class.
        np.add.at(self.counts, (stratum[checked], truth[checked]), 1)
        self.right = np.eye(size)[self.predicted]
        self.wrong = (1 - self.right) / max(size - 1, 1)

    def estimate(self) -> float:
        rows = self._expected()
        return float(self._score((rows * self.right).sum(axis=0), rows.sum(axis=0)))

    def limit(self, upper: bool) -> float:
        rng = np.random.default_rng(0)
        hits, totals = np.zeros((2, _DRAWS, len(self.n_predicted)))
        imagined = self.right if upper else self.wrong
        for h, weight in enumerate(self._imagined_checks()):
            seen = np.flatnonzero(self.counts[h])
            shares = rng.dirichlet([*self.counts[h, seen], weight], _DRAWS)
            drawn = rng.multinomial(self.unchecked[h], shares)
            rows = drawn[:, -1:] * imagined[h] + self.counts[h]
            rows[:, seen] += drawn[:, :-1]
            totals += rows
            hits[:, self.predicted[h]] += rows[:, self.predicted[h]]
        return float(np.quantile(self._score(hits, totals), 0.975 if upper else 0.025))

    def _expected(self) -> Array:
        """Rows by stratum and true class. A stratum with no checks follows those of its kind."""
        checks, hits = self.counts.sum(axis=1), (self.counts * self.right).sum(axis=1)
        shares = self.counts / np.maximum(checks, 1)[:, None]
        for agrees in (False, True):
            kind = self.agrees == agrees
            rate = hits[kind].sum() / checks[kind].sum() if checks[kind].any() else float(agrees)
            empty = kind & (checks == 0)
            shares[empty] = rate * self.right[empty] + (1 - rate) * self.wrong[empty]
        rows: Array = self.counts + self.unchecked[:, None] * shares
        return rows

    def _imagined_checks(self) -> Array:
        """In proportion to how far each stratum's unchecked rows can move the score."""
        rows = self._expected()
        ends = []
        for outcome in (self.right, self.wrong):
            change = self.counts + self.unchecked[:, None] * outcome - rows
            hits = (rows * self.right).sum(axis=0) + change * self.right
            ends.append(self._score(hits, rows.sum(axis=0) + change))
        reach = np.abs(ends[0] - ends[1]) + np.finfo(float).eps
        return np.asarray(_IMAGINED_CHECKS * reach / reach.sum())

    def _score(self, hits: Array, totals: Array) -> Array:
        """From each class's right predictions and true rows, which lie along the last axis."""
        if self.metric == "accuracy":
            return np.asarray(hits.sum(axis=-1) / self.n_predicted.sum())
        both = (totals + self.n_predicted) / 2
        below = {"precision": self.n_predicted, "f1": both}.get(self.metric, totals)
        ratios = np.divide(hits, below, out=np.zeros(hits.shape), where=below > 0)
        if not self.is_mean:
            return np.asarray(ratios[..., 1])
        present = (totals if self.metric == "balanced_accuracy" else both) > 0
        return np.asarray(ratios.sum(axis=-1) / present.sum(axis=-1))


def _read(y: Any, y_pred: Any, verified: Any, known: Any) -> tuple[Array, Array, Array, Array]:
    """The given, predicted and checked labels as positions in the classes, and the classes."""
    given, predicted = as_labels(y, None), as_labels(y_pred, None, "y_pred")
    if len(given) != len(predicted):
        raise ValueError(f"y has {len(given)} rows, but y_pred has {len(predicted)}")
    index = index_of(y, y_pred)
    if hasattr(y_pred, "iloc") and not y_pred.index.equals(index):
        raise ValueError("y and y_pred have different indexes; pass y_pred.loc[y.index]")
    parts = [find_classes(given), find_classes(predicted, "y_pred")]
    parts += [] if known is None else [known]
    if len({part.dtype.kind in "biuf" for part in parts}) > 1:
        raise ValueError(f"y has the classes {listed(parts[0])}, but y_pred {listed(parts[1])}")
    classes = np.unique(np.concatenate(parts))
    checks = read_verified(verified, index, len(given), classes)
    truth = np.full(len(given), MISSING)
    truth[checks.rows] = checks.codes
    given, predicted = (encode(labels, classes).astype(int) for labels in (given, predicted))
    return given, predicted, truth, classes


def _positive(pos_label: Any, classes: Array) -> int | None:
    if pos_label is None and len(classes) > 2:
        return None
    wanted = 1 if pos_label is None else pos_label
    if wanted not in classes.tolist():
        raise ValueError(f"pos_label must be one of {listed(classes)}; got {pos_label!r}")
    return int(classes.tolist().index(wanted))
