"""Work out all that an erasure changes, as one table: `plan`. Nothing is changed yet.

kind      value
case      an id, with its random `new_id` and the `salt` of its scrambled values
receipt   a receipt's id, which its other captures lose too
sibling   the id of such a capture
value     a slice value or a result that some stored text quotes, and that no other case has
hold      the id of a hold on such a value
text      a bad row, a message or a note that is replaced whole
page      a morning page to delete
file      a file of the lake to rewrite, as dataset/name
record    the erasure's record, as JSON
"""

import json
from datetime import UTC, datetime

import pyarrow as pa

from reviewdesk.database import Database, Relation, count, create, literal, one, query_file
from reviewdesk.erasure import free_text, prefect_logs
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.lake import populations
from reviewdesk.lake.datasets import DECISIONS, REVIEWS, TEXT, WAITING
from reviewdesk.lake.erasures import PREFIX
from reviewdesk.lake.holds import DEVICE, Hold, read_holds
from reviewdesk.lake.index import batch_files
from reviewdesk.lake.store import Record

PLAN = pa.schema(dict.fromkeys(["kind", "value", "new_id", "salt"], TEXT))
RANDOM = "md5(uuid()::varchar)"
VALUES = "list_append(map_values(slices), result)"
BATCHES_PER_SCAN = 50


def plan_request(stored: StoredRows, wanted: Relation) -> Record | None:
    """Plan to erase these `case_id`s, and return the record. None if no stored row has any."""
    db = stored.db
    ids = create(db, "asked", f"(from {wanted} where not is_erased(case_id))")
    rows = _start(stored, stored.of_cases("case_rows", ids))
    _add(stored, "receipt", f"select receipt_id from {rows} where not is_erased(receipt_id)")
    with_receipts = {
        name: files for name, files in stored.unindexed.items() if name in (WAITING.name, populations.DATASET)
    }
    with_receipts[DECISIONS.name] = batch_files(stored.batches).get(DECISIONS.name, [])
    if count(db, planned("receipt")):
        captures = f"{stored.read(with_receipts)} where receipt_id in {planned('receipt')}"
        _add(stored, "sibling", f"select case_id from {captures} and case_id not in {planned('case')}")
    siblings = stored.of_cases("sibling_rows", f"(select value as case_id from {planned('sibling')})")
    changed = f"(from {rows} union all from {siblings} where receipt_id in {planned('receipt')})"
    free_text.bad_rows(stored)
    _add_texts(stored, rows, ids, changed, read_holds(stored.project))
    # An id can be known from a bad row alone.
    quoted = (
        f"select value from mentions where kind = 'id' and text in (select raw from bad_rows) except {planned('case')}"
    )
    db.execute(f"insert into plan select 'case', value, '{PREFIX}' || {RANDOM}, null from ({quoted})")
    return _finish(stored, changed, {"reason": "request"})


def plan_expiry(stored: StoredRows, rows: Relation, before: datetime) -> Record | None:
    """Plan to erase the cases of these rows, and the text of the bad rows that were stored before a time.

    Whole days expire, and a receipt's captures count together only within a day. So later ones keep their receipt's id.
    A hold that is in force keeps its value, since erasing that would end it.
    """
    _start(stored, rows)
    old = [batch.sequence for batch in stored.batches if datetime.fromisoformat(batch.stored_at) < before]
    bad_rows = free_text.bad_rows(stored)
    _add(stored, "text", f"select raw from {bad_rows} where sequence <= {max(old, default=0)}")
    _add_texts(stored, rows, rows, rows, [hold for hold in read_holds(stored.project) if hold.lifted_at])
    return _finish(stored, rows, {"reason": "retention", "before": before.isoformat()})


def planned(kind: str) -> Relation:
    return Relation(f"(select value from plan where kind = '{kind}')")


def _start(stored: StoredRows, rows: Relation) -> Relation:
    create(stored.db, "plan", PLAN.empty_table())
    stored.db.execute(f"""
        insert into plan
        select 'case', case_id, '{PREFIX}' || {RANDOM}, if(count(raw) > 0, {RANDOM}, null) from {rows} group by case_id
    """)
    return rows


