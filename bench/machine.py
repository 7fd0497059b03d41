"""Describes the hardware and the versions that a run used."""

import os
import platform
from importlib.metadata import PackageNotFoundError, version

from cpuinfo import get_cpu_info

from halfspaces import _core

_PACKAGES = "halfspaces numpy scipy scikit-learn cleanlab river snapml vowpalwabbit mkl_random"


def describe() -> dict[str, str]:
    cpu = get_cpu_info()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    model = f"family {cpu.get('family', '?')}, model {cpu.get('model', '?')}"
    return {
        "processor": f"{cpu.get('brand_raw', platform.machine())} ({model})",
        "logical cores": str(os.cpu_count()),
        "memory": f"{memory / 2**30:.0f} GiB",
        "instruction set": _core.isa,
        "system": f"{platform.system()} {platform.machine()}",
        "compiler": _core.compiler.strip(),
        "python": platform.python_version(),
        **{name: _version(name) for name in _PACKAGES.split()},
    }


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
