"""Reads what a fit or an audit is to learn from: y, and votes or soft labels beside it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from halfspaces._input.labels import classes_among
from halfspaces._input.probabilities import classes_of_model, names_of_columns, read_probabilities
from halfspaces._input.recoded import check_not_recoded, has_text
from halfspaces._input.targets import check_two_or_more, classes_and_codes, encode
from halfspaces._input.votes import Votes, read_votes
from halfspaces._truth.consensus import tally
from halfspaces._truth.repeats import without_repeats
from halfspaces._truth.scores import check_memory
from halfspaces._truth.tables import blocks, entries_at, likeliest, normalised
from halfspaces._typing import Array


@dataclass(frozen=True)
class Targets:
    classes: Array
    codes: Array  # Those of y. Without y they are all 0, and the likeliest class takes their place.
    has_y: bool
    votes: Votes | None
    soft: Array | None  # (n, K)

    def check_noise_matrix(self, noise_matrix: object) -> None:
        """Refuses a matrix beside votes or soft labels, since it describes one label a row."""
        if noise_matrix is None or isinstance(noise_matrix, str):
            return
        for name, given in (("votes", self.votes), ("soft_labels", self.soft)):
            if given is not None:
                raise ValueError(
                    f"noise_matrix is an array, which describes how y goes wrong, and {name} "
                    f"takes the place of y; leave out noise_matrix or {name}"
                )

    def with_classes_of(self, pred_probs: Any, index: Any) -> Self:
        """These targets, with any classes that another model knows, and that these rows lack."""
        labels = self.codes
        if self.votes is not None and not self.has_y:
            labels = likeliest(tally(self.votes, len(labels)))
        classes = classes_of_model(pred_probs, self.classes, labels, "pred_probs", index)
        places = encode(self.classes, classes)
        votes = self.votes
        if votes is not None:
            votes = replace(votes, codes=places[votes.codes].astype(np.intp), classes=classes)
        return replace(self, classes=classes, codes=places[self.codes], votes=votes)

    def labels_in_use(self, truth: Array) -> Array:
        return self.codes if self.has_y else likeliest(truth).astype(self.codes.dtype)


def read_targets(y: Any, n_rows: int, index: Any, votes: Any, soft_labels: Any = None) -> Targets:
    if votes is not None and soft_labels is not None:
        raise ValueError("votes and soft_labels were both given; pass one of them")
    classes = codes = ballots = soft = None
    if y is not None or (votes is None and soft_labels is None):
        classes, codes = classes_and_codes(y, n_rows)
        check_two_or_more(classes)
    classes_of_y = classes
    if votes is not None:
        ballots = without_repeats(read_votes(votes, index, n_rows, classes, y))
        classes = ballots.classes
        check_memory(n_rows, len(classes), audits=4)
    elif soft_labels is not None:
        classes = _classes_of(soft_labels) if classes is None else classes
        check_memory(n_rows, len(classes), audits=2)
        table = read_probabilities(soft_labels, n_rows, classes, "soft_labels", index, strict=True)
        soft = normalised(table.astype(np.float64, order="F"))
        if np.count_nonzero(soft.any(axis=0)) < 2:
            raise ValueError("soft_labels gives every row the same class; a fit needs two or more")
        if has_text(names_of_columns(soft_labels) or ()):
            said = classes[likeliest(soft)]
            check_not_recoded("soft_labels", y, np.arange(n_rows), said, is_text=True)
    assert classes is not None
    if codes is None or classes_of_y is None:
        codes = encode(np.repeat(classes[:1], n_rows), classes)
        return Targets(classes, codes, False, ballots, soft)
    if ballots is not None:
        codes = encode(classes_of_y, classes).take(codes)  # The votes may name further classes.
        ballots = replace(ballots, is_unrelated_to_y=not _agree_beyond_chance(ballots, codes))
    return Targets(classes, codes, True, ballots, soft)


def _agree_beyond_chance(votes: Votes, codes: Array) -> bool:
    """Whether the votes agree with y more than they would with its rows shuffled.

    A measure such as kappa would not do: where a class is rare, it is low for good voters too.
    """
    counts = tally(votes, len(codes))
    voted = np.asarray(counts.any(axis=1))
    labels = codes[voted]
    mean = counts.sum(axis=0) / len(labels)
    shares = np.bincount(labels, minlength=counts.shape[1]) / len(labels)
    gain = variance = 0.0
    for part in blocks(*counts.shape):
        surplus = (counts[part] - mean) * voted[part, None]
        variance += np.sum(surplus**2 @ shares - (surplus @ shares) ** 2)
        gain += entries_at(surplus, codes[part]).sum()
    # Two standard errors, as in a 95% interval. Votes on rows of one label show nothing.
    return bool(np.ptp(labels) == 0 or gain >= 2 * np.sqrt(max(variance, 0)))


def _classes_of(soft_labels: Any) -> Array:
    """The names of its columns, or else their numbers."""
    names = names_of_columns(soft_labels)
    shape = np.shape(soft_labels) if names is None else (0, len(names))
    if len(shape) != 2 or shape[1] < 2:
        raise ValueError("without y, soft_labels needs a column for each of two or more classes")
    return np.arange(shape[1]) if names is None else classes_among(names, "soft_labels")
