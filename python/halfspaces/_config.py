"""Reports how the package was built and what it runs on."""

import platform
from importlib.metadata import version

from halfspaces import _core


def show_config() -> None:
    """Print the version, the instruction set in use, the compiler and the main dependencies."""
    facts = {
        "halfspaces": version("halfspaces"),
        "instruction set": _core.isa,
        "available": ", ".join(_core.available_isas),
        "compiler": _core.compiler.strip(),
        "platform": platform.platform(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, value in facts.items():
        print(f"{name + ':':<17}{value}")
