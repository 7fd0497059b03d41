"""The key of a line, which says what the line and its table were like when it was written.

A sheet is read without any record of its writing, so all that the reader needs travels in the keys.
They are text that a spreadsheet program leaves alone: the row's position, and hashes in base 32.
"""

import base64
import hashlib
import re
import struct
from typing import NamedTuple

from halfspaces._review.sheet.seal import SEAL_FORM

NAME_BYTES = 6
LABEL_BYTES = 2
FEATURE_BYTES = 6
TABLE_BYTES = 4
MOST_CLASS_CELLS = 255

_CHECKSUM_BYTES = 3
_FIELDS = struct.Struct(f">{NAME_BYTES}s{3 * f'{LABEL_BYTES}s'}{FEATURE_BYTES}s{TABLE_BYTES}sIB")
_FORM = re.compile(rf"r(\d{{1,18}})-([a-z2-7]{{48}})(?:{SEAL_FORM})?")
_OLD_FORM = re.compile(r"r(\d{1,18})-([0-9a-f]{8})")


class Key(NamedTuple):
    row: int  # Its position at the time.
    # Hashes of:
    name: bytes  # its entry in the index;
    label: bytes  # its entry in y or, without y, its commonest vote;
    given: bytes  # the two labels that the line showed;
    suggested: bytes
    features: bytes  # its row of X;
    table: bytes  # and the names and labels of all rows.
    n_rows: int
    class_cells: int  # How many of the line's cells of index and data named a class.

    def text(self) -> str:
        fields = _FIELDS.pack(*self[1:])
        checksum = digest(f"{self.row} {fields.hex()}", _CHECKSUM_BYTES)
        return f"r{self.row}-{base64.b32encode(fields + checksum).decode().lower()}"


class OldKey(NamedTuple):
    """As version 0.2 wrote it: one hash of the position, and the names and labels of all rows."""

    row: int
    proof: str

    def fits(self, table_hash: str) -> bool:
        return hashlib.sha256(f"{table_hash}{self.row}".encode()).hexdigest()[:8] == self.proof


def read_key(cell: str) -> Key | OldKey | None:
    """None if the cell holds no key, or one that was changed."""
    text = cell.strip().lower()
    if old := _OLD_FORM.fullmatch(text):
        return OldKey(int(old[1]), old[2])
    if not (form := _FORM.fullmatch(text)):
        return None
    fields = base64.b32decode(form[2].upper())[: _FIELDS.size]
    key = Key(int(form[1]), *_FIELDS.unpack(fields))
    return key if text.startswith(key.text()) else None


def digest(text: str, n_bytes: int) -> bytes:
    return hashlib.sha256(text.encode(errors="backslashreplace")).digest()[:n_bytes]


def label_hash(text: str) -> bytes:
    return digest(text, LABEL_BYTES)


def table_hash(labels: list[str], names: list[str]) -> str:
    return hashlib.sha256("\0".join([*labels, *names]).encode(errors="replace")).hexdigest()
