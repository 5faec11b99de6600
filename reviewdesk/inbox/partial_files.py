"""Detect that an earlier batch was this file, read while its writer was in the middle of a row.

A truncated row can parse as a whole one (`0.9` of `0.95`), and the real row would then be quarantined as a conflict.
This shows only once the file has grown, so the new batch then replaces the truncated one.
"""

import hashlib
from collections.abc import Collection
from pathlib import Path

from reviewdesk.inbox.file_names import partitions
from reviewdesk.inbox.readers.signatures import signature
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import BY_KIND

LINE_BREAKS = {b"\n", b"\r"}


def cut_short(path: Path, kind: str, name: str, batches: list[Batch], kept: Collection[str] = ()) -> list[str]:
    """The ids of the batches in this input and partition whose content is a prefix of this file, ending inside a line.

    A batch is kept if another file has stored rows for its cases, because retracting it would let those rows stand.
    So are those in `kept`.
    """
    if signature(path):  # a compressed or binary file is refused if it is cut, and can grow by whole parts
        return []
    candidates, digest = [], hashlib.sha256()
    earlier = [batch for batch in batches if batch.kind == kind and batch.size and not batch.part]
    earlier = [batch for batch in earlier if batch.batch not in kept]
    with path.open("rb") as file:
        for batch in sorted(earlier, key=lambda batch: batch.size):
            file.seek(max(batch.size - 2, 0))
            last, following = file.read(2).rstrip(b"\0")[-1:], file.read(2).lstrip(b"\0")[:1]  # UTF-16 pads with zeros
            if following and not {last, following} & LINE_BREAKS:
                candidates.append(batch)
        file.seek(0)
        ids = []
        for batch in candidates:
            while chunk := file.read(min(1 << 20, batch.size - file.tell())):
                digest.update(chunk)
            is_prefix = digest.hexdigest().startswith(batch.digest)
            if is_prefix and partitions(batch.file) == partitions(name) and not _is_repeated(batch, name, batches):
                ids.append(batch.batch)
    return ids


def _is_repeated(batch: Batch, name: str, batches: list[Batch]) -> bool:
    others = (
        other
        for other in batches
        if other.file not in (batch.file, name) and BY_KIND[other.kind] is BY_KIND[batch.kind]
    )
    return any(batch.sequence in other.related for other in others)
