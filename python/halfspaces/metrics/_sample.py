"""Decides which checks stand for the unchecked rows, and refuses those that plainly cannot."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from halfspaces._input.align import check_same_index
from halfspaces._input.columns import as_array, as_entries
from halfspaces._input.labels import MISSING, distinct, matcher
from halfspaces._truth.selection import systematic_sample
from halfspaces._typing import Array
from halfspaces._warn import warn
from halfspaces.metrics._formulas import ENOUGH_CHECKS
from halfspaces.metrics._scored_rows import ScoredRows

# The chance that a test goes against random checks. A search makes many tests, so it is small.
_LEVEL = 2e-4
# The same if the checks have just as many rows of each true class, which is suspicious in itself.
_LEVEL_IF_BALANCED = 0.05
_SKIPPED_ROWS = 2  # A class of a balanced gold set may have lost so many rows.
# Cohen's kappa. Labels that agree less with the checks say little of the true classes' shares.
_TELLING_AGREEMENT = 0.5
# A batch from `next_batch` favours hard rows by about this factor.
_HARD_ROW_ODDS = 2.5
# Checks draw a warning if a batch explains them so many times better than a random sample does.
_DOUBTFUL_RATIO = 3
_DOUBTFUL_RATIO_IN_FOLD = 20  # A search has several folds in which to find a batch.
_CURES = (
    "If they are from next_batch, pass sample=hs.metrics.batch_sample(verified), worked out on all "
    "the audited rows and then cut as verified is. If they were drawn at random within groups, "
    "such as by label or by y != y_pred, pass those as strata=. If they were picked by their true "
    "class, as for a balanced gold set, or for being wrong, no argument helps: check rows drawn at "
    "random, and mark those with sample="
)


@dataclass(frozen=True)
class Sample:
    checked: Array  # A mask of the checks that count.
    strata: Array  # A number for each row. Within a stratum, the checks are a random sample.


def batch_sample(verified: ArrayLike) -> Array:
    """One boolean a row: True for the checks from `next_batch` that are a sample of all rows.

    They are a fifth of each batch. The others were picked for being hard, so a score on them would
    be too low. `verified` has one entry for each audited row, in the order of the audit. Pass the
    result as `sample=` to `true_score`, or to a search that uses `true_scorer`.
    """
    entries = np.array(None) if isinstance(verified, Mapping) else as_entries(verified)
    if entries.ndim != 1:
        raise ValueError(
            "batch_sample needs one entry for each audited row, missing where nobody checked, as "
            f"read_sheet returns; got a {type(verified).__name__}"
        )
    values, which = distinct(entries)
    match = matcher(np.zeros(0))
    checked = np.array([match(value) != MISSING for value in values], bool)[which]
    rows = systematic_sample(checked)[0]
    if not len(rows) and not checked.all():
        raise ValueError(
            "verified holds no sample from next_batch. Pass one entry for each audited row, in the "
            "order of the audit, before any split. Checks drawn at random need no sample="
        )
    return checked if checked.all() else np.isin(np.arange(len(checked)), rows)


def read_sample(rows: ScoredRows, sample: Any, strata: Any, *, is_fold: bool = False) -> Sample:
    """What the caller has stated is believed."""
    checked = rows.truth != MISSING
    groups = np.zeros(len(checked), np.intp)
    if strata is not None:
        groups = distinct(_column("strata", strata, rows))[1]
    if sample is not None:
        mask = _column("sample", sample, rows)
        if mask.dtype != bool:
            raise ValueError(f"sample must hold True or False for each row; got dtype {mask.dtype}")
        if checked.any() and not (checked & mask).any():
            raise ValueError("sample marks none of the checked rows; check some that it marks")
        return Sample(checked & mask, groups)
    if checked.all() or not checked.any():
        return Sample(checked, groups)
    if len(from_batches := _from_batches(checked)):
        return Sample(np.isin(np.arange(len(checked)), from_batches), groups)
    _refuse_corrections_alone(rows, checked)
    if strata is None:
        sizes = np.unique(rows.truth[checked], return_counts=True)[1]
        # A fold of a balanced set is not balanced, and among many folds one is so by chance.
        may_be_gold = len(sizes) > 1 and sizes.min() >= ENOUGH_CHECKS and not is_fold
        is_balanced = may_be_gold and np.ptp(sizes) == 0
        _refuse_uneven(rows, checked, _LEVEL_IF_BALANCED if is_balanced else _LEVEL)
        if may_be_gold and np.ptp(sizes) <= _SKIPPED_ROWS:
            _doubt_unvouched_balance(rows, checked, is_exact=is_balanced)
        _warn_of_hard_rows(rows, checked, _DOUBTFUL_RATIO_IN_FOLD if is_fold else _DOUBTFUL_RATIO)
    return Sample(checked, groups)


def _column(name: str, given: Any, rows: ScoredRows) -> Array:
    check_same_index(name, given, rows.index, "y")
    column = as_array(given)
    if column.shape != rows.given.shape:
        raise ValueError(
            f"{name} must have one entry for each of the {len(rows.given)} rows; got shape "
            f"{column.shape}"
        )
    return column


def _from_batches(checked: Array) -> Array:
    """The rows of `next_batch`'s sample, if these are the audited rows or a stretch of them.

    The sample is the start of a fixed order. For a stretch of the rows that order is the same, but
    starts elsewhere, so the sample shows as a run of checked rows that is too long for chance.
    """
    start = systematic_sample(checked)[0]
    order = systematic_sample(np.zeros_like(checked))[1]
    n_spanned = np.flatnonzero(np.isin(order, start)).max(initial=-1) + 1
    order = np.roll(order, -np.argmin(checked[order]))
    gaps = np.r_[np.flatnonzero(~checked[order]), len(order)]
    longest = np.diff(gaps).argmax()
    run = order[gaps[longest] + 1 : gaps[longest + 1]]
    # The start may have gaps where a reviewer skipped rows, or only seem dense because of the run.
    by_chance = len(run) * np.log(checked.mean())
    start_by_chance = scipy.stats.binom.logpmf(len(start), n_spanned, checked.mean())
    if min(by_chance, start_by_chance) > np.log(_LEVEL / len(order)):
        return run[:0]
    return run if by_chance < start_by_chance else start


def _refuse_corrections_alone(rows: ScoredRows, checked: Array) -> None:
    """Random checks would soon confirm a label, unless the labels are next to useless."""
    agrees = rows.given == rows.predicted
    by_chance = (1 - min(agrees.mean(), 0.5)) ** np.count_nonzero(checked)
    is_contradicted = (rows.truth != rows.given)[checked].all()
    # Where label and prediction disagree, the label may really be always wrong.
    if is_contradicted and agrees[checked].any() and by_chance < _LEVEL:
        raise ValueError(
            "Every entry of verified contradicts y, so these rows were picked for being "
            "wrong, and cannot stand for the others. Check rows picked at random"
        )


def _refuse_uneven(rows: ScoredRows, checked: Array, level: float) -> None:
    """Fisher's exact test of whether a kind of row has its share of the checks."""
    n_rows = len(checked)
    n_checks = np.count_nonzero(checked)
    for description, kinds, names in _kinds_of_rows(rows):
        sizes = np.bincount(kinds)
        found = np.bincount(kinds[checked], minlength=len(sizes))
        expected = sizes * n_checks / n_rows
        # The exact test is slow, and no count within a standard error can fail it.
        variances = expected * (1 - sizes / n_rows) * (1 - n_checks / n_rows)
        far = np.flatnonzero((found - expected) ** 2 > variances)
        fewer = scipy.stats.hypergeom.cdf(found[far], n_rows, sizes[far], n_checks)
        more = scipy.stats.hypergeom.sf(found[far] - 1, n_rows, sizes[far], n_checks)
        tails = np.minimum(fewer, more)
        # With two kinds, the tests of both are the same.
        n_tails = 2 if len(sizes) == 2 else 2 * len(sizes)
        if len(far) and n_tails * tails.min() < level:
            kind = far[tails.argmin()] if names is not None else 1
            which = description if names is None else f"{description} {names.tolist()[kind]!r}"
            raise ValueError(
                f"The checked rows are not a random sample: {found[kind] / n_checks:.0%} of them "
                f"{which}, against {sizes[kind] / n_rows:.0%} of all rows. {_CURES}"
            )


