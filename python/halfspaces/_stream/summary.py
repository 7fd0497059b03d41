"""How a stream goes on learning once its rows are gone, as they are from a stored model.

It cannot be fitted again, so it keeps sums over its rows: their moments, and the curvature of their
loss. Each batch then moves the model as far as that curvature allows (csrc/fit/proximal.hpp).

There are two models. The plain one takes the labels as right, and the noisy one learns how they go
wrong. Both predict each batch before they learn from it, which shows the noise and the better one.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, rel_entr, softmax

from halfspaces import _core
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.settings import Settings
from halfspaces._input.features import as_matrix, linear_scores
from halfspaces._stream import curvature, reservoir
from halfspaces._stream.curvature import Information, Precision
from halfspaces._stream.flattening import Flattening, Unflattened, scores_of_shares
from halfspaces._stream.linear import Scores, per_class
from halfspaces._stream.moments import Moments
from halfspaces._stream.noise_counts import NoiseCounts
from halfspaces._stream.reservoir import Batch
from halfspaces._typing import Array, Matrix
from halfspaces._warn import warn

# Counts of wrong labels, and of which model is right, fade as this power of the stream's length.
# They came from earlier and worse models.
_RECENCY = 3
# By default the noisy model has half the say at a lead of so many standard errors, and its log-odds
# grow by so much with each. Without a lead, the probabilities follow the labels.
_NEEDED_LEAD = 1.0
_LEAD_STEEPNESS = 2.0
# The noisy model starts again from the plain one if it is so many nats behind. One label's chance
# counts as at least so much there, or a single row could decide.
_RESTART_NATS = 8.0
_LEAST_LIKELIHOOD = 1e-3
# When `noise_matrix` changes, the past counts as so many rows: enough to steady the next batch.
_ROWS_AFTER_NEW_NOISE = 256
# Drawn rows blur a boundary, so they top up only a batch in which a class has this much more than
# its share.
_STAND_IN_EXCESS = 0.2
# That draws a warning if a shuffled stream would give such a batch with at most this chance.
_SORTED_CHANCE = 1e-6
_SORTED = (
    "The classes have other shares in this batch than in the stream, and the model was stored "
    "without its rows. It draws normal rows in their place, which can cost many points on skewed "
    "columns. Shuffle the stream, or store the model with hs.save(model, path, checkpoint=True)."
)
# A batch is learnt in parts of at most so many values, or as many as the covariances have, which
# bounds memory.
_PART_VALUES = 1 << 21
# A part is also at most this share of the stream, if that leaves it so many rows. The last part
# then judges a model that is nearly the final one.
_PART_SHARE = 0.2
_LEAST_PART_ROWS = 64
# So many rows of a sample show how its loss rises as the model is flattened.
_SLOPE_ROWS = 512


@dataclass(frozen=True, eq=False)
class Learner:
    coef: Array  # (heads, columns), in the caller's units.
    intercept: Array
    # The information so far on each head's score, and on a stretch of all scores.
    heads: Array
    stretch: float

    def scores(self, X: Matrix) -> Array:
        return linear_scores(X, self.coef, self.intercept).astype(float, copy=False)


@dataclass(frozen=True, eq=False)
class Summary:
    moments: Moments
    plain: Learner
    noisy: Learner
    noise: NoiseCounts
    joint: Array | None = None  # The plain model's information on every pair of weights.
    # Of recent rows: how many more the noisy model labelled rightly, and the variance of that.
    lead: float = 0.0
    lead_variance: float = 0.0
    gain: float = 0.0  # Its gain in the log-likelihood of their labels.
    flattening: Flattening = field(default_factory=Flattening)


@dataclass(frozen=True)
class ScoredRows:
    """See csrc/fit/proximal.hpp."""

    X: Matrix
    centre: Array
    weights: Array
    scores: Array
    likelihoods: Array


def summarise(
    sample: Batch,
    coef: Array,
    intercept: Array,
    noise: NoiseModel,
    factors: Array,
    settings: Settings,
) -> Summary:
    """Of a model, and of a sample whose weights add up to the number of rows that it has seen."""
    moments = Moments.empty(len(factors), coef.shape[1])
    parts = [moments.tamed(part)[1] for part in _parts(sample, moments)]
    for part in parts:
        moments = moments.with_rows(part)
    start = Learner(coef, intercept, np.zeros(len(coef)), 0.0)
    counts = NoiseCounts(noise.rate, noise.matrix, moments.weights)
    summary = Summary(moments, start, start, counts)
    if not coef.any():
        return summary
    # The model may be calibrated to the labels. Under noise it has to be steeper.
    fixed = Precision(np.empty(0), np.ones(1), curvature.PRIOR_PRECISION)
    likelihoods = counts.weighted(factors).T[sample.codes]
    no_columns = np.empty((len(sample), 0))
    rows = ScoredRows(no_columns, np.empty(0), sample.weights, start.scores(sample.X), likelihoods)
    has_noise = noise.dense().trace() < len(factors)
    slope = 1 + _core.proximal_step(rows, fixed)[1] if has_noise else 1
    summary = replace(summary, noisy=replace(start, coef=slope * coef, intercept=slope * intercept))
    for part in parts:
        summary = _with_information(summary, part, factors, settings)
    # These rows stand for those that made the model as steep as it is.
    stride = math.ceil(len(sample) / _SLOPE_ROWS)
    few = sample.copy(np.arange(0, len(sample), stride))
    return _with_losses(summary, replace(few, weights=stride * few.weights), 0, factors, settings)


def learnt(
    summary: Summary,
    batch: Batch,
    n_rows: float,
    factors: Array,
    settings: Settings,
    rng: np.random.Generator,
) -> Summary:
    """After a batch, whose weights are relative to a stream that counts as `n_rows` rows."""
    before = summary.moments.weights * (factors > 0)
    decay = min(max(n_rows - batch.weights.sum(), 0) / (before.sum() or 1), 1)
    moments = replace(summary.moments, weights=decay * before)
    added = np.bincount(batch.codes, batch.weights, len(factors))
    summary = _faded(replace(summary, moments=moments), _kept_information(moments, added, decay))
    wanted = math.ceil(batch.weights.sum() / n_rows / _PART_SHARE)
    for part in _parts(batch, moments, min(wanted, len(batch) // _LEAST_PART_ROWS)):
        summary = _after_part(summary, part, factors, settings, rng)
    return summary


def under_other_noise(summary: Summary) -> Summary:
    """What held the noisy model in place was learnt under the old noise, so little of it stays."""
    noisy = summary.noisy
    kept = _ROWS_AFTER_NEW_NOISE / max(summary.moments.weights.sum(), 1)
    kept = float(min(kept, 1))
    noisy = replace(noisy, heads=kept * noisy.heads, stretch=kept * noisy.stretch)
    noise = replace(summary.noise, weights=kept * summary.noise.weights)
    return replace(summary, noisy=noisy, noise=noise)


def model_of(summary: Summary, settings: Settings) -> Scores:
    return summary.flattening.applied(_unflattened(summary, settings))


def _unflattened(summary: Summary, settings: Settings) -> Unflattened:
    model = _blended(summary, settings)
    flat_scores = scores_of_shares(summary.moments.weights) * settings.fit_intercept
    return Unflattened(model, _spread(model.coef, summary.moments), flat_scores)


def _blended(summary: Summary, settings: Settings) -> Scores:
    """By default the noisy model counts as far as it leads, and never makes the result steeper."""
    plain = summary.plain
    noisy = summary.noisy
    if _believes_noise(settings):
        return Scores(noisy.coef, noisy.intercept)
    lead = summary.lead / math.sqrt(summary.lead_variance + 1)
    share = expit(_LEAD_STEEPNESS * (lead - _NEEDED_LEAD))
    noisy_spread = _spread(noisy.coef, summary.moments)
    ratio = _spread(plain.coef, summary.moments) / (noisy_spread or math.inf)
    coef = (1 - share) * plain.coef + share * ratio * noisy.coef
    return Scores(coef, (1 - share) * plain.intercept + share * ratio * noisy.intercept)


def _believes_noise(settings: Settings) -> bool:
    return settings.estimate_noise or settings.noise_matrix is not None


def _with_losses(
    summary: Summary, rows: Batch, kept: float, factors: Array, settings: Settings
) -> Summary:
    noise = summary.noise.weighted(factors) if _believes_noise(settings) else np.eye(len(factors))
    flattening = summary.flattening.with_rows(_unflattened(summary, settings), rows, noise, kept)
    return replace(summary, flattening=flattening)


def _parts(rows: Batch, moments: Moments, least: int = 1) -> list[Batch]:
    """The rows of positive weight, dealt into parts of bounded size."""
    used = np.flatnonzero(rows.weights > 0)
    n_classes, n_columns = moments.means.shape
    width = n_classes + (rows.values_per_row if moments.within.ndim == 1 else n_columns)
    count = math.ceil(len(used) * width / max(_PART_VALUES, moments.within.size))
    count = min(max(count, least), len(used))
    return [rows.copy(used[first::count]) for first in range(count)]


def _kept_information(moments: Moments, added: Array, decay: float) -> Array:
    """The share of each head's Fisher information that stays.

    Old information was measured on a worse model, so new rows replace it, for their own classes.
    With many columns they do not, because a batch leaves most of those columns empty.
    """
    is_renewed = (added > 0) & (moments.within.ndim == 2)
    kept = np.divide(
        moments.weights, moments.weights + added, np.ones(len(added)), where=is_renewed
    )
    heads: Array = np.minimum(kept if len(kept) > 2 else kept.mean(keepdims=True), decay)
    return heads


def _faded(summary: Summary, kept: Array) -> Summary:
    def faded(learner: Learner) -> Learner:
        return replace(
            learner, heads=kept * learner.heads, stretch=float(kept.mean() * learner.stretch)
        )

    joint = summary.joint
    if joint is not None:
        joint = joint * np.sqrt(kept[:, None, None] * kept)
    return replace(summary, plain=faded(summary.plain), noisy=faded(summary.noisy), joint=joint)


def _after_part(
    summary: Summary, rows: Batch, factors: Array, settings: Settings, rng: np.random.Generator
) -> Summary:
    old = summary.moments
    rows, to_sum = old.tamed(rows)
    moments = old.with_rows(to_sum)
    joint = summary.joint
    if joint is not None:
        joint = curvature.moved_joint(joint, old, moments, settings.fit_intercept)
    summary = replace(summary, moments=moments, joint=joint)
    if np.count_nonzero(moments.weights) < 2:
        return summary

    given = rows
    shares = np.bincount(rows.codes, rows.weights, len(factors)) / rows.weights.sum()
    usual = moments.weights / moments.weights.sum()
    is_lopsided = (shares - usual).max() > _STAND_IN_EXCESS
    are_known = old.weights[given.codes].all()
    kept = (old.weights.sum() / moments.weights.sum()) ** _RECENCY
    if is_lopsided and _is_sorted(rows.weights, shares, usual):
        warn(_SORTED)
        # Such batches cannot show whether the model still needs flattening.
        summary = replace(summary, flattening=Flattening())
    elif are_known:
        summary = _with_losses(summary, rows, kept, factors, settings)
    if is_lopsided:
        rows = reservoir.balanced(rows, moments.stand_ins(rng), moments.weights, rng)
    # A new class, or a run of one class, would pass for noise.
    if rows is given and are_known:
        summary = _judged(summary, rows, kept, factors, settings)
    else:
        summary = replace(summary, noise=summary.noise.with_stated(settings.noise_matrix))
    plain = summary.plain
    noisy = summary.noisy
    noisy_joint = None if joint is None else joint * noisy.heads.sum() / (plain.heads.sum() or 1)
    noise = summary.noise.weighted(factors)
    plain = _stepped(plain, joint, rows, np.eye(len(noise)), moments, settings)
    noisy = _stepped(noisy, noisy_joint, rows, noise, moments, settings)
    to_sum = to_sum if rows is given else old.tamed(rows)[1]
    return _with_information(replace(summary, plain=plain, noisy=noisy), to_sum, factors, settings)


def _is_sorted(weights: Array, shares: Array, usual: Array) -> bool:
    """The classes have `shares` in a batch with these weights, and `usual` in the stream."""
    n_rows = weights.sum() ** 2 / (weights @ weights)
    k = (shares - usual).argmax()
    divergence = rel_entr(shares[k], usual[k]) + rel_entr(max(1 - shares[k], 0), 1 - usual[k])
    return math.exp(-n_rows * divergence) < _SORTED_CHANCE  # Chernoff's bound.


def _judged(
    summary: Summary, rows: Batch, kept: float, factors: Array, settings: Settings
) -> Summary:
    """Updates the noise and the noisy model's lead, from rows that neither model has seen."""
    plain = per_class(summary.plain.scores(rows.X).T)
    noisy = per_class(summary.noisy.scores(rows.X).T)
    gains = rows.weights * (noisy.argmax(axis=0) == rows.codes)
    gains -= rows.weights * (plain.argmax(axis=0) == rows.codes)
    chances = softmax(noisy, axis=0).T
    noise = summary.noise.with_labels(
        chances,
        rows.codes,
        rows.weights,
        factors=factors,
        kept=kept,
        stated=settings.noise_matrix,
    )
    plain_likelihoods = softmax(plain, axis=0)[rows.codes, np.arange(len(rows))]
    likelihoods = (chances * summary.noise.weighted(factors).T[rows.codes]).sum(axis=1)
    ratios = (likelihoods + _LEAST_LIKELIHOOD) / (plain_likelihoods + _LEAST_LIKELIHOOD)
    gain = float(kept * summary.gain + rows.weights @ np.log(ratios))
    # The noisy model contains the plain one, so it is clearly behind only in a false minimum.
    if gain < -_RESTART_NATS and settings.noise_matrix is None:
        no_noise = NoiseCounts(0.0, None, np.zeros(len(factors)))
        return replace(
            summary, noisy=summary.plain, noise=no_noise, gain=0.0, lead=0.0, lead_variance=0.0
        )
    return replace(
        summary,
        noise=noise,
        gain=gain,
        lead=float(kept * summary.lead + gains.sum()),
        lead_variance=float(kept**2 * summary.lead_variance + gains @ gains),
    )


