"""Notices when a wrapper has recoded y, but not the labels that were passed beside it.

`VotingClassifier`, `cross_val_predict` for probabilities, and others replace each label of y by its
position among the sorted classes. Checks and votes reach the fit as they were written. Mostly they
then name no class, which is an error anyway. But numbers can name the wrong one: the class 1 of
1, 2, 3 has become 0, and the class "10" of "0" to "11" has become 2, as text is sorted by letter.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import bdtrc

from halfspaces._typing import Array

ADVICE = (
    "If y is recoded before it gets here, as VotingClassifier, OneVsRestClassifier and "
    "cross_val_predict do, give the classes as the numbers 0, 1, 2, ... everywhere, or fit "
    "HalfspaceClassifier on its own: it takes any number of classes"
)
_FIRST_NUMBERS = (-1, 0, 1)  # Where people start to count their classes.
# Honest checks may find that labels are off by one, so a refusal needs odds this long against it.
_LEVEL = 1e-3


def has_text(entries: Iterable[Any]) -> bool:
    return any(isinstance(entry, str | bytes) and entry.strip() for entry in entries)


def could_be_codes(y: Any) -> bool:
    """Whether y looks as a wrapper would leave it."""
    return isinstance(y, np.ndarray) and y.dtype.kind == "i" and bool(y.min() >= 0)


def check_not_recoded(name: str, y: Any, rows: Array, said: Array, *, is_text: bool) -> None:
    """`said` has the classes of y that the argument `name` seems to give to those rows."""
    if not len(rows) or not could_be_codes(y) or y.max() >= y.size:
        return
    labels = y.ravel()[rows]
    n_classes = int(y.max()) + 1
    for first in _FIRST_NUMBERS:
        if said.min() < first or said.max() >= first + n_classes:
            continue
        recoded = _codes(first, n_classes, is_text)[said - first]
        differs = recoded != said
        n_rows = np.count_nonzero(differs)
        as_written = np.count_nonzero(differs & (said == labels))
        as_recoded = np.count_nonzero(differs & (recoded == labels))
        if first == 0:
            # Text beside numbers is itself a sign of recoding, so it has to prove the opposite.
            is_recoded = n_rows > 0 and 2 * as_written <= n_rows
        else:
            is_decisive = bdtrc(as_recoded - 1, as_recoded + as_written, 0.5) < _LEVEL
            # Corrections of missed rows fit such a reading too, but only for one class.
            n_fitting = np.sum(np.bincount(said, np.where(recoded == labels, 1, -1)) > 0)
            is_recoded = is_decisive and 2 * as_recoded > n_rows and n_fitting > 1
        if is_recoded:
            raise ValueError(
                f"{name} seems to number the classes in another way than y: of {n_rows} "
                f"entries, {as_written} agree with y as written, and {as_recoded} by their "
                f"position among the sorted classes. {ADVICE}. If {name} is right, pass y as a list"
            )


def check_keys_not_recoded(name: str, y: Any, keys: Iterable[Any]) -> None:
    """For an argument with a key for each class, which has no rows to compare with y."""
    if could_be_codes(y) and has_text(keys):
        numbers = np.unique(y)
        if (np.diff(np.argsort(numbers.astype(str))) < 0).any() and numbers[-1] < y.size:
            raise ValueError(
                f"{name} names the classes by text, and y by numbers, which sort in another order. "
                f"{ADVICE}. Otherwise use numbers as the keys of {name}"
            )


def _codes(first: int, n_classes: int, is_text: bool) -> Array:
    """What a wrapper makes of each of the classes first, first + 1, and so on."""
    classes = np.arange(first, first + n_classes)
    return np.unique(classes.astype(str) if is_text else classes, return_inverse=True)[1]
