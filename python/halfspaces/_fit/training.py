"""Whitened rows in folds, and the sums over them that a fit needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from halfspaces import _core
from halfspaces._fit import tuning
from halfspaces._fit.blocks import Block, Targets, gather
from halfspaces._fit.folds import Folds
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.models import Losses, Models, Stage
from halfspaces._fit.parts import Parts
from halfspaces._fit.sample import Rows
from halfspaces._fit.whitener import Rotation, Whitener
from halfspaces._typing import Array


@dataclass(frozen=True)
class Reader:
    """Reads rows from beyond the sample as the sample's were read."""

    whitener: Whitener
    folds: Folds
    window_rows: int
    threads: int

    def block(self, part: Labelled, rows: Array, table: Array) -> Block:
        block = gather(part, rows, self.whitener, rotate=False, threads=self.threads)
        return block.with_folds(self.folds.look_up(table, block))

    def blocks(self, part: Labelled) -> Iterator[Block]:
        table = self.folds.table()
        for start in range(0, part.n_rows, self.window_rows):
            positions = np.arange(start, min(start + self.window_rows, part.n_rows))
            yield self.block(part, part.row_numbers(positions), table)


@dataclass(frozen=True)
class HeldOut:
    """Candidates' scores on rows that they did not train on."""

    scores: Array  # (candidates, scores, rows)
    targets: Targets
    errors: Array  # Of each candidate: the weight of the rows that it gets wrong,
    moments: Array  # and (2, candidates, scores): its weighted sums of scores and their squares.

    @staticmethod
    def join(parts: list["HeldOut"]) -> "HeldOut":
        """Of the same candidates on several sets of rows."""
        if len(parts) == 1:
            return parts[0]
        first, each = parts[0].targets, [part.targets for part in parts]
        targets = Targets(
            np.concatenate([part.codes for part in each]),
            first.n_classes,
            np.concatenate([part.weights for part in each]),
            None if first.soft is None else np.vstack([part.soft for part in each]),  # type: ignore[misc]
        )
        return HeldOut(
            np.concatenate([part.scores for part in parts], axis=2),
            targets,
            np.sum([part.errors for part in parts], axis=0),
            np.sum([part.moments for part in parts], axis=0),
        )

    @staticmethod
    def beside(parts: list["HeldOut"]) -> "HeldOut":
        """Of several sets of candidates on the same rows."""
        if len(parts) == 1:
            return parts[0]
        return HeldOut(
            np.concatenate([part.scores for part in parts]),
            parts[0].targets,
            np.concatenate([part.errors for part in parts]),
            np.concatenate([part.moments for part in parts], axis=1),
        )

    def centres_and_spreads(self, *, centred: bool) -> tuple[Array, Array]:
        """Each candidate's mean scores; and the deviation of its log-odds, 0 if constant."""
        first, second = self.moments / self.targets.weights.sum(dtype=float)
        centres, n_scores = first * centred, first.shape[1]
        variances = (second - centres**2).mean(axis=1)
        variances[variances < 1e-3 * second.mean(axis=1) + 1e-20] = 0
        return centres, np.sqrt(
            variances if n_scores == 1 else variances * 2 * n_scores / (n_scores - 1)
        )


@dataclass(frozen=True)
class Training:
    """Models come and go in whitened coordinates, whatever those of the blocks are."""

    rows: Rows
    whitener: Whitener
    folds: Folds
    sample: Parts[Block]
    # What the blocks lack. Rotating the models in their place saves d^2 operations a row.
    pending_rotation: Rotation | None
    threads: int

    @property
    def n_features(self) -> int:
        return len(self.whitener.variances)

    @property
    def independence(self) -> float:
        """What a row is worth: below 1 where rows are copies, above it in a table of counts."""
        return self.folds.n_effective / self.rows.n_effective

    @property
    def rows_per_parameter(self) -> float:
        parameters = self.whitener.mean_squared_norm * (self.rows.n_classes - 1)
        return self.folds.n_effective / parameters

    @property
    def reader(self) -> Reader:
        window = max(256, int(tuning.BLOCK_VALUES / self.rows.values_per_row))
        whitener = self.whitener
        if self.pending_rotation is not None:  # It would travel with every task, and is not used.
            whitener = replace(whitener, rotation=None)
        return Reader(whitener, replace(self.folds, of_parts=[]), window, self.threads)

    def class_sums(self) -> tuple[Array, Array]:
        """Per fold (the last is that of the rows in none) and class: the rows' sum, and weight."""
        rows = self.rows
        whole = rows.n_sampled < tuning.PLENTY * rows.n_features * (rows.n_classes - 1)
        sums = self._total(partial(_class_sums, self.folds.count + 1), whole)
        shape = self.folds.count + 1, self.rows.n_classes
        totals, sums = sums[:, 0], sums[:, 1:]
        sums = sums if self.pending_rotation is None else self.pending_rotation.of_rows(sums)
        return sums.reshape(*shape, -1), totals.reshape(shape)

    def gradients(
        self, models: Models, losses: Losses, *, whole: bool, factors: Array | None = None
    ) -> tuple[Array, Models]:
        """The mean loss of each model, and its gradient; over the sample unless `whole`."""
        job = partial(_gradients, self.for_blocks(models), losses, factors, self.threads)
        sums = self._total(job, whole) / (self.rows.n_rows if whole else self.rows.n_sampled)
        weights = sums[2:].astype(np.float32)
        if self.pending_rotation is not None:
            weights = _by_column(self.pending_rotation.of_rows, weights)
        return sums[0, :, 0], Models(weights, sums[1])

    def held_out(self, models: Models) -> HeldOut:
        """`models` holds every candidate as trained without the first fold, then the second..."""
        job = partial(_held_out, self.for_blocks(models), self.folds.summary(), self.threads)
        return HeldOut.join(self.sample.each(job))

    def scores_of_all(self, models: Models) -> Array:
        """(rows, scores): each row under the model, of one for each fold, that ignored it."""
        job = partial(_own_scores, self.for_blocks(models), self.folds.numbers, self.threads)
        if self.rows.sample is self.rows.whole:
            return np.vstack(self.sample.each(job))
        return np.vstack(self.rows.whole.each(partial(_stack_blocks, self.reader, job)))

    def predicts_one_class(self, model: Models) -> bool:
        found = self.sample.total(partial(_classes_predicted, self.for_blocks(model)))
        return bool(np.count_nonzero(found) < 2)

    def for_blocks(self, models: Models) -> Models:
        if self.pending_rotation is None:
            return models
        return Models(_by_column(self.pending_rotation.of_weights, models.weights), models.bias)

    def from_blocks(self, models: Models) -> Models:
        if self.pending_rotation is None:
            return models
        undo = self.pending_rotation.inverse().of_rows
        return Models(_by_column(undo, models.weights), models.bias)

    def _total(self, job: Callable[[Block], Array], whole: bool) -> Array:
        if not whole or self.rows.sample is self.rows.whole:
            return self.sample.total(job)
        total: Array = self.rows.whole.total(partial(_sum_blocks, self.reader, job))
        return total


