"""How the package was built, what it runs on, and where its C header is."""

import platform
import warnings
from importlib.metadata import version
from pathlib import Path

from halfspaces import _core

if _core.isa_warning:
    warnings.warn(f"halfspaces: {_core.isa_warning}", RuntimeWarning, stacklevel=1)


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


def get_include() -> str:
    """The directory for `include_dirs` of an extension that cimports `halfspaces.capi`."""
    return str(Path(__file__).resolve().with_name("include"))
