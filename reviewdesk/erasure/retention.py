"""Erase the cases that are past `retention_days`."""

import logging
import math
from datetime import UTC, datetime

import pyarrow as pa

from reviewdesk.database import Relation, create, literal, query_file, scratch
from reviewdesk.erasure.applying import commit_and_apply
from reviewdesk.erasure.cutoff import retention_cutoff
from reviewdesk.erasure.plan import plan_expiry
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.files import read_cache, write_cache
from reviewdesk.lake import populations
from reviewdesk.lake.batches import read_retracted
from reviewdesk.lake.datasets import TEXT, TIME, WAITING
from reviewdesk.lake.erasures import keyed_pseudonym
from reviewdesk.lake.index import batch_files
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.wording import counted

log = logging.getLogger(__name__)


def erase_expired(project: Project, run: Run) -> bool:
    """Erase the cases past `retention_days` from the lake. If there were any, build, and then call `clean_copies`."""
    days, expire_days = project.settings.retention_days or 0, project.settings.desk.expire_days
    with scratch(project.work) as db:
        if not (stored := StoredRows(db, project)).batches:
            return False
        cutoff = retention_cutoff(stored, run, days)
        before = cutoff.astimezone(UTC)
        if record := plan_expiry(stored, _expired_rows(stored, before), before):
            commit_and_apply(db, project)
            log.info("Erased %s from before %s (retention_days).", counted(record["cases"], "case"), cutoff.date())
    if record and days < expire_days:
        log.warning(
            f"retention_days = {days} is below desk.expire_days = {expire_days}, so cases are erased while they may "
            "still wait for the desk, and their later labels are dropped."
        )
    return bool(record)


def _expired_rows(stored: StoredRows, before: datetime) -> Relation:
    """The lake's rows of every case that is older than `before`, and not yet erased."""
    db, lake = stored.db, stored.lake
    splits = {each["split"]: datetime.fromisoformat(each["split_at"]) for each in lake.records(populations.SPLITS)}
    create(db, "splits", pa.table({"name": pa.array(splits, TEXT), "split_at": pa.array(splits.values(), TIME)}))
    is_due = any(split_at < before for split_at in splits.values())
    query = query_file(
        "erasure/old_rows",
        dated=_old_batch_rows(stored, before),
        labelled=stored.read({populations.DATASET: list(splits) if is_due else []}),
        pseudonym=keyed_pseudonym(lake, "receipt_id"),
        before=literal(before),
    )
    rows = stored.of_cases("candidate_rows", create(db, "candidates", query))
    retracted = read_retracted(lake, stored.batches)
    sequences = [batch.sequence for batch in stored.batches if batch.batch in retracted]
    expired = query_file("erasure/expired", rows=rows, retracted=sequences, before=literal(before))
    return create(db, "case_rows", f"(from {rows} semi join {expired} using (case_id))")


def _old_batch_rows(stored: StoredRows, before: datetime) -> Relation:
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
