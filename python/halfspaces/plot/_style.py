"""What the plots share. The colours stay distinct to colour-blind readers."""

from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PINK, SKY, GREY = "#cc79a7", "#56b4e9", "#777777"

# Of zero width. It marks escaped text, and hides a leading underscore from the legend's filter.
_ESCAPED = "\u200b"


def plain(name: object) -> str:
    """A caller's label or name, for any text of a plot: never read as math, never left out."""
    text = str(name)
    if text and not text.startswith("_") and "$" not in text:
        return text
    return _ESCAPED + text.replace("$", r"\$")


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
    for entry in ax.legend(fontsize="small", framealpha=0.9).get_texts():
        # The legend holds names as given. Artists keep the escapes, for a caller's own legend.
        if (text := entry.get_text()).startswith(_ESCAPED):
            entry.set(text=text[1:].replace(r"\$", "$"), parse_math=False, usetex=False)
    return ax
