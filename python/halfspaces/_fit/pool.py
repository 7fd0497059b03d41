"""The candidates of a fit, in one copy for each fold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.calibrate import Blend, Calibrator
from halfspaces._fit.models import Models
from halfspaces._fit.search import WidthSearch
from halfspaces._fit.select import Judging
from halfspaces._fit.training import HeldOut, Training
from halfspaces._typing import Array


@dataclass(frozen=True)
class Family:
    """Candidates that were trained together."""

    losses: list[str]
    sigma: Array  # NaN where the width is to be read from the spread of the scores.
    models: Models  # Every candidate without the first fold, then without the second...
    refit: Callable[[Array], Models]  # The candidates of these numbers, trained on all rows.
    favour: float = 1.0  # See `Calibrator`.

    def member(self, number: int) -> Models:
        """One candidate, in a copy for each fold."""
        return self.models[np.arange(len(self.models)).reshape(-1, len(self.losses))[:, number]]


class Pool:
    def __init__(self, training: Training, *, fit_intercept: bool) -> None:
        self._training, self._fit_intercept = training, fit_intercept
        self._families: list[Family] = []
        self._held_out: list[HeldOut] = []
        self._sigmoids = np.arange(0)
        self._n_copies = len(training.folds.numbers)

    def __len__(self) -> int:
        return sum(len(family.losses) for family in self._families)

    def add(self, family: Family, n_sigmoids: int = 0) -> None:
        """Scores its candidates on the held-out rows. The first may be the sigmoid reading's."""
        if n_sigmoids:
            self._sigmoids = len(self) + np.arange(n_sigmoids)
        self._families.append(family)
        self._held_out.append(self._training.held_out(family.models))

    def sigmoid_shares(self) -> Array:
        shares = np.zeros(len(self))
        shares[self._sigmoids] = tuning.SIGMOID_SHARES[: len(self._sigmoids)]
        return shares

    def judging(self) -> Judging:
        training, self._held_out = self._training, [HeldOut.beside(self._held_out)]
        favour = np.concatenate([np.full(len(each.losses), each.favour) for each in self._families])
        calibrator = Calibrator(
            self._held_out[0],
            training.independence,
            fit_intercept=self._fit_intercept,
            favour=favour,
            threads=training.threads,
        )
        variety = training.whitener.variety
        continuous = bool(variety[variety > 0].min(initial=1) > tuning.CONTINUOUS_VARIETY)
        return Judging(calibrator, self.sigmoid_shares(), continuous)

    def blended(self, blend: Blend) -> Models:
        """One model for each fold."""
        copies = np.eye(self._n_copies)[:, :, None]
        parts = (
            family.models.mixed((copies * slopes).reshape(self._n_copies, -1))
            for family, slopes in self._split(blend.slopes)
        )
        return _sum(parts, blend.offsets)

    def final(self, blend: Blend, shares: Array, *, refit: bool) -> Models:
        """The blend as one model. The folds' mean serves if between them they saw enough rows."""
        folds, n = self._training.folds, self._n_copies
        is_plenty = self._training.rows_per_parameter > tuning.AMPLE
        if not refit or folds.held_share <= tuning.SPARE_SHARE or (n > 1 and is_plenty):
            return self.blended(blend).mixed(np.full((1, n), 1 / n))
        return _sum(self._refitted(blend.slopes, shares), blend.offsets)

    def _refitted(self, all_slopes: Array, shares: Array) -> Iterator[Models]:
        """The blend's terms, with the candidates that matter trained again on all rows."""
        n = self._n_copies
        for (family, slopes), (_, own) in zip(
            self._split(all_slopes), self._split(shares), strict=True
        ):
            wanted = (own >= tuning.LEAST_SHARE) & (own.sum() >= tuning.LEAST_REFITTED)
            chosen = np.flatnonzero(wanted)
            at_once = 1 if family.models.is_large else len(own)
            for first in range(0, len(chosen), at_once):
                some = chosen[first : first + at_once]
                yield family.refit(some).mixed(slopes[None, some])
            rest = np.where(wanted, 0, slopes)
            if rest.any():
                yield family.models.mixed(np.tile(rest / n, n)[None])

    def search(self, blend: Blend) -> WidthSearch:
        held_out = HeldOut.beside(self._held_out)
        spreads = held_out.centres_and_spreads(centred=self._fit_intercept)[1]
        shares = blend.slopes * spreads + 1e-12 * (blend.slopes == blend.slopes.max())
        sigma = np.concatenate([family.sigma for family in self._families])
        return WidthSearch(
            sigma=np.where(np.isnan(sigma), 1 / np.maximum(spreads, 1e-3), sigma),
            loss=np.concatenate([family.losses for family in self._families]),
            error=held_out.errors / held_out.targets.weights.sum(dtype=float),
            share=shares / shares.sum(),
            held_out=self._training.folds.count > 0,
        )

    def _split(self, values: Array) -> list[tuple[Family, Array]]:
        edges = np.cumsum([len(family.losses) for family in self._families])
        return list(zip(self._families, np.split(values, edges[:-1]), strict=True))


def _sum(parts: Iterator[Models], offsets: Array) -> Models:
    """Takes the parts one at a time, since each may be large."""
    first = next(parts)
    weights, bias = first.weights, first.bias + offsets
    for part in parts:
        weights += part.weights
        bias += part.bias
    return Models(weights, bias)