# Runs a stage from the given models, and tells a function how many rows it has visited.
Descend = Callable[[Training, Models, Stage, Callable[[int], object]], Models]


def _by_column(function: Callable[[Array], Array], weights: Array) -> Array:
    return function(weights.reshape(len(weights), -1).T).T.reshape(-1, *weights.shape[1:])


def _sum_blocks(reader: Reader, job: Callable[[Block], Array], part: Labelled) -> Any:
    return sum(job(block) for block in reader.blocks(part))


def _stack_blocks(reader: Reader, job: Callable[[Block], Array], part: Labelled) -> Array:
    return np.vstack([job(block) for block in reader.blocks(part)])


def _class_sums(n_folds: int, block: Block) -> Array:
    targets, n_classes = block.targets, block.targets.n_classes
    assert targets.folds is not None
    sets, count = targets.folds % n_folds * n_classes + targets.codes, n_folds * n_classes
    # With the outlier weight twice over, a wild row moves a mean no more than a typical one.
    weights = targets.weights * block.outlier_weights
    totals = np.bincount(sets, weights, count).astype(np.float32)
    return np.column_stack([totals, _core.sums_by_set(block, sets, weights, count)])


def _gradients(
    models: Models, losses: Losses, factors: Array | None, threads: int, block: Block
) -> Array:
    """A row of the losses, above the gradients of the bias and of the weights."""
    targets = block.targets if factors is None else block.targets.reweighted(factors)
    loss, weights, bias = _core.gradients(block, targets, models, losses, threads)
    sums = np.empty((2 + len(weights), *bias.shape))
    sums[0], sums[1], sums[2:] = loss[:, None], bias, weights
    return sums


def _held_out(models: Models, folds: Folds, threads: int, block: Block) -> HeldOut:
    every = replace(block.targets, weights=block.targets.weights * block.outlier_weights)
    every = every.reweighted(folds.class_factors)
    count, parts = len(models) // len(folds.numbers), []
    for place, fold in enumerate(folds.numbers):
        rows = np.flatnonzero(every.folds == fold)[:: folds.stride]
        own = models if count == len(models) else models[place * count + np.arange(count)]
        scores, errors, _, first, second = _core.evaluate(block, every, rows, own, threads)
        soft = None if every.soft is None else every.soft[rows]
        targets = Targets(every.codes[rows], every.n_classes, every.weights[rows], soft)
        parts.append(HeldOut(scores, targets, errors, np.array([first, second])))
    return HeldOut.join(parts)


def _own_scores(models: Models, folds: Array, threads: int, block: Block) -> Array:
    assert block.targets.folds is not None
    scores = np.empty((block.n_rows, models.bias.shape[1]), np.float32)
    places = block.targets.folds.clip(0)
    for place in range(len(folds)):
        rows, own = np.flatnonzero(places == place), models[np.array([place])]
        scores[rows] = _core.evaluate(block, block.targets, rows, own, threads)[0][0].T
    return scores


def _classes_predicted(model: Models, block: Block) -> Array:
    """Counts by class, over no more rows than it takes to find two."""
    counts = np.zeros(block.targets.n_classes, np.int64)
    for rows in (np.arange(0, block.n_rows, 1 + block.n_rows // 64), np.arange(block.n_rows)):
        scores = _core.evaluate(block, block.targets, rows, model, 1)[0][0]
        codes = scores.argmax(axis=0) if len(scores) > 1 else scores[0] >= 0
        counts += np.bincount(codes, minlength=len(counts))
        if np.count_nonzero(counts) > 1:
            break
    return counts
