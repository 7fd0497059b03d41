"""Runs the lanes of a stage on the engine."""

from functools import partial

import numpy as np

from halfspaces._legacy.frame import Frame
from halfspaces._legacy.protocol import Models, Stage
from halfspaces._legacy.workers import Workers
from halfspaces._sgd import SphereSGD
from halfspaces._typing import Array, Matrix

DENSE_BATCH = 16


class Lanes:
    """One SphereSGD per loss and thread. A lane's result does not depend on how they are split."""

    def __init__(self, stage: Stage, frame: Frame, workers: Workers) -> None:
        self._batch_size = DENSE_BATCH if frame.is_dense else 1
        self._workers = workers
        count, (_, self._heads, d) = len(stage.sigma), stage.start.weights.shape
        start = stage.start[np.arange(count) % len(stage.start)]
        losses = np.array(stage.losses)
        self._groups: list[Array] = []
        for loss in dict.fromkeys(stage.losses):
            lanes = np.flatnonzero(losses == loss)
            # The kernels take four weight vectors at a time, so smaller groups would waste work.
            parts = min(workers.threads, len(lanes), -(-len(lanes) * self._heads // 4))
            self._groups += np.array_split(lanes, parts)
        head = slice(None) if self._heads > 1 else 0
        self._learners = [
            SphereSGD(
                d,
                stage.sigma[lanes],
                stage.step[lanes],
                stage.losses[lanes[0]],
                self._batch_size,
                start.weights[lanes, head],
                fit_intercept=stage.fit_intercept,
                b0=start.bias[lanes, head],
                n_classes=self._heads if self._heads > 1 else None,
            )
            for lanes in self._groups
        ]

    def update(self, Z: Matrix, codes: Array, weights: Array) -> None:
        labels = engine_labels(codes, self._heads)
        self._workers.run(partial(sgd.update, Z, labels, weights) for sgd in self._learners)

    def finish_batch(self) -> None:
        """Takes the step of an unfinished batch, by filling it with rows of no weight."""
        first = self._learners[0]
        if missing := -first.n_seen % self._batch_size:
            nothing = np.zeros((missing, first.n_features), np.float32)
            self.update(nothing, nothing[:, 0], nothing[:, 0])

    def restart_average(self) -> None:
        for sgd in self._learners:
            sgd.restart_average()

    def averaged(self) -> Models:
        return self._collect([(sgd.averaged_weights, sgd.averaged_bias) for sgd in self._learners])

    def current(self) -> Models:
        return self._collect([(sgd.weights, sgd.bias) for sgd in self._learners])

    def _collect(self, results: list[tuple[Array, Array]]) -> Models:
        parts = [
            Models(w.reshape(len(w), self._heads, -1), b.reshape(len(w), self._heads))
            for w, b in results
        ]
        return Models.join(parts)[np.argsort(np.concatenate(self._groups))]


def engine_labels(codes: Array, heads: int) -> Array:
    labels = codes.astype(np.float32)
    return labels if heads > 1 else 2 * labels - 1
