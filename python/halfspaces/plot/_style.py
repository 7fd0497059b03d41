"""What the plots share. The colours stay distinct to colour-blind readers."""

from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
GREY = "#777777"


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        # Importing pyplot picks a backend, which a caller with its own Axes may not want.
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, or None; got {type(ax).__name__}")
    return ax


def finish(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.legend(fontsize="small", framealpha=0.9)
    return ax
