"""Modules that pickles of earlier releases name, and where their contents are now."""

import sys
from importlib import import_module

_MOVED = {
    "_audit": "_review",
    "_audit.batch": "_review.batch",
    "_audit.report": "_review.report",
    "_label_errors": "_review.report",
    "_problem": "_synthetic.problem",
    "_recipe": "_fit",
    "_recipe.ladder": "_fit.search",
    "_regions": "_synthetic.regions",
    "_state": "_io.state",
}


def register() -> None:
    """Pickle imports a class's module by name, so the old names have to be importable."""
    for old, new in _MOVED.items():
        sys.modules[f"halfspaces.{old}"] = import_module(f"halfspaces.{new}")
