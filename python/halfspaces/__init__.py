"""A linear classifier that stays accurate when training labels are wrong."""

import importlib as _importlib
import importlib.metadata as _metadata
import typing as _typing_module

from halfspaces import marginals, metrics, noise
from halfspaces._classifier import HalfspaceClassifier
from halfspaces._config import get_include, show_config
from halfspaces._io import moved as _moved
from halfspaces._io.storage import load, save
from halfspaces._review.find import find_label_errors
from halfspaces._search import search_sigma
from halfspaces._sgd import SphereSGD
from halfspaces._synthetic.problem import Problem

_moved.register()

__version__ = _metadata.version("halfspaces")
__all__ = [
    "HalfspaceClassifier",
    "Problem",
    "SphereSGD",
    "find_label_errors",
    "get_include",
    "load",
    "marginals",
    "metrics",
    "noise",
    "save",
    "search_sigma",
    "show_config",
]

# These load on first use, so that the main path never imports their dependencies.
if _typing_module.TYPE_CHECKING:
    from halfspaces import bounds as bounds
    from halfspaces import plot as plot
    from halfspaces import svm as svm
else:

    def __getattr__(name: str) -> object:
        if name in ("bounds", "plot", "svm"):
            return _importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