def _add(stored: StoredRows, kind: str, values: str) -> None:
    distinct = f"select distinct '{kind}', value from ({values}) as found (value) where value is not null"
    stored.db.execute(f"insert into plan (kind, value) {distinct}")


def _add_texts(stored: StoredRows, rows: Relation, ids: Relation, changed: str, holds: list[Hold]) -> None:
    """Add the texts and pages that mention an erased case, and those of `holds` whose value only erased cases have."""
    db, holds = stored.db, [hold for hold in holds if hold.slice != DEVICE]
    messages = free_text.ledger_texts(stored.lake) | prefect_logs.read_texts(stored.project)
    create(db, "messages", pa.table({"text": pa.array(messages, TEXT)}))
    found = f"select distinct 'value' as kind, unnest({VALUES}) as value from {rows}"
    values = create(db, "case_values", f"(from ({found}) where value is not null)")
    phrases = f"""(
        from {values} union select 'id', case_id from {ids} union select 'receipt', receipt_id from {rows}
        union select 'image', image from {rows}
    )"""
    mentions = _mentions(db, "mentions", "(from messages union all select raw from bad_rows)", phrases)
    db.execute(f"delete from {mentions} where text in (from messages) and is_mere_number(text, kind, value)")
    pages = create(db, "pages", free_text.page_texts(stored.project))
    shown = _mentions(db, "shown", pages, values)
    held = create(db, "held", pa.table({"value": pa.array([hold.value for hold in holds], TEXT)}))
    quoted = f"select value from {mentions} union select value from {shown} union from {held}"
    _add(stored, "value", f"select value from {values} where value in ({quoted})")
    _spare_shared_values(stored)

    gone = {value for (value,) in db.execute(f"from {held} where value in {planned('value')}").fetchall()}
    _add(stored, "hold", f"select unnest({[hold.hold_id for hold in holds if hold.value in gone]}::varchar[])")
    _add(stored, "text", f"select text from {mentions} where kind != 'value' or value in {planned('value')}")
    _add(stored, "text", f"select raw from {changed}")
    start = "array_to_string(words(text)[:10], ' ')"  # a page may cut a message short
    starts = f"(select 'text' as kind, {start} as value from messages where text in {planned('text')})"
    outdated = (
        f"from {shown} where value in {planned('value')} union all from {_mentions(db, 'quoting', pages, starts)}"
    )
    _add(stored, "page", f"select page from {pages} semi join ({outdated}) using (text)")


def _mentions(db: Database, name: str, texts: str, phrases: str) -> Relation:
    if all(db.execute(f"from {rows} limit 1").fetchall() for rows in (texts, phrases)):
        return create(db, name, query_file("erasure/mentions", texts=texts, phrases=phrases))
    return create(db, name, "(select '' as text, '' as kind, '' as value limit 0)")


def _spare_shared_values(stored: StoredRows) -> None:
    """Take out of the plan a value that other cases have too, such as a country. The newest batches are read first."""
    files, start, end = batch_files(reversed(stored.batches)), 0, 1
    files.pop(REVIEWS.name, None)
    while start < max(map(len, files.values()), default=0) and count(stored.db, planned("value")):
        rows = stored.read({dataset: names[start:end] for dataset, names in files.items()})
        others = f"select unnest({VALUES}) from {rows} where case_id not in {planned('case')}"
        stored.db.execute(f"delete from plan where kind = 'value' and value in ({others})")
        start, end = end, end + BATCHES_PER_SCAN


def _finish(stored: StoredRows, changed: str, fields: Record) -> Record | None:
    db = stored.db
    if not one(db, "select count(*) from plan where kind in ('case', 'text')"):
        return None
    _add(stored, "file", f"select dataset || '/' || name from {changed}")
    _add(stored, "file", f"select 'quarantine/' || name from bad_rows where raw in {planned('text')}")
    touched = "(select value as case_id from plan where kind in ('case', 'sibling'))"
    record = {
        "at": datetime.now(UTC).isoformat(),
        **fields,
        "cases": count(db, planned("case")),
        "batches": stored.index.holding(touched),
    }
    _add(stored, "record", f"select {literal(json.dumps(record))}")
    return record
