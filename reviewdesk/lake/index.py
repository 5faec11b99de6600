"""Which batches hold a case: found without opening the lake's files, however many there are.

The index is a few segments, each for a run of batches: the sorted hashes of their case ids, and beside each its batch's
`sequence`. Small segments are merged as they come. It is derived, so a segment's name ends in a hash of what it was
made from, and one that no longer fits the lake is made again.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from reviewdesk.database import Database, parquet
from reviewdesk.files import replacing
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import BY_KIND
from reviewdesk.lake.store import Lake

FULL = 2_000_000  # no merge makes a longer segment, which bounds its time and memory

Entries = NDArray[np.uint64]  # (2, n): hashes, and sequences


@dataclass(frozen=True)
class Segment:
    first: int
    last: int
    size: int
    path: Path


class CaseIndex:
    """Hold the project's lock."""

    def __init__(self, db: Database, lake: Lake, folder: Path, batches: list[Batch]) -> None:
        self.db, self.lake, self.folder, self.batches = db, lake, folder, list(batches)
        self.segments: list[Segment] = []
        for path in sorted(folder.glob("*.npy"), key=lambda path: (path.name[:8], -path.stat().st_size)):
            if (segment := self._open(path)) and segment.first == self._covered + 1:
                self.segments.append(segment)
            else:
                path.unlink()
        self._check_lake()
        self._catch_up()

    def add(self, batch: Batch) -> None:
        self.batches.append(batch)
        self._catch_up()

    def holding(self, rows: str) -> list[int]:
        """The sequences of the batches that hold any `case_id` of this table or view."""
        if not any(segment.size for segment in self.segments):
            return []
        wanted = self.db.execute(f"select distinct hash(case_id) as id from {rows} order by id").fetchnumpy()["id"]
        found: set[int] = set()
        for segment in self.segments:
            hashes, sequences = np.load(segment.path, mmap_mode="r")
            places, ids = np.searchsorted(hashes, wanted), wanted
            while len(places):  # a case can be in many batches, side by side
                inside = places < len(hashes)
                places, ids = places[inside], ids[inside]
                same = hashes[places] == ids
                found.update(np.unique(sequences[places[same]]).tolist())
                places, ids = places[same] + 1, ids[same]
        return sorted(found)

    @property
    def _covered(self) -> int:
        return self.segments[-1].last if self.segments else 0

    def _check_lake(self) -> None:
        """Name a file that has gone, or was changed since the index last grew, though tonight may not need it."""
        since = max((segment.path.stat().st_mtime_ns for segment in self.segments), default=0)
        for dataset, names in _by_dataset(self.batches[: self._covered]).items():
            self.lake.require(dataset, names)
            changed = self.lake.folder.changed_since(dataset, since)
            self.lake.files(dataset, [name for name in names if f"{name}.parquet" in changed])

    def _catch_up(self) -> None:
        while (first := self._covered + 1) <= len(self.batches):
            last, rows = first, self.batches[first - 1].rows
            while last < len(self.batches) and (rows := rows + self.batches[last].rows) <= FULL:
                last += 1
            entries, merged = self._read(self.batches[first - 1 : last]), []
            while self.segments and self.segments[-1].size <= min(2 * entries.shape[1], FULL - entries.shape[1]):
                merged.append(self.segments.pop())
                first, entries = merged[-1].first, np.hstack([np.load(merged[-1].path), entries])
            if merged:
                entries = entries.take(np.argsort(entries[0], kind="stable"), axis=1)
            with replacing(path := self._path(first, last)) as draft, draft.open("wb") as file:
                np.save(file, entries)
            self.segments.append(Segment(first, last, entries.shape[1], path))
            for segment in merged:
                segment.path.unlink()

    def _read(self, batches: list[Batch]) -> Entries:
        files = [parquet(self.lake.files(dataset, names)) for dataset, names in _by_dataset(batches).items()]
        if not files:
            return np.empty((2, 0), np.uint64)
        rows = " union all ".join(f"select hash(case_id) as id, sequence from {source}" for source in files)
        found = self.db.execute(f"from ({rows}) order by id, sequence").fetchnumpy()
        entries = np.array([found["id"], found["sequence"].astype(np.uint64)])
        repeated = np.zeros(entries.shape[1], bool)
        repeated[1:] = (entries[:, 1:] == entries[:, :-1]).all(axis=0)
        return entries.compress(~repeated, axis=1) if repeated.any() else entries

    def _open(self, path: Path) -> Segment | None:
        try:
            first, last = map(int, path.name.split("-")[:2])
            size = np.load(path, mmap_mode="r").shape[1]
        except (ValueError, EOFError):
            return None
        return Segment(first, last, size, path) if path == self._path(first, last) else None

    def _path(self, first: int, last: int) -> Path:
        """DuckDB's `hash` may differ between its versions."""
        made_from = [duckdb.__version__, *(batch.batch + batch.stored_at for batch in self.batches[first - 1 : last])]
        digest = hashlib.sha256(" ".join(made_from).encode()).hexdigest()
        return self.folder / f"{first:08d}-{last:08d}-{digest[:16]}.npy"


def _by_dataset(batches: list[Batch]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for batch in batches:
        if (dataset := BY_KIND[batch.kind]).key:
            names.setdefault(dataset.name, []).append(batch.batch)
    return names
