"""Write a batch's rows to the lake. They count once `StoredBatches.commit` has appended its ledger record."""

from reviewdesk.database import Database, Relation, ahead, create, literal, parts
from reviewdesk.errors import Refused
from reviewdesk.inbox.discovery import InputFile
from reviewdesk.inbox.parse.parser import Parsed
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import BY_KIND, QUARANTINE


def write_rows(
    db: Database, lake: Lake, file: InputFile, batch: Batch, rows: Relation, parsed: Parsed, repeats: Relation
) -> None:
    """Write `rows` and the file's bad rows. The bad ones, and those on the lines in `repeats`, keep their text."""
    texts = Relation("(select null::bigint as line, null::varchar as raw limit 0)")
    if batch.repeats or batch.bad_rows:
        lines = f"line in (from {repeats} union all select line from {parsed.bad})"
        texts = create(db, "texts", f"(select line, {parsed.row_text} as raw from {parsed.source} where {lines})")
    if file.has_changed():
        raise Refused("it changed while it was being read. The next run will take it.")
    quarantine = [(QUARANTINE, parsed.bad)] if batch.bad_rows else []
    for dataset, relation in [(BY_KIND[batch.kind], rows), *quarantine]:
        columns = f"{literal(batch.batch)} as batch, {batch.sequence} as sequence, line, {', '.join(dataset.columns)}"
        query = f"select {columns}, texts.raw from {relation} left join {texts} as texts using (line)"
        lake.write(dataset.name, batch.batch, dataset.schema, ahead(parts(db, query)))
