"""The rows of an audit, as a sheet knows them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from halfspaces._input.labels import MISSING, matcher
from halfspaces._review.sheet import keys
from halfspaces._review.sheet.cells import UNNAMED_INDEX, cell_text
from halfspaces._typing import Array


class AuditedRows:
    """`suggested` has the verified rows' checks, and `vote_counts` is given if y was not."""

    def __init__(
        self,
        *,
        index: Any,
        classes: Array,
        labels: Array,
        suggested: Array,
        is_verified: Array,
        feature_hashes: Array | None,
        vote_counts: Array | None,
    ) -> None:
        self.index = index
        self.classes = classes
        self.is_verified = is_verified
        self.has_y = vote_counts is None
        self._vote_counts = vote_counts
        self.is_unique: bool = getattr(index, "is_unique", True)
        self.level_names: list[Any] = list(getattr(index, "names", [None]))
        self.headings = [cell_text(name) or UNNAMED_INDEX for name in self.level_names]

        # Positions in `classes`. Keys record `labels`, which are the same in every audit: y, or
        # else each row's commonest vote.
        self.given = np.searchsorted(classes, labels)
        self.suggested = np.searchsorted(classes, suggested)
        self.labels = self.given
        if vote_counts is not None:
            self.labels = np.where(vote_counts.any(axis=1), vote_counts.argmax(axis=1), MISSING)

        # The text of each class in a cell, and in a hash. There, True and 1.0 are both 1, and
        # the empty text at the end stands for a row without votes.
        self.class_cells = list(map(cell_text, classes))
        whole = classes.astype(np.int64) if classes.dtype.kind in "bf" else classes
        self.class_texts = [*map(str, whole.tolist()), ""]
        self.class_hashes = list(map(keys.label_hash, self.class_texts))
        self.classes_by_hash = {hashed: c for c, hashed in enumerate(self.class_hashes[:-1])}

        # The high bits, which a key has room for. Without X they are all 0.
        hashes = np.zeros(len(labels), np.uint64) if feature_hashes is None else feature_hashes
        self.features = hashes >> np.uint64(64 - 8 * keys.FEATURE_BYTES)

        self._match = matcher(classes)
        self._matches: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def class_in(self, cell: str) -> int:
        """The position of the class that a cell names; negative if it names none."""
        if cell not in self._matches:
            self._matches[cell] = self._match(cell)
        return self._matches[cell]

    def label_hash(self, row: int) -> bytes:
        return self.class_hashes[int(self.labels[row])]

    def has_any(self, rows: Any, codes: list[int]) -> Array:
        """Whether each row has one of these classes as its given label, or among its votes."""
        has_label = (self.given[rows, None] == codes).any(axis=-1)
        if self._vote_counts is None:
            return np.asarray(has_label)
        return np.asarray(has_label | self._vote_counts[rows][..., codes].any(axis=-1))

    def count_classes(self, cells: Iterable[str]) -> int:
        return min(sum(self.class_in(cell) >= 0 for cell in cells), keys.MOST_CLASS_CELLS)

    def names(self, rows: Any) -> list[Any]:
        """The entries of the index at these positions, or in this slice."""
        return list(self.index[rows].tolist())

    def name_hash(self, name: Any, row: int | None = None) -> bytes:
        """With `row`, for an index whose entries do not tell the rows apart."""
        parts = name if isinstance(name, tuple) else (name,)
        # One missing value in a column of integers turns them all into floats.
        parts = tuple(int(p) if isinstance(p, float) and p.is_integer() else p for p in parts)
        return keys.digest("\0".join(map(str, (*parts, row))), keys.NAME_BYTES)

    def table_hash(self, labels: Array) -> str:
        """Of the first rows, as many as there are `labels`."""
        texts = [self.class_texts[code] for code in labels.tolist()]
        return keys.table_hash(texts, list(map(str, self.names(slice(len(labels))))))
