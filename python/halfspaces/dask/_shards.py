"""What a worker does with one partition. Every result is a sum or a summary, never a row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halfspaces._legacy.frame import Frame
from halfspaces._legacy.lanes import engine_labels
from halfspaces._legacy.local import scorer
from halfspaces._legacy.protocol import Models, Statistic
from halfspaces._sgd import SphereSGD
from halfspaces._typing import Array

# Small enough for the cache, and for a float32 sum over a block to be accurate.
_BLOCK_VALUES, _BLOCK_ROWS = 1 << 20, 1 << 13
# Each class is dealt out to this many hands, from which any usual number of folds can be made.
HANDS = 60


@dataclass(frozen=True)
class Notes:
    """What is known of each row besides its features. Workers keep these between rounds."""

    codes: Array
    weights: Array
    hands: Array
    tame: Array  # See `Frame.tame`.

    def __getitem__(self, rows: Array) -> "Notes":
        return Notes(self.codes[rows], self.weights[rows], self.hands[rows], self.tame[rows])

    def __sizeof__(self) -> int:
        return sum(column.nbytes for column in vars(self).values())


@dataclass(frozen=True)
class Shard:
    X: Array
    notes: Notes

    def __sizeof__(self) -> int:
        """Dask goes by this when it chooses where a task runs, and what to spill."""
        return self.X.nbytes + self.notes.__sizeof__()

    def blocks(self, frame: Frame, hands: Array | None = None) -> Iterator[tuple[Array, Notes]]:
        """The rows that have weight and are in the chosen hands, in the frame's coordinates."""
        wanted = self.notes.weights > 0
        rows = np.flatnonzero(wanted if hands is None else wanted & hands[self.notes.hands])
        step = int(np.clip(_BLOCK_VALUES // frame.n_features, 256, _BLOCK_ROWS))
        for start in range(0, len(rows), step):
            Z = frame.apply(self.X, rows[start : start + step])
            assert isinstance(Z, np.ndarray)
            yield Z, self.notes[rows[start : start + step]]


def tamed_notes(frame: Frame, shard: Shard) -> Notes:
    tame = np.ones(len(shard.X), np.float32)
    if found := [frame.tame(Z) for Z, _ in shard.blocks(frame)]:
        tame[shard.notes.weights > 0] = np.concatenate(found)
    return replace(shard.notes, tame=tame)


@dataclass(frozen=True)
class View:
    """Some hands of the rows, standardised. The weights are rotated instead: it saves d^2 a row."""

    frame: Frame
    hands: Array

    def class_sums(self, n_classes: int, shard: Shard) -> Array:
        """Per class: the weight, the tamed weight, and the sum of rows under the latter."""
        sums = np.zeros((n_classes, 2 + self.frame.n_features))
        for Z, notes in shard.blocks(self.frame, self.hands):
            members = (np.arange(n_classes)[:, None] == notes.codes) * notes.weights
            tamed = members * notes.tame**2
            sums += np.column_stack([members.sum(axis=1), tamed.sum(axis=1), tamed @ Z])
        return sums

    def total(self, models: Models, statistic: Statistic, shard: Shard) -> Any:
        score = scorer(models.weights, models.bias, np.float32)
        return sum(
            statistic(score(Z), notes.codes, notes.weights * notes.tame**2)
            for Z, notes in shard.blocks(self.frame, self.hands)
        )

    def pulls(
        self, models: Models, losses: Array, sigma: Array, class_factors: Array, shard: Shard
    ) -> Array:
        """(K, heads, d + 2): -sigma times the summed gradient in w and in b, then the row count."""
        count, heads, d = models.weights.shape
        sums = np.zeros((count, heads, d + 2))
        head = slice(None) if heads > 1 else 0
        # The engine scales weights to norm 1; scaling b and sigma alike keeps the loss as it is.
        norms = np.linalg.norm(models.weights, axis=(1, 2))
        bias = models.bias / norms[:, None]
        for Z, notes in shard.blocks(self.frame, self.hands):
            labels = engine_labels(notes.codes, heads)
            weights = notes.weights * notes.tame * class_factors[notes.codes]
            for loss in np.unique(losses):
                lanes = np.flatnonzero(losses == loss)
                # A batch that never fills takes no step, and leaves its sum in the state.
                sgd = SphereSGD(
                    d,
                    (sigma / norms)[lanes],
                    loss=str(loss),
                    batch_size=len(Z) + 1,
                    w0=models.weights[lanes, head],
                    b0=bias[lanes, head],
                    n_classes=heads if heads > 1 else None,
                )
                state = sgd.update(Z, labels, weights)._learner.state()
                sums[lanes, :, :d] += state["pending"].reshape(-1, heads, d)
                sums[lanes, :, d] += state["pending_bias"].reshape(-1, heads)
            sums[..., -1] += len(Z)
        return sums
