"""Warnings that point at the caller's line, however deep in the package they arise."""

import sys
import warnings
from types import FrameType

# Some public functions are wrapped by a context manager.
_OWN_PACKAGES = (__package__, "contextlib")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_PACKAGES:
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
