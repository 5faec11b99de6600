"""Find the lake's rows of given cases."""

from functools import cached_property

import pyarrow as pa

from reviewdesk import sql
from reviewdesk.database import Database, Relation, create, literal, parquet
from reviewdesk.erasure.fields import OTHER_DATASETS
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.datasets import TEXT, TIME, WAITING
from reviewdesk.lake.index import CaseIndex, batch_files
from reviewdesk.project import Project

Files = dict[str, list[str]]  # names, by dataset

TIMES = ("received_at", "finished_at", "observed_at")
COLUMNS = pa.schema(
    {
        **dict.fromkeys(["case_id", "receipt_id", "image", "result", "raw", "file", "batch", "device"], TEXT),
        **dict.fromkeys(["sequence", "line"], pa.int64()),
        **dict.fromkeys(TIMES, TIME),
        "slices": pa.map_(TEXT, TEXT),
    }
)


class StoredRows:
    """Hold the project's lock."""

    def __init__(self, db: Database, project: Project) -> None:
        self.db, self.project, self.lake = db, project, Lake(project.lake)
        self.batches = read_batches(self.lake)
        db.execute(sql.text("queries/erasure/macros"))
        create(db, "no_rows", COLUMNS.empty_table())

    @cached_property
    def index(self) -> CaseIndex:
        return CaseIndex(self.db, self.lake, self.project.index, self.batches)

    def of_cases(self, name: str, ids: str) -> Relation:
        """Create a table of every row that has a `case_id` of `ids`, in any dataset, retracted or not."""
        batches = [self.batches[sequence - 1] for sequence in self.index.holding(ids)]
        rows = self.read(batch_files(batches) | self.unindexed)
        return create(self.db, name, f"(from {rows} semi join {ids} using (case_id))")

    @cached_property
    def unindexed(self) -> Files:
        waiting = [batch.name for batch in self.batches if batch.waiting]
        others = {dataset: list(filter(None, names(self.lake))) for dataset, names in OTHER_DATASETS.items()}
        return {WAITING.name: waiting} | others

    def read(self, files: Files) -> Relation:
        """These files' rows, with the `dataset` and `name` of their file, their `time`, and the rest of `COLUMNS`."""
        selects = ["select *, '' as dataset, '' as name from no_rows"]
        for dataset, names in files.items():
            if names:
                source = parquet(self.lake.files(dataset, names), COLUMNS)
                selects.append(f"select *, {literal(dataset)} as dataset, parse_filename(filename, true) from {source}")
        return Relation(f"""(
            select *, coalesce({", ".join(TIMES)}) as time
            from ({" union all ".join(selects)})
        )""")
