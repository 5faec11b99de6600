"""What the lake already knows of a new batch's cases."""

from dataclasses import asdict

from reviewdesk.database import Database, parquet
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, read_batches
from reviewdesk.lake.datasets import BY_KIND, Dataset
from reviewdesk.lake.index import CaseIndex
from reviewdesk.project import Project


class StoredBatches:
    """Every batch so far, retracted or not. Only those that share a case with the new one are read."""

    def __init__(self, db: Database, project: Project) -> None:
        self.db, self.lake = db, Lake(project.lake)
        self.batches = read_batches(self.lake)
        self.index = CaseIndex(db, self.lake, project.index, self.batches)

    def look_up(self, dataset: Dataset) -> list[int]:
        """The batches that share a case with `good`.

        Also makes `earlier`, their rows of those cases in this dataset, and `repeats`, the lines of `good` whose key
        came before, in the lake or higher in the file.
        """
        related = self.index.holding("good") if dataset.key else []
        self.db.register("no_rows", dataset.schema.empty_table())
        files = self._files(dataset, [self.batches[sequence - 1] for sequence in related])
        rows = f"{files} semi join good using (case_id)" if files else "no_rows"
        self.db.execute(f"create or replace table earlier as from {rows}")

        key = ", ".join(dataset.key or ["line"])
        self.db.execute(f"""
            create or replace table repeats as
            with firsts as (select {key}, min(line) as first_line from good group by all having count(*) > 1)
            select line from good join firsts using ({key}) where line > first_line
            union
            select line from good semi join earlier using ({key})
        """)
        return related

    def commit(self, batch: Batch) -> None:
        self.lake.append("batches", asdict(batch))
        self.batches.append(batch)
        self.index.add(batch)

    def _files(self, dataset: Dataset, batches: list[Batch]) -> str | None:
        paths = self.lake.files(dataset.name, [batch.batch for batch in batches if BY_KIND[batch.kind] is dataset])
        return parquet(paths) if paths else None
