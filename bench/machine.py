"""Describes the hardware and the versions that a run used."""

import importlib
import os
import platform
from importlib.metadata import PackageNotFoundError, version

from cpuinfo import get_cpu_info
from threadpoolctl import threadpool_info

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
        "BLAS kernel": _blas_kernels(),
        "system": f"{platform.system()} {platform.machine()}",
        "compiler": _core.compiler.strip(),
        "python": platform.python_version(),
        **{name: _version(name) for name in _PACKAGES.split()},
    }


def _blas_kernels() -> str:
    """OPENBLAS_CORETYPE can force a slow one on the peers."""
    importlib.import_module("scipy.linalg")
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return ", ".join(sorted({pool.get("architecture") or pool["internal_api"] for pool in pools}))


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
