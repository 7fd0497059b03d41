"""Each row's true class, from several votes and from a model that did not see the row.

Let q be the rows' chances of each class, p the model's, and π the mean of q. What it means that
source s votes j is R[s, j]: the mean q of the rows on which it did so, shrunk towards a blend of
that mean over all sources and class j itself. This suits a rule that names one class, whose
confusion matrix says nothing. Then

    log q = log π + log(p / mean p) + Σ log(R[s, j] / π) + a constant,

summed over the row's m votes, and R and q are updated in turn. Voters share their mistakes, and
the model has learnt them too, so the final log q is divided by √m.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from halfspaces._fit.labelled import Labelled
from halfspaces._fit.settings import Settings
from halfspaces._input.votes import Votes
from halfspaces._truth import tuning
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import Evidence, counts_by_label, normalised
from halfspaces._truth.identifiable import from_labels_alone, predicts_labels
from halfspaces._truth.scores import evidence_of_fit, evidence_of_probabilities, relative_weights
from halfspaces._typing import Array


def _tally(votes: Votes, n_rows: int) -> Array:
    """(n, K): each row's votes for each class."""
    n_classes = len(votes.classes)
    counts = np.bincount(votes.rows * n_classes + votes.codes, minlength=n_rows * n_classes)
    return counts.reshape(n_rows, n_classes)


def is_one_column(votes: Votes) -> bool:
    """Whether the votes are ordinary labels: from one source, and at most one a row."""
    return bool(np.ptp(votes.sources) == 0 and np.bincount(votes.rows).max() == 1)


def majority(votes: Votes, data: Labelled, rng: np.random.Generator) -> Labelled:
    """With ties broken at random, and no weight on the rows that have no vote."""
    counts = _tally(votes, len(data.codes))
    codes, most = counts.argmax(axis=1), counts.max(axis=1, keepdims=True)
    voted, is_top = most[:, 0] > 0, counts == most
    tied = voted & (is_top.sum(axis=1) > 1)
    codes[tied] = (is_top[tied] + rng.random((tied.sum(), data.n_classes))).argmax(axis=1)
    weights = data.weights
    if not voted.all():
        weights = voted * (1.0 if weights is None else weights)
        if not weights.any():
            raise ValueError("sample_weight is 0 for every row that has a vote")
    return replace(data, codes=codes.astype(data.codes.dtype), weights=weights)


def consensus(
    votes: Votes,
    data: Labelled,
    settings: Settings,
    rng: np.random.Generator,
    pred_probs: Array | None = None,
    *,
    repeat: bool = True,
) -> Array:
    """(n, K). `data` has the majority's labels; with `pred_probs`, its X may have no columns."""
    weights = relative_weights(data.weights, len(data.codes))
    counts = _tally(votes, len(weights))
    if np.ptp(data.codes[weights > 0]) == 0:  # No model can be fitted to a single class.
        return _combined(votes, counts, np.full(counts.shape, 1 / data.n_classes), weights)
    if pred_probs is None:
        evidence = evidence_of_fit(data, settings, rng, repeat=repeat)
    else:
        evidence = evidence_of_probabilities(pred_probs, data.codes, data.weights, settings)
    if not predicts_labels(evidence):
        finding = (
            "The features do not predict the votes, which may be matched to the wrong rows. Behind "
            "a transformer, which drops the index of X, pass a wide table in the order of X"
        )
        if votes.kappa < tuning.LEAST_RELATION:
            raise ValueError(f"{finding}. They agree with y no more than by chance")
        warnings.warn(finding, UserWarning, stacklevel=2)
    model = evidence.for_all(evidence.probabilities)
    if is_one_column(votes):
        directions = Directions(data.X, weights, rng) if data.X.shape[1] else None
        audited = evidence.for_all(from_labels_alone(evidence, directions, rng))
        return np.where(counts.any(axis=1, keepdims=True), audited, model)
    return _combined(votes, counts, model, weights)


def _combined(votes: Votes, counts: Array, model: Array, weights: Array) -> Array:
    n_rows, n_classes = counts.shape
    # One column for each source and label that occur together, so memory grows with the votes.
    pairs, which = np.unique(votes.sources * n_classes + votes.codes, return_inverse=True)
    cast = sp.csr_array((np.ones(len(which)), (votes.rows, which)), shape=(n_rows, len(pairs)))
    said, floored = pairs % n_classes, model + tuning.LEAST_CHANCE
    lift = np.log(floored / np.average(floored, 0, weights))
    chances = normalised(counts + model)
    for _ in range(tuning.VOTE_ROUNDS):
        prior = normalised(weights @ chances + 1)
        found = cast.T @ (chances * weights[:, None])
        pooled = normalised(counts_by_label(found, said, np.ones(len(said))) + prior)
        pooled += tuning.FACE_VALUE * (np.eye(n_classes) - pooled)
        meaning = normalised(found + tuning.PRIOR_VOTES * pooled[said])
        # NumPy sums short rows several times faster if they are stored by column.
        logs = np.asfortranarray(lift + cast @ np.log(meaning / prior)) + np.log(prior)
        chances = softmax(logs, axis=1)
    return np.asarray(softmax(logs / np.sqrt(counts.sum(axis=1, keepdims=True).clip(1)), axis=1))


def evidence_of_classes(truth: Array, codes: Array, weights: Array) -> Evidence:
    """Scores and a noise matrix whose posterior is `truth`, so that checks can build on it."""
    noise = normalised(counts_by_label(truth, codes, weights).T + tuning.LEAST_CHANCE)
    return Evidence.of(codes, weights, np.log(truth + 1e-12) - np.log(noise.T)[codes], noise)


def source_table(votes: Votes, truth: Array) -> dict[str, Any]:
    """The columns of `LabelReport.sources`, given each row's chances of its true class."""
    counts = np.bincount(votes.sources)
    active = np.flatnonzero(counts)
    right = np.bincount(votes.sources, truth[votes.rows, votes.codes])
    accuracy = right[active] / counts[active]
    order = np.argsort(accuracy, kind="stable")
    return {
        "source": [votes.names[source] for source in active[order]],
        "votes": counts[active[order]],
        "accuracy": accuracy[order],
    }
