"""The result of an audit."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_int, import_extra
from halfspaces._review.batch import Shortlist
from halfspaces._review.sheet.audited import AuditedRows
from halfspaces._review.sheet.read import read_sheets
from halfspaces._review.sheet.write import write_sheet
from halfspaces._truth.tables import counts_by_label
from halfspaces._typing import Array

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class LabelReport:
    """What `find_label_errors` found. Arrays follow the rows of X.

    Attributes
    ----------
    quality
        Each row's chance that its label is right; lower is more suspect. A verified row has 0 or 1.
    suspects
        Positions of the unverified rows for which another class is likelier than their label, most
        suspect first.
    labels, suggested_labels
        One per row: the given label, and the same with suspects and verified rows corrected.
    noise_rate
        The estimated share of wrong labels. Without verified rows it counts only the errors that
        the model can see, so a low rate does not show that the labels are right.
    noise_rate_interval
        A 95% confidence interval (low, high) for that share; None without verified rows. If every
        verified row was wrong, it runs from the errors found to 1.
    probabilities, classes
        (n, K): each row's true class, given the row and its label; and the class of each column.
        Both are None in a report that the first release pickled.
    index
        The index of X, or else of y, if either is a pandas object; otherwise row numbers.
    """

    quality: Array
    suspects: Array
    labels: Array
    suggested_labels: Array
    noise_rate: float
    index: Any
    # The first release's pickles lack the fields below, and so read these defaults.
    noise_rate_interval: tuple[float, float] | None = None
    probabilities: Array | None = None
    classes: Array | None = None
    _verified: Array | None = None
    _weights: Array | None = None
    _shortlist: Shortlist | None = None
    _visible_range: tuple[float, float] | None = None  # The noise rate's range without checks.
    _can_tell: bool = True  # Whether the features predict the labels at all.
    _sources: dict[str, Any] | None = None
    # A sheet recognises its rows by these. Hashes need X; votes are counted if there is no y.
    _feature_hashes: Array | None = None
    _vote_counts: Array | None = None

    def to_frame(self, top: int | None = None) -> Any:
        """A pandas DataFrame on `index`: of all rows in order, or of the `top` most suspect.

        Its columns are label, suggested_label, quality, is_suspect, chance_wrong, other_label (the
        likeliest class but the label), other_probability and is_verified. With `top`, verified
        rows come last.
        """
        numbers = np.arange(len(self.labels))
        rows = numbers if top is None else self._most_suspect()[: check_int("top", top, 0)]
        columns = {
            "label": self.labels[rows],
            "suggested_label": self.suggested_labels[rows],
            "quality": self.quality[rows],
            "is_suspect": np.isin(rows, self.suspects),
            "chance_wrong": 1 - self.quality[rows],
        }
        if self.probabilities is not None and self.classes is not None:
            own = np.searchsorted(self.classes, self.labels[rows])[:, None]
            others = np.where(own == np.arange(len(self.classes)), -1, self.probabilities[rows])
            columns["other_label"] = self.classes[others.argmax(axis=1)]
            columns["other_probability"] = others.max(axis=1)
        columns["is_verified"] = self._is_verified()[rows]
        index = self.index if top is None else self.index[rows]
        return import_extra("pandas").DataFrame(columns, index=index)

    def confusions(self) -> Any:
        """A pandas DataFrame of label, likely_class and rows, largest first.

        `rows` estimates how many rows with that label belong to that class. Pairs with less than
        half a row are left out.
        """
        classes, counts = self._confusion_matrix()
        given, likely = np.nonzero(counts >= 0.5)
        order = np.argsort(-counts[given, likely], kind="stable")
        given = given[order]
        likely = likely[order]
        columns = {"label": classes[given], "likely_class": classes[likely]}
        return import_extra("pandas").DataFrame(columns | {"rows": counts[given, likely]})

    def sources(self) -> Any:
        """A pandas DataFrame of source, votes and accuracy for each source that voted, worst first.

        `accuracy` estimates the share of its votes that are right. Without verified rows it is too
        high for sources that make the same mistakes. All anonymous votes are one unnamed source.
        """
        if self._sources is None:
            raise ValueError("sources() needs a report from find_label_errors(..., votes=)")
        return import_extra("pandas").DataFrame(self._sources)

    def next_batch(self, n: int, *, exclude: Iterable[int] | None = None) -> Array:
        """Positions of the n unverified rows most worth checking next, or of all that are left.

        They are doubtful and unlike each other, so they teach the model more than the most suspect
        rows would. A fifth are spread over all rows, which keeps `noise_rate_interval` narrow.
        `exclude` has the positions of rows not to offer again, such as those a reviewer skipped.
        """
        n = check_int("n", n, 0)
        listing = () if exclude is None else exclude
        skipped = np.array([check_int("exclude", row, 0, len(self.labels) - 1) for row in listing])
        if self._shortlist is None:
            order = self._most_suspect()
            return np.asarray(order[~np.isin(order, skipped)][:n])
        return self._shortlist.pick(n, skipped)

    def write_sheet(self, path: PathLike, rows: ArrayLike, *, columns: Any = None) -> None:
        """Write the rows at these positions to a .csv or .xlsx file, for reviewers to fill in.

        `columns` is a frame aligned with X, such as the text that a reviewer must read. An existing
        file is replaced only if it is a sheet that nobody has touched since it was written.
        """
        write_sheet(self._audited_rows(), Path(path), rows, columns)

    def read_sheet(
        self, path: PathLike | Sequence[PathLike], *, ignore: Iterable[Any] = ()
    ) -> Array:
        """The labels in one sheet or a list of them, and those that this report was given.

        The result has one entry a row, None where nobody checked, ready for `verified=`. `ignore`
        lists entries that mean no check, such as "unsure".

        Checks follow their rows by the pandas index, also if rows were added, removed or reordered
        since. A warning names the rows that are gone, and those whose label has changed.
        """
        paths = [path] if isinstance(path, str | os.PathLike) else path
        return read_sheets(self._audited_rows(), list(map(Path, paths)), ignore)

    def __repr__(self) -> str:
        n_rows = len(self.labels)
        checked = self._is_verified()
        found = f"{len(self.suspects)} suspects among {n_rows} rows"
        advice = "check the rows of next_batch(100), and pass all their labels as verified="
        if self.noise_rate_interval is None and not self._can_tell:
            return (
                f"LabelReport(cannot tell which labels among {n_rows} rows are wrong: "
                f"the features do not predict them.\n  To measure the noise rate, {advice})"
            )
        errors = np.count_nonzero((self.suggested_labels != self.labels)[checked])
        tally = f"{checked.sum()} rows checked, {errors} errors found"
        # Corrections alone, a gold set, and checks of other rows leave the rate unbounded.
        is_unbounded = (self.noise_rate_interval or (0, 1))[1] == 1 and not checked.all()
        if self.noise_rate_interval is None or is_unbounded:
            low, high = self._visible_range or (self.noise_rate, self.noise_rate)
            return (
                f"LabelReport({found}; {tally}.\n  Between {low:.1%} and {high:.1%} of the labels "
                "look wrong, depending on how far the classes overlap. That counts only the errors "
                f"that the model can see.\n  To measure the true rate, {advice})"
            )
        batch = self.next_batch(100)
        ahead = (
            f"About {np.sum(1 - self.quality[batch]):.0f} of the next {len(batch)} should be wrong"
        )
        low, high = self.noise_rate_interval
        n_left = np.sum(1 - self.quality[~checked])
        most = min(n_left + (high - self.noise_rate) * n_rows, np.count_nonzero(~checked))
        return (
            f"LabelReport({found}, noise_rate={self.noise_rate:.3f}, 95% interval {low:.3f} to "
            f"{high:.3f}.\n  {tally}, about {n_left:.0f} remain. {ahead}.\n  The checks cannot "
            f"rule out that {most:.0f} are left.)"
        )

    def _audited_rows(self) -> AuditedRows:
        return AuditedRows(
            index=self.index,
            classes=self._classes(),
            labels=self.labels,
            suggested=self.suggested_labels,
            is_verified=self._is_verified(),
            feature_hashes=self._feature_hashes,
            vote_counts=self._vote_counts,
        )

    def _classes(self) -> Array:
        return np.unique(self.labels) if self.classes is None else self.classes

    def _is_verified(self) -> Array:
        return np.zeros(len(self.labels), bool) if self._verified is None else self._verified

    def _most_suspect(self) -> Array:
        return np.lexsort([self.quality, self._is_verified()])

    def _confusion_matrix(self) -> tuple[Array, Array]:
        """The classes, and the expected rows by label and true class, with a zero diagonal."""
        classes = self._classes()
        truth = self.probabilities
        if truth is None:
            truth = (self.suggested_labels[:, None] == classes).astype(np.float64)
        weights = np.ones(len(truth)) if self._weights is None else self._weights
        counts = counts_by_label(truth, np.searchsorted(classes, self.labels), weights)
        np.fill_diagonal(counts, 0)
        return classes, counts
