"""The margins of a model, and what they certify."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from halfspaces._input.checks import check_int, check_real
from halfspaces._typing import Array, MatrixLike
from halfspaces.bounds._sample import make_sample
from halfspaces.metrics import margins
from halfspaces.metrics._planes import Model, as_one_plane
from halfspaces.plot._style import BLUE, GREEN, GREY, RED, SKY, axes_or_new, finish


def margin_distribution(
    model: Model,
    X: MatrixLike,
    y: ArrayLike,
    *,
    intercept: float | None = None,
    gamma: float | None = None,
    bins: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of `metrics.margins`, with a line at `gamma`: by default an SVM's `margin_`."""
    bins = check_int("bins", bins, 1, 10_000)
    own = getattr(as_one_plane(model, intercept).estimator, "margin_", None)
    gamma = own if gamma is None else check_real("gamma", gamma)
    values = margins(model, X, y, intercept=intercept).ravel()
    low, high = _bulk(values)
    # One edge is at 0, so that no bar mixes the two sides.
    width = (high - low) / bins or 1.0
    edges = width * np.arange(np.floor(low / width) - 1, high / width + 2)
    # The outermost bars also count the rows beyond them.
    shown = np.clip(values, edges[0], edges[-1])
    ax = axes_or_new(ax)
    for side, colour, name in ((values > 0, SKY, "right side"), (values <= 0, RED, "wrong side")):
        ax.hist(shown[side], edges.tolist(), color=colour, label=f"{name}: {side.mean():.1%}")
    ax.axvline(0, c="k", lw=0.8)
    if gamma is not None:
        # An SVM's rows on the margin miss it by rounding.
        below = np.mean(values < gamma * (1 - 1e-7))
        ax.axvline(gamma, c=BLUE, ls="--", label=f"below γ = {gamma:.3g}: {below:.1%}")
    n_beyond = np.count_nonzero(shown != values)
    note = f" (the outermost bars include {n_beyond:,} rows beyond them)" if n_beyond else ""
    return finish(ax, f"margin{note}", "rows")


def _bulk(values: Array) -> tuple[float, float]:
    """A range with 0, and the values within three interquartile ranges of the middle half."""
    first, third = np.quantile(values, [0.25, 0.75])
    reach = 3 * (third - first) or np.inf
    return min(max(values.min(), first - reach), 0), max(min(values.max(), third + reach), 0)


def bound_vs_gamma(
    model: Model,
    X: MatrixLike,
    y: ArrayLike,
    *,
    delta: float = 0.05,
    intercept: float | None = None,
    gamma_max: float | None = None,
    intercept_scale: float = 1.0,
    fixed_preprocessing: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The margin bounds against gamma, beside the VC bound. The options are those of `certify`.

    Only the uniform bound may be read at its lowest point. Each bound here has all of `delta`,
    so `certify`, which shares it, reports a little more.
    """
    delta = check_real("delta", delta, 0, 1)
    gamma_max = None if gamma_max is None else check_real("gamma_max", gamma_max)
    plane = as_one_plane(model, intercept)
    sample = make_sample(plane, X, y, intercept_scale, fixed_preprocessing)
    uniform = list(sample.uniform_margins(gamma_max, delta))
    widths = np.array([bound.gamma for bound in uniform])
    gammas = np.geomspace(widths[0], widths[-1], 100)
    fixed = [sample.margin(gamma, delta) for gamma in gammas]
    vc = sample.vc(delta).value
    top = 1.2 * max(1, vc, min(bound.value for bound in uniform))

    ax = axes_or_new(ax)
    ax.axhspan(1, top, color=GREY, alpha=0.15, lw=0, label="vacuous")
    ax.plot(widths, [bound.value for bound in uniform], "o", c=BLUE, label="uniform over γ")
    ax.plot(gammas, [bound.value for bound in fixed], c=SKY, label="γ fixed beforehand")
    ax.plot(gammas, [bound.empirical for bound in fixed], ":", c=GREEN, label="ramp loss")
    ax.axhline(vc, c=RED, ls="--", label=f"VC: {vc:.2f}")
    ax.set_xscale("log", base=2)
    ax.set_ylim(0, top)
    return finish(ax, "γ", "bound on the risk")