def _stepped(
    learner: Learner,
    joint: Array | None,
    rows: Batch,
    noise: Array,
    moments: Moments,
    settings: Settings,
) -> Learner:
    heads = learner.heads
    stretch = learner.stretch
    free = curvature.free_columns(moments, settings.fit_intercept)
    if len(free) == 0:
        return learner
    centre = curvature.centre_of(moments, settings.fit_intercept)
    scored = ScoredRows(
        X=_with_ones(moments.scaled(rows.X), free),
        centre=np.append(centre, 0)[free],
        weights=rows.weights,
        scores=learner.scores(rows.X),
        likelihoods=noise.T[rows.codes],
    )
    precision = curvature.precision_of(heads, stretch, joint, moments, settings.fit_intercept)
    found, growth = _core.proximal_step(scored, precision)
    change = np.zeros((len(heads), len(centre) + 1))
    change[:, free] = found.reshape(len(free), -1).T
    coef = (1 + growth) * learner.coef + change[:, :-1] / moments.units
    intercept = (1 + growth) * learner.intercept + change @ np.append(-centre, 1)
    return Learner(coef, intercept, heads, stretch)


def _with_information(summary: Summary, rows: Batch, factors: Array, settings: Settings) -> Summary:
    moments = summary.moments
    plain = Information(summary.plain.scores(rows.X), np.eye(len(factors)), rows.weights)
    noisy = Information(summary.noisy.scores(rows.X), summary.noise.weighted(factors), rows.weights)
    joint = summary.joint
    if joint is None and curvature.has_joint(moments):
        joint = curvature.separable_joint(summary.plain.heads, moments, settings.fit_intercept)
    if joint is not None:
        centred = moments.scaled(rows.X) - curvature.centre_of(moments, settings.fit_intercept)
        joint = joint + plain.of_weights(np.column_stack([centred, np.ones(len(rows))]))
    return replace(
        summary,
        plain=_informed(summary.plain, plain),
        noisy=_informed(summary.noisy, noisy),
        joint=joint,
    )


def _informed(learner: Learner, information: Information) -> Learner:
    heads = learner.heads + information.of_heads()
    return replace(learner, heads=heads, stretch=learner.stretch + information.of_stretch())


def _with_ones(X: Matrix, columns: Array) -> Matrix:
    """Those columns of X, after whose last comes one of ones."""
    ones = np.ones((X.shape[0], 1))
    if isinstance(X, np.ndarray):
        joined = np.hstack([X, ones])
        return joined if len(columns) == joined.shape[1] else joined.take(columns, axis=1)
    return as_matrix(sp.hstack([X, sp.csr_array(ones)], format="csr")[:, columns])


def _spread(coef: Array, moments: Moments) -> float:
    """The standard deviation of the scores."""
    weights = per_class(coef * moments.units)
    weights = weights - weights.mean(axis=0)
    return math.sqrt(max(moments.variance_along(weights), 0))
