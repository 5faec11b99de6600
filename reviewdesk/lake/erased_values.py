"""Recognise an erased id or value when it comes again."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reviewdesk.database import Database, Relation, create, literal
from reviewdesk.files import replacing
from reviewdesk.lake.erasures import ERASURES, Kind, file_name, keyed_hash
from reviewdesk.lake.store import Lake

MAX_SEGMENT = 64  # erasures


class ErasedValues:
    """Looks values up among the hashes of all finished erasures. Hold the project's lock.

    The hashes are cached in sorted segments of 1, 2, 4, ... erasures, so that a nightly erasure rewrites few of them.
    """

    def __init__(self, db: Database, lake: Lake, index: Path) -> None:
        self.db, self.lake, self.folder = db, lake, index / ERASURES
        self.records = lake.records(ERASURES)

    def among(self, kind: Kind, values: str) -> Relation:
        """A table of those `value`s of a query that were erased. It lasts until the next call for this kind."""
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
