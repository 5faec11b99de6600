"""Recognise a binary format by its first bytes, whatever the file is called."""

import re
from pathlib import Path

SIGNATURES = {
    "Parquet": rb"PAR1",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "lz4": rb"\x04\x22\x4d\x18",
    "deflate": rb"\x78[\x01\x9c\xda]",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar(\0|  \0)",
    "image": rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II[*+]\0|MM\0[*+]|BM....\0{4}|....ftyp(he|m[is]f1|avi)",
    # These are recognised only so that the refusal can name them.
    "ORC": rb"ORC[\0-\x1f]",
    "Avro": rb"Obj\x01",
    "Arrow": rb"ARROW1\0",
    "SQLite": rb"SQLite format 3\0",
    "PDF": rb"(\xef\xbb\xbf)?\s*%PDF-",
    "7z": rb"7z\xbc\xaf",
    "xls or password-protected xlsx": rb"\xd0\xcf\x11\xe0",
}
# These have no signature.
SUFFIXES = {".br": "brotli", ".snappy": "Hadoop Snappy", ".lz4": "Hadoop LZ4", ".raw_deflate": "raw deflate"}


def signature(path: Path) -> str | None:
    """None for text, and for any format that is not listed."""
    with path.open("rb") as file:
        start = file.read(512)
    return signature_of(start) or (SUFFIXES.get(path.suffix.lower()) if start else None)


def signature_of(content: bytes) -> str | None:
    return next((name for name, pattern in SIGNATURES.items() if re.match(pattern, content, re.DOTALL)), None)
