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

from reviewdesk.database import Database, Relation, count, create, create_texts, first_column, literal, one, query_file
from reviewdesk.erasure import free_text, prefect_logs
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.lake import populations
from reviewdesk.lake.datasets import DECISIONS, QUARANTINE, REVIEWS, TEXT, WAITING
from reviewdesk.lake.erasures import PREFIX
from reviewdesk.lake.holds import DEVICE, Hold, read_holds
from reviewdesk.lake.index import batch_files
from reviewdesk.lake.store import Record

PLAN = pa.schema(dict.fromkeys(["kind", "value", "new_id", "salt"], TEXT))
RANDOM = "md5(uuid()::varchar)"
NEW_ID = f"'{PREFIX}' || {RANDOM}"
VALUES = "list_append(map_values(slices), result)"
BATCHES_PER_SCAN = 50


def plan_request(stored: StoredRows, wanted: Relation) -> Record | None:
    """Plan to erase these `case_id`s, and return the record. None if no stored row has any."""
    db = stored.db
    ids = create(db, "asked", f"(from {wanted} where not is_erased(case_id))")
    rows = stored.of_cases("case_rows", ids)
    _start(db, rows)
    changed = f"(from {rows} union all from {_add_siblings(stored, rows)})"
    free_text.bad_rows(stored)
    _add_texts(stored, rows, ids, read_holds(stored.project))
    # An id can be known from a bad row alone.
    quoted = "select value from mentions where kind = 'id' and text in (select raw from bad_rows)"
    db.execute(f"insert into plan select 'case', value, {NEW_ID}, null from ({quoted} except {planned('case')})")
    return _finish(stored, changed, {"reason": "request"})


def plan_expiry(stored: StoredRows, rows: Relation, before: datetime) -> Record | None:
    """Plan to erase the cases of these rows, and the text of the bad rows that were stored before a time.

    Whole days expire, and a receipt's captures count together only within a day. So later ones keep their receipt's id.
    A hold that is in force keeps its value, since erasing that would end it.
    """
    _start(stored.db, rows)
    old = [batch.sequence for batch in stored.batches if datetime.fromisoformat(batch.stored_at) < before]
    _add(stored.db, "text", f"select raw from {free_text.bad_rows(stored)} where sequence <= {max(old, default=0)}")
    _add_texts(stored, rows, rows, [hold for hold in read_holds(stored.project) if hold.lifted_at])
    return _finish(stored, rows, {"reason": "retention", "before": before.isoformat()})


def planned(kind: str) -> Relation:
    return Relation(f"(select value from plan where kind = '{kind}')")


def planned_holds(db: Database) -> list[int]:
    return sorted(map(int, first_column(db, planned("hold"))))


def _start(db: Database, rows: Relation) -> None:
    """Create the plan, with the cases of these rows."""
    create(db, "plan", PLAN.empty_table())
    salt = f"if(count(raw) > 0, {RANDOM}, null)"
    db.execute(f"insert into plan select 'case', case_id, {NEW_ID}, {salt} from {rows} group by case_id")


def _add(db: Database, kind: str, values: str) -> None:
    distinct = f"select distinct '{kind}', value from ({values}) as found (value) where value is not null"
    db.execute(f"insert into plan (kind, value) {distinct}")


def _add_siblings(stored: StoredRows, rows: Relation) -> Relation:
    """Add the receipts of these rows, and their other captures. Returns the rows of those captures."""
    db = stored.db
    _add(db, "receipt", f"select receipt_id from {rows} where not is_erased(receipt_id)")
    if count(db, planned("receipt")):
        files = {name: stored.unindexed[name] for name in (WAITING.name, populations.DATASET)}
        files[DECISIONS.name] = batch_files(stored.batches).get(DECISIONS.name, [])
        captures = f"{stored.read(files)} where receipt_id in {planned('receipt')}"
        _add(db, "sibling", f"select case_id from {captures} and case_id not in {planned('case')}")
    siblings = stored.of_cases("sibling_rows", f"(select value as case_id from {planned('sibling')})")
    return Relation(f"(from {siblings} where receipt_id in {planned('receipt')})")


def _add_texts(stored: StoredRows, rows: Relation, ids: Relation, holds: list[Hold]) -> None:
    """Add the texts and pages that mention an erased case, and those of `holds` whose value only erased cases have."""
    db, holds = stored.db, [hold for hold in holds if hold.slice != DEVICE]
    texts = free_text.ledger_texts(stored.lake) | prefect_logs.read_texts(stored.project)
    messages = create_texts(db, "messages", "text", texts)
    pages = create(db, "pages", free_text.page_texts(stored.project))
    held = create_texts(db, "held", "value", (hold.value for hold in holds))

    # Search the messages and bad rows for all that identifies the cases, and the pages for their values.
    found = f"select distinct 'value' as kind, unnest({VALUES}) as value from {rows}"
    values = create(db, "case_values", f"(from ({found}) where value is not null)")
    phrases = f"""(
        from {values} union select 'id', case_id from {ids} union select 'receipt', receipt_id from {rows}
        union select 'image', image from {rows}
    )"""
    mentions = _mentions(db, "mentions", f"(from {messages} union all select raw from bad_rows)", phrases)
    db.execute(f"delete from {mentions} where text in (from {messages}) and is_mere_number(text, kind, value)")
    shown = _mentions(db, "shown", pages, values)

    # A value is erased if something quotes it, and no other case has it.
    quoted = f"select value from {mentions} union select value from {shown} union from {held}"
    _add(db, "value", f"select value from {values} where value in ({quoted})")
    _spare_shared_values(stored)

    erased = set(first_column(db, f"from {held} where value in {planned('value')}"))
    _add(db, "hold", f"select unnest({[hold.hold_id for hold in holds if hold.value in erased]}::varchar[])")
    _add(db, "text", f"select text from {mentions} where kind != 'value' or value in {planned('value')}")

    # A page is deleted if it shows an erased value or message. It may cut a message short.
    opening = "array_to_string(words(text)[:10], ' ')"
    openings = f"(select 'text' as kind, {opening} as value from {messages} where text in {planned('text')})"
    quoting = _mentions(db, "quoting", pages, openings)
    outdated = f"from {shown} where value in {planned('value')} union all from {quoting}"
    _add(db, "page", f"select page from {pages} semi join ({outdated}) using (text)")


def _mentions(db: Database, name: str, texts: str, phrases: str) -> Relation:
    """Create a table of each text with each phrase that it mentions. The search is skipped if either is empty."""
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
    """Add the text and the files of the `changed` rows, and the record. None if there is nothing to erase."""
    db = stored.db
    _add(db, "text", f"select raw from {changed}")
    if not one(db, "select count(*) from plan where kind in ('case', 'text')"):
        return None
    _add(db, "file", f"select dataset || '/' || name from {changed}")
    _add(db, "file", f"select '{QUARANTINE.name}/' || name from bad_rows where raw in {planned('text')}")
    touched = "(select value as case_id from plan where kind in ('case', 'sibling'))"
    record = {
        "at": datetime.now(UTC).isoformat(),
        **fields,
        "cases": count(db, planned("case")),
        "batches": stored.index.holding(touched),
    }
    _add(db, "record", f"select {literal(json.dumps(record))}")
    return record
