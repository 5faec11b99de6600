"""Account for every file in the inbox: ignore it for a reason, or identify it by a hash of its content."""

import hashlib
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from reviewdesk.errors import InaccessibleError, Refused
from reviewdesk.files import read_cache, sha256, temporary_folder, write_cache
from reviewdesk.inbox.file_names import IGNORED_FOLDERS, IMAGE, ignored_as
from reviewdesk.inbox.lakehouse import refused_tables, table_refusal, table_root
from reviewdesk.inbox.readers.signatures import signature
from reviewdesk.lake.runs import Ignored
from reviewdesk.project import CASE_INPUTS, INPUTS, Project
from reviewdesk.storage.s3 import SCHEME, S3Path, Stamp, at_once

TIMESTAMP_RESOLUTION_NS = 2e9  # a file newer than this could be rewritten without its times changing

Fingerprint = list[int]  # modification and change times in nanoseconds, size and inode; empty if the file is gone

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputFile:
    kind: str
    path: Path | S3Path
    fingerprint: Fingerprint = field(default_factory=list)
    digest: str = ""  # the start of its SHA-256; empty if it cannot be opened
    batch: str = ""  # the id that its batch will have
    problem: str | None = None  # why it cannot be opened; `path` may then be a folder
    from_desk: bool = False  # the review page wrote it, so no `[inputs.*]` setting applies

    @property
    def size(self) -> int:
        return self.fingerprint[2] if self.fingerprint else 0

    def has_changed(self) -> bool:
        return _fingerprint(self.path) != self.fingerprint


class Inbox(NamedTuple):
    files: list[InputFile]
    ignored: list[Ignored]


def find_files(project: Project) -> Inbox:
    """Cases come before labels, and the files of an input are in order of name."""
    listed: list[InputFile] = []
    ignored: dict[str, Ignored] = {}

    def ignore(kind: str, reason: str, example: Path | S3Path, count: int) -> None:
        if project.erasures_applied():  # the run's record must not name an erased case's photo again
            example = project.inbox(kind)
        ignored.setdefault(reason, Ignored(reason=reason, files=0, example=project.relative(example)))["files"] += count

    for kind in INPUTS:
        answers = sorted((project.desk / kind).glob("[0-9]*Z.jsonl"))
        listed += [InputFile(kind, path, _fingerprint(path), from_desk=True) for path in answers]
        folder, entries = project.inbox(kind), _list_input(project, kind)
        names: dict[str | None, list[str]] = defaultdict(list)  # by the reason to ignore them
        for name in entries:
            names[ignored_as(name)].append(name)
        for reason in filter(None, names):
            ignore(kind, reason, folder / min(names[reason]), len(names[reason]))
        for name in sorted(names[None], key=lambda name: name.split("/")):
            if isinstance(entry := entries[name], str):
                listed.append(InputFile(kind, folder / name, problem=entry))
            else:
                fingerprint = _object_fingerprint(*entry) if entry else _fingerprint(folder / name)
                listed.append(InputFile(kind, folder / name, fingerprint))
    files = _with_digests(project, listed)
    for file in (file for file in files if file.digest == IMAGE):
        ignore(file.kind, IMAGE, file.path, 1)
    files = [file for file in files if file.digest != IMAGE]
    if IMAGE in ignored and not any(file.kind in CASE_INPUTS for file in files):
        remedy = "List the images in a CSV in inbox/receipts, with case_id, received_at and image"
        log.warning("%s is not read, since no table lists it. %s.", ignored[IMAGE]["example"], remedy)
    _warn_of_misplaced_file(project)
    return Inbox(files, [ignored[reason] for reason in sorted(ignored)])


def examine(kind: str, path: Path | S3Path) -> InputFile:
    """One file, or one table's folder, wherever it lies. It is not hashed."""
    problem = table_refusal(table_root(path.parent if path.is_file() else path))
    return InputFile(kind, path, _fingerprint(path), problem=problem)


@contextmanager
def local_copy(project: Project, file: InputFile) -> Iterator[Path]:
    """The file's path, or a temporary download of the same name."""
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


