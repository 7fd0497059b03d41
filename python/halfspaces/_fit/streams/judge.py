"""Folds that last as long as a stream, and the choice among its candidates on them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.blocks import Block, gather
from halfspaces._fit.calibrate import Blend
from halfspaces._fit.folds import given_folds
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.models import Models
from halfspaces._fit.parts import OnePart
from halfspaces._fit.pool import Family, Pool
from halfspaces._fit.sample import Rows, draw_sample
from halfspaces._fit.select import select
from halfspaces._fit.settings import Settings
from halfspaces._fit.streams.coordinates import Coordinates
from halfspaces._fit.streams.reservoir import uniform_hash
from halfspaces._fit.training import Training
from halfspaces._input.features import linear_scores
from halfspaces._typing import Array, Matrix


@dataclass(frozen=True)
class Sample:
    """A stream's sample, ready for a fit."""

    data: Labelled
    keys: Array  # Of each row of X, as in `Batch`.
    n_rows: float  # How many rows the whole stream counts as, after decay.
    is_whole: bool  # Whether it holds every row of the stream that has not decayed away.

    def rows(self, X: Matrix, rng: np.random.Generator) -> Rows:
        """As the fit takes them. X holds the sample's rows, perhaps narrowed to some columns."""
        rows = draw_sample(OnePart(replace(self.data, X=X)), rng)
        return replace(rows, sample=rows.whole, n_sampled=rows.n_rows)


def row_hashes(X: Matrix, columns: Array, threads: int) -> Array:
    """A number in (0, 1) that identical rows share, whatever the whitener.

    It is the hash of a fixed projection. `columns` are the caller's numbers of the columns of X.
    """
    direction = np.zeros((1, X.shape[1]))
    direction[0, : len(columns)] = uniform_hash(columns.astype(np.uint64) + np.uint64(1)) * 2.0**-32
    return uniform_hash(linear_scores(X, direction, None, threads)[:, 0].view(np.uint64))


def fold_numbers(keys: Array) -> Array:
    """From keys or hashes. Their low digits serve, since the high ones decide what is sampled."""
    folds: Array = ((keys * 2.0**50).astype(np.int64) % tuning.N_FOLDS).astype(np.int32)
    return folds


def in_folds(
    rows: Rows, coordinates: Coordinates, keys: Array, independence: float, threads: int
) -> Training:
    """The narrowed `rows`, whitened, in the folds of their `keys`."""
    (block,) = rows.whole.each(lambda data: whitened(data, None, keys, coordinates, threads))
    assert block.targets.folds is not None
    folds = given_folds(block.targets.folds, rows.n_classes, independence * rows.n_effective)
    return Training(rows, coordinates.whitener, folds, OnePart(block), None, threads)


def whitened(
    data: Labelled, positions: Array | None, keys: Array, coordinates: Coordinates, threads: int
) -> Block:
    """Some or all of the narrowed rows in use, in the folds of their `keys`."""
    rows = data.row_numbers(positions)
    block = gather(data, rows, coordinates.whitener, rotate=True, threads=threads)
    return block.with_folds(fold_numbers(keys[rows]))


def family(losses: list[str], widths: Array, models: Models) -> Family:
    """Candidates that have learnt from rows now gone, and so cannot be trained again."""
    return Family(losses, widths, models, partial(models.mean_over_folds, n_folds=tuning.N_FOLDS))


def judge(
    training: Training, first: Family, others: Family, n_sigmoids: int, settings: Settings
) -> tuple[Pool, Blend]:
    """Blends the one candidate in `first` with `others`, of which `n_sigmoids` lead the list.

    Those have the sigmoid loss, and take over where `select` finds that no noise matrix fits.
    """
    pool = Pool(training, fit_intercept=settings.fit_intercept)
    pool.add(first)
    pool.add(others, n_sigmoids)
    judging = pool.judging()
    if judging.sigmoid_shares.any():
        # Batches that were sorted, or unlike the later ones, can lead the sigmoid candidates
        # astray. If they err clearly more often than `first`, that takes their place.
        scores, targets = judging.calibrator.scores[:, 0], judging.calibrator.targets
        theirs, own = judging.sigmoid_shares @ scores >= 0, scores[0] >= 0
        excess = targets.weights * ((theirs != targets.codes) * 1.0 - (own != targets.codes))
        if excess.sum() > tuning.SIGMOID_DOUBT * np.sqrt(excess @ excess):
            judging = judging._replace(sigmoid_shares=np.eye(len(pool))[0])
    return pool, select(judging).blend
