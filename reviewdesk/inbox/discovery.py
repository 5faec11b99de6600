"""Find the input files, and identify each by a hash of its content."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from reviewdesk.errors import InaccessibleError, Refused
from reviewdesk.files import read_cache, sha256, temporary_folder, write_cache
from reviewdesk.inbox.readers.formats import TABLE_SUFFIXES
from reviewdesk.project import INPUTS, Project
from reviewdesk.storage.s3 import SCHEME, S3Path, at_once

HIDDEN_PREFIXES = (".", "~", "_temporary", "__MACOSX")
TIMESTAMP_RESOLUTION_NS = 2e9  # a file newer than this could be rewritten without its times changing

Fingerprint = list[int]  # modification and change times in nanoseconds, size and inode; empty if the file is gone

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputFile:
    kind: str
    path: Path | S3Path
    fingerprint: Fingerprint = field(default_factory=list)
    batch: str = ""  # the start of its SHA-256; empty if it cannot be opened
    problem: str | None = None  # why it cannot be opened; `path` may then be a folder
    from_desk: bool = False  # written from the review page's answers, so no `[inputs.*]` setting applies

    def has_changed(self) -> bool:
        return _fingerprint(self.path) != self.fingerprint


def find_files(project: Project) -> list[InputFile]:
    """Every table in the inbox: cases before labels, and by name within an input. Hashes are cached by fingerprint."""
    cached = read_cache(cache := project.work / "hashes.json")
    listed = [file for kind in INPUTS for file in _list_desk(project, kind) + _list_input(project, kind)]
    changed = [file for file in listed if file.fingerprint != cached.get(str(file.path), [None])[0]]
    ids = {path: batch for path, (_, batch) in cached.items()}
    ids |= at_once(lambda file: (str(file.path), _batch_id(project, file)), changed)
    files = [replace(file, batch=ids[str(file.path)]) for file in listed]
    cutoff = time.time_ns() - TIMESTAMP_RESOLUTION_NS
    stable = [file for file in files if file.batch and max(file.fingerprint[:2], default=cutoff) < cutoff]
    if (updated := {str(file.path): [file.fingerprint, file.batch] for file in stable}) != cached:
        write_cache(cache, updated)
    _warn_of_misplaced_table(project)
    return files


@contextmanager
def local_copy(project: Project, file: InputFile) -> Iterator[Path]:
    """The file's path, or a temporary download. That keeps the folder names, which can be Hive partition columns."""
    if file.problem:
        raise Refused(file.problem)
    if isinstance(file.path, Path):
        yield file.path
        return
    with temporary_folder(project.work) as folder:
        copy = folder / file.path.url.removeprefix(SCHEME)
        copy.parent.mkdir(parents=True)
        try:
            file.path.download(copy)
        except (InaccessibleError, FileNotFoundError) as error:
            raise Refused(f"it cannot be fetched: {error}") from error
        yield copy


def _batch_id(project: Project, file: InputFile) -> str:
    with suppress(Refused), local_copy(project, file) as path, suppress(OSError):  # the pipeline will refuse it
        return sha256(path)[:16]
    return ""


def _list_input(project: Project, kind: str) -> list[InputFile]:
    inbox = project.inbox(kind)
    if isinstance(inbox, S3Path):
        try:
            listing = sorted(inbox.listing(recursive=True).items(), key=lambda item: item[0].split("/"))
        except InaccessibleError as error:
            return [InputFile(kind, inbox, problem=str(error))]
        return [
            InputFile(kind, inbox / name, _object_fingerprint(*stamp))
            for name, stamp in listing
            if name.lower().endswith(TABLE_SUFFIXES)
            and not any(part.startswith(HIDDEN_PREFIXES) for part in name.split("/"))
        ]
    if project.input(kind).path and not os.path.isdir(inbox):  # noqa: PTH112 - Path.is_dir can raise
        return [InputFile(kind, inbox, problem=f"it is not a folder. Mount it, or mend `path` under [inputs.{kind}].")]
    found = sorted(_walk(inbox), key=lambda entry: entry[0].parts)
    if not found and (other := next(_walk(inbox, suffixes=("",)), None)):
        listed = "List the images in a CSV beside them, with case_id, received_at and image"
        remedy = listed if kind == "receipts" else "Save it as .csv, .xlsx, .parquet or .jsonl"
        log.warning("%s is not read, and its folder has no table. %s.", project.relative(other[0]), remedy)
    return [InputFile(kind, path, [] if problem else _fingerprint(path), problem=problem) for path, problem in found]


def _list_desk(project: Project, kind: str) -> list[InputFile]:
    paths = sorted((project.desk / kind).glob("[0-9]*Z.jsonl"))
    return [InputFile(kind, path, _fingerprint(path), from_desk=True) for path in paths]


def _warn_of_misplaced_table(project: Project) -> None:
    inputs = [inbox for inbox in map(project.inbox, INPUTS) if isinstance(inbox, Path)]
    if path := next((path for path, problem in _walk(project.root / "inbox", skipped=inputs) if not problem), None):
        folders = ", ".join(project.relative(project.inbox(kind)) for kind in INPUTS)
        log.warning("%s is not read. Move it into one of %s.", project.relative(path), folders)


def _walk(
    folder: Path, suffixes: tuple[str, ...] = TABLE_SUFFIXES, skipped: Sequence[Path] = ()
) -> Iterator[tuple[Path, str | None]]:
    """The files under a folder, following links, each with None; and whatever cannot be opened, with the reason."""
    try:
        entries = [] if folder in skipped else list(os.scandir(folder))
    except FileNotFoundError:
        return
    except OSError as error:
        yield folder, f"it cannot be listed ({error.strerror}). Mend its permissions, or move it out of the inbox."
        return
    for entry in (entry for entry in entries if not entry.name.startswith(HIDDEN_PREFIXES)):
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
        if is_folder and entry.is_symlink() and _is_cycle(Path(entry)):
            yield Path(entry), "it is a link that leads back to a folder above it. Remove the link."
        elif is_folder:
            yield from _walk(Path(entry), suffixes, skipped)
        elif entry.name.lower().endswith(suffixes):
            problem = "it cannot be opened as a file. Mend its link or permissions, or remove it."
            yield Path(entry), None if os.path.isfile(entry) else problem  # noqa: PTH113


def _is_cycle(link: Path) -> bool:
    return any(folder.resolve().is_relative_to(link.resolve()) for folder in link.parents)


def _fingerprint(path: Path | S3Path) -> Fingerprint:
    if isinstance(path, S3Path):
        return _object_fingerprint(*stamp) if (stamp := path.stamp()) else []
    try:
        status = path.stat()
    except FileNotFoundError:
        return []
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino]


def _object_fingerprint(size: int, written: int) -> Fingerprint:
    return [written * 10**9, written * 10**9, size]