def _with_digests(project: Project, listed: list[InputFile]) -> list[InputFile]:
    """Digests are cached by fingerprint. An image's path can name a person, so the cache holds no paths."""
    cached = read_cache(cache := project.work / "hashes.json")
    keyed = [(_cache_key(file), file) for file in listed]
    changed = [file for key, file in keyed if file.fingerprint != cached.get(key, [None])[0]]
    digests = {key: digest for key, (_, digest) in cached.items()}
    digests |= at_once(lambda file: (_cache_key(file), _digest(project, file)), changed)
    cutoff = time.time_ns() - TIMESTAMP_RESOLUTION_NS
    stable = {
        key: [file.fingerprint, digests[key]]
        for key, file in keyed
        if digests[key] and max(file.fingerprint[:2], default=cutoff) < cutoff
    }
    if stable != cached:
        write_cache(cache, stable)
    return [replace(file, digest=digests[key]) for key, file in keyed]


def _cache_key(file: InputFile) -> str:
    return hashlib.sha256(os.fsencode(str(file.path))).hexdigest()[:24]


def _digest(project: Project, file: InputFile) -> str:
    """`IMAGE` for an image whose name does not say that it is one. Among receipts, a PDF is a scan."""
    with suppress(Refused), local_copy(project, file) as path, suppress(OSError):  # the pipeline will refuse it
        found = signature(path)
        return IMAGE if found == IMAGE or (found, file.kind) == ("PDF", "receipts") else sha256(path)[:16]
    return ""


def _list_input(project: Project, kind: str) -> dict[str, Stamp | str | None]:
    """By relative path, each file's stamp if it is on S3, or the reason to refuse it. The folder itself is ""."""
    folder = project.inbox(kind)
    entries: dict[str, Stamp | str | None]
    if isinstance(folder, S3Path):
        try:
            entries = dict(folder.listing(recursive=True))
        except InaccessibleError as error:
            return {"": str(error)}
    elif project.input(kind).path and not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir can raise
        return {"": f"it is not a folder. Mount it, or mend `path` under [inputs.{kind}]."}
    else:
        entries = dict(_walk(folder))
    if (root := table_root(folder)) != folder and (problem := table_refusal(root)):
        return {"": problem}
    if not (tables := refused_tables(entries)):
        return entries
    inside = tuple(tables)
    outside = {name: entry for name, entry in entries.items() if not name.startswith(inside)}
    return outside | tables


def _warn_of_misplaced_file(project: Project) -> None:
    inputs = [inbox for inbox in map(project.inbox, INPUTS) if isinstance(inbox, Path)]
    found = (name for name, problem in _walk(project.root / "inbox", inputs) if not problem and not ignored_as(name))
    if name := next(found, None):
        folders = ", ".join(project.relative(project.inbox(kind)) for kind in INPUTS)
        log.warning("%s is not read. Move it into one of %s.", project.relative(f"inbox/{name}"), folders)


def _walk(folder: Path, skipped: Sequence[Path] = (), prefix: str = "") -> Iterator[tuple[str, str | None]]:
    """The relative path of each file, following links, with None; and of whatever cannot be opened, with the reason."""
    try:
        entries = [] if folder in skipped else list(os.scandir(folder))
    except FileNotFoundError:
        return
    except OSError as error:
        yield prefix, f"it cannot be listed ({error.strerror}). Mend its permissions, or move it out of the inbox."
        return
    for entry in entries:
        name, is_link = prefix + entry.name, entry.is_symlink()
        if os.path.isfile(entry) if is_link else entry.is_file():  # noqa: PTH113
            yield name, None
        elif not os.path.isdir(entry):  # noqa: PTH112
            yield name, "it cannot be opened as a file. Mend its link or permissions, or remove it."
        elif is_link and (IGNORED_FOLDERS.fullmatch(entry.name) or _is_cycle(Path(entry))):
            yield f"{name}/", "it is a link that leads back to a folder above it. Remove the link."
        else:
            yield from _walk(Path(entry), skipped, f"{name}/")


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
