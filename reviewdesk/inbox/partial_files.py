"""A file that was read while its writer had paused in the middle of a row.

The start of a row can read as a whole one (`0.9` of `0.95`), and would then stand against the real one. Nothing tells
it at the time from a file with no line break at its end. The grown file does, and its batch takes the other's place.
"""

import hashlib
from pathlib import Path

from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import BY_KIND

LINE_BREAKS = {b"\n", b"\r"}


def cut_short(path: Path, name: str, batches: list[Batch]) -> list[str]:
    """The earlier batches of this name whose content is the start of this file, up to the middle of a line.

    One whose cases another file has brought since is left out: that file's rows would stand, and change decisions.
    """
    found, digest = [], hashlib.sha256()
    with path.open("rb") as file:
        for batch in sorted((batch for batch in batches if batch.file == name), key=lambda batch: batch.size):
            file.seek(max(batch.size - 1, 0))
            last, following = file.read(1), file.read(1)
            if following and not {last, following} & LINE_BREAKS and not _contested(batch, batches):
                found.append(batch)
        file.seek(0)
        names = []
        for batch in found:
            while chunk := file.read(min(1 << 20, batch.size - file.tell())):
                digest.update(chunk)
            if digest.hexdigest().startswith(batch.batch):
                names.append(batch.batch)
    return names


def _contested(batch: Batch, batches: list[Batch]) -> bool:
    others = (other for other in batches if other.file != batch.file and BY_KIND[other.kind] is BY_KIND[batch.kind])
    return any(batch.sequence in other.related for other in others)
