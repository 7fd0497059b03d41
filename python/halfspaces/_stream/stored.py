"""A stream that is stored without its rows: from its sample to a summary, and back."""

from dataclasses import replace

import numpy as np

from halfspaces._fit.blas import one_blas_thread
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.result import ABSENT
from halfspaces._stream import reservoir, summary
from halfspaces._stream.linear import Linear, Scores
from halfspaces._stream.options import Options
from halfspaces._stream.reservoir import MOST_DENSE_COLUMNS, Batch
from halfspaces._stream.state import Stream, weights_in
from halfspaces._stream.summary import Summary
from halfspaces._typing import Array

# Rows sampled since a stream was stored can replace its summary once they are this share of it.
_NEARLY_ALL = 7 / 8
# A stream with fewer of its values set is sparse, even if a batch comes as an array.
_DENSE_SHARE = 0.1


def without_rows(stream: Stream, noise: NoiseModel, options: Options) -> Stream:
    """With a summary in place of its rows. Those that were waiting are learnt first."""
    if not (stream.kept or stream.waiting):
        return stream
    with one_blas_thread():
        found = stream.summary or _first_summary(stream, noise, options)
        if stream.waiting:
            rng = np.random.default_rng(stream.batch_seed)
            found = summary_after(stream, found, reservoir.join(stream.waiting), options, rng)
    return replace(
        stream,
        kept=(),
        waiting=(),
        period=None,
        inherited=None,
        summary=found,
        dropped_rows=stream.n_rows,
    )


def can_replace_summary(
    stream: Stream, kept: tuple[Batch, ...], present: Array, options: Options
) -> bool:
    """Whether the rows since the stream was stored are nearly all of it, and lack no class."""
    since = options.decayed_count(stream.n_rows - stream.dropped_rows)
    if since < _NEARLY_ALL * options.decayed_count(stream.n_rows):
        return False
    held = sum(np.bincount(part.codes, minlength=len(stream.counts)) for part in kept)
    wanted = np.minimum(stream.counts / 2, reservoir.ROWS_PER_CLASS)
    return len(present) >= 2 and bool((held >= wanted)[present].all())


def summary_after(
    stream: Stream, before: Summary, batch: Batch, options: Options, rng: np.random.Generator
) -> Summary:
    factors = options.factors(stream.totals)
    rows = reservoir.decayed(batch, options.half_life)
    rows = replace(rows, weights=weights_in(stream, rows, factors, options))
    n_rows = options.decayed_count(stream.n_rows)
    is_dense = isinstance(batch.X, np.ndarray) and before.moments.filled.mean() > _DENSE_SHARE
    # A model that has been loaded to learn on needs covariances, unlike one that is served.
    if stream.summary is not None and is_dense and batch.X.shape[1] <= MOST_DENSE_COLUMNS:
        before = replace(before, moments=before.moments.with_covariances())
    if stream.noise_name != options.noise_name:
        before = summary.under_other_noise(before)
    return summary.learnt(before, rows, n_rows, factors, options.settings, rng)


def _first_summary(stream: Stream, noise: NoiseModel, options: Options) -> Summary:
    sample = reservoir.merge(stream.kept, options.half_life)
    n_columns = sample.X.shape[1]
    factors = options.factors(stream.totals)
    n_classes = len(factors)
    weights = reservoir.represented_weights(sample, stream.totals, options.half_life)
    sample = replace(sample, weights=weights)
    sample = replace(sample, weights=weights_in(stream, sample, factors, options))

    n_heads = 1 if n_classes == 2 else n_classes
    model = Scores(np.zeros((n_heads, n_columns)), np.zeros(n_heads))
    if stream.period is not None:
        present = stream.period.online.classes
        own = Linear.of_core(stream.period.online.linear(), len(present))
        model = own.expanded(n_columns, present, n_classes)
    elif stream.inherited is not None:
        model = stream.inherited.expanded(n_columns, np.arange(n_classes), n_classes)
    # A class that has yet to come starts at the mean of the others, where it never wins.
    absent = model.intercept == ABSENT
    coef = np.where(absent[:, None], model.coef[~absent].mean(axis=0), model.coef)
    intercept = np.where(absent, model.intercept[~absent].mean(), model.intercept)
    return summary.summarise(sample, coef, intercept, noise, factors, options.settings)
