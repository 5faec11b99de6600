"""Unpack a compressed file, or an archive of one table, within the limit on its size."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from reviewdesk.errors import Refused
from reviewdesk.inbox.file_names import ignored_as
from reviewdesk.inbox.limits import MAX_PACKING_LAYERS, MIB, check_unpacked
from reviewdesk.inbox.readers.signatures import signature

CODECS: dict[str, Callable[[Path], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": lambda path: pa.input_stream(path, "zstd"),
    "lz4": lambda path: pa.input_stream(path, "lz4"),
    "brotli": lambda path: pa.input_stream(path, "brotli"),
    "deflate": lambda path: pa.input_stream(path, "gzip"),  # Arrow's gzip also reads zlib streams
}
ZIPPED_DOCUMENTS = {"[Content_Types].xml": "xlsx", "META-INF/manifest.xml": "OpenDocument"}


class Unpacked(NamedTuple):
    path: Path
    format: str | None  # None for text
    layers: list[str]  # what it was packed with, outermost first
    member: str  # its path inside an archive, if it was in one


def unpack(original: Path, folder: Path) -> Unpacked:
    """A file that is not packed stays where it is. Another is written into `folder`, over the one before."""
    path, member = original, ""
    layers: list[str] = []
    while (found := _format(path, original)) in (*CODECS, "zip", "tar"):
        if len(layers) == MAX_PACKING_LAYERS:
            raise Refused(f"it is packed more than {MAX_PACKING_LAYERS} times over. Unpack it.")
        layers.append(found)
        with _open(path, found) as (name, packed), (path := folder / f"unpacked-{len(layers)}").open("wb") as file:
            while block := packed.read(MIB):
                check_unpacked(original, file.tell() + len(block))
                file.write(block)
        member = name or member
    return Unpacked(path, found, layers, member)


def _format(path: Path, original: Path) -> str | None:
    if (found := signature(path)) != "zip":
        return found
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    check_unpacked(original, sum(member.file_size for member in members))
    # zipfile unpacks its other methods a whole block at a time, with no bound on the memory that this takes.
    if any(member.compress_type > zipfile.ZIP_DEFLATED or member.flag_bits & 1 for member in members):
        raise Refused("it is a zip file with a password, or with an unusual compression. Unzip it.")
    return next((ZIPPED_DOCUMENTS[each.filename] for each in members if each.filename in ZIPPED_DOCUMENTS), "zip")


@contextmanager
def _open(path: Path, packing: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and content of an archive's table. A compressed stream has no name."""
    if packing == "zip":
        with zipfile.ZipFile(path) as archive:
            name = _only_table([member.filename for member in archive.infolist() if not member.is_dir()])
            yield name, archive.open(name)
    elif packing == "tar":
        with tarfile.open(path, "r:") as tar:
            name = _only_table([member.name for member in tar if member.isfile()])
            content = tar.extractfile(name)
            assert content
            yield name, content
    else:
        with CODECS[packing](path) as stream:
            yield "", stream


def _only_table(names: list[str]) -> str:
    tables = [name for name in names if not ignored_as(name.removeprefix("./"))]
    if len(tables) != 1:
        raise Refused(f"it is an archive of {len(tables):,} tables, and only one can be read. Unpack it in its place.")
    return tables[0]
