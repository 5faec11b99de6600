"""The ledger of erasures, and the keyed hashes by which an erased id is recognised when it comes again.

Erasure n is committed by writing its plan to `erasures/<n>.parquet`. Once the plan has been applied, that file is
overwritten with the hashes, and record n is appended. So an erasure is unfinished while it has a file and no record.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from reviewdesk.files import replacing
from reviewdesk.lake.batches import Batch, read_retracted
from reviewdesk.lake.store import Lake
from reviewdesk.project import Project

if TYPE_CHECKING:
    from reviewdesk.database import Database, Relation

ERASURES = "erasures"
ERASED = "(erased)"  # in place of a text
PREFIX = "erased-"  # of a pseudonym, before its 32 hex digits
MAX_SEGMENT = 64  # erasures

Kind = Literal["case", "receipt", "value"]  # a slice value


def is_erased(case_id: str) -> bool:
    """As the SQL macro of this name."""
    return case_id.startswith(PREFIX) and len(case_id.encode()) == len(PREFIX) + 32


def file_name(number: int) -> str:
    return f"{number:08d}"


def local_plan(project: Project, number: int) -> Path:
    """A copy of the plan, in the project folder that applied it. It tells the next build which cases changed."""
    return project.erasing / f"{file_name(number)}.parquet"


def committed_erasures(lake: Lake) -> int:
    """How many there are, counting an unfinished one."""
    return len(lake.names(ERASURES))


def with_erased_rows(lake: Lake, batches: list[Batch]) -> set[str]:
    """The batches that store rows of erased cases, or may have inherited some. No later file can replace those rows."""
    if not (touched := set().union(*(record["batches"] for record in lake.records(ERASURES)))):
        return set()
    retracted = read_retracted(lake, batches)
    handed_on = {sequence for sequence in touched if batches[sequence - 1].batch in retracted}
    return {batch.batch for batch in batches if batch.sequence in touched or not handed_on.isdisjoint(batch.origins)}


def keyed_hash(lake: Lake, kind: str, value: str) -> str:
    """SQL for the hash by which an erased value is recognised. `kind` and `value` are SQL too."""
    return f"md5_number_lower({_key(lake, 'erased')} || {kind} || {value})"


def keyed_pseudonym(lake: Lake, value: str) -> str:
    """SQL for what replaces a receipt's id or an image's hash. Equal values stay equal, also in later files."""
    return f"if(is_erased({value}), {value}, '{PREFIX}' || md5({_key(lake, 'pseudonym')} || {value}))"


def _key(lake: Lake, purpose: str) -> str:
    return "'" + hashlib.sha256((purpose + lake.key()).encode()).hexdigest()[:32] + "'"


class ErasedValues:
    """Looks values up among the hashes of all finished erasures. Hold the project's lock.

    The hashes are cached in sorted segments of 1, 2, 4, ... erasures, so that a nightly erasure rewrites few of them.
    """

    def __init__(self, db: "Database", lake: Lake, index: Path) -> None:
        self.db, self.lake, self.folder = db, lake, index / ERASURES
        self.records = lake.records(ERASURES)

    def among(self, kind: Kind, values: str) -> "Relation":
        """A table of those `value`s of a query that were erased. It lasts until the next call for this kind."""
        import numpy as np
        import pyarrow as pa

        from reviewdesk.database import create, literal

        if not self.records:
            return create(self.db, f"erased_{kind}", "(select '' as value limit 0)")
        db, hashed = self.db, keyed_hash(self.lake, literal(kind), "value")
        create(db, "hashed", f"(select value, {hashed} as hash from ({values}) where value is not null)")
        wanted = db.execute("select hash from hashed order by hash").fetchnumpy()["hash"]
        found = np.zeros(len(wanted), bool)
        for path in self._segments():
            if len(hashes := np.load(path, mmap_mode="r")):
                found |= hashes[np.searchsorted(hashes, wanted).clip(max=len(hashes) - 1)] == wanted
        create(db, "found_hashes", pa.table({"hash": pa.array(wanted[found], pa.uint64())}))
        return create(db, f"erased_{kind}", "(select distinct value from hashed semi join found_hashes using (hash))")

    def _segments(self) -> list[Path]:
        import numpy as np
        import pyarrow.parquet as pq

        paths = []
        for numbers in _aligned_ranges(len(self.records)):
            digest = hashlib.sha256(self.records[numbers[-1] - 1]["at"].encode()).hexdigest()[:16]
            paths.append(path := self.folder / f"{numbers[0]:08d}-{numbers[-1]:08d}-{digest}.npy")
            if not path.exists():
                files = self.lake.files(ERASURES, map(file_name, numbers))
                hashes = [pq.ParquetFile(file).read(["hash"])["hash"].drop_null().to_numpy() for file in files]
                with replacing(path) as draft, draft.open("wb") as output:
                    np.save(output, np.sort(np.concatenate(hashes)))
        for outdated in set(self.folder.glob("*.npy")) - set(paths):
            outdated.unlink()
        return paths


def _aligned_ranges(count: int) -> Iterator[range]:
    """1 to `count`, as the binary digits of `count` divide it: 13 gives 1 to 8, 9 to 12, and 13."""
    first = 1
    while first <= count:
        size = min(1 << (count - first + 1).bit_length() - 1, MAX_SEGMENT)
        yield range(first, first + size)
        first += size
