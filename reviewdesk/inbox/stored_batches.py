"""The batches in the lake, and how a new file overlaps them."""

from dataclasses import asdict
from typing import NamedTuple

from reviewdesk.database import Database, Relation, create, one, parquet, query_file
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, read_batches
from reviewdesk.lake.datasets import BY_KIND, Dataset
from reviewdesk.lake.index import CaseIndex
from reviewdesk.project import Project


class Overlap(NamedTuple):
    related: list[int]  # the sequence numbers of the batches, in any dataset, that share a case with the file
    earlier: Relation  # their rows of those cases, in the file's dataset
    repeats: Relation  # `line`, for each row whose key is in `earlier` or higher in the file
    repeat_count: int


class StoredBatches:
    """Every batch so far, retracted or not."""

    def __init__(self, db: Database, project: Project) -> None:
        self.db, self.lake = db, Lake(project.lake)
        self.batches = read_batches(self.lake)
        self.ids = {batch.batch for batch in self.batches}
        self.index = CaseIndex(db, self.lake, project.index, self.batches)

    def find_overlap(self, dataset: Dataset, rows: Relation) -> Overlap:
        """Only the batches that share a case with `rows` are read."""
        db, related = self.db, self.index.holding(rows) if dataset.key else []
        batches = [self.batches[sequence - 1] for sequence in related]
        paths = self.lake.files(dataset.name, [batch.batch for batch in batches if BY_KIND[batch.kind] is dataset])
        shared = f"(from {parquet(paths)} semi join {rows} using (case_id))" if paths else dataset.schema.empty_table()
        earlier, key = create(db, "earlier", shared), ", ".join(dataset.key or ["line"])
        repeats = create(db, "repeats", query_file("inbox/repeated_lines", rows=rows, earlier=earlier, key=key))
        return Overlap(related, earlier, repeats, one(db, f"select count(*) from {repeats}"))

    def commit(self, batch: Batch) -> None:
        self.lake.append("batches", asdict(batch))
        self.batches.append(batch)
        self.ids.add(batch.batch)
        self.index.add(batch)
