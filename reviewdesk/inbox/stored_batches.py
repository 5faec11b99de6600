"""The batches in the lake, and how a new file overlaps them."""

from dataclasses import asdict
from typing import NamedTuple

import pyarrow as pa

from reviewdesk.database import Database, Relation, create, parquet, query_file
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, read_batches, read_retracted, read_timezones
from reviewdesk.lake.datasets import BY_KIND, DECISION, DECISIONS, REVIEWS, Dataset
from reviewdesk.lake.index import CaseIndex
from reviewdesk.project import Project
from reviewdesk.scoring.photo_measures import MEASURES

ORIGINS = pa.schema(
    {"sequence": pa.int32(), "timezone": pa.string(), "format_version": pa.int32(), "retracted": pa.bool_()}
)


class Overlap(NamedTuple):
    related: list[int]  # the sequence numbers of the batches, in any dataset, that share a case with the rows
    earlier: Relation  # their rows of those cases in the same dataset, each with `timezone` and `retracted`


class StoredBatches:
    """Every batch so far, retracted or not."""

    def __init__(self, db: Database, project: Project) -> None:
        self.db, self.lake = db, Lake(project.lake)
        self.batches = read_batches(self.lake)
        self.ids = {batch.batch for batch in self.batches}
        self.index = CaseIndex(db, self.lake, project.index, self.batches)

    def split_identical(self, dataset: Dataset, rows: Relation, holding: list[int]) -> tuple[Relation, Relation]:
        """Split parsed rows into those that must be stored, and `line`, `origin` and `origin_line` for the others."""
        db, key = self.db, ", ".join(dataset.key)
        if not (stored := self._rows(dataset, holding)):
            return rows, Relation("(select 0 as line, 0 as origin, 0 as origin_line limit 0)")
        values, reusable = [name for name in dataset.columns if name not in (*DECISION, *MEASURES)], "true"
        if dataset is DECISIONS:
            values += [f"if(from_image, null, {name})" for name in ("logits", *MEASURES)]
            reusable = "not (retracted and from_image and logits is null)"  # retracting has its image tried again
        digest = f"hash({', '.join(values)}) as digest"
        # Format version 1 stored every repeat, with text that must not be published. Those are not referred to.
        columns = f"{key}, sequence, line, raw is not null as is_repeat, {reusable} as is_reusable, {digest}"
        digests = create(db, "digests", f"(select {columns} from {stored} where format_version > 1 or raw is null)")
        parsed = f"(select line, case_id, {digest} from {rows})"
        query = query_file("inbox/identical_rows", rows=parsed, stored=digests, key=key, latest_only=dataset is REVIEWS)
        identical = create(db, "identical", query)
        # Below a new row of its case, a line could become a conflict, and the row that it refers to has no text.
        db.execute(f"""
            drop table {digests};
            delete from {identical} using (select case_id, line from {rows} anti join {identical} using (line)) as other
            where not is_repeat and other.case_id = {identical}.case_id and other.line < {identical}.line
                and {dataset is DECISIONS}
        """)
        return create(db, "unseen", f"(from {rows} anti join {identical} using (line))"), identical

    def find_overlap(self, dataset: Dataset, rows: Relation, among: list[int] | None = None) -> Overlap:
        """Only the batches that share a case with `rows` are read."""
        related = self.holding(dataset, rows, among)
        if stored := self._rows(dataset, related):
            return Overlap(related, create(self.db, "earlier", f"(from {stored} semi join {rows} using (case_id))"))
        schema = pa.unify_schemas([dataset.schema, ORIGINS])
        return Overlap(related, create(self.db, "earlier", schema.empty_table()))

    def commit(self, batch: Batch) -> None:
        self.lake.append("batches", asdict(batch))
        self.batches.append(batch)
        self.ids.add(batch.batch)
        self.index.add(batch)

    def holding(self, dataset: Dataset, rows: Relation, among: list[int] | None = None) -> list[int]:
        """The sequences of the batches that share a case with `rows`. If given, `among` must include them all."""
        return self.index.holding(rows, among) if dataset.key else []

    def _rows(self, dataset: Dataset, sequences: list[int]) -> Relation | None:
        """The rows that these batches have in a dataset, with the columns of `ORIGINS`. None if they have none."""
        batches = [self.batches[sequence - 1] for sequence in sequences]
        if not (batches := [batch for batch in batches if BY_KIND[batch.kind] is dataset]):
            return None
        retracted = read_retracted(self.lake, self.batches)
        origins = [
            vars(batch) | {"timezone": zone, "retracted": batch.batch in retracted}
            for batch, zone in zip(batches, read_timezones(self.lake, batches), strict=True)
        ]
        files = parquet(self.lake.files(dataset.name, [batch.name for batch in batches]), dataset.schema)
        table = create(self.db, "origins", pa.Table.from_pylist(origins, ORIGINS))
        return Relation(f"(from {files} join {table} using (sequence))")
