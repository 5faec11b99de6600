"""Copy the warehouse and the reports to the folder or the S3 prefix that `publish` names.

warehouse.duckdb   replaced atomically, after `cases/`, so that the files it refers to are always there
cases/             the Parquet files behind its `cases` view. A name is never reused for other content
reports/
"""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reviewdesk import sql
from reviewdesk.database import identifier, literal, scratch
from reviewdesk.errors import ReviewdeskError, StorageError
from reviewdesk.files import read_cache, temporary_folder, write_cache
from reviewdesk.project import Project
from reviewdesk.storage.local_path import LocalPath
from reviewdesk.storage.s3 import S3Path, at_once
from reviewdesk.warehouse.versions import LINK, Version

SENT = "sent.json"
CASE_FILE = re.compile(r"cases/[\d-]+-[0-9a-f]{16}\.parquet")
# Exactly the names that reviewdesk gives, so that a user's `release-notes.html` is not deleted.
PAGE = re.compile(
    r"reports/(index|morning-\d{4}-\d\d-\d\d|conflict-\d+|(release|explain)-\d{8}-[0-9a-f]{8}(-\d+)?)\.html"
    r"|reports/photos/[0-9a-f]{24}\.jpg"
)
# In a folder: the temporary files of a killed run, and the log of a reader who wrote to the warehouse.
LEFTOVER = re.compile(r"(cases|reports(/photos)?)/\.[\w.-]+\.tmp|\.warehouse\.duckdb\.tmp|warehouse\.duckdb\.wal")

log = logging.getLogger(__name__)


def share(project: Project) -> None:
    """Upload whatever is missing or out of date, which also makes up for an earlier failed upload."""
    if project.publish and (version := Version.published(project.root)):
        uploader = _Uploader(project, project.publish)
        uploader.send_warehouse(version)
        uploader.send_reports("reports/**/[!.]*")
        uploader.remove_old_pages(of_any_machine=project.erasing.exists() or project.erasures_applied() > 0)


def share_refreshed(project: Project, version: Version) -> None:
    """Upload a version made between runs, unless another machine has published since: its tables may be newer."""
    if project.publish:
        uploader = _Uploader(project, project.publish)
        if not uploader.is_own_upload(LINK):
            raise ReviewdeskError(f"{project.publish / LINK} is not the one that this project folder last sent")
        uploader.send_warehouse(version)


def share_failure(project: Project) -> None:
    """Upload the page that shows a failed run, so that no reader sees the old verdict."""
    if project.publish:
        try:
            _Uploader(project, project.publish).send_reports("reports/index.html")
        except (ReviewdeskError, OSError):
            log.warning("The morning report under %s could not be made to show this failure.", project.publish)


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
            sent = _read_log(project).get(LINK, [None])[0]
            is_sent = version.twin.exists() and sent == _fingerprint(version.twin)
            outcome += f" The copy at {project.publish / LINK} {'matches it' if is_sent else 'may be older'}."
            outcome += " The next run sends whatever is missing there, reports included."
        if f"The project's {LINK} was" not in str(error):  # else an inner block has said it
            error.args = (f"{error} {outcome}",)
        raise


class _Uploader:
    """The objects under `publish`, and a log of this project folder's uploads. Hold the project's lock."""

    def __init__(self, project: Project, place: LocalPath | S3Path) -> None:
        if isinstance(place, LocalPath):
            place.claim(LINK, "reports")
        self.project, self.place, self.listing = project, place, place.listing(recursive=True)
        self.sent = _read_log(project)

    def is_own_upload(self, name: str) -> bool:
        return name in self.listing and self.sent.get(name, [])[1:] == [*self.listing[name]]

    def send_warehouse(self, version: Version) -> None:
        self._delete(filter(LEFTOVER.fullmatch, self.listing))
        cases = _case_files(version)
        at_once(lambda name: (self.place / name).upload(cases[name]), cases.keys() - self.listing.keys())
        if not self._is_up_to_date(LINK, version.twin):
            with temporary_folder(self.project.work) as folder:
                _write_shared_file(self.place, version, list(cases), folder / LINK)
                self._send({LINK: folder / LINK}, version.twin)
        kept = {name for other in Version.kept(self.project.root) for name in _case_files(other)}
        self._delete(filter(CASE_FILE.fullmatch, self.listing.keys() - kept))

    def send_reports(self, pattern: str) -> None:
        reports = {self.project.relative(path): path for path in self.project.root.glob(pattern) if path.is_file()}
        self._send({name: path for name, path in reports.items() if not self._is_up_to_date(name, path)})

    def remove_old_pages(self, of_any_machine: bool) -> None:
        """Delete the pages and photos that the project folder lacks. Those of another are beyond an erasure's reach."""
        pages = filter(PAGE.fullmatch, self.listing if of_any_machine else filter(self.is_own_upload, self.listing))
        self._delete(name for name in pages if not (self.project.root / name).exists())

    def _delete(self, names: Iterable[str]) -> None:
        at_once(lambda name: (self.place / name).delete(), names)

    def _is_up_to_date(self, name: str, source: Path) -> bool:
        return self.is_own_upload(name) and self.sent[name][0] == _fingerprint(source)

    def _send(self, files: dict[str, Path], source: Path | None = None) -> None:
        """Upload files by name, and log them. Each is its own source, unless it was derived from `source`."""

        def send(name: str) -> None:
            self.sent.pop(name, None)
            etag = (self.place / name).etag() if name in self.listing else None
            self.project.confirm_lock()
            (self.place / name).upload(files[name], etag)
            self.sent[name] = [_fingerprint(source or files[name]), *((self.place / name).stamp() or [])]

        try:
            at_once(send, files)
        finally:
            write_cache(self.project.work / SENT, {str(self.place): self.sent})


def _read_log(project: Project) -> dict[str, list[str | int]]:
    """For each uploaded object: the fingerprint of its source, and then its size and time there."""
    return read_cache(project.work / SENT).get(str(project.publish), {})


def _case_files(version: Version) -> dict[str, Path]:
    if (manifest := version.manifest()) is None:
        raise ReviewdeskError(f"{version.folder} has lost a file. Run again, which builds it anew.")
    paths = [(day, version.root / file) for day, files in sorted(manifest.case_files.items()) for file in files]
    return {f"cases/{day}-{_fingerprint(path)}.parquet": path for day, path in paths}


def _fingerprint(path: Path) -> str:
    status = path.stat()
    return hashlib.sha256(f"{path.parts[-3:]} {status.st_size} {status.st_mtime_ns}".encode()).hexdigest()[:16]


def _write_shared_file(place: LocalPath | S3Path, version: Version, cases: list[str], path: Path) -> None:
    """Write the file to upload. It is copied from the twin, since an analyst may have written to the other."""
    # These are slow to import, and not needed if nothing is new.
    from reviewdesk.contracts.registry import contract_of
    from reviewdesk.warehouse.publishing import cases_at, standalone_macros

    shutil.copyfile(version.twin, path)
    with scratch(path.parent) as db:
        db.execute(f"attach {literal(path)} as shared; use shared")
        schemas = db.execute("select schema_name from duckdb_schemas() where database_name = 'shared'").fetchall()
        statements = [f"drop schema {identifier(name)} cascade" for (name,) in schemas if name != "main"]
        statements += [f"drop table {name}" for name in sql.names("sums")]
        statements += standalone_macros(db, {name: contract_of(name) for name in sql.names()})
        db.execute(";\n".join([*statements, *cases_at(str(place), cases), "use memory", "detach shared"]))
