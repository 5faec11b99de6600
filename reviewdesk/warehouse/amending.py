"""Publish one table on its own, for those that change between runs."""

import logging
import shutil
from collections.abc import Callable

import duckdb

from reviewdesk import sql
from reviewdesk.database import Database, literal, scratch
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.project import Project
from reviewdesk.warehouse.published_copy import share_amended
from reviewdesk.warehouse.versions import BuildRecord, Version

AddInputs = Callable[[Database, Lake], None]  # puts before a table's SQL all that it reads

log = logging.getLogger(__name__)


def publish_table(project: Project, table: str, add_inputs: AddInputs) -> None:
    """Publish a copy of the warehouse, if there is one, with `table` built and checked anew. Hold the lock.

    This is no run: it takes no file and changes no other table. If it fails, the next run does the same.
    """
    base = Version.published(project.root)
    if base is None or (manifest := base.manifest()) is None:
        return
    version = Version.draft(project.root)
    try:
        _amend(project, table, add_inputs, base, version, manifest)
        share_amended(project, version)
    except (duckdb.Error, OSError, ReviewdeskError) as error:
        log.warning("This is recorded, and the %s table will show it after the next run (%s).", table, error)
    finally:
        if Version.published(project.root) != version:
            version.discard()


def _amend(
    project: Project, table: str, add_inputs: AddInputs, base: Version, version: Version, manifest: BuildRecord
) -> None:
    from reviewdesk.contracts.registry import contract_of
    from reviewdesk.warehouse.checking import Checker

    contract = contract_of(table)
    with scratch(project.work) as db:
        add_inputs(db, Lake(project.lake))
        db.execute(f"set timezone = 'UTC'; create table new_{table} as {sql.text(table)}")
        checker = Checker(db, {table: contract})
        checker.built.append(table)
        checker.check([table])
        # Both files come from the twin, since an analyst may have written to the other.
        for path, dropped in ((version.twin, []), (version.file, sql.names("sums"))):
            shutil.copyfile(base.twin, path)
            db.execute(f"""
                attach {literal(path)} as amended;
                delete from amended.{table};
                insert into amended.{table} from new_{table} order by {", ".join(contract.key)};
                {"".join(f"drop table amended.{name};" for name in dropped)}
                detach amended;
            """)
    version.publish(manifest)
