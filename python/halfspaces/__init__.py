"""A linear classifier that stays accurate when training labels are wrong."""

from importlib import import_module as _import_module
from importlib.metadata import version as _version

from halfspaces._config import show_config
from halfspaces._sgd import SphereSGD

__version__ = _version("halfspaces")
__all__ = ["SphereSGD", "show_config"]

_LEAVES = ("bounds", "marginals", "metrics", "noise", "plot", "svm")
_NAMES = {
    "HalfspaceClassifier": "_classifier",
    "Problem": "_problem",
    "find_label_errors": "_label_errors",
    "get_include": "_include",
    "load": "_storage",
    "save": "_storage",
    "search_sigma": "_search",
}


def __getattr__(name: str) -> object:
    if name in _LEAVES:
        return _import_module(f"{__name__}.{name}")
    if name in _NAMES:
        return getattr(_import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
