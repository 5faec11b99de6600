"""The `releases` table. It changes between runs, and is then published on its own."""

import logging
import shutil

import duckdb
import pyarrow as pa

from reviewdesk import sql
from reviewdesk.database import Database, create, literal, scratch
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.releases import BUILDS, LEDGER
from reviewdesk.project import Project
from reviewdesk.warehouse.versions import Manifest, Version

SCHEMA = pa.schema(
    dict.fromkeys(["at", "action", "release", "conflict", "message", "model_revision", "always_review"], pa.string())
    | dict.fromkeys(["certified", "has_model"], pa.bool_())
    | dict.fromkeys(["sequence", "test_looks"], pa.int64())
    | dict.fromkeys(["threshold", "temperature", "max_risk", "assurance", "min_coverage"], pa.float64())
    | dict.fromkeys(["test_coverage", "test_risk", "test_risk_low", "test_risk_high"], pa.float64())
)

log = logging.getLogger(__name__)


def add_releases(db: Database, lake: Lake) -> None:
    """`ledger_releases`."""
    rows = [record | {"sequence": n} for ledger in (BUILDS, LEDGER) for n, record in enumerate(lake.records(ledger))]
    create(db, "ledger_releases", pa.Table.from_pylist(rows, SCHEMA))


def publish_releases(project: Project) -> None:
    """Publish a copy of the warehouse, if there is one, with `releases` built and checked anew. Hold the lock.

    This is no run: it takes no file and changes no other table. If it fails, the next run does the same.
    """
    base = Version.published(project.root)
    if base is None or (manifest := base.manifest()) is None:
        return
    version = Version.draft(project.root)
    try:
        _amend(project, base, version, manifest)
    except (duckdb.Error, OSError, ReviewdeskError) as error:
        log.warning("This is recorded, and the releases table will show it after the next run (%s).", error)
    finally:
        if Version.published(project.root) != version:
            version.discard()


def _amend(project: Project, base: Version, version: Version, manifest: Manifest) -> None:
    from reviewdesk.contracts.registry import breaches, contract_of
    from reviewdesk.expectations.runner import Runner

    with scratch(project.work) as db:
        add_releases(db, Lake(project.lake))
        db.execute(f"set timezone = 'UTC'; create table new_releases as {sql.text('releases')}")
        faults = breaches(contract_of("releases"), db.sql("from new_releases").to_arrow_table())
        faults += [promise for promise, held, _ in Runner().check(db, "releases", "new_releases") if not held]
        if faults:
            raise ReviewdeskError(f"it failed its checks: {'; '.join(faults)}")
        # Both files come from the twin, since an analyst may have written to the other.
        for path, dropped in ((version.twin, []), (version.file, sql.names("sums"))):
            shutil.copyfile(base.twin, path)
            db.execute(f"""
                attach {literal(path)} as amended;
                delete from amended.releases;
                insert into amended.releases from new_releases order by event;
                {"".join(f"drop table amended.{name};" for name in dropped)}
                detach amended;
            """)
    version.publish(manifest)
