"""From rows to whitened blocks in folds."""

from dataclasses import replace
from functools import partial

import numpy as np

from halfspaces._fit import tuning
from halfspaces._fit.blocks import Block, gather
from halfspaces._fit.folds import FoldOptions, Notes, make_folds
from halfspaces._fit.labelled import Labelled
from halfspaces._fit.models import scores_per_model
from halfspaces._fit.sample import Rows
from halfspaces._fit.settings import Settings
from halfspaces._fit.training import Training
from halfspaces._fit.whiten import whiten
from halfspaces._fit.whitener import Whitener
from halfspaces._input.size import check_problem_size


def prepare(rows: Rows, settings: Settings, rng: np.random.Generator) -> Training:
    n_scores = scores_per_model(rows.n_classes)
    needed = 4 * tuning.MODELS_IN_MEMORY * n_scores * rows.n_features
    check_problem_size(rows.n_rows, rows.n_classes, rows.n_features, needed)
    training = _prepare(rows, rows.n_effective, settings, rng)
    # The whitener's shrinkage depends on what the rows are worth, which only their hashes show.
    if training.folds.n_effective < tuning.REWHITEN_BELOW * rows.n_effective:
        return _prepare(rows, training.folds.n_effective, settings, rng)
    return training


def _prepare(rows: Rows, worth: float, settings: Settings, rng: np.random.Generator) -> Training:
    whitener = whiten(replace(rows, n_effective=worth), settings, rng)
    rotate = rows.sample is rows.whole or rows.is_sparse
    blocks = rows.sample.map(partial(_block, whitener, rotate, settings.threads))
    options = FoldOptions(settings.audit, whitener.is_discrete, settings.mean_weight)
    folds = make_folds(rows, blocks.each(Notes.of), options, rng)
    blocks = blocks.map(Block.with_folds, folds.of_parts).kept()
    pending = None if rotate else whitener.rotation
    return Training(rows, whitener, folds, blocks, pending, settings.threads)


def _block(whitener: Whitener, rotate: bool, threads: int, part: Labelled) -> Block:
    return gather(part, part.row_numbers(), whitener, rotate=rotate, threads=threads)
