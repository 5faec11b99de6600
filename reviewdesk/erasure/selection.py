"""Which cases `erase` is asked for: those of a list of ids, or those that meet a condition."""

import logging
from pathlib import Path

import duckdb
import pyarrow as pa

from reviewdesk.database import Database, Relation, create, create_texts, identifier, literal
from reviewdesk.erasure.id_list import read_ids
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.errors import UsageError
from reviewdesk.lake.batches import read_retracted
from reviewdesk.lake.datasets import DECISIONS, WAITING
from reviewdesk.lake.holds import stage_holds
from reviewdesk.project import Project
from reviewdesk.warehouse.access import sandboxed
from reviewdesk.warehouse.versions import Version

log = logging.getLogger(__name__)


def listed_ids(db: Database, project: Project, path: Path) -> Relation:
    return create_texts(db, "wanted", "case_id", read_ids(db, project, path))


def ids_where(stored: StoredRows, condition: str) -> Relation:
    """The condition runs as `query` would run it, so it can read nothing but the warehouse.

    It is also tried on the cases that the lake has and `cases` lacks, which have only the columns of their input.
    """
    where = f"where (\n{condition.strip().removesuffix(';')}\n)"
    query, unlisted = f"select case_id from cases {where}", _unlisted_cases(stored)
    try:
        with sandboxed(stored.project.root, query) as (warehouse, _):
            found = [warehouse.sql(query).to_arrow_table()]
            if len(unlisted):
                warehouse.register("unlisted", unlisted)
                others = f"select case_id from (from unlisted anti join cases using (case_id)) as cases {where}"
                try:
                    found.append(warehouse.sql(others).to_arrow_table())
                except duckdb.BinderException:
                    log.warning("Retracted and waiting cases lack a column of --where, so none of them is selected.")
    except duckdb.Error as error:
        raise UsageError(
            f"--where needs a condition on the columns of `cases`, such as \"customer = 'c-17'\". {error}"
        ) from None
    return create(stored.db, "wanted", pa.concat_tables(found).group_by("case_id").aggregate([]))


def _unlisted_cases(stored: StoredRows) -> pa.Table:
    """The rows of cases that are retracted, waiting or not yet published."""
    settings, version = stored.project.settings, Version.published(stored.project.root)
    published = manifest.batches if version and (manifest := version.manifest()) else {}
    retracted = read_retracted(stored.lake, stored.batches)
    batches = [batch for batch in stored.batches if batch.has_cases]
    files = {
        DECISIONS.name: [batch.name for batch in batches if batch.batch in retracted or batch.name not in published],
        WAITING.name: [batch.name for batch in batches if batch.waiting],
    }
    slices = "".join(f", slices[{literal(name)}] as {identifier(name)}" for name in settings.slices)
    day = f"timezone({literal(settings.timezone)}, received_at)::date as day"
    stage_holds(stored.db, [], settings)  # for `device_names`
    device = "coalesce(getvariable('device_names')[device], device) as device"
    columns = f"case_id, receipt_id, received_at, {day}, {device}, batch, image {slices}"
    return stored.db.sql(f"select {columns} from {stored.read(files)} where not is_erased(case_id)").to_arrow_table()
