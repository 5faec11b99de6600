"""Which files are new, and the ids of their batches.

A file is known by its input, its content and its partition folders, whatever its name. These are compared, and not
the ids, because format version 1 gave every batch its content's digest as its id.
"""

import hashlib
from collections.abc import Collection
from dataclasses import replace

from reviewdesk.inbox.discovery import InputFile
from reviewdesk.inbox.file_names import partitions
from reviewdesk.lake.batches import Batch
from reviewdesk.project import Project

LATEST_WINS = ("reviews", "roster")  # a later file replaces rows of an earlier one

Identity = tuple[str, str, tuple[tuple[str, str], ...]]


def unstored(
    project: Project, files: list[InputFile], batches: list[Batch], again: Collection[str] = ()
) -> list[InputFile]:
    """The files to read, each with its `batch`, which copies share. The files of the batches `again` are among them."""
    stored = {_identity(batch.kind, batch.digest, batch.file) for batch in batches if batch.batch not in again}
    latest = {(batch.kind, batch.file): batch.digest for batch in batches if batch.kind in LATEST_WINS}
    names = {batch.file for batch in batches}
    taken, new = {batch.batch for batch in batches}, []
    ids: dict[Identity, str] = {}
    for file in files:
        identity = _identity(file.kind, file.digest, name := project.relative(file.path))
        if file.from_desk and name in names:  # an erasure may have taken answers out of it
            continue
        changed_back = latest.get((file.kind, name), file.digest) != file.digest
        if identity not in stored or changed_back:
            if file.digest and identity not in ids:
                ids[identity] = _free_id(identity, taken)
                taken.add(ids[identity])
            new.append(replace(file, batch=ids.get(identity, "")))
    return new


def _identity(kind: str, digest: str, name: str) -> Identity:
    return kind, digest, tuple(sorted(partitions(name).items()))


def _free_id(identity: Identity, taken: set[str]) -> str:
    """The digest, hashed with any partitions, and again for as long as another batch has that id."""
    _, digest, folders = identity
    batch = _hash(ascii((digest, folders))) if folders else digest
    while batch in taken:
        batch = _hash(batch)
    return batch


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
