"""A linear classifier that stays accurate when training labels are wrong."""

import importlib as _importlib
import importlib.metadata as _metadata
import typing as _typing_module

from halfspaces import marginals, noise
from halfspaces._config import get_include, show_config
from halfspaces._io import moved as _moved
from halfspaces._io.storage import load, save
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

# These load on first use. Most need scikit-learn, whose import takes longer than all the rest.
if _typing_module.TYPE_CHECKING:
    from halfspaces import bounds as bounds
    from halfspaces import metrics
    from halfspaces import plot as plot
    from halfspaces import svm as svm
    from halfspaces._classifier import HalfspaceClassifier
    from halfspaces._review.find import find_label_errors
else:
    _LAZY_MODULES = ("bounds", "metrics", "plot", "svm")
    _LAZY_NAMES = {"HalfspaceClassifier": "_classifier", "find_label_errors": "_review.find"}

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _importlib.import_module(f"{__name__}.{_LAZY_NAMES[name]}")
        globals()[name] = getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
