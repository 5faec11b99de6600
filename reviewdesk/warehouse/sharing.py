"""Copy the warehouse and the reports to the place on S3 that `publish` names.

warehouse.duckdb   sent last, in one piece: so it is the old one or the new, and its files are there
cases/             the Parquet files behind its `cases`, each under a name that no other content ever has
reports/
"""

import hashlib
import re
import shutil
from pathlib import Path

from reviewdesk import sql
from reviewdesk.database import literal, scratch
from reviewdesk.errors import ReviewdeskError
from reviewdesk.files import read_cache, temporary_folder, write_cache
from reviewdesk.project import Project
from reviewdesk.storage.s3 import S3Path, at_once
from reviewdesk.warehouse.versions import LINK, Version

OURS = re.compile(r"cases/[\d-]+-[0-9a-f]{16}\.parquet")


def share(project: Project) -> None:
    """Send whatever is not there as it was last sent. So a run also makes up for one that failed here."""
    place, version = project.publish, Version.published(project.root)
    if place is None or version is None:
        return
    note = project.work / "sent.json"
    sent, there = read_cache(note).get(str(place), {}), place.listing(recursive=True)

    def is_there(name: str, path: Path) -> bool:
        return name in there and sent.get(name) == [_version_of(path), *there[name]]

    def send(name: str, path: Path, made_from: Path) -> None:
        (place / name).upload(path)
        sent[name] = [_version_of(made_from), *((place / name).stamp() or [])]

    cases = _case_files(version)
    at_once(lambda name: (place / name).upload(cases[name]), cases.keys() - there.keys())
    reports = {project.relative(path): path for path in project.root.glob("reports/**/[!.]*") if path.is_file()}
    try:
        if not is_there(LINK, version.twin):
            with temporary_folder(project.work) as folder:
                _copy_for(place, version, list(cases), folder / LINK)
                project.confirm_lock()
                send(LINK, folder / LINK, version.twin)
        stale = [name for name, path in reports.items() if not is_there(name, path)]
        at_once(lambda name: send(name, reports[name], reports[name]), stale)
    finally:
        write_cache(note, {str(place): sent})
    kept = {name for other in Version.kept(project.root) for name in _case_files(other)}
    at_once(lambda name: (place / name).delete(), filter(OURS.fullmatch, there.keys() - kept))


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
