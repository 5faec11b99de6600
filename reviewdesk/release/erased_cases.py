"""Join a file's labelled cases to frozen ones that an erasure has changed, so that no receipt changes population."""

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.database import Database, create
from reviewdesk.lake import Lake
from reviewdesk.lake.erased_values import ErasedValues
from reviewdesk.lake.erasures import keyed_pseudonym
from reviewdesk.project import Project


def with_erasures(db: Database, project: Project, frozen: pa.Table, incoming: pa.Table) -> pa.Table:
    """The frozen rows, and then the incoming ones that are not of an erased case.

    A new capture of an erased receipt takes the receipt's pseudonym. An erased row gets its image's hash back, in
    memory, if another row has that image.
    """
    erased = ErasedValues(db, Lake(project.lake), project.index)
    if not erased.records:
        return pa.concat_tables([frozen, incoming])
    create(db, "frozen", frozen.select(["receipt_id", "image_sha256"]))
    create(db, "incoming", incoming.select(["case_id", "receipt_id", "image_sha256"]))
    cases = db.table(erased.among("case", "select case_id as value from incoming")).to_arrow_table()["value"]
    receipts = erased.among("receipt", "select receipt_id as value from incoming")
    renamed = db.sql(f"""
        select distinct receipt_id as old, {keyed_pseudonym(erased.lake, "receipt_id")} as new
        from incoming anti join frozen using (receipt_id)
        where new in (select receipt_id from frozen) or old in (from {receipts})
    """).to_arrow_table()
    restored = db.sql(f"""
        select {keyed_pseudonym(erased.lake, "image_sha256")} as old, image_sha256 as new
        from (select image_sha256 from frozen union select image_sha256 from incoming)
        where old != new and old in (select image_sha256 from frozen)
    """).to_arrow_table()
    incoming = incoming.filter(pc.invert(pc.is_in(incoming["case_id"], cases)))
    return pa.concat_tables([_replaced(frozen, "image_sha256", restored), _replaced(incoming, "receipt_id", renamed)])


def _replaced(rows: pa.Table, name: str, changes: pa.Table) -> pa.Table:
    column = pc.coalesce(changes["new"].take(pc.index_in(rows[name], changes["old"])), rows[name])
    return rows.set_column(rows.column_names.index(name), name, column)
