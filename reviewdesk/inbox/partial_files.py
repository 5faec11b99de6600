"""Detect that an earlier batch was this file, read while its writer was in the middle of a row.

A truncated row can parse as a whole one (`0.9` of `0.95`), and the real row would then be quarantined as a conflict.
This shows only once the file has grown, so the new batch then replaces the truncated one.
"""

import hashlib
from pathlib import Path

from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import BY_KIND

LINE_BREAKS = {b"\n", b"\r"}


def cut_short(path: Path, name: str, batches: list[Batch]) -> list[str]:
    """The ids of the batches with this name whose content is a prefix of this file that ends inside a line.

    A batch is kept if a later file repeats its cases, because retracting it would let that file change decisions.
    """
    candidates, digest = [], hashlib.sha256()
    with path.open("rb") as file:
        for batch in sorted((batch for batch in batches if batch.file == name), key=lambda batch: batch.size):
            file.seek(max(batch.size - 1, 0))
            last, following = file.read(1), file.read(1)
            if batch.size and following and not {last, following} & LINE_BREAKS and not _is_repeated(batch, batches):
                candidates.append(batch)
        file.seek(0)
        ids = []
        for batch in candidates:
            while chunk := file.read(min(1 << 20, batch.size - file.tell())):
                digest.update(chunk)
            if digest.hexdigest().startswith(batch.digest or batch.batch):
                ids.append(batch.batch)
    return ids


def _is_repeated(batch: Batch, batches: list[Batch]) -> bool:
    others = (other for other in batches if other.file != batch.file and BY_KIND[other.kind] is BY_KIND[batch.kind])
    return any(batch.sequence in other.related for other in others)
