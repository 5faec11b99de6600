"""Text files, gzipped or not, in UTF-8, UTF-16 or Windows-1252."""

import gzip
import io
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import IO

import chardet

from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_LINE_BYTES, MIB, check_unpacked

# Unrestricted, chardet mistakes short Western files for Baltic or Mac ones.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    size: int  # in bytes, unpacked
    longest_line: int

    @classmethod
    def scan(cls, path: Path) -> "TextFile":
        """Measure the file in one pass. The encoding is detected from the first block that is not plain ASCII."""
        sample, size, line, longest = b"", 0, 0, 0
        for block, following in pairwise(chain(_blocks(path), [b""])):
            check_unpacked(path, size := size + len(block))
            if not sample or (not block.isascii() and sample[:MIB].isascii()):
                sample = block + following[:3]  # complete a multi-byte character
            # Only a line that spans blocks can be too long.
            ends = [end for end in (block.find(b"\n"), block.find(b"\r")) if end >= 0]
            line += min(ends, default=len(block))
            longest = max(longest, line)
            if ends:
                line = len(block) - 1 - max(block.rfind(b"\n"), block.rfind(b"\r"))
        found = chardet.detect(sample, max_bytes=2 * MIB, include_encodings=ENCODINGS, compat_names=False)
        encoding = found["encoding"] or "utf-8"  # None for text with many control characters
        if encoding == "cp1252" and not sample.isascii():
            log.warning("%s is read as Windows-1252. If its letters are not Western ones, save it as UTF-8.", path.name)
        return cls(path, encoding, size, longest)

    def open(self) -> IO[str]:
        return io.TextIOWrapper(_open_bytes(self.path), self.encoding)

    def check_lines(self) -> None:
        if self.longest_line > MAX_LINE_BYTES:
            raise Refused(f"it has a line of over {MAX_LINE_BYTES // MIB} MiB. Write one row a line, without images.")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open_bytes(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.open(path) if is_gzipped(path) else path.open("rb")


def _blocks(path: Path) -> Iterator[bytes]:
    with _open_bytes(path) as file:
        while block := file.read(MIB):
            yield block
