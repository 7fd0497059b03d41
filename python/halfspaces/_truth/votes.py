"""Each row's true class, from several votes and from a model that did not see the row."""

from dataclasses import replace
from typing import Any

import numpy as np

from halfspaces._fit.labelled import Labelled
from halfspaces._fit.settings import Settings
from halfspaces._input.votes import Votes
from halfspaces._truth.cliques import warn_of_clique
from halfspaces._truth.consensus import combined, log_ratios, tally
from halfspaces._truth.directions import Directions
from halfspaces._truth.evidence import PROBABILITY_FLOOR, Evidence
from halfspaces._truth.identifiable import from_labels_alone, predicts_labels
from halfspaces._truth.repeats import lines_counted_once
from halfspaces._truth.sampling import SAMPLE_ROWS, uniform_sample
from halfspaces._truth.scores import evidence_of_fit, evidence_of_probabilities, relative_weights
from halfspaces._truth.tables import counts_by_label, likeliest, normalised, take_rows
from halfspaces._typing import Array
from halfspaces._warn import warn

# Added to each count of a class and a label, so that no entry of their noise matrix is 0.
_PSEUDO_COUNT = 1e-3


def is_one_column(votes: Votes) -> bool:
    """Whether the votes are ordinary labels: but for repeats, one source and one vote a row."""
    if np.ptp(votes.originals) > 0:
        return False
    counts = tally(votes, votes.rows.max() + 1)
    return bool((counts[votes.rows, votes.codes] == 1).all() and counts.sum(axis=1).max() == 1)


def majority(votes: Votes, data: Labelled) -> Labelled:
    """`data` with each row's commonest vote. A row with none has no weight.

    Ties are drawn, but neither the caller's seed nor the rows without weight affect the draw.
    """
    counts = tally(votes, len(data.codes))
    codes = likeliest(counts)
    voted = counts.sum(axis=1) > 0
    is_top = counts == counts.max(axis=1, keepdims=True)
    tied = voted & (is_top.sum(axis=1, dtype=np.int32) > 1)
    weights = data.weights
    if weights is not None:
        tied &= weights > 0
    draws = np.random.default_rng(0).random((tied.sum(), data.n_classes))
    codes[tied] = (is_top[tied] + draws).argmax(axis=1)
    if not voted.all():
        weights = np.where(voted, 1.0 if weights is None else weights, 0.0)
        if not weights.any():
            raise ValueError("sample_weight is 0 for every row that has a vote")
    return replace(data, codes=codes.astype(data.codes.dtype), weights=weights)


def consensus(
    votes: Votes,
    data: Labelled,
    settings: Settings,
    pred_probs: Array | None = None,
    *,
    repeat: bool = True,
) -> Array:
    """(n, K) chances of the true classes.

    `data` has the majority's labels. With `pred_probs`, its X may have no columns.
    """
    weights = relative_weights(data.weights, len(data.codes))
    if np.ptp(data.codes[weights > 0]) == 0:  # No model can be fitted to a single class.
        return combined(
            votes,
            np.full((len(weights), data.n_classes), 1 / data.n_classes),
            weights,
            settings.threads,
        )
    if pred_probs is None:
        evidence = evidence_of_fit(data, settings, repeat=repeat)
    else:
        evidence = evidence_of_probabilities(pred_probs, data.codes, data.weights, settings)
    if not predicts_labels(evidence):
        finding = (
            "The features do not predict the votes, which may be matched to the wrong rows. Behind "
            "a transformer, which drops the index of X, pass a wide table in the order of X"
        )
        if votes.is_unrelated_to_y:
            raise ValueError(f"{finding}. They agree with y no more than by chance")
        warn(finding)
    model = evidence.for_all(evidence.probabilities)
    if is_one_column(votes):
        directions = Directions(data.X, weights) if data.X.shape[1] else None
        audited = evidence.for_all(from_labels_alone(evidence, directions))
        return np.where(tally(votes, len(weights)).any(axis=1, keepdims=True), audited, model)
    rows = uniform_sample(weights, SAMPLE_ROWS)
    of_rows = take_rows(model, rows)
    truth = combined(votes, model, weights, settings.threads)
    warn_of_clique(votes, rows, of_rows, likeliest(take_rows(truth, rows)))
    return truth


def evidence_of_classes(truth: Array, codes: Array, weights: Array, threads: int) -> Evidence:
    """Scores and a noise matrix whose posterior is `truth`, so that checks can build on it."""
    noise = normalised(counts_by_label(truth, codes, weights).T + _PSEUDO_COUNT)
    scores = np.log(truth + 1e-12) - take_rows(np.log(noise.T), codes)
    return Evidence.of(codes, weights, scores, noise, threads=threads)


def evidence_of_soft_labels(soft: Array, data: Labelled, settings: Settings) -> Evidence:
    """What `soft` says of each row, and what a model says that did not see the row.

    Soft labels that are about equally sure of every row say nothing of which ones are wrong.
    """
    weights = relative_weights(data.weights, len(soft))
    codes = likeliest(soft).astype(data.codes.dtype)
    smoothed = normalised(soft + PROBABILITY_FLOOR)
    stated = evidence_of_classes(smoothed, codes, weights, settings.threads)
    if np.ptp(codes[weights > 0]) == 0:  # No model can be fitted to a single class.
        return stated
    fitted = evidence_of_fit(replace(data, codes=codes), settings)
    scores = stated.logs + log_ratios(fitted.for_all(fitted.probabilities), weights)
    noise = fitted.noise @ stated.noise
    both = Evidence.of(codes, weights, scores, noise, threads=settings.threads)
    return replace(both, plain=evidence_of_classes(soft, codes, weights, settings.threads))


def source_table(votes: Votes, truth: Array, weights: Array) -> dict[str, Any]:
    """The columns of `LabelReport.sources`, given each row's chances of its true class."""
    lines = lines_counted_once(votes)
    weighed = lines * weights[votes.rows]
    counts = np.bincount(votes.sources, lines * (weighed > 0)).round().astype(int)
    active = np.flatnonzero(counts)
    right = np.bincount(votes.sources, weighed * truth[votes.rows, votes.codes])
    accuracy = right[active] / np.bincount(votes.sources, weighed)[active]
    order = np.argsort(accuracy, kind="stable")
    return {
        "source": [votes.names[source] for source in active[order]],
        "votes": counts[active[order]],
        "accuracy": accuracy[order],
    }
