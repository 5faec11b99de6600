"""Rewrite the lake's Parquet files by an erasure's `plan`. Each row keeps its place, so references stay right."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reviewdesk import sql
from reviewdesk.database import Database, create, first_column, identifier
from reviewdesk.erasure.fields import (
    BATCH_DATASETS,
    COMPARED,
    ERASED_COLUMNS,
    KEPT_COLUMNS,
    OTHER_DATASETS,
    SIBLING_COLUMNS,
)
from reviewdesk.erasure.plan import planned
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.erasures import keyed_pseudonym
from reviewdesk.lake.holds import read_holds, stage_holds
from reviewdesk.project import Project


def rewrite_files(db: Database, project: Project, lake: Lake) -> None:
    stage_holds(db, read_holds(project), project.settings)
    db.execute(sql.text("queries/erasure/macros"))
    db.execute(f"create or replace macro pseudonym(value) as {keyed_pseudonym(lake, 'value')}")
    create(db, "erased_cases", "(select value as case_id, new_id, salt from plan where kind = 'case')")
    for file in sorted(first_column(db, planned("file"))):
        dataset, name = file.split("/")
        with pq.ParquetFile(*lake.files(dataset, [name])) as source:
            lake.write(dataset, name, source.schema_arrow.remove_metadata(), _row_groups(db, dataset, source))
    for dataset, name in _uncommitted_files(lake):  # emptied, since the lake needs no permission to delete
        lake.write(dataset, name, pa.schema({"case_id": pa.string()}), [])


def contains_text(kind: pa.DataType) -> bool:
    nested = (kind.field(index).type for index in range(kind.num_fields))
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or any(map(contains_text, nested))


def _uncommitted_files(lake: Lake) -> list[tuple[str, str]]:
    """The dataset and name of each file that a killed command left without its record."""
    batches = {batch.name for batch in read_batches(lake)}
    committed = dict.fromkeys(BATCH_DATASETS, batches)
    committed |= {dataset: set(files(lake)) for dataset, files in OTHER_DATASETS.items()}
    return [(dataset, name) for dataset, names in committed.items() for name in sorted(lake.names(dataset) - names)]


def _row_groups(db: Database, dataset: str, source: pq.ParquetFile) -> Iterator[pa.Table]:
    names = [
        field.name for field in source.schema_arrow if contains_text(field.type) and field.name not in KEPT_COLUMNS
    ]
    for group in range(source.num_row_groups):
        rows = source.read_row_group(group)
        db.register("row_group", rows.append_column("place", [np.arange(len(rows))]))
        changed = db.sql(_changed_rows(dataset, names)).to_arrow_table()
        db.unregister("row_group")
        order = np.arange(len(rows))
        order[changed["place"].to_numpy()] = len(rows) + np.arange(len(changed))
        for name in names if len(changed) else ():
            chunks = [*rows[name].chunks, *changed[name].cast(rows[name].type).chunks]
            rows = rows.set_column(rows.column_names.index(name), name, pa.chunked_array(chunks).take(order))
        yield rows


def _changed_rows(dataset: str, names: list[str]) -> str:
    """SQL for the `place` of each row that changes, and its new values in these columns."""

    def select(values: dict[str, str], source: str) -> str:
        columns = ", ".join(f"{values[name]} as {identifier(name)}" for name in names)
        return f"select place, {columns} from {source}"

    erased = {name: ERASED_COLUMNS.get(name, "null") for name in names}
    if "case_id" not in names:
        return select(erased, f"row_group where raw in {planned('text')}")
    cases = "erased_cases" if dataset in COMPARED else "(select * replace (null::varchar as salt) from erased_cases)"
    query = select(erased, f"row_group join {cases} using (case_id)")
    if "receipt_id" in names:
        siblings = f"row_group anti join erased_cases using (case_id) where receipt_id in {planned('receipt')}"
        query += " union all " + select({name: SIBLING_COLUMNS.get(name, identifier(name)) for name in names}, siblings)
    return query
