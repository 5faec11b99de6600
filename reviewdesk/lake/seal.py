"""A checksum inside each file of the lake, since a changed byte in Parquet or JSON mostly reads as another value.

A file is written with `BLANK` near its end, in Parquet's footer or as a record's last field. `seal` fills in the CRC-32
of the file's name and of all its other bytes.
"""

import os
import zlib
from pathlib import Path
from typing import BinaryIO

MARK, DIGITS = b"reviewdesk-crc32:", 8
BLANK = MARK.decode() + "0" * DIGITS
CHUNK = 1 << 18


def seal(draft: Path, name: str) -> None:
    with draft.open("r+b") as file:
        place = _place(file)
        checksum = _checksum(file, name, place)
        file.seek(place)
        file.write(checksum)


def is_intact(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(place := _place(file))
        return place > 0 and file.read(DIGITS) == _checksum(file, path.name, place)


def _place(file: BinaryIO) -> int:
    """Where the digits stand, or 0 if the file has lost its end."""
    start = file.seek(max(file.seek(0, os.SEEK_END) - CHUNK, 0))
    found = file.read().rfind(MARK)
    return start + found + len(MARK) if found >= 0 else 0


def _checksum(file: BinaryIO, name: str, place: int) -> bytes:
    crc = zlib.crc32(name.encode())
    file.seek(0)
    while chunk := file.read(min(CHUNK, place - file.tell())):
        crc = zlib.crc32(chunk, crc)
    return b"%08x" % zlib.crc32(file.read()[DIGITS:], crc)
