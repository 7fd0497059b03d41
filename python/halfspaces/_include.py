"""Where compiled extensions find the C header."""

from pathlib import Path


def get_include() -> str:
    """The directory for `include_dirs` of an extension that cimports `halfspaces.capi`."""
    return str(Path(__file__).resolve().with_name("include"))
