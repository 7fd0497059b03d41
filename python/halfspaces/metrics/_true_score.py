"""Scores against the true labels, estimated from given labels and a few checked ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_choice
from halfspaces._input.verified import VerifiedLike
from halfspaces._typing import Array
from halfspaces.metrics._alignment import check_alignment
from halfspaces.metrics._errors import binomial_interval
from halfspaces.metrics._estimate import Estimator
from halfspaces.metrics._formulas import LOSSES, METRICS
from halfspaces.metrics._sample import Sample, read_sample
from halfspaces.metrics._scored_rows import ScoredRows, read_rows

_ROUTED = ("verified", "sample", "strata", "sample_weight")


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
    sample: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> TrueScore:
    """Estimate how well any model's predictions match the true labels of these rows.

    Parameters
    ----------
    y, y_pred
        The labels as given, and predictions from a model that saw no check of these rows. For
        "log_loss" and "brier", `y_pred` has probabilities, in the forms that `pred_probs` takes.
    verified
        Checked labels, as for `HalfspaceClassifier.fit`. Unless `sample` or `strata` says
        otherwise, they must be of rows drawn at random, and are refused if they plainly are not.
    metric : {"accuracy", "balanced_accuracy", "precision", "recall", "f1", "log_loss", "brier"}
    pos_label
        The class whose precision, recall or F1 is wanted. By default it is 1 if there are two
        classes; with more, the result is the mean over the classes.
    sample : one boolean a row
        True for the rows that were drawn at random. Other checks do not count. For checks from
        `next_batch`, `batch_sample` gives this.
    strata : one name or number a row
        Groups within each of which the checked rows were drawn at random, at any rate, such as
        `y != y_pred`. The interval allows for any outcome in a group that has no checks.
    sample_weight
        Each row's weight in the score.
    """
    check_choice("metric", metric, METRICS)
    rows = read_rows(y, y_pred, verified, metric, sample_weight)
    drawn = read_sample(rows, sample, strata)
    check_alignment(rows, drawn.checked, is_stated=sample is not None)
    estimator = Estimator(rows, drawn, metric, pos_label)
    value = estimator.value()
    low = min(estimator.limit(upper=False), value)
    high = max(estimator.limit(upper=True), value)
    if metric == "accuracy" and (widest := _binomial_width(rows, drawn)) < high - low:
        # Where the labels tell nothing, splitting the rows by them only adds to the caution.
        low, high = value + np.array([low - value, high - value]) * widest / (high - low)
    return TrueScore(metric, value, (float(low), float(high)))


def _binomial_width(rows: ScoredRows, sample: Sample) -> float:
    """Of the exact interval from the checks alone; infinite where that does not apply."""
    if not sample.checked.any() or np.ptp(sample.strata) > 0 or np.ptp(rows.weights) > 0:
        return np.inf
    is_wrong = (rows.predicted != rows.truth)[sample.checked]
    plain = binomial_interval(np.count_nonzero(is_wrong), len(is_wrong))
    return float(plain.high - plain.low)


def true_scorer(metric: str = "accuracy", pos_label: Any = None) -> "_TrueScorer":
    """`true_score`'s value, for `scoring=`. Greater is better, so the two losses are negated.

    It gets `verified`, `sample`, `strata` and `sample_weight` by metadata routing.
    """
    return _TrueScorer(check_choice("metric", metric, METRICS), pos_label)


def _confidence(estimator: Any, X: Any) -> Array | None:
    """It shows checks that were picked as hard, even if the model agrees with every label."""
    for method in "predict_proba", "decision_function":
        if hasattr(estimator, method):
            scores = np.asarray(getattr(estimator, method)(X))
            return np.asarray(np.abs(scores) if scores.ndim == 1 else scores.max(axis=1))
    return None


@dataclass(frozen=True)
class _TrueScorer:
    metric: str
    pos_label: Any

    def __call__(self, estimator: Any, X: Any, y: ArrayLike, **routed: Any) -> float:
        classes = getattr(estimator, "classes_", None)
        if self.metric not in LOSSES:
            routed["confidence"] = _confidence(estimator, X)
            return self._value(y, estimator.predict(X), classes=classes, **routed)
        columns = dict(zip(estimator.classes_.tolist(), estimator.predict_proba(X).T, strict=True))
        # A class that the model never saw has the probability 0.
        columns = dict.fromkeys(np.unique(y).tolist(), np.zeros(np.shape(y)[0])) | columns
        return -self._value(y, columns, classes=classes, **routed)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner="true_scorer")
        for name in _ROUTED:
            request.score.add_request(param=name, alias=True)
        return request

    def _value(
        self,
        y: Any,
        y_pred: Any,
        *,
        classes: Array | None = None,
        confidence: Array | None = None,
        pos_label: Any = None,
        verified: Any = None,
        sample: Any = None,
        strata: Any = None,
        sample_weight: Any = None,
    ) -> float:
        if verified is None or isinstance(verified, Mapping):  # A mapping is not cut into folds.
            raise ValueError(
                "true_scorer needs verified=, with one entry a row, passed to the search's fit or "
                "in params=, after sklearn.set_config(enable_metadata_routing=True)"
            )
        rows = read_rows(y, y_pred, verified, self.metric, sample_weight, classes)
        rows = rows if confidence is None else replace(rows, confidence=confidence)
        drawn = read_sample(rows, sample, strata, is_fold=True)
        # No interval would show that the value is a guess.
        if not np.isin(drawn.strata, drawn.strata[drawn.checked]).all():
            raise ValueError(
                "This fold, or one of its strata, has no check from a random sample, so its true "
                "score is unknown. Check more rows, or use fewer folds, or shuffled ones"
            )
        check_alignment(rows, drawn.checked, is_stated=sample is not None)
        positive = self.pos_label if pos_label is None else pos_label
        return Estimator(rows, drawn, self.metric, positive).value()

    # TunedThresholdClassifierCV takes a scorer apart into these three, to score each threshold.

    _sign = 1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {"pos_label": self.pos_label}

    @property
    def _score_func(self) -> Callable[..., float]:
        return self._refuse_thresholds if self.metric in LOSSES else self._value

    def _refuse_thresholds(self, *_: Any, **__: Any) -> float:
        raise ValueError(f"No threshold changes {self.metric}; tune a metric such as 'f1'")
