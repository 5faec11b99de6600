"""Which cases `erase` is asked for: those of a list of ids, or those that meet a condition."""

from pathlib import Path

import duckdb
import pyarrow as pa

from reviewdesk.database import Database, Relation, create
from reviewdesk.erasure.id_list import read_ids
from reviewdesk.errors import UsageError
from reviewdesk.project import Project
from reviewdesk.warehouse.access import sandboxed


def listed_ids(db: Database, project: Project, path: Path) -> Relation:
    return create(db, "wanted", pa.table({"case_id": pa.array(read_ids(db, project, path), pa.string())}))


def ids_where(db: Database, project: Project, condition: str) -> Relation:
    """The condition runs as `query` would run it, so it can read nothing but the warehouse."""
    query = f"select case_id from cases where (\n{condition.strip().removesuffix(';')}\n)"
    try:
        with sandboxed(project.root, query) as (warehouse, _):
            ids = warehouse.sql(query).to_arrow_table()
    except duckdb.Error as error:
        raise UsageError(
            f"--where needs a condition on the columns of `cases`, such as \"customer = 'c-17'\". {error}"
        ) from None
    return create(db, "wanted", ids)
