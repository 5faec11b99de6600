"""Which cases are past `retention_days`."""

import math
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa

from reviewdesk.database import Relation, create, literal, query_file
from reviewdesk.erasure.stored_rows import StoredRows, batch_files
from reviewdesk.files import read_cache, write_cache
from reviewdesk.lake import Lake, populations
from reviewdesk.lake.batches import read_retracted
from reviewdesk.lake.datasets import WAITING
from reviewdesk.lake.erasures import keyed_pseudonym
from reviewdesk.lake.runs import Run, last_run

MAX_GAP = timedelta(days=31)


def first_kept_day(lake: Lake, run: Run, days: int) -> date:
    """A long gap since the last run may be a wrong clock, and an erasure cannot be undone. So it counts as a month."""
    previous = last_run(lake)
    latest = datetime.fromisoformat(previous.started_at).date() + MAX_GAP if previous else run.day
    return date.fromordinal(max(min(run.day, latest).toordinal() - days, date(1970, 1, 1).toordinal()))


def start_of(day: date, timezone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(timezone)).astimezone(UTC)


def expired_rows(stored: StoredRows, before: datetime) -> Relation:
    """The lake's rows of every case that is older than `before`, and not yet erased."""
    db, lake = stored.db, stored.lake
    splits = [(record["split"], datetime.fromisoformat(record["split_at"])) for record in lake.records("splits")]
    schema = pa.schema({"name": pa.string(), "split_at": pa.timestamp("us", "UTC")})
    create(db, "splits", pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in splits], schema))
    labelled = stored.read({populations.DATASET: [name for name, _ in splits]})
    is_due = any(split_at < before for _, split_at in splits)
    query = query_file(
        "erasure/old_rows",
        dated=_with_old_rows(stored, before),
        labelled=labelled if is_due else stored.read({}),
        pseudonym=keyed_pseudonym(lake, "receipt_id"),
        before=literal(before),
    )
    rows = stored.of_cases("candidate_rows", create(db, "candidates", query))
    retracted = read_retracted(lake, stored.batches)
    sequences = [batch.sequence for batch in stored.batches if batch.batch in retracted]
    expired = query_file("erasure/expired", rows=rows, retracted=sequences, before=literal(before))
    return create(db, "case_rows", f"(from {rows} semi join {expired} using (case_id))")


def _with_old_rows(stored: StoredRows, before: datetime) -> Relation:
    """The `case_id` of the batches' old rows that are not erased. Each file's oldest such row is cached.

    An erasure only makes that time later, so only new files are read, and those that seem to be due.
    """
    oldest = read_cache(cache := stored.project.index / "oldest.json")
    batches = {f"{batch.name} {batch.stored_at}": batch for batch in stored.batches}
    due = {key: batch for key, batch in batches.items() if oldest.get(key, 0) < before.timestamp()}
    files = batch_files(due.values()) | {WAITING.name: [batch.name for batch in due.values() if batch.waiting]}
    query = f"""(
        select name, if(time < {literal(before)}, case_id, null) as case_id, min(time) as time
        from {stored.read(files)} where not is_erased(case_id) group by all
    )"""
    found = create(stored.db, "oldest_rows", query)
    times = dict(stored.db.execute(f"select name, epoch(min(time)) from {found} group by name").fetchall())
    write_cache(cache, oldest | {key: times.get(batch.name, math.inf) for key, batch in due.items()})
    return found
