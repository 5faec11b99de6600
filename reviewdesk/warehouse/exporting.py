"""Write the published warehouse, with its cases, as one DuckDB file that needs nothing else."""

import glob
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

import duckdb

from reviewdesk import sql
from reviewdesk.contracts.columns import Contract
from reviewdesk.contracts.registry import contract_of
from reviewdesk.database import Database, literal, one, scratch
from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.files import sync
from reviewdesk.project import Project
from reviewdesk.storage.local_path import LocalPath
from reviewdesk.warehouse.planning import is_built_by_this_code
from reviewdesk.warehouse.publishing import READABLE_FORMAT, comments, copied_tables, standalone_macros, views
from reviewdesk.warehouse.versions import LINK, Version

MARK = "Written by `reviewdesk export`, which may replace this file unless a table or a view has been added to it."
OBJECTS = """
    select list(table_name order by table_name) from information_schema.tables
    where table_catalog = 'export' and table_name != 'about_export'
"""


class Export(TypedDict):
    file: Path
    bytes: int
    cases: int
    since: date | None
    cut: list[str]  # the tables that hold only the days from `since`
    whole: list[str]


def export_warehouse(project: Project, file: Path, since: date | None = None) -> Export:
    """With `since`, every table with a `day` column holds only the days from then on. It takes no lock."""
    file, version = file.expanduser().resolve(), Version.published(project.root)
    _refuse_to_overwrite(project, file)
    if not (version and is_built_by_this_code(project, version)):
        raise UsageError("The warehouse is missing, or older than the settings or the program. Run `reviewdesk run`.")
    contracts = {name: contract_of(name, project.settings.slices) for name in sql.names()}
    cut = [name for name, contract in contracts.items() if since and (contract.parameters or "day" in contract.columns)]
    try:
        with TemporaryDirectory(prefix=f".{file.name}-", dir=file.parent) as folder:
            with scratch(Path(folder)) as db:
                cases = _write(db, version, Path(folder, "draft"), contracts, since)
            sync(Path(folder, "draft"))
            _refuse_to_overwrite(project, file)  # again, since a large export takes minutes
            Path(folder, "draft").replace(file)
    except (duckdb.Error, OSError) as error:
        raise ReviewdeskError(f"{file} was not written, and any earlier export is as it was: {error}") from error
    whole = [name for name in contracts if name not in cut]
    return {"file": file, "bytes": file.stat().st_size, "cases": cases, "since": since, "cut": cut, "whole": whole}


def _write(db: Database, version: Version, path: Path, contracts: dict[str, Contract], since: date | None) -> int:
    """Returns the number of cases. The source is the twin, since an analyst may have written to the other file."""
    db.execute(f"attach {literal(version.twin)} as source (read_only)")
    db.execute("set variable reviewdesk_project = ?", [glob.escape(str(version.root))])
    tables = {name: contract for name, contract in contracts.items() if not (contract.is_view or contract.parameters)}
    for name, contract in tables.items():
        days = f"where day >= '{since}'" if since and "day" in contract.columns else ""
        db.execute(f"create view {name} as from source.{name} {days}")
    about = f"now() as exported_at, {literal(since) if since else 'null'}::date as since, ({OBJECTS}) as tables"
    statements = [
        f"attach {literal(path)} as export ({READABLE_FORMAT})",
        *copied_tables(contracts, "export"),
        "create table export.cases as from cases",  # unsorted, so that it streams
        "use export",
        *views(contracts),
        *standalone_macros(db, contracts),
        *comments(contracts),
        f"create table about_export as select {about}",
        f"comment on table about_export is {literal(MARK)}",
    ]
    db.execute(";\n".join(statements))
    cases: int = one(db, "select count(*) from cases")
    db.execute("use memory; checkpoint export; detach export")
    return cases


def _refuse_to_overwrite(project: Project, file: Path) -> None:
    is_published = isinstance(project.publish, LocalPath) and file == project.publish.path / LINK
    if own := (project.publish if is_published else project.own_place(file)):
        raise UsageError(f"{file} is in {own}, which reviewdesk keeps for itself. Give a path outside it.")
    if not file.parent.is_dir():
        raise UsageError(f"There is no folder {file.parent}. Make it first, or give another path.")
    if file.with_name(f"{file.name}.wal").exists() or (file.exists() and not _is_plain_export(file)):
        raise UsageError(
            f"{file} exists, and is not an export that is unchanged and closed. Give another name, or delete it first."
        )


def _is_plain_export(file: Path) -> bool:
    if not file.is_file():
        return False
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            db.execute(f"attach {literal(file)} as export (type duckdb, read_only)")
            return bool(one(db, f"select tables = ({OBJECTS}) from export.about_export"))
    except duckdb.Error:
        return False