def _doubt_unvouched_balance(rows: ScoredRows, checked: Array, *, is_exact: bool) -> None:
    """Random checks have just as many rows of each true class only if the classes are balanced.

    Labels vouch for that by being balanced too. Good labels that have the same shares among
    the checks as among all rows vouch for it in part, and a warning is then enough. So it is if
    the balance is not exact.
    """
    n_classes = len(rows.classes)
    n_checks = np.count_nonzero(checked)
    counts = np.bincount(rows.truth[checked], minlength=n_classes)
    shares = np.bincount(rows.given, minlength=n_classes) / len(checked)
    by_chance = counts @ np.bincount(rows.given[checked], minlength=n_classes) / n_checks**2
    agreement = np.mean((rows.given == rows.truth)[checked])
    is_telling = agreement - by_chance >= _TELLING_AGREEMENT * (1 - by_chance)
    deviance = 2 * scipy.special.rel_entr(counts, n_checks * shares).sum()
    if scipy.stats.chi2.sf(deviance, n_classes - 1) >= _LEVEL_IF_BALANCED:
        return
    how_nearly = "exactly" if is_exact else "about"
    finding = (
        f"The checked rows seem not to be a random sample: they have {how_nearly} {counts.max()} "
        "of each true class, and nothing in y suggests that the classes are equally common. If "
        f"they were drawn at random, say so with sample=, True for each of them. {_CURES}"
    )
    if is_exact and not is_telling:
        raise ValueError(finding)
    warn(finding)


def _warn_of_hard_rows(rows: ScoredRows, checked: Array, least_ratio: float) -> None:
    """A few dozen checks from a batch are too few to refuse, and still bias the score."""
    signs = [rows.given != rows.predicted]
    if rows.confidence is not None:
        signs.append(rows.confidence < np.median(rows.confidence))
    odds = _HARD_ROW_ODDS ** np.mean(signs, axis=0)
    if np.log(odds[checked] / odds.mean()).sum() > np.log(least_ratio):
        warn(
            "The checked rows are harder than most, so the score may be too poor. If they were "
            f"drawn at random, say so with sample=, True for each of them. {_CURES}."
        )


def _kinds_of_rows(rows: ScoredRows) -> Iterator[tuple[str, Array, Array | None]]:
    """Ways to sort the rows: a description, each row's kind, and the kinds' names if any."""
    yield "have a label that the prediction contradicts", rows.given != rows.predicted, None
    yield "have the label", rows.given, rows.classes
    yield "have the prediction", rows.predicted, rows.classes
    if len(rows.classes) > 2:  # With many classes, no single one has checks enough to show this.
        sizes = np.bincount(rows.given)[rows.given]
        yield "have one of the rarer labels", sizes < np.median(sizes), None
    if (confidence := rows.confidence) is not None:
        yield "have one of the less sure predictions", confidence < np.median(confidence), None
