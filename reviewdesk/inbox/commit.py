"""Write a batch's rows to the lake. They count once `StoredBatches.commit` has appended its ledger record."""

from itertools import chain
from typing import NamedTuple

from reviewdesk.database import Database, Relation, ahead, create, literal, parts
from reviewdesk.errors import Refused
from reviewdesk.inbox.discovery import InputFile
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import BY_KIND, QUARANTINE, REFERENCES, WAITING


class RowTexts(NamedTuple):
    source: Relation  # every row that was read
    text: str  # an expression on it, which is too slow to compute for all


class Prepared(NamedTuple):
    """A ledger record, and the rows that it will commit."""

    batch: Batch
    rows: Relation
    references: Relation
    waiting: Relation
    bad: Relation
    repeats: Relation  # `line`, for each of `rows` that may repeat an earlier key
    texts: RowTexts


def write_rows(db: Database, lake: Lake, prepared: Prepared, file: InputFile | None = None) -> None:
    """`file` is where the rows come from, unless they have waited in the lake. It may be read up to the last moment."""
    batch = prepared.batch
    kept = " union all ".join(f"select line from {rows}" for rows in (prepared.repeats, prepared.waiting, prepared.bad))
    texts = Relation("(select null::bigint as line, null::varchar as raw limit 0)")
    if db.execute(f"{kept} limit 1").fetchall():
        source, text = prepared.texts
        texts = create(db, "texts", f"(select line, {text} as raw from {source} where line in ({kept}))")
    if file and file.has_changed():
        raise Refused("it changed while it was being read. The next run will take it.")

    def labelled(rows: Relation, columns: str) -> str:
        place = f"{literal(batch.batch)} as batch, {batch.sequence} as sequence"
        return f"select {place}, {columns}, texts.raw from {rows} as rows left join {texts} as texts using (line)"

    for dataset, rows, is_written in [
        (BY_KIND[batch.kind], prepared.rows, True),
        (QUARANTINE, prepared.bad, batch.bad_rows),
        (REFERENCES, prepared.references, batch.referenced),
    ]:
        if is_written:
            query = labelled(rows, ", ".join(["line", *dataset.columns]))
            lake.write(dataset.name, batch.name, dataset.schema, ahead(parts(db, query)))
    if batch.waiting:
        first = next(chunks := parts(db, labelled(prepared.waiting, "rows.*")))
        lake.write(WAITING.name, batch.name, first.schema, chain([first], chunks))
