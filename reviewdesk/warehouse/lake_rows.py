"""Stage the lake's rows for the cases that a build touches.

A row appears once, however many batches refer to it. Its `origin` and `origin_line` say where it is stored. If that
batch is retracted, the first batch that refers to the row inherits it, and gives it its `batch`, `sequence` and `line`.
"""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from reviewdesk.database import Database, create, open_files, parquet
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, read_timezones, still_waiting
from reviewdesk.lake.datasets import (
    BY_KIND,
    DECISIONS,
    OUTCOMES,
    QUARANTINE,
    REFERENCES,
    REVIEWS,
    TEXT,
    WAITING,
    Dataset,
)
from reviewdesk.warehouse.planning import Plan

BY_CASE = (DECISIONS, REVIEWS, OUTCOMES)
SEQUENCES = pa.schema(
    {"sequence": pa.int32(), "batch_id": TEXT, "timezone": TEXT, "format_version": pa.int32(), "retracted": pa.bool_()}
)
# One row per line that a run of references covers.
EXPANDED = """
    select batch, sequence, line + step as line, origin, origin_line + step as origin_line
    from (select *, unnest(range(rows)) as step from {runs})
"""


def rows_of(db: Database, lake: Lake, dataset: Dataset, batches: Iterable[Batch]) -> str:
    """SQL for the rows that these batches have in a dataset."""
    if paths := _files_of(lake, dataset, batches):
        return parquet(paths, dataset.schema)
    return create(db, f"no_{dataset.name}", dataset.schema.empty_table())


def _files_of(lake: Lake, dataset: Dataset, batches: Iterable[Batch]) -> list[Path]:
    def has_file(batch: Batch) -> bool:
        counts = {QUARANTINE.name: batch.bad_rows, REFERENCES.name: batch.referenced}
        return bool(counts.get(dataset.name, BY_KIND[batch.kind] is dataset))

    return lake.files(dataset.name, [batch.name for batch in batches if has_file(batch)])


def add_lake(db: Database, lake: Lake, plan: Plan) -> None:
    """Create `lake_<dataset>`, and `touched_case_id` and `touched_day`, which list what this run must rebuild."""
    _add_sequences(db, lake, plan)
    active = [batch for batch in plan.needed if batch.batch not in plan.retracted]
    news = {batch.sequence for batch in plan.changed}
    wholly, partly = ([batch for batch in active if (batch.sequence in news) is is_new] for is_new in (True, False))
    retracted = [batch for batch in plan.needed if batch.batch in plan.retracted]
    origins = _add_references(db, lake, plan, retracted)
    if plan.base:
        ids = [f"select case_id from {rows_of(db, lake, dataset, plan.changed)}" for dataset in BY_CASE]
        ids += [
            f"select case_id from {_located(rows_of(db, lake, dataset, origins))} "
            "semi join touched_lines using (origin, origin_line)"
            for dataset in BY_CASE
        ]
        if plan.erased:
            ids.append(f"select value from {parquet([plan.erased])} where kind in ('case', 'sibling')")
            ids.append(f"select new_id from {parquet([plan.erased])} where kind = 'case'")
        db.execute(f"create table touched_case_id as {' union all '.join(ids)}")
    touched = "semi join touched_case_id using (case_id)" if plan.base else ""

    for dataset in BY_CASE:
        # Every row of a changed batch is touched, so only the rows of other batches need to be picked out.
        changed = f"changed_{dataset.name}"
        if paths := _files_of(lake, dataset, wholly):
            open_files(db, changed, paths, dataset.schema)
        else:
            create(db, changed, dataset.schema.empty_table())
        picked = create(db, f"picked_{dataset.name}", f"(from {rows_of(db, lake, dataset, partly)} {touched})")
        own = f"(from {changed} union all from {picked})"
        db.execute(f"""
            create table inherited_{dataset.name} as
            select rows.* exclude (batch, sequence, line), heirs.batch, heirs.sequence, heirs.line
            from {_located(rows_of(db, lake, dataset, origins))} as rows {touched}
            join heirs using (origin, origin_line);
            create view lake_{dataset.name} as from {_located(own)} union all by name from inherited_{dataset.name};
        """)

    withdrawn = f"{rows_of(db, lake, DECISIONS, retracted if plan.base else [])} {touched}"
    inherited = " union all ".join(f"select batch from inherited_{dataset.name}" for dataset in BY_CASE)
    db.execute(f"""
        create view inherited_lines as {inherited};
        create view lake_quarantine as from {rows_of(db, lake, QUARANTINE, plan.changed)};
        create table touched_day as
        select received_at::date as day from lake_decisions union select received_at::date from {withdrawn};
    """)
    _add_waiting(db, lake, plan)


def _located(rows: str) -> str:
    return f"(select *, sequence as origin, line as origin_line from {rows})"


def _add_sequences(db: Database, lake: Lake, plan: Plan) -> None:
    """Create `ledger_sequences`, with a row for every record of the `batches` ledger."""
    zones = read_timezones(lake, plan.batches)
    rows = [
        vars(batch) | {"batch_id": batch.batch, "timezone": zone, "retracted": batch.batch in plan.retracted}
        for batch, zone in zip(plan.batches, zones, strict=True)
    ]
    create(db, "ledger_sequences", pa.Table.from_pylist(rows, SEQUENCES))


def _add_references(db: Database, lake: Lake, plan: Plan, retracted: list[Batch]) -> list[Batch]:
    """Create `lake_references`, `heirs` and `touched_lines`, and return those of `retracted` that are referred to.

    `heirs` gives each row of those batches its first reference in a stored batch. `touched_lines` are the rows that a
    changed batch inherits, or did until it was retracted.
    """
    changed, sequences = {batch.sequence for batch in plan.changed}, {batch.sequence for batch in retracted}
    referring = [
        batch
        for batch in plan.batches
        if batch.sequence in changed or (batch.batch not in plan.retracted and not sequences.isdisjoint(batch.origins))
    ]
    create(db, "changed_sequences", pa.table({"sequence": pa.array(changed, pa.int32())}))
    db.execute(f"""
        create table lake_references as from {rows_of(db, lake, REFERENCES, referring)};
        create table orphan_runs as
        from lake_references join ledger_sequences using (sequence)
        where origin in (select sequence from ledger_sequences where retracted);
        -- Each version of a growing log has the same runs, so only the first of each is expanded.
        create table first_runs as
        from orphan_runs
        qualify row_number() over (partition by retracted, origin, origin_line, rows order by sequence, line) = 1;
        create table heirs as
        from ({EXPANDED.format(runs="first_runs where not retracted")})
        qualify row_number() over (partition by origin, origin_line order by sequence, line) = 1;
        create view touched_lines as
        from heirs semi join changed_sequences using (sequence)
        union all
        {EXPANDED.format(runs="first_runs where retracted")}
    """)
    referred = set().union(*(batch.origins for batch in referring))
    return [batch for batch in retracted if batch.sequence in referred]


def _add_waiting(db: Database, lake: Lake, plan: Plan) -> None:
    """Create `waiting_rows`, with one row per key that waits, in the first batch that has it."""
    db.execute("create table waiting_rows (batch varchar)")
    waiting = still_waiting(plan.batches, plan.retracted)
    for dataset in BY_CASE:
        if batches := [batch for batch in waiting if BY_KIND[batch.kind] is dataset]:
            files = parquet(lake.files(WAITING.name, [batch.name for batch in batches]))
            first = f"select arg_min(batch, list_position(?, batch)) from {files} group by {', '.join(dataset.key)}"
            db.execute(f"insert into waiting_rows {first}", [[batch.batch for batch in batches]])
