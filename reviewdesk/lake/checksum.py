"""A checksum inside each file of the lake, since a corrupt byte in Parquet or JSON usually reads as another value.

A file is written with `PLACEHOLDER` near its end, in Parquet's footer or as a record's last field. `add_checksum`
replaces its digits with the CRC-32 of the file's name and of all its other bytes.
"""

import os
import zlib
from pathlib import Path
from typing import BinaryIO

PREFIX, DIGITS = b"reviewdesk-crc32:", 8
PLACEHOLDER = PREFIX.decode() + "0" * DIGITS
CHUNK_BYTES = 1 << 18


def add_checksum(draft: Path, name: str) -> None:
    with draft.open("r+b") as file:
        offset = _find_digits(file)
        checksum = _checksum(file, name, offset)
        file.seek(offset)
        file.write(checksum)


def is_intact(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(offset := _find_digits(file))
        return offset > 0 and file.read(DIGITS) == _checksum(file, path.name, offset)


def _find_digits(file: BinaryIO) -> int:
    """The offset of the checksum's digits, or 0 if the file is truncated."""
    start = file.seek(max(file.seek(0, os.SEEK_END) - CHUNK_BYTES, 0))
    found = file.read().rfind(PREFIX)
    return start + found + len(PREFIX) if found >= 0 else 0


def _checksum(file: BinaryIO, name: str, offset: int) -> bytes:
    crc = zlib.crc32(name.encode())
    file.seek(0)
    while chunk := file.read(min(CHUNK_BYTES, offset - file.tell())):
        crc = zlib.crc32(chunk, crc)
    return b"%08x" % zlib.crc32(file.read()[DIGITS:], crc)
