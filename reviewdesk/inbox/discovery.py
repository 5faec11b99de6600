"""Find the input files, and name each by its content."""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reviewdesk.errors import UsageError
from reviewdesk.files import replacing, sha256
from reviewdesk.project import INPUTS, Project

# Tables, including those that we cannot read: a refusal says so, where skipping would lose their rows in silence.
TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".jsonl", ".ndjson", ".gz", ".json", ".xlsx", ".xls", ".ods")
HIDDEN_PREFIXES = (".", "~", "_temporary", "__MACOSX")


@dataclass(frozen=True)
class InputFile:
    kind: str
    path: Path
    batch: str
    stamp: list[int]

    def has_changed(self) -> bool:
        return _stamp(self.path) != self.stamp


def find_files(project: Project) -> list[InputFile]:
    """Every table in the inbox: cases before labels, and by name within an input."""
    cache = project.work / "hashes.json"
    known = json.loads(cache.read_bytes()) if cache.exists() else {}
    found, settled = [], {}
    for kind in INPUTS:
        if project.input(kind).path and not project.inbox(kind).is_dir():
            raise UsageError(
                f"[inputs.{kind}] names {project.inbox(kind)}, which is not a folder. Mount it, or mend `path`."
            )
        for path in sorted(_tables(project.inbox(kind))):
            stamp = _stamp(path)
            known_stamp, batch = known.get(str(path), (None, None))
            if stamp != known_stamp:
                batch = _name(path)
            found.append(InputFile(kind, path, batch, stamp))
            # A file written this very moment could be written again without its times moving.
            if time.time_ns() - max(stamp[:2], default=0) > 2e9:
                settled[str(path)] = [stamp, batch]
    if settled != known:
        with replacing(cache) as draft:
            draft.write_text(json.dumps(settled))
    return found


def _tables(folder: Path) -> Iterator[Path]:
    if folder.is_dir():
        for entry in os.scandir(folder):
            if entry.name.startswith(HIDDEN_PREFIXES):
                continue
            if entry.is_dir():
                yield from _tables(Path(entry))
            elif entry.name.lower().endswith(TABLE_SUFFIXES):
                yield Path(entry)


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return []
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino]


def _name(path: Path) -> str:
    """The batch id, or nothing for a file that cannot be opened, which reading it will refuse."""
    try:
        return sha256(path)[:16]
    except OSError:
        return ""
