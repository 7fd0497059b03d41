"""A stage of the recipe as a bounded number of synchronous rounds.

SGD inside a partition goes astray when the partition holds one class. A sum of gradients does not
care how the rows are spread, so each round takes the exact gradient of every lane, and a
quasi-Newton step makes up for there being few rounds.

SGD over n rows follows the gradient flow for a time T = n * step, and stopping there is what keeps
it from overfitting. A penalty stands in for that: a lane minimises

    mean loss(w, b) + |(w, b) - start|^2 / (2 T)    over unit w.
"""

from collections.abc import Callable

import numpy as np

from halfspaces._legacy.protocol import Models, Stage
from halfspaces._typing import Array

MAX_ROUNDS = 16
_LONGEST_MOVE = 0.5  # About radians.
_SHORTEST_MOVE = 0.004  # In widths. A lane that would move less has arrived.

# The gradients of the mean loss at the given models, which are those of the given lanes.
Gradients = Callable[[Models, list[int]], Models]


def descend(stage: Stage, gradients: Gradients) -> Models:
    count = len(stage.sigma)
    start = stage.start[np.arange(count) % len(stage.start)]
    _, heads, d = start.weights.shape

    def unpack(points: list[Array]) -> Models:
        stacked = np.array(points)
        return Models(stacked[:, :-heads].reshape(-1, heads, d), stacked[:, -heads:])

    lanes = [
        _Lane(point, heads * d, sigma, stage.n_rows * step)
        for point, sigma, step in zip(_pack(start), stage.sigma, stage.step, strict=True)
    ]
    moving = list(range(count))
    for _ in range(MAX_ROUNDS):
        found = _pack(gradients(unpack([lanes[k].trial for k in moving]), moving))
        if not stage.fit_intercept:
            found[:, -heads:] = 0
        moving = [k for k, gradient in zip(moving, found, strict=True) if lanes[k].step(gradient)]
        if not moving:
            break
    return unpack([lane.point for lane in lanes])


def _pack(models: Models) -> Array:
    return np.hstack([models.weights.reshape(len(models), -1), models.bias], dtype=np.float64)


class _Lane:
    """BFGS within a trust region, on points (w, b) whose first `n_weights` entries have norm 1."""

    def __init__(self, start: Array, n_weights: int, sigma: float, time: float) -> None:
        self._w = slice(n_weights)
        self.trial = self.point = self._start = self._on_sphere(start)
        self._sigma, self._time = sigma, time
        self._gradient: Array | None = None
        self._pairs: list[tuple[Array, Array]] = []  # Moves, and how each changed the gradient.
        # On whitened rows the loss curves by about 1 / (4 sigma).
        self._gain = min(4 * sigma, time)
        self._reach = min(sigma, _LONGEST_MOVE)

    def step(self, loss_gradient: Array) -> bool:
        """Takes the loss's gradient at `trial`, and sets the next trial if one is worth a round."""
        penalised = loss_gradient + (self.trial - self._start) / self._time
        gradient = self._tangent(penalised, self.trial)
        if self._gradient is None or self._is_better(self._gradient, gradient):
            self.point, self._gradient = self.trial, gradient
        move = -self._tangent(self._newton(self._gradient), self.point)
        length = float(np.linalg.norm(move))
        if min(length, self._reach) < _SHORTEST_MOVE * self._sigma:
            return False
        self.trial = self._on_sphere(self.point + move * min(1, self._reach / length))
        return True

    def _is_better(self, before: Array, after: Array) -> bool:
        """Whether the trial beats the point. Either way it shows how the objective curves."""
        move, change = self.trial - self.point, after - before
        length, curvature = float(np.linalg.norm(move)), move @ change
        if curvature > 1e-4 * length * np.linalg.norm(change):
            self._pairs.append((move, change))
            self._gain = length**2 / curvature
        else:  # Concave this way, so what was learnt of the curvature no longer holds.
            self._pairs.clear()
            self._gain = min(4 * self._gain, self._time)
        # The trapezoid rule gives the change in the objective from the gradients alone.
        better = bool(move @ (before + after) < 0)
        self._reach = min(max(self._reach, 2 * length), _LONGEST_MOVE) if better else length / 2
        return better

    def _newton(self, gradient: Array) -> Array:
        """The estimated inverse Hessian times `gradient`, by the two-loop recursion."""
        direction, shares = gradient.copy(), []
        for move, change in reversed(self._pairs):
            shares.append(move @ direction / (move @ change))
            direction -= shares[-1] * change
        direction *= self._gain
        for move, change in self._pairs:
            direction += (shares.pop() - change @ direction / (move @ change)) * move
        return direction

    def _on_sphere(self, point: Array) -> Array:
        result = point.copy()
        result[self._w] /= np.linalg.norm(point[self._w])
        return result

    def _tangent(self, vector: Array, point: Array) -> Array:
        result = vector.copy()
        result[self._w] -= (vector[self._w] @ point[self._w]) * point[self._w]
        return result
