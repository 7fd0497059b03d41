"""Pictures of a search, of boundaries, of margins and of wrong labels.

Each function draws on the Axes `ax`, or on a new figure, and returns the Axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "halfspaces.plot needs matplotlib; install it with: pip install 'halfspaces[plot]'",
        name="matplotlib",
    ) from error

from halfspaces.plot._boundaries import boundaries
from halfspaces.plot._labels import confusions, label_quality
from halfspaces.plot._margins import bound_vs_gamma, margin_distribution
from halfspaces.plot._search import error_vs_sigma, learning_curve

__all__ = [
    "bound_vs_gamma",
    "boundaries",
    "confusions",
    "error_vs_sigma",
    "label_quality",
    "learning_curve",
    "margin_distribution",
]
