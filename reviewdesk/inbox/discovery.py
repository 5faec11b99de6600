"""Find the input files, and name each by its content."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reviewdesk.errors import InaccessibleError, Refused
from reviewdesk.files import read_cache, sha256, temporary_folder, write_cache
from reviewdesk.project import INPUTS, Project
from reviewdesk.storage.s3 import SCHEME, S3Path, at_once

# Tables, including those that we cannot read: a refusal says so, where skipping would lose their rows in silence.
TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".jsonl", ".ndjson", ".gz", ".json", ".xlsx", ".xls", ".ods")
HIDDEN_PREFIXES = (".", "~", "_temporary", "__MACOSX")

Stamp = list[int]  # two times in nanoseconds, and whatever else changes with a file; empty if it is gone
Problems = dict[Path | S3Path, str]  # what cannot be listed or opened, and why

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputFile:
    kind: str
    path: Path | S3Path
    batch: str
    stamp: Stamp
    problem: str | None = None  # why it cannot be opened; `path` may then be a folder

    def has_changed(self) -> bool:
        return _stamp(self.path) != self.stamp


def find_files(project: Project) -> list[InputFile]:
    """Every table in the inbox: cases before labels, and by name within an input."""
    cache = project.work / "hashes.json"
    known = read_cache(cache)
    found, settled = [], {}
    for kind in INPUTS:
        problems: Problems = {}
        tables = _tables(project, kind, problems)
        found += [InputFile(kind, path, "", [], problem) for path, problem in problems.items()]
        if not tables and not problems:
            _warn_of_no_table(project, kind)
        fresh = [path for path, stamp in tables.items() if stamp != known.get(str(path), [None])[0]]
        names = dict(zip(fresh, at_once(lambda path: _name(project, path), fresh), strict=True))
        for path, stamp in tables.items():
            batch = names[path] if path in names else known[str(path)][1]
            found.append(InputFile(kind, path, batch, stamp))
            # A file written this very moment could be written again without its times moving.
            if batch and time.time_ns() - max(stamp[:2], default=0) > 2e9:
                settled[str(path)] = [stamp, batch]
    if settled != known:
        write_cache(cache, settled)
    _warn_of_strays(project)
    return found


@contextmanager
def on_this_machine(project: Project, path: Path | S3Path) -> Iterator[Path]:
    """The file, or a copy of it for the block. Its folders keep their names, which can be a Parquet file's columns."""
    if isinstance(path, Path):
        yield path
        return
    with temporary_folder(project.work) as folder:
        copy = folder / path.url.removeprefix(SCHEME)
        copy.parent.mkdir(parents=True)
        try:
            path.download(copy)
        except (InaccessibleError, FileNotFoundError) as error:
            raise Refused(f"it cannot be fetched: {error}") from error
        yield copy


def _tables(project: Project, kind: str, problems: Problems) -> dict[Path | S3Path, Stamp]:
    inbox = project.inbox(kind)
    if isinstance(inbox, S3Path):
        try:
            listing = sorted(inbox.listing(recursive=True).items(), key=lambda item: item[0].split("/"))
        except InaccessibleError as error:
            problems[inbox], listing = str(error), []
        return {
            inbox / name: _object_stamp(*stamp)
            for name, stamp in listing
            if name.lower().endswith(TABLE_SUFFIXES)
            and not any(part.startswith(HIDDEN_PREFIXES) for part in name.split("/"))
        }
    if project.input(kind).path and not os.path.isdir(inbox):  # noqa: PTH112 - Path.is_dir can raise
        problems[inbox] = f"it is not a folder. Mount it, or mend `path` under [inputs.{kind}]."
        return {}
    return {path: _stamp(path) for path in sorted(_walk(inbox, problems), key=lambda path: path.parts)}


def _warn_of_no_table(project: Project, kind: str) -> None:
    inbox = project.inbox(kind)
    if isinstance(inbox, Path) and (other := next(_walk(inbox, {}, suffixes=("",)), None)):
        listed = "List the images in a CSV beside them, with case_id, received_at and image"
        way_out = listed if kind == "receipts" else "Save it as .csv, .xlsx, .parquet or .jsonl"
        log.warning("%s is not read, and its folder has no table. %s.", project.relative(other), way_out)


def _warn_of_strays(project: Project) -> None:
    inputs = [inbox for inbox in map(project.inbox, INPUTS) if isinstance(inbox, Path)]
    if stray := next(_walk(project.root / "inbox", {}, skipped=inputs), None):
        folders = ", ".join(project.relative(project.inbox(kind)) for kind in INPUTS)
        log.warning("%s is not read. Move it into one of %s.", project.relative(stray), folders)


def _walk(
    folder: Path, problems: Problems, suffixes: tuple[str, ...] = TABLE_SUFFIXES, skipped: Sequence[Path] = ()
) -> Iterator[Path]:
    """The files under a folder, through links. What cannot be followed goes into `problems`."""
    try:
        entries = [] if folder in skipped else list(os.scandir(folder))
    except FileNotFoundError:
        return
    except OSError as error:
        problems[folder] = f"it cannot be listed ({error.strerror}). Mend its permissions, or move it out of the inbox."
        return
    for entry in entries:
        if entry.name.startswith(HIDDEN_PREFIXES):
            continue
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
        if is_folder and entry.is_symlink() and _is_loop(Path(entry)):
            problems[Path(entry)] = "it is a link that leads back to a folder above it. Remove the link."
        elif is_folder:
            yield from _walk(Path(entry), problems, suffixes, skipped)
        elif entry.name.lower().endswith(suffixes):
            if os.path.isfile(entry):  # noqa: PTH113
                yield Path(entry)
            else:
                problems[Path(entry)] = "it cannot be opened as a file. Mend its link or permissions, or remove it."


def _is_loop(link: Path) -> bool:
    return any(folder.resolve().is_relative_to(link.resolve()) for folder in link.parents)


def _stamp(path: Path | S3Path) -> Stamp:
    if isinstance(path, S3Path):
        return _object_stamp(*stamp) if (stamp := path.stamp()) else []
    try:
        status = path.stat()
    except FileNotFoundError:
        return []
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino]


def _object_stamp(size: int, written: int) -> Stamp:
    return [written * 10**9, written * 10**9, size]


def _name(project: Project, path: Path | S3Path) -> str:
    """The batch id, or nothing for a file that cannot be opened, which reading it will refuse."""
    with suppress(Refused), on_this_machine(project, path) as local, suppress(OSError):
        return sha256(local)[:16]
    return ""
