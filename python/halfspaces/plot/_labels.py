"""Pictures of a label report."""

import numpy as np
from matplotlib.axes import Axes

from halfspaces._input.checks import check_int
from halfspaces._review.report import LabelReport
from halfspaces.plot._style import GREEN, RED, SKY, axes_or_new, finish, plain

_LONGEST_NAME = 24


def confusions(report: LabelReport, *, max_classes: int = 15, ax: Axes | None = None) -> Axes:
    """The estimated wrong labels, by given label and likely class.

    Of more than `max_classes` classes, it shows those that are mixed up most.
    """
    max_classes = check_int("max_classes", max_classes, 2, 100)
    classes, counts = _checked(report)._confusion_matrix()
    involved = np.maximum(counts.max(axis=0), counts.max(axis=1))
    shown = np.sort(np.argsort(-involved, kind="stable")[:max_classes])
    counts, top = counts[np.ix_(shown, shown)], max(counts.max(), 1)

    ax = axes_or_new(ax)
    ax.imshow(
        np.ma.masked_where(np.eye(len(shown), dtype=bool), counts), cmap="Blues", vmin=0, vmax=top
    )
    for row, column in np.argwhere(counts >= 0.5):
        count = counts[row, column]
        colour = "white" if count > 0.6 * top else "black"
        ax.text(column, row, f"{count:,.0f}", c=colour, ha="center", va="center", size="small")
    names = [plain(_short(str(name))) for name in classes[shown]]
    slanted = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
    ax.set_xticks(range(len(names)), names, **slanted)  # type: ignore[arg-type]
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="likely class", ylabel="given label", title="estimated wrong labels")
    return ax


def label_quality(report: LabelReport, *, bins: int = 40, ax: Axes | None = None) -> Axes:
    """A histogram of `report.quality`, with suspects and verified rows set apart."""
    edges = np.linspace(0, 1, check_int("bins", bins, 1, 10_000) + 1).tolist()
    verified = _checked(report)._is_verified()
    suspect = np.isin(np.arange(len(verified)), report.suspects)
    kinds = [("suspects", RED, suspect), ("verified", GREEN, verified)]
    kinds = [kind for kind in [*kinds, ("others", SKY, ~suspect & ~verified)] if kind[2].any()]

    ax = axes_or_new(ax)
    ax.hist(
        [report.quality[rows] for _, _, rows in kinds],
        edges,
        stacked=True,
        color=[colour for _, colour, _ in kinds],
        label=[f"{name}: {rows.sum():,}" for name, _, rows in kinds],
    )
    # Most labels are plainly right. Their bar would flatten the others, so it may run off the top.
    heights = np.sort(np.histogram(report.quality, edges)[0])
    room = max(2 * heights[-2], np.count_nonzero(suspect), 10) if len(heights) > 1 else np.inf
    if heights[-1] > room:
        ax.set_ylim(0, float(room))
        ax.set_title(f"the tallest bar has {heights[-1]:,} rows", size="small", loc="right")
    return finish(ax, "chance that the label is right", "rows")


def _checked(report: object) -> LabelReport:
    if not isinstance(report, LabelReport):
        raise TypeError(f"report must come from find_label_errors; got {type(report).__name__}")
    return report


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
