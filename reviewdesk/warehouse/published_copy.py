"""Copy the warehouse and the reports to the place on S3 that `publish` names.

warehouse.duckdb   sent after `cases/`, in one piece: so it is the old one or the new, and its files are there
cases/             the Parquet files behind its `cases`, each under a name that no other content ever has
reports/
"""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from reviewdesk import sql
from reviewdesk.database import literal, scratch
from reviewdesk.errors import ReviewdeskError, StorageError
from reviewdesk.files import read_cache, temporary_folder, write_cache
from reviewdesk.project import Project
from reviewdesk.storage.s3 import S3Path, at_once
from reviewdesk.warehouse.versions import LINK, Version

SENT = "sent.json"
OURS = re.compile(r"cases/[\d-]+-[0-9a-f]{16}\.parquet")

log = logging.getLogger(__name__)


def share(project: Project) -> None:
    """Send whatever is not there as it was last sent. So a run also makes up for one that failed here."""
    if project.publish and (version := Version.published(project.root)):
        with _Copy(project, project.publish) as copy:
            copy.send_warehouse(version)
            copy.send_reports("reports/**/[!.]*")


def share_amended(project: Project, version: Version) -> None:
    """Send a version made between runs, unless another machine, whose tables may be newer, has published since."""
    if project.publish:
        with _Copy(project, project.publish) as copy:
            if not copy.is_as_sent(LINK):
                raise ReviewdeskError(f"{project.publish / LINK} is not the one that this project folder last sent")
            copy.send_warehouse(version)


@contextmanager
def sharing_failure(project: Project) -> Iterator[None]:
    """After a failure within the block, send the page that tells of it, so that no reader has the old verdict."""
    try:
        yield
    except BaseException:
        if project.publish:
            try:
                with _Copy(project, project.publish) as copy:
                    copy.send_reports("reports/index.html")
            except (ReviewdeskError, OSError):
                log.warning("The morning report under %s could not be made to show this failure.", project.publish)
        raise


@contextmanager
def stating_what_was_published(project: Project) -> Iterator[None]:
    """Add to a storage failure within the block whether the warehouse was updated, here and under `publish`."""
    before = Version.published(project.root)
    try:
        yield
    except StorageError as error:
        version = Version.published(project.root)
        outcome = f"The project's {LINK} was {'not ' if version == before else ''}updated."
        if project.publish and version:
            sent = read_cache(project.work / SENT).get(str(project.publish), {}).get(LINK, [None])[0]
            is_sent = version.twin.exists() and sent == _version_of(version.twin)
            outcome += f" The copy at {project.publish / LINK} {'matches it' if is_sent else 'may be older'}."
            outcome += " The next run sends whatever is missing there, reports included."
        if f"The project's {LINK} was" not in str(error):  # else an inner block has said it
            error.args = (f"{error} {outcome}",)
        raise


class _Copy:
    """What `publish` holds, and a note of what this project folder has sent there. Hold the project's lock."""

    def __init__(self, project: Project, place: S3Path) -> None:
        self.project, self.place, self.note = project, place, project.work / SENT
        self.sent, self.there = read_cache(self.note).get(str(place), {}), place.listing(recursive=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        write_cache(self.note, {str(self.place): self.sent})

    def is_as_sent(self, name: str) -> bool:
        return name in self.there and self.sent.get(name, [])[1:] == [*self.there[name]]

    def send_warehouse(self, version: Version) -> None:
        cases = _case_files(version)
        at_once(lambda name: (self.place / name).upload(cases[name]), cases.keys() - self.there.keys())
        if not self._is_current(LINK, version.twin):
            with temporary_folder(self.project.work) as folder:
                _copy_for(self.place, version, list(cases), folder / LINK)
                self._send(LINK, folder / LINK, version.twin)
        kept = {name for other in Version.kept(self.project.root) for name in _case_files(other)}
        at_once(lambda name: (self.place / name).delete(), filter(OURS.fullmatch, self.there.keys() - kept))

    def send_reports(self, pattern: str) -> None:
        reports = {self.project.relative(path): path for path in self.project.root.glob(pattern) if path.is_file()}
        stale = [name for name, path in reports.items() if not self._is_current(name, path)]
        at_once(lambda name: self._send(name, reports[name], reports[name]), stale)

    def _is_current(self, name: str, made_from: Path) -> bool:
        return self.is_as_sent(name) and self.sent[name][0] == _version_of(made_from)

    def _send(self, name: str, path: Path, made_from: Path) -> None:
        self.sent.pop(name, None)
        etag = (self.place / name).etag() if name in self.there else None
        self.project.confirm_lock()
        (self.place / name).upload(path, etag)
        self.sent[name] = [_version_of(made_from), *((self.place / name).stamp() or [])]


def _case_files(version: Version) -> dict[str, Path]:
    if (manifest := version.manifest()) is None:
        raise ReviewdeskError(f"{version.folder} has lost a file. Run again, which builds it anew.")
    paths = [(day, version.root / file) for day, files in sorted(manifest.case_files.items()) for file in files]
    return {f"cases/{day}-{_version_of(path)}.parquet": path for day, path in paths}


def _version_of(path: Path) -> str:
    status = path.stat()
    return hashlib.sha256(f"{path.parts[-3:]} {status.st_size} {status.st_mtime_ns}".encode()).hexdigest()[:16]


def _copy_for(place: S3Path, version: Version, cases: list[str], path: Path) -> None:
    """From the twin, since an analyst may have written into the version's own file."""
    from reviewdesk.warehouse.publishing import cases_at  # a quiet night needs none of its libraries

    shutil.copyfile(version.twin, path)
    drops = [f"drop table {name}" for name in sql.names("sums")]
    with scratch(path.parent) as db:
        statements = [f"attach {literal(path)} as shared", "use shared", *drops, cases_at(place, cases)]
        db.execute(";\n".join([*statements, "use memory", "detach shared"]))
