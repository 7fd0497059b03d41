"""Replaces a file only if it is a sheet that nobody has touched.

A new sheet holds a seal, which is a hash of all its other bytes. Any edit breaks the seal, and no
other file has one, so nothing has to be known about the file that is in the way.
"""

import hashlib
import re
from pathlib import Path

from halfspaces._io.archive import replacing

SEAL_FORM = "-seal[0-9a-f]{16}"
BLANK_SEAL = "-seal" + "0" * 16  # Marks the place of the seal in a new sheet.


def write_sealed(file: Path, content: bytes) -> None:
    """Fills in the first BLANK_SEAL of `content`, and writes it atomically."""
    content = content.replace(BLANK_SEAL.encode(), _seal_of(content), 1)
    with replacing(file) as temporary:
        temporary.write(content)
        # Last of all, since a reviewer may save the file while the new one is being written.
        if file.exists() and not _can_replace(file.read_bytes(), content):
            raise FileExistsError(
                f"{file} is not an untouched sheet, and what it holds would be lost. Write to "
                "another file, or delete this one"
            )


def is_untouched(content: bytes) -> bool:
    seal = re.search(SEAL_FORM.encode(), content)
    if seal is None:
        return False
    return seal[0] == _seal_of(content.replace(seal[0], BLANK_SEAL.encode(), 1))


def _can_replace(old: bytes, new: bytes) -> bool:
    # An empty file has no seal, nor has a .csv sheet of no rows, but all their bytes are kept.
    return new.startswith(old) or is_untouched(old)


def _seal_of(content: bytes) -> bytes:
    return f"-seal{hashlib.sha256(content).hexdigest()[:16]}".encode()
