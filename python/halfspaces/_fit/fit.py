"""The fit, for arrays, streams and Dask alike.

What is minimised. With p = softmax(scores) the chance of each true class, and T[i, j] the chance
that class i is labelled j, a row's loss is

    -log sum_i p[i] T[i, label].

With T = I this is the logistic loss. As T tends to uniform it becomes the sigmoid loss
1 - p[label], which stops pulling on rows that lie far on the wrong side. Candidates from all along
that range are trained on whitened rows, each without a fold of them.

How the model is chosen. The same loss, on the rows that the candidates did not see, fits a blend of
their scores together with T. The blend is linear, so it is the model, and is already calibrated.
"""

from functools import cache

import numpy as np

from halfspaces._fit import candidates
from halfspaces._fit.ladder import make_ladder
from halfspaces._fit.means import means_family
from halfspaces._fit.pool import Pool
from halfspaces._fit.prepare import prepare
from halfspaces._fit.result import Fit
from halfspaces._fit.sample import Rows
from halfspaces._fit.select import select
from halfspaces._fit.settings import Settings
from halfspaces._fit.training import Descend, Training
from halfspaces._progress import progress


def fit(rows: Rows, settings: Settings, rng: np.random.Generator, descend: Descend) -> Fit:
    """`descend` is all that differs between rows in this process and rows on a cluster."""
    # Whiten the rows, and deal them into folds.
    return fit_prepared(prepare(rows, settings, rng), settings, descend)


def fit_prepared(training: Training, settings: Settings, descend: Descend) -> Fit:
    pool = Pool(training, fit_intercept=settings.fit_intercept)

    # Train the candidates, from the class means on, and judge them.
    means = means_family(training, fit_intercept=settings.fit_intercept)
    ladder = make_ladder(training, descend, means.member(0), fit_intercept=settings.fit_intercept)
    ladder.start_of_all = cache(lambda: means.refit(np.array([0])))
    with progress(ladder.total_visits, settings.verbose) as ladder.report:
        if settings.sigma is None:
            pool.add(means)
            candidates.add_first_round(pool, ladder)
        else:
            candidates.add_fixed_width(pool, ladder, settings.sigma)
        judging = pool.judging()
        verdict = select(judging)
        if settings.sigma is None and candidates.needs_second_round(ladder, verdict):
            candidates.add_second_round(pool, ladder, verdict)
            verdict = select(pool.judging(), verdict)

        # Make the blend one model, in the caller's units.
        search = pool.search(verdict.blend)
        model = pool.final(verdict.blend, search.share, refit=not settings.audit)
        ladder.finish()
    coef, intercept = training.whitener.lift(model.weights[:, 0].T, model.bias[0])
    copies = pool.blended(verdict.blend) if settings.audit or settings.keep_copies else None
    return Fit(
        coef=coef,
        intercept=intercept,
        noise=verdict.blend.noise,
        search=search,
        n_rows=training.rows.n_rows,
        is_constant=training.predicts_one_class(model),
        scores=training.scores_of_all(copies) if settings.audit and copies else None,
        copies=copies if settings.keep_copies else None,
        noise_credit=verdict.noise_credit,
        continuous=judging.continuous,
    )
