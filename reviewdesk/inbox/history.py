"""What the lake already knows of a new batch's cases."""

from dataclasses import asdict

from reviewdesk.database import Database, one, parquet
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import BY_KIND, Dataset


class History:
    """Every batch so far, retracted or not, with an index from the hash of a case id to the batches that hold it.

    Making the index reads the lake's `case_id` columns, once a run. Nothing else reads an unrelated batch.
    """

    def __init__(self, db: Database, lake: Lake, batches: list[Batch]) -> None:
        self.db, self.lake, self.batches = db, lake, list(batches)
        db.execute("create table seen (id_hash ubigint, sequence integer)")
        for dataset in {dataset.name: dataset for dataset in BY_KIND.values() if dataset.key}.values():
            if files := self._files(dataset, batches):
                db.execute(f"insert into seen select hash(case_id), sequence from {files}")

    def look_up(self, dataset: Dataset) -> list[int]:
        """The batches that share a case with `good`.

        Also makes `earlier`, their rows of those cases in this dataset, and `repeats`, the lines of `good` whose key
        came before, in the lake or higher in the file.
        """
        related: list[int] = []
        if dataset.key and self.batches:
            shared = "from seen where id_hash in (select hash(case_id) from good)"
            related = sorted(one(self.db, f"select list(distinct sequence) {shared}") or [])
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
        if BY_KIND[batch.kind].key:
            self.db.execute(f"insert into seen select hash(case_id), {batch.sequence} from good")

    def _files(self, dataset: Dataset, batches: list[Batch]) -> str | None:
        paths = self.lake.files(dataset.name, [batch.batch for batch in batches if BY_KIND[batch.kind] is dataset])
        return parquet(paths) if paths else None
