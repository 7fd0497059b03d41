"""Modules that pickles of earlier releases name, and where their contents are now."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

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


class _Finder:
    """Imports the module that now stands for an old name, once a pickle asks for that name."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "halfspaces" or old not in _MOVED:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        new = _MOVED[module.__name__.removeprefix("halfspaces.")]
        sys.modules[module.__name__] = import_module(f"halfspaces.{new}")


def register() -> None:
    """Pickle imports a class's module by name, so the old names have to be importable."""
    sys.meta_path.insert(0, _Finder())
